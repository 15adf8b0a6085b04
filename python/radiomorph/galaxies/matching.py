"""Which galaxy a listed position means. Places are x + iy in a cut's pixels."""

import numpy as np

from radiomorph.galaxies.association import Association
from radiomorph.galaxies.groups import groups_of
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.boxes import united
from radiomorph.sky.islands import under
from radiomorph.sky.neighbours import nearest

# All ours.
BETWEEN_LOBES = 0.8  # of a galaxy's half-length: how far from its middle its host may lie
BESIDE_BEAMS = 2.0  # from a position to emission that it only just misses
SEARCH_BEAMS = 25.0  # from a cutout's centre to a galaxy that is off it


def groups_at(found: Association, places: np.ndarray) -> np.ndarray:
    """The group under each place, else one whose lobes lie around it, else one beside it, or −1."""
    pieces = found.pieces
    numbers = np.append(found.groups, -1)[under(pieces.numbers, places)]
    bare = np.flatnonzero(numbers < 0)
    if not (len(bare) and len(pieces)):
        return numbers
    distances, near = (part[:, 0] for part in nearest(pieces.centres, places[bare], 1))
    is_beside = distances < np.sqrt(pieces.spreads[near]) + BESIDE_BEAMS * PIXELS_A_BEAM
    numbers[bare[is_beside]] = found.groups[near[is_beside]]
    several = np.flatnonzero(np.bincount(found.groups) > 1)
    if len(several):
        middles, halves = _extents(found, several)
        distances, near = nearest(middles, places[bare], 4)
        offsets = distances / halves[near]
        best = np.take_along_axis(near, offsets.argmin(axis=1)[:, None], 1)[:, 0]
        is_between = offsets.min(axis=1) < np.where(is_beside, BETWEEN_LOBES / 2, BETWEEN_LOBES)
        numbers[bare[is_between]] = several[best[is_between]]
    return numbers


def likeliest_near(found: Association, place: complex) -> int:
    """For a cutout whose centre is empty: the group that is brightest for its distance, or −1."""
    pieces = found.pieces
    beams = (np.abs(pieces.centres - place) - np.sqrt(pieces.spreads)).clip(0) / PIXELS_A_BEAM
    fluxes = groups_of(pieces, found.groups).fluxes[found.groups]
    scores = np.log(fluxes * (1.01 - found.spurious)) - np.log(9 + beams**2)
    is_near = beams < SEARCH_BEAMS
    return int(found.groups[is_near][scores[is_near].argmax()]) if is_near.any() else -1


def _extents(found: Association, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the half-diagonal of the box around each group's summits."""
    corners = np.c_[found.pieces.summits.real, found.pieces.summits.imag]
    boxes = united(np.tile(corners, 2), found.groups, len(corners))[numbers]
    low, high = boxes[:, :2] @ [1, 1j], boxes[:, 2:] @ [1, 1j]
    return (low + high) / 2, np.abs(high - low) / 2 + 1e-9
