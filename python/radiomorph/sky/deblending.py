"""Parting islands into basins, each of one peak, and merging those into pieces."""

from dataclasses import replace

import numpy as np

from radiomorph.sky.beam import beam_area
from radiomorph.sky.islands import (
    DIFFUSE_BEAMS,
    EDGE_SIGMA,
    LISTED_SIGMA,
    PEAK_SIGMA,
    Pieces,
    find_islands,
    measured_pieces,
    pixels_at,
)
from radiomorph.sky.points import DISC, MIN_ISLAND_BEAMS, pedestals_under
from radiomorph.sky.regrid import Patch

MAX_SADDLE, MIN_DIP_SIGMA = 0.5, 3.0  # ours, to part two peaks: of the lower one, and down from it
_AROUND = [(dy, dx) for dy in (0, -1, 1) for dx in (0, -1, 1)]


def find_basins(patch: Patch, listed: np.ndarray) -> Pieces:
    """A basin holds the pixels of an island that climb to one peak, however slight.

    A point that stands on diffuse emission is cut out of it, as a basin of its own.
    """
    islands, glow = find_islands(patch, listed)
    places = np.flatnonzero(islands >= 0)
    values = patch.pixels.ravel()[places]
    around = _neighbours(places, islands.shape)
    tops = around[values[around].argmax(axis=0), np.arange(len(places))]
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    numbers = islands.copy()
    numbers.ravel()[places] = tops
    points, pedestals = _points(patch, islands, places, np.unique(tops))
    for number, point in enumerate(points, start=len(places)):
        rows, columns = (point + DISC).imag.astype(int), (point + DISC).real.astype(int)
        numbers[rows.clip(0, len(numbers) - 1), columns.clip(0, numbers.shape[1] - 1)] = number
    basins = np.unique(numbers.ravel()[places], return_inverse=True)[1]
    numbers.fill(-1)
    numbers.ravel()[places] = basins

    side, here = np.nonzero(basins[around] > basins)
    there = around[side, here]
    passes = np.minimum(values[here], values[there])
    touching, saddles = _highest_passes(np.c_[basins[here], basins[there]], passes)
    found = measured_pieces(patch, islands, glow, numbers, touching, saddles)
    found.pedestals[pixels_at(numbers, points)] = pedestals
    return found


def merged_pieces(patch: Patch, basins: Pieces, is_false: np.ndarray) -> Pieces:
    """Basins merge unless their saddle is deep, one is such a point, or only one is false.

    A scrap that this leaves, too faint and too small to be an island, is dropped.
    """
    are_alike = np.equal(*is_false[basins.touching].T)
    roots = _roots(basins, are_alike & ~basins.pedestals[basins.touching].any(axis=1))
    areas = np.bincount(roots, basins.areas, len(basins))
    is_kept = (basins.peaks >= LISTED_SIGMA * basins.noises) | (areas >= DIFFUSE_BEAMS)
    is_kept &= roots == np.arange(len(basins))
    of_basins = np.where(is_kept, is_kept.cumsum() - 1, -1)[roots]

    pairs = np.sort(of_basins[basins.touching], axis=1)
    is_between = (pairs[:, 0] >= 0) & (pairs[:, 0] != pairs[:, 1])
    touching, saddles = _highest_passes(pairs[is_between], basins.saddles[is_between])
    places = np.flatnonzero(basins.numbers >= 0)
    owners = basins.numbers.ravel()[places]
    numbers, islands = basins.numbers.copy(), basins.numbers.copy()
    numbers.ravel()[places] = of_basins[owners]
    islands.ravel()[places] = basins.islands[owners]
    found = measured_pieces(patch, islands, basins.glow, numbers, touching, saddles)
    return replace(found, pedestals=basins.pedestals[is_kept])


def _points(
    patch: Patch, islands: np.ndarray, places: np.ndarray, tops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The x + iy of the ``tops`` among the lit ``places`` that are such points; their pedestals."""
    owners = islands.ravel()[places]
    is_wide = np.bincount(owners) > MIN_ISLAND_BEAMS * beam_area()
    y, x = np.divmod(places[tops[is_wide[owners[tops]]]], islands.shape[1])
    pedestals = pedestals_under(patch, x + 1j * y) if len(x) else np.empty(0)
    return (x + 1j * y)[pedestals > 0], pedestals[pedestals > 0]


def _neighbours(places: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For each lit pixel, itself and its eight neighbours. An unlit one is replaced by itself."""
    y, x = np.divmod(places, shape[1])
    own, index = np.arange(len(places)), np.full((shape[0] + 2, shape[1] + 2), -1, np.int32)
    index[y + 1, x + 1] = own
    found = np.array([index[y + 1 + dy, x + 1 + dx] for dy, dx in _AROUND])
    return np.where(found < 0, own, found)


def _highest_passes(pairs: np.ndarray, passes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair once, with the highest of its passes. The highest pair comes first."""
    order = np.argsort(-passes, kind="stable")
    keys = (pairs[:, 0] << 32 | pairs[:, 1])[order]
    first = order[np.sort(np.unique(keys, return_index=True)[1])]
    return pairs[first], passes[first]


def _roots(basins: Pieces, may_merge: np.ndarray) -> np.ndarray:
    """For each basin, the highest one that it is merged with."""
    peaks, noises = basins.peaks, basins.noises
    parents, heights = list(range(len(basins))), peaks.tolist()
    deep = np.minimum(MAX_SADDLE * peaks, peaks - MIN_DIP_SIGMA * noises)
    deep = np.maximum(deep, EDGE_SIGMA * noises)
    limits = np.where(peaks < PEAK_SIGMA * noises, -np.inf, deep).tolist()

    def root(basin: int) -> int:
        while parents[basin] != basin:
            parents[basin] = basin = parents[parents[basin]]
        return basin

    pairs, saddles = basins.touching[may_merge], basins.saddles[may_merge]
    for pair, saddle in zip(pairs.tolist(), saddles.tolist(), strict=True):
        lower, higher = sorted(map(root, pair), key=heights.__getitem__)
        if saddle > limits[lower]:
            parents[lower] = higher
    return np.array(list(map(root, range(len(basins)))), int)
