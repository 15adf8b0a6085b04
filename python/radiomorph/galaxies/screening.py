"""Recognising images that are unlike any that a model was trained on."""

import cv2
import numpy as np

from radiomorph.galaxies.prepare import background, centre, observed

OK, UNCERTAIN = "ok", "uncertain"
EDGE, TOO_LARGE, OTHER_BEAM = "edge", "too large", "other beam"  # these keep a likeliest class
NO_SOURCE, ARTEFACT, ERROR = "no source", "artefact", "error"  # and these have none

# All ours, set so that few of the training sources are caught.
LEAST_SHOULDER = 0.25  # of the peak, one pixel from it; a beam two pixels wide leaves a half
MOST_LIT = 0.35  # share of the window that is above the floor
DEEPEST_HOLE, HOLE_SIGMA = 0.6, 7  # of the peak, and of the noise
MAJOR_SHARE = 0.2  # of the window's light, in an island that matters to the class
LARGE_ISLAND_PIXELS = 100
CLEAR_PIXELS = 31  # a side, around the centre, that must not be blank


def screen(clipped: np.ndarray, raw: np.ndarray | None) -> str:
    """The status of a source, from the window of its field after and before clipping."""
    if np.count_nonzero(clipped) > MOST_LIT * clipped.size or is_artefact(clipped, raw):
        return ARTEFACT
    lit = clipped > 0
    rim = np.ones_like(lit)
    rim[1:-1, 1:-1] = False
    blank = np.zeros_like(lit) if raw is None else ~observed(raw)
    if blank.any() and is_cut(clipped, blank):
        return EDGE
    return TOO_LARGE if _major_island_meets(clipped, rim, LARGE_ISLAND_PIXELS) else OK


def is_artefact(clipped: np.ndarray, raw: np.ndarray | None, noise: float | None = None) -> bool:
    """Sharper than any beam, or as deep below the sky as high above it.

    If ``noise`` is given, the background of ``raw`` has been taken off.
    """
    row, column = np.unravel_index(clipped.argmax(), clipped.shape)
    pixels = clipped if raw is None else raw
    if raw is not None and (depth := -np.nanmin(raw)) > DEEPEST_HOLE * raw[row, column]:
        level, noise = background(raw) if noise is None else (0, noise)
        if depth + level > max(DEEPEST_HOLE * (raw[row, column] - level), HOLE_SIGMA * noise):
            return True
    near = pixels[row - 1 : row + 2, column - 1 : column + 2].astype(float)
    if near.shape != (3, 3):
        return False
    return bool(np.minimum(near[1, ::2].mean(), near[::2, 1].mean()) < LEAST_SHOULDER * near[1, 1])


def is_cut(clipped: np.ndarray, blank: np.ndarray) -> bool:
    """Whether unobserved sky comes near the centre, or touches the source."""
    beside = cv2.dilate(blank.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    return bool(centre(blank, CLEAR_PIXELS).any()) or _major_island_meets(clipped, beside, 1)


def _major_island_meets(clipped: np.ndarray, zone: np.ndarray, least_pixels: int) -> bool:
    lit = clipped > 0
    if not (lit & zone).any():
        return False
    _, islands = cv2.connectedComponents(lit.view(np.uint8))
    light, areas = np.bincount(islands[lit], clipped[lit]), np.bincount(islands[lit])
    is_major = (light > MAJOR_SHARE * light.sum()) & (areas >= least_pixels)
    return bool(is_major[islands[lit & zone]].any())
