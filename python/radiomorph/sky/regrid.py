"""Bringing any image to one grid: north up, east to the left, and three pixels to a round beam."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.beams import Beam
from radiomorph.read.coordinates import Coordinates, position_angles
from radiomorph.read.images import FIRST_PIXEL_ARCSEC
from radiomorph.read.sky_image import NORTH_UP, Pixels, SkyImage
from radiomorph.sky.beam import FWHM_IN_SIGMAS, PIXELS_A_BEAM, beam_from_noise, gaussian_kernel
from radiomorph.sky.boxes import corners_of
from radiomorph.sky.clipping import Clipping, find_clipping, observed
from radiomorph.sky.noise import level_and_noise
from radiomorph.sky.not_sky import require_sky

# All ours.
ROUND_ENOUGH = 0.93  # the ratio of a beam's axes that needs no smoothing
SAME_GRID = 0.02  # a smaller change of scale or angle is not worth resampling
MAX_PIXELS_A_BEAM = 48  # images have 3 to 10, and a cut's memory grows as the square
SAMPLE_SIDE = 512  # of the central square from which a mosaic's kind and beam are judged

# From a box of an image to a cut's pixels, given OpenCV's kinds of interpolation and of border.
Warp = Callable[[np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True)
class Patch:
    """A cut's pixels, less the background, with their local noise. Blank pixels are zero."""

    pixels: np.ndarray
    noise: np.ndarray
    blank: np.ndarray
    is_clipped: bool = False
    borrowed: np.ndarray | None = None  # the pixels that a neighbouring image gave

    @classmethod
    def of(cls, pixels: np.ndarray, blank: np.ndarray, clipping: Clipping | None = None) -> Patch:
        """From pixels that are on the grid. Modifies them in place."""
        if clipping:
            return cls(pixels, np.full_like(pixels, clipping.noise), blank, is_clipped=True)
        level, noise = level_and_noise(pixels, blank)
        pixels -= level
        pixels[blank] = 0
        return cls(pixels, noise, blank)


@dataclass(frozen=True)
class Grid:
    """What every cut of one image shares. Without a pixel size, FIRST's stands in for it."""

    coordinates: Coordinates | None
    steps: np.ndarray  # from a step in (x, y) to arcsec (west, north), where the beam is stated
    stated: Beam
    is_beam_guessed: bool
    has_scale: bool
    jansky: float  # Jy/beam in one unit of the pixels, or NaN

    @property
    def needs_smoothing(self) -> bool:
        return self.stated.minor < ROUND_ENOUGH * self.stated.major

    @property
    def beam_arcsec(self) -> float:
        """Of the round beam."""
        major, minor = self.stated.major, self.stated.minor
        return major if self.needs_smoothing else math.sqrt(major * minor)

    @property
    def pixel_arcsec(self) -> float:
        return self.beam_arcsec / PIXELS_A_BEAM

    @cached_property
    def zoom(self) -> float:
        """The image's own pixels across one of a cut's."""
        return self.pixel_arcsec / math.sqrt(abs(np.linalg.det(self.steps)))


