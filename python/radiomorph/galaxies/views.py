"""What a net sees of a galaxy, in training and in prediction alike."""

import cmath
import math

import cv2
import numpy as np

from radiomorph.galaxies import fovea
from radiomorph.galaxies.paper import apply_floor, centre, to_bytes
from radiomorph.galaxies.stamp import Stamp
from radiomorph.models.preparation import Preparation
from radiomorph.sky.beam import BEAM_SIGMA, BEAM_TOLERANCE, PIXELS_A_BEAM
from radiomorph.sky.regrid import Grid

FIXED_PADDING, SMALL_RADIUS = 70, 5  # ours: pixels
MIN_VIEW_SIGMA = 0.75  # ours: of the finest detail, in the view's pixels, so that none is missed


def fixed_field(stamp: Stamp, place: complex, grid: Grid, preparation: Preparation) -> np.ndarray:
    """The 8-bit field about ``place`` that a crop or a fovea is taken from.

    Those models learned with the specks around a galaxy, but would take them for a point's lobes.
    """
    stride = fixed_stride(grid, preparation) * max(overflow(stamp, grid, preparation), 1)
    sharper = (preparation.beam_arcsec / grid.beam_arcsec) ** 2 - 1
    blur = BEAM_SIGMA * math.sqrt(sharper) if sharper > BEAM_TOLERANCE**2 - 1 else 0
    pixels = _own_pixels(stamp) if is_small(stamp) else stamp.pixels
    lit = apply_floor(pixels, stamp.noise, preparation)
    return to_bytes(_sampled(lit, place, stride, preparation.field, blur))


def view_of(field: np.ndarray, preparation: Preparation) -> np.ndarray:
    if preparation.view == "fovea":
        return fovea.at_full_scale(fovea.sample(field, preparation)).round().astype(np.uint8)
    return centre(field, preparation.size).copy()


def is_small(stamp: Stamp) -> bool:
    return stamp.circle[1] < SMALL_RADIUS


def is_coarser(grid: Grid, preparation: Preparation) -> bool:
    return grid.beam_arcsec > BEAM_TOLERANCE * preparation.beam_arcsec


def fixed_stride(grid: Grid, preparation: Preparation) -> float:
    """The cut's pixels across one of the model's. A coarser beam gets coarser pixels."""
    if is_coarser(grid, preparation):
        return PIXELS_A_BEAM * preparation.pixel_arcsec / preparation.beam_arcsec
    return preparation.pixel_arcsec / grid.pixel_arcsec


def overflow(stamp: Stamp, grid: Grid, preparation: Preparation) -> float:
    """The galaxy's width over that of a view of fixed scale."""
    return 2 * stamp.circle[1] / (fixed_stride(grid, preparation) * preparation.window)


def _own_pixels(stamp: Stamp) -> np.ndarray:
    """Specks within the galaxy's circle may be its faint lobes. Those outside are noise."""
    middle, radius = stamp.circle
    inside = np.zeros(stamp.pixels.shape, np.uint8)
    cv2.circle(inside, (round(middle.real), round(middle.imag)), round(radius), 1, -1)
    return stamp.pixels * (inside.view(bool) | stamp.member)


def scaled_view(stamp: Stamp, preparation: Preparation) -> np.ndarray:
    """The galaxy fills the view, lies level, and faces one way: no turn or flip changes it."""
    lit = apply_floor(_own_pixels(stamp), stamp.noise, preparation)
    middle, radius = stamp.circle
    width = max(2 * radius * preparation.margin, preparation.min_beams * PIXELS_A_BEAM)
    stride = width / preparation.size
    moments = cv2.moments(np.sqrt(lit))
    axis = cmath.phase(complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])) / 2
    blur = math.sqrt(max((MIN_VIEW_SIGMA * stride) ** 2 - BEAM_SIGMA**2, 0))
    view = _sampled(lit, middle, cmath.rect(stride, axis), preparation.size, blur)
    ramp = np.linspace(-1, 1, preparation.size, dtype=np.float32)
    rows, columns = (1 if view.sum(axis=along) @ ramp >= 0 else -1 for along in (1, 0))
    return to_bytes(view[::rows, ::columns])


def _sampled(
    pixels: np.ndarray, middle: complex, step: complex, side: int, blur: float
) -> np.ndarray:
    """A square about ``middle``, each of whose steps in x is ``step``."""
    if blur:
        pixels = cv2.GaussianBlur(pixels, (0, 0), blur, borderType=cv2.BORDER_CONSTANT)
    first = middle - step * (1 + 1j) * (side - 1) / 2
    matrix = np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, (side, side), flags=flags)
