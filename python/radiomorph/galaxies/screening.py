"""Recognising a galaxy whose answer cannot be trusted."""

import cv2
import numpy as np

from radiomorph.core import statuses
from radiomorph.galaxies.measure import Measurement
from radiomorph.galaxies.stamp import PADDING, Stamp
from radiomorph.galaxies.views import is_coarser, overflow
from radiomorph.models.preparation import Preparation
from radiomorph.sky.beam import MIN_NEIGHBOUR_RATIO, PIXELS_A_BEAM, shoulder_of
from radiomorph.sky.regrid import Grid

# All ours, set so that few of the training sources are caught.
MAX_HOLE_RATIO, HOLE_SIGMA = 0.6, 7  # of the peak, and of the noise
MIN_PEAK_SIGMA, MIN_FLUX_SIGMA = 6.0, 7.0  # one of the two makes a detection safe
MAX_BEAMS = 200  # across a galaxy: the largest that association can join
MIN_GROUP_PROBABILITY = 0.8  # above which about 97% of the ok sources for design are whole
MAX_SIDELOBE_PROBABILITY = 0.5


def screen(
    stamp: Stamp,
    found: Measurement,
    grid: Grid,
    preparation: Preparation,
    group_probability: float,
    sidelobe_probability: float,
    is_cut: bool,
) -> str:
    """The status, as far as it can be told before any net runs."""
    is_fixed = preparation.view != "scaled"
    is_faint = found.peak < MIN_PEAK_SIGMA * stamp.noise
    # What a border leaves of a source's skirt is as thin as a sidelobe.
    is_sidelobe = sidelobe_probability > MAX_SIDELOBE_PROBABILITY and not _peaks_at_blank(stamp)
    doubts = {
        statuses.DOUBTFUL_GROUP: group_probability < MIN_GROUP_PROBABILITY,
        statuses.OTHER_BEAM: is_fixed and is_coarser(grid, preparation),
        statuses.TOO_LARGE: found.size > MAX_BEAMS * PIXELS_A_BEAM
        or (is_fixed and overflow(stamp, grid, preparation) > 1),
        statuses.FAINT: is_faint and found.flux < MIN_FLUX_SIGMA * found.flux_error,
        statuses.EDGE: is_cut,
        statuses.BEAM_GUESSED: grid.is_beam_guessed,
        statuses.SIDELOBE: is_sidelobe,
        statuses.ARTEFACT: _is_artefact(stamp),
    }
    return statuses.worst(statuses.OK, *(status for status, holds in doubts.items() if holds))


def _peaks_at_blank(stamp: Stamp) -> bool:
    row, column = stamp.summit
    return bool(stamp.blank[row - 1 : row + 2, column - 1 : column + 2].any())


def _is_artefact(stamp: Stamp) -> bool:
    """Sharper than the beam, or as deep below the sky as high above it."""
    row, column = stamp.summit
    near = stamp.pixels[row - 1 : row + 2, column - 1 : column + 2]
    peak = near[1, 1]
    if _has_hole(stamp, max(MAX_HOLE_RATIO * peak, HOLE_SIGMA * stamp.noise)):
        return True
    if _peaks_at_blank(stamp):
        return False
    shoulder = shoulder_of(near)
    shoulder = max(shoulder, 3 * stamp.noise) if stamp.is_clipped else shoulder + stamp.noise
    return bool(shoulder < MIN_NEIGHBOUR_RATIO * peak)


def _has_hole(stamp: Stamp, depth: float) -> bool:
    """Beside its emission, and not merely somewhere in the box around a scattered galaxy."""
    if -stamp.pixels.min() <= depth:
        return False
    square = np.ones((2 * PADDING + 1,) * 2, np.uint8)
    is_beside = cv2.dilate(stamp.member.view(np.uint8), square).view(bool)
    return bool(-stamp.pixels[is_beside].min() > depth)
