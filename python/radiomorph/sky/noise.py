"""The background and the noise: in raw images, and in those that are clipped or noiseless."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import cv2
import numpy as np

from radiomorph.read.fits_files import NotSkyError
from radiomorph.sky.beam import beam_area

FLOOR_SIGMA = 3.0  # where images are clipped, by the paper and by PyBDSF
# The rest are ours. Lengths are in pixels of a third of a beam.
BLANK_PATCH = 7  # a side; noise that is rounded to integers has no such patch of zeros
CELL = 8  # a side of the cells in which sums are taken
NOISE_CELLS, LEVEL_CELLS = 2.5, 6.0  # the standard deviations of the two maps' smoothing
MAX_DYNAMIC_RANGE = 3000  # of an image with no noise to measure
MIN_FLAT_SHARE = 0.4  # of the pixels at the minimum, in an image that is clipped
KEPT_NOISE = 0.98  # masking the sources also masks the highest peaks of noise
CHANCE_DEPARTURE = 0.18  # three times the scatter of the noise map's logarithm
MIN_SPECKS = 8
SPECK_HEIGHT = 0.8  # a speck's median height above a floor of k σ is this many σ, over k
# An image that lies so far above zero is a map of noise or weights; by whether it is also smooth.
MAX_LEVEL_SIGMA = {True: 20, False: 60}


@dataclass(frozen=True)
class Clipping:
    """How an image lost its noise: ``zero`` is the value of its empty sky."""

    zero: float
    gap: float  # from there to the faintest pixel, if the floor was zeroed and not subtracted
    floor: float
    noise: float


def observed(raw: np.ndarray) -> np.ndarray:
    """False where a pixel is blank: NaN, or in a patch of exact zeros."""
    seen, zero = np.isfinite(raw), raw == 0
    if np.count_nonzero(zero) > 0.02 * raw.size:
        # With no negative pixels, or only a few rounded values of them, the zeros are the sky.
        negative = raw[raw < 0]
        if len(np.unique(negative[:: len(negative) // 500 + 1])) > 3:
            patch = np.ones((BLANK_PATCH, BLANK_PATCH), np.uint8)
            seen &= cv2.morphologyEx(zero.view(np.uint8), cv2.MORPH_OPEN, patch) == 0
    return seen


def require_sky(raw: np.ndarray, beam: float) -> None:
    """Refuse a map of noise or weights: the sky scatters about zero, and they do not."""
    if (raw < 0).any():
        return
    filled = np.where(raw == 0, np.nan, raw)
    if np.isfinite(filled).mean() < 0.3:
        return
    lag = max(min(round(beam), len(raw) // 3), 1)
    bends = np.abs(filled[2 * lag :] - 2 * filled[lag:-lag] + filled[: -2 * lag])
    level = np.nanmedian(filled)
    lowest, highest = np.nanmin(filled), np.nanmax(filled)
    # A source that stands as high as the level itself is sharper than any such map.
    if np.nan_to_num(bends).max() >= level or not level / 50 <= lowest < highest:
        return
    scatter = np.nanmedian(bends) / 1.65  # 0.674 × √6
    is_smooth = bool(scatter < 0.5 * np.nanmedian(np.abs(filled - level)))
    if level > MAX_LEVEL_SIGMA[is_smooth] * scatter:
        raise NotSkyError(
            "is positive and smooth, like a map of noise or weights. Give the image of the sky, "
            "with any constant background taken off."
        )


def find_clipping(raw: np.ndarray, beam: float) -> Clipping | None:
    """None if the image has its noise. ``beam`` is in its own pixels, and blanks are NaN."""
    zero = float(np.fmin.reduce(raw, axis=None))
    peak = float(np.fmax.reduce(raw, axis=None)) - zero
    if not peak > 0:
        return None
    sparse = raw[::3, ::3]
    is_flat = sparse <= zero + 1e-9 * peak
    if is_flat.sum() < MIN_FLAT_SHARE * np.isfinite(sparse).sum():
        return None
    lit = raw > zero + 1e-9 * peak
    heights = raw[lit] - zero
    levels = np.unique(heights)
    step = float(np.diff(levels[:50]).min(initial=levels[0]))
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(lit.view(np.uint8))
    is_speck = statistics[:, cv2.CC_STAT_AREA] < 0.8 * beam_area(beam)
    # Specks of noise cover more of the sky, the lower the floor is.
    covered = statistics[is_speck, cv2.CC_STAT_AREA].sum() / np.count_nonzero(~lit)
    sigmas = min(-NormalDist().inv_cdf(min(max(covered, 1e-9), 0.1)), FLOOR_SIGMA)
    if levels[0] > max(1.5 * step, 0.3 * np.percentile(heights, 10)):
        return Clipping(zero, float(levels[0]), float(levels[0]), float(levels[0]) / sigmas)
    noise = max(step / 2, peak / MAX_DYNAMIC_RANGE)
    if is_speck.sum() < MIN_SPECKS and step / 2 < noise:  # a model, with no floor to put back
        return Clipping(zero, 0.0, 0.0, noise)
    if is_speck.sum() >= MIN_SPECKS:
        tops = np.zeros(count, np.float32)
        np.maximum.at(tops, labels[lit].astype(int), heights)
        typical = float(np.median(tops[is_speck])) - step / 2
        noise = max(noise, typical * sigmas / SPECK_HEIGHT)
    return Clipping(zero, 0.0, sigmas * noise, noise)


def level_and_noise(pixels: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two smooth maps. Blank pixels must be zero.

    The noise comes first from the pixels under the background, which no source reaches, and then
    from all that are away from sources. Each round measures what the last left unexplained, so
    that the map follows a steep rise to the rim of a primary beam.
    """
    values = np.ascontiguousarray(pixels[::2, ::2])
    seen = ~blank[::2, ::2]
    if not seen.any():
        return np.zeros_like(pixels), np.ones_like(pixels)
    start, spread = _lower_half(values[seen])
    least = max(_rounding(values[seen]), 1e-6 * float(np.abs(values).max()), 1e-30)
    spread = max(spread, least)
    scaled = (values - np.float32(start)) / np.float32(spread)
    level, noise = np.zeros_like(scaled), np.ones_like(scaled)
    below = seen & (scaled <= 0)
    for _ in range(2):
        squares = np.minimum(np.square(scaled / noise), 25)
        noise *= np.sqrt(_local_mean(squares, below, NOISE_CELLS, 1))
        np.maximum(noise, least / spread, out=noise)
    for _ in range(2):
        heights = (scaled - level) / noise
        glow = cv2.GaussianBlur(heights.clip(-3, 3), (0, 0), 1.5)
        sky = seen & _clear_of((heights > 3.5) | (glow > 1.1))
        weights = (sky & _clear_of(glow < -1.1)) / np.square(noise)  # or the level would sink
        level += _local_mean(heights.clip(-3.5, 3.5) * noise, weights, LEVEL_CELLS, 0)
        noise *= np.sqrt(_local_mean(np.minimum(np.square(heights), 25), sky, NOISE_CELLS, 1))
        np.maximum(noise, least / spread, out=noise)
    # A departure from the wider surroundings stands only as far as chance cannot explain it.
    logs = np.log(noise / KEPT_NOISE)
    departure = logs - _local_mean(logs, seen, LEVEL_CELLS, 0)
    departure -= _local_mean(departure, seen, LEVEL_CELLS, 0)
    noise = np.exp(logs - departure * np.exp(-np.square(departure / CHANCE_DEPARTURE)))
    level, noise = (cv2.resize(part * spread, pixels.shape[::-1]) for part in (level, noise))
    return level + np.float32(start), noise


