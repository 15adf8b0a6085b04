"""A cut's pixels with their local noise, and the islands of emission in them."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import sep

ISLAND_SIGMA, PEAK_SIGMA = 3.0, 5.0  # PyBDSF's defaults for an island's edge and its peak
LISTED_SIGMA = 4.0  # ours: a peak that is enough where the catalogue has a row
DIFFUSE_BEAMS = 3.0  # ours: an island of this area is real, however low its peak
NOISE_STRIDE, NOISE_BOX = 2, 56  # ours: every other pixel, in boxes of that many


@dataclass(frozen=True)
class Patch:
    pixels: np.ndarray  # less the background, and zero where blank
    noise: np.ndarray
    blank: np.ndarray

    @classmethod
    def measured(cls, pixels: np.ndarray) -> "Patch":
        """Takes over ``pixels``, in which blanks are NaN."""
        blank = np.isnan(pixels)
        pixels[blank] = 0
        sparse = np.s_[::NOISE_STRIDE, ::NOISE_STRIDE]
        sky = sep.Background(
            pixels[sparse].copy(), blank[sparse].copy(), bw=NOISE_BOX, bh=NOISE_BOX
        )
        level, noise = (cv2.resize(part, pixels.shape[::-1]) for part in (sky.back(), sky.rms()))
        pixels -= level
        pixels[blank] = 0
        return cls(pixels, np.maximum(noise, max(sky.globalrms / 4, 1e-30)), blank)


@dataclass(frozen=True)
class Islands:
    """Connected emission that is brighter than noise gets. Each array has an entry an island."""

    numbers: np.ndarray  # an image: each pixel's island, or −1
    boxes: np.ndarray  # left, bottom, width and height
    centres: np.ndarray  # (x, y), weighted by brightness
    widths: np.ndarray  # the standard deviation along the longer axis, in pixels
    stretches: np.ndarray  # complex: the ellipticity, at twice the longer axis's angle
    fluxes: np.ndarray  # in the pixels' unit times beams
    peaks: np.ndarray
    noises: np.ndarray

    @cached_property
    def spreads(self) -> np.ndarray:
        """The flux over what a point with the same peak would hold above the island's edge."""
        return self.fluxes / np.maximum(self.peaks - ISLAND_SIGMA * self.noises, self.noises / 2)


def find_islands(patch: Patch, beam: float, listed: np.ndarray) -> Islands:
    """``beam`` is its FWHM in pixels. ``listed`` is the catalogue's (x, y)."""
    lit = patch.pixels > ISLAND_SIGMA * patch.noise
    count, labels = cv2.connectedComponents(lit.view(np.uint8))
    places = np.flatnonzero(lit)
    owners, values, noise = (image.ravel()[places] for image in (labels, patch.pixels, patch.noise))
    beam_area = math.pi / (4 * math.log(2)) * beam**2
    is_real = np.bincount(owners, minlength=count) >= DIFFUSE_BEAMS * beam_area
    is_real[owners[values >= PEAK_SIGMA * noise]] = True
    is_listed = np.isin(owners, labels[tuple(listed.round().astype(int).T[::-1])])
    is_real[owners[is_listed & (values >= LISTED_SIGMA * noise)]] = True
    is_real[0], kept = False, is_real[owners]
    owners, count = (is_real.cumsum() - 1)[owners[kept]], int(is_real.sum())
    values, noise, places = values[kept].astype(float), noise[kept], places[kept]
    numbers = np.full(lit.shape, -1, np.int32)
    numbers.ravel()[places] = owners
    y, x = np.divmod(places, lit.shape[1])
    totals = np.bincount(owners, values, count)

    def mean(of: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values * of, count) / totals

    def most(of: np.ndarray) -> np.ndarray:
        largest = np.full(count, -np.inf)
        np.maximum.at(largest, owners, of.astype(float))
        return largest

    centres = np.transpose([mean(x), mean(y)])
    dx, dy = x - centres[owners, 0], y - centres[owners, 1]
    xx, yy, xy = mean(dx * dx), mean(dy * dy), mean(dx * dy)
    widths = np.sqrt((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy))
    stretches = (xx - yy + 2j * xy) / (xx + yy + 1e-9)
    left, bottom = -most(-x), -most(-y)
    boxes = np.transpose([left, bottom, most(x) - left + 1, most(y) - bottom + 1]).astype(int)
    fluxes = totals / beam_area
    return Islands(numbers, boxes, centres, widths, stretches, fluxes, most(values), mean(noise))


def find_sources(patch: Patch) -> np.ndarray:
    """SEP's detections, as rows of x, y and peak."""
    sep.set_extract_pixstack(max(sep.get_extract_pixstack(), patch.pixels.size // 2))
    found = sep.extract(
        patch.pixels,
        ISLAND_SIGMA,
        err=patch.noise,
        minarea=3,
        filter_kernel=None,
        deblend_nthresh=1,  # whole islands: their grouping comes later
        clean=False,
    )
    found = found[found["peak"] >= PEAK_SIGMA * patch.noise[found["ypeak"], found["xpeak"]]]
    return np.transpose([found["x"], found["y"], found["peak"]])