@dataclass(frozen=True)
class Cut:
    """All that a worker needs to read one part of an image."""

    grid: Grid
    pixels: Pixels  # the box of the image that is read
    corner: np.ndarray  # that box's first (x, y) in the image
    matrix: np.ndarray  # from the image's (x, y, 1) to the cut's
    size: tuple[int, int]  # width and height
    box: np.ndarray  # of the image's pixels that it shows, which may reach beyond the image

    def from_image(self, places: np.ndarray) -> np.ndarray:
        return places @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_image(self, places: np.ndarray) -> np.ndarray:
        return (places - self.matrix[:, 2]) @ self._inverse.T

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self.matrix[:, :2])

    def to_sky(self, places: np.ndarray) -> np.ndarray:
        """(ra, dec) of each (x, y) of the cut, or NaN where either is unknown."""
        positions, known = np.full(places.shape, np.nan), np.isfinite(places).all(axis=1)
        if self.grid.coordinates:
            positions[known] = self.grid.coordinates.to_sky(self.to_image(places[known]))
        return positions

    def turns_north(self, places: np.ndarray) -> np.ndarray:
        """At each (x, y), how many degrees east of true north the cut's y axis points."""
        here, above = np.split(self.to_sky(np.vstack([places, places + np.array([0, 1])])), 2)
        upwards = position_angles(here, above)
        return (upwards + 180) % 360 - 180

    def read(self) -> Patch:
        """The pixels keep the image's unit, but are for the round beam."""
        return Patch.of(*self.own_pixels())

    def own_pixels(self) -> tuple[np.ndarray, np.ndarray, Clipping | None]:
        return on_grid(self.pixels, self.grid, self._warped)

    def _warped(self, box: np.ndarray, how: int, border: int) -> np.ndarray:
        matrix = np.c_[self.matrix[:, :2], self.from_image(self.corner)]
        if (matrix == np.eye(2, 3)).all() and box.shape[::-1] == self.size:
            return box
        is_shift = (matrix[:, :2] == np.eye(2)).all() and (matrix % 1 == 0).all()
        how = cv2.INTER_NEAREST if is_shift else how  # by whole pixels, so the values are the same
        return cv2.warpAffine(box, matrix, self.size, flags=how, borderMode=border)


def on_grid(box: Pixels, grid: Grid, warp: Warp) -> tuple[np.ndarray, np.ndarray, Clipping | None]:
    """A cut's pixels with their background, which of them are blank, and how they are clipped."""
    raw = np.array(box, dtype=np.float32)
    seen = observed(raw)
    raw[~seen] = np.nan
    clipping = find_clipping(raw, PIXELS_A_BEAM * grid.zoom)
    if clipping:  # what is left has no step at the floor, and so can be interpolated
        raw = np.maximum(raw - np.float32(clipping.zero + 0.99 * clipping.gap), 0)
    raw[~seen] = 0
    pixels = warp(_with_round_beam(raw, grid), cv2.INTER_LANCZOS4, cv2.BORDER_REPLICATE)
    blank = warp(seen.view(np.uint8), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) == 0
    pixels[blank] = 0
    if clipping:
        lit = warp((raw > 0).astype(np.float32), cv2.INTER_LINEAR, cv2.BORDER_REPLICATE) > 0.5
        pixels = (pixels.clip(0) + np.float32(1.001 * clipping.floor)) * (lit & ~blank)
    return pixels, blank, clipping


def _with_round_beam(raw: np.ndarray, grid: Grid) -> np.ndarray:
    if not grid.needs_smoothing:
        return raw
    # The beam is the same in every pixel, however far north has turned from the reference.
    beam = grid.stated
    angle = math.radians(beam.angle)
    across = np.linalg.solve(grid.steps, [math.cos(angle), math.sin(angle)])
    lacking = (beam.major**2 - beam.minor**2) / FWHM_IN_SIGMAS**2
    kernel = gaussian_kernel(lacking * np.outer(across, across))
    return cv2.filter2D(raw, -1, kernel * (beam.major / beam.minor))