def _clear_of(marked: np.ndarray) -> np.ndarray:
    return cv2.dilate(marked.view(np.uint8), np.ones((3, 3), np.uint8)) == 0


def _lower_half(values: np.ndarray) -> tuple[float, float]:
    """The background's level, and the deviation of what lies under it."""
    ordered = np.sort(values[:: len(values) // 5000 + 1])
    for _ in range(8):
        middle = float(ordered[len(ordered) // 2])
        spread = math.sqrt(np.square(ordered[: len(ordered) // 2 + 1] - middle, dtype=float).mean())
        kept = ordered.searchsorted(middle + 3 * spread, "right")
        if kept > 0.995 * len(ordered):
            break
        ordered = ordered[:kept]
    return middle, spread


def _rounding(values: np.ndarray) -> float:
    """Where noise is rounded away, half a step is the least that can be trusted."""
    ordered = np.sort(values[:: len(values) // 2000 + 1])
    middle = ordered[len(ordered) // 2]
    gaps = np.abs(ordered - middle)
    is_same = gaps <= 1e-5 * gaps.max()
    return float(np.percentile(gaps[~is_same], 50)) / 2 if 0.3 < is_same.mean() < 1 else 0.0


def _local_mean(
    values: np.ndarray, weights: np.ndarray, cells: float, default: float
) -> np.ndarray:
    """A smooth weighted mean, which goes to ``default`` where nothing near has weight."""
    height, width = values.shape
    coarse = (max(2 * width // CELL, 1), max(2 * height // CELL, 1))
    weights = weights.astype(np.float32)
    totals, counts = (
        cv2.GaussianBlur(cv2.resize(part, coarse, interpolation=cv2.INTER_AREA), (0, 0), cells)
        for part in (values * weights, weights)
    )
    pull = 0.01 * float(counts.mean()) + 1e-12
    return cv2.resize((totals + pull * default) / (counts + pull), (width, height))
