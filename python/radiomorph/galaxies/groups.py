"""Sums over the pieces of each group. Places are x + iy, and all lengths are in pixels."""

from dataclasses import dataclass

import numpy as np

from radiomorph.sky.beam import beam_area
from radiomorph.sky.islands import Pieces

RADIUS_IN_WIDTHS = 1.8  # ours: of a piece's root-mean-square radius, to hold most of its light


@dataclass(frozen=True)
class Groups:
    """A group has the number of one of its pieces, and most fields are as for those."""

    of_pieces: np.ndarray
    counts: np.ndarray
    fluxes: np.ndarray
    areas: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    stretches: np.ndarray
    radii: np.ndarray  # of a circle about the centre that holds the group
    brightest: np.ndarray  # piece
    opposite: np.ndarray  # the piece that best serves as the other end from the brightest


def groups_of(pieces: Pieces, numbers: np.ndarray) -> Groups:
    count = len(pieces)

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(count, values.dtype)
        np.add.at(sums, numbers, values)
        return sums

    fluxes = total(pieces.fluxes)
    shares = pieces.fluxes / fluxes[numbers]
    centres = total(shares * pieces.centres)
    offsets = pieces.centres - centres[numbers]
    brightest = _best_of_each(numbers, pieces.peaks)
    from_brightest = np.abs(pieces.summits - pieces.summits[brightest[numbers]])
    own_radii = np.sqrt(pieces.areas * beam_area() / np.pi)
    own_radii = np.maximum(own_radii, RADIUS_IN_WIDTHS * np.sqrt(pieces.spreads))
    radii = np.zeros(count)
    np.maximum.at(radii, numbers, np.abs(offsets) + own_radii)
    return Groups(
        of_pieces=numbers,
        counts=np.bincount(numbers, minlength=count),
        fluxes=fluxes,
        areas=total(pieces.areas),
        centres=centres,
        spreads=total(shares * (pieces.spreads + np.abs(offsets) ** 2)),
        stretches=total(shares * (pieces.stretches + offsets**2)),
        radii=radii,
        brightest=brightest,
        opposite=_best_of_each(numbers, from_brightest * pieces.fluxes**0.25),
    )


def _best_of_each(numbers: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each group, its piece with the highest score."""
    best, order = np.zeros(len(numbers), int), scores.argsort()
    best[numbers[order]] = order
    return best


def connected(pairs: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` things, the lowest number that a chain of pairs leads to."""
    numbers = np.arange(count)
    while not np.equal(*(ends := numbers[pairs]).T).all():
        np.minimum.at(numbers, ends, ends.min(axis=1, keepdims=True))
        while not np.array_equal(lower := numbers[numbers], numbers):
            numbers = lower
    return numbers