def grid_of(image: SkyImage) -> Grid:
    """Refuses an image that is not of the sky, or whose beam does not suit its pixels."""
    scale = FIRST_PIXEL_ARCSEC * NORTH_UP if image.scale is None else image.scale
    coordinates = image.coordinates if image.scale is not None else None
    steps = coordinates.beam_steps() if coordinates else scale * [[-1], [1]]
    pixel = math.sqrt(abs(np.linalg.det(steps)))
    if not 0 < pixel < math.inf:
        raise RadiomorphError("has a pixel size of zero. Correct its header.")
    left, bottom = np.maximum(image.centre - SAMPLE_SIDE // 2, 0).astype(int).tolist()
    sample = image.pixels[bottom : bottom + SAMPLE_SIDE + 1, left : left + SAMPLE_SIDE + 1]
    sample = np.asarray(sample, dtype=np.float32)
    beam = image.local_beam if image.scale is not None else None
    if beam is None:
        width = pixel * (_rounded(beam_from_noise(sample)) or PIXELS_A_BEAM)
        if image.beam:  # the beam then gives the pixel size
            factor = image.beam.major / width
            steps, pixel, width = steps * factor, pixel * factor, image.beam.major
        beam = Beam(width, width)
    if not 1 <= beam.major / pixel <= MAX_PIXELS_A_BEAM:
        raise RadiomorphError(
            f"has {beam.major / pixel:.3g} pixels across a beam of {beam.major:.3g}″, and 1 to "
            f"{MAX_PIXELS_A_BEAM} are needed. Check the beam, or regrid the image."
        )
    if not image.is_picture:
        require_sky(sample, beam.major / pixel)
    is_guessed = image.beam is None or image.scale is None
    has_scale = image.scale is not None or image.beam is not None
    return Grid(coordinates, steps, beam, is_guessed, has_scale, image.jansky_a_beam(beam))


def cut_of(
    image: SkyImage, grid: Grid, span: np.ndarray, margin: float, limits: np.ndarray | None = None
) -> Cut:
    """A span of the image's pixels (left, bottom, right, top), and a margin in the cut's.

    The cut ends where the image does, or else at the ``limits``, which are a wider box.
    """
    linear = _linear_part(grid, span)
    wanted = _with_margin(span, margin, linear)
    box, pixels = part_of(image.pixels, wanted)
    shown = box if limits is None else wanted.clip(np.tile(limits[:2], 2), np.tile(limits[2:], 2))
    corners = corners_of(shown) @ linear.T
    start = np.floor(corners.min(axis=0))
    width, height = (np.ceil(corners.max(axis=0)) - start + 1).astype(int).tolist()
    matrix = np.c_[linear, -start]
    return Cut(grid, pixels, box[:2], matrix, (width, height), shown + np.array([0, 0, 1, 1]))


def wanted_box(grid: Grid, span: np.ndarray, margin: float) -> np.ndarray:
    """What such a cut would show of an image with no end. The right and the top are included."""
    return _with_margin(span, margin, _linear_part(grid, span))


def _linear_part(grid: Grid, span: np.ndarray) -> np.ndarray:
    """From a step in the image's (x, y) to one in the cut's, at the middle of the span."""
    steps = grid.coordinates.steps((span[:2] + span[2:]) / 2) if grid.coordinates else grid.steps
    linear = (steps if np.isfinite(steps).all() else grid.steps) / grid.pixel_arcsec
    return np.eye(2) if np.abs(linear - np.eye(2)).max() < SAME_GRID else linear


def _with_margin(span: np.ndarray, margin: float, linear: np.ndarray) -> np.ndarray:
    reach = np.abs(np.linalg.inv(linear)).sum(axis=1) * margin
    return np.r_[np.floor(span[:2] - reach), np.ceil(span[2:] + reach)]


def part_of(pixels: Pixels, wanted: np.ndarray) -> tuple[np.ndarray, Pixels]:
    """As much of a box as there is, and its pixels. The right and the top are included."""
    last = np.subtract(pixels.shape[::-1], 1)
    box = wanted.clip(0, np.tile(last, 2))
    left, bottom, right, top = box.astype(int).tolist()
    return box, pixels[bottom : top + 1, left : right + 1]


def central_cut(image: SkyImage, margin: float) -> Cut:
    return cut_of(image, grid_of(image), np.r_[image.centre, image.centre], margin)


def _rounded(fwhm: float | None) -> float | None:
    """An estimate is good to about a fifth, so one near three pixels needs no resampling."""
    return PIXELS_A_BEAM if fwhm and abs(fwhm / PIXELS_A_BEAM - 1) < 0.2 else fwhm
