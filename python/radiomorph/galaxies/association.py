"""Which pieces make one galaxy.

Groups grow in rounds. In each, a fitted judge weighs every nearby pair of groups as two wholes, so
a chain cannot grow link by link, and groups that are each other's likeliest partner are joined.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radiomorph.galaxies.evidence import (
    Links,
    find_links,
    groups_of,
    pair_evidence,
    piece_evidence,
)
from radiomorph.models.judges import shipped_judges
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.islands import (
    EDGE_SIGMA,
    Pieces,
    find_islands,
    find_pieces,
    measured_pieces,
    under,
)
from radiomorph.sky.regrid import Patch

# Ours, chosen on the even-numbered EMU fields and on simulations.
JOIN_ABOVE = 0.5
# Astronomers count a touching piece as a member far more often than the simulations do, most of all
# a close one. These odds favour joining it, but leave the group's stated probability alone.
TOUCHING_ODDS, CLOSE_ODDS, CLOSE_BEAMS = 300.0, 10_000.0, 5.5
# The judge takes some bent tails for the lobes of giants. These odds are against a join across a
# wide gap that nothing supports. A pair that only they keep apart is doubtful.
UNSUPPORTED_ODDS = 0.1
MAX_HOST_SHARE = 0.5  # of the bright pieces: a list with a row on more is one of components
BRIGHT_SIGMA = 10.0  # no list of components lacks such a peak, and few stripes reach it
CERTAIN = 0.98  # such a pair need not wait to be each other's likeliest

# From the evidence of some links, and their numbers, to probabilities.
Verdicts = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Association:
    """Each array has an entry a piece."""

    pieces: Pieces
    groups: np.ndarray
    confidences: np.ndarray  # that the piece's group is right; NaN where nothing was judged
    spurious: np.ndarray  # the probability that the piece is a sidelobe or a stripe


def associate(patch: Patch, listed: np.ndarray) -> Association:
    """``listed`` is a catalogue's (x, y)."""
    pieces = find_pieces(patch, listed)
    judge, spurious = shipped_judges().same_galaxy, _spurious(patch, pieces)
    links, hosts = find_links(patch, pieces), _hosts(pieces, listed)
    saddles = links.saddles * (pieces.peaks / pieces.noises)[links.pairs].min(axis=1)
    is_close = np.abs(np.subtract(*pieces.summits[links.pairs].T)) < CLOSE_BEAMS * PIXELS_A_BEAM
    odds = np.where(saddles > EDGE_SIGMA, np.where(is_close, CLOSE_ODDS, TOUCHING_ODDS), 1)
    groups, confidences = grow(
        pieces, links, hosts, spurious, lambda rows, _: judge(rows), odds, UNSUPPORTED_ODDS
    )
    return Association(pieces, groups, confidences, spurious)


def islands_alone(patch: Patch, listed: np.ndarray) -> Association:
    pieces = find_pieces(patch, listed, deblend=False)
    return _unjudged(patch, pieces, np.arange(len(pieces)))


def as_given(patch: Patch, listed: np.ndarray, given: np.ndarray) -> Association:
    """Rows with the same number in ``given`` are one galaxy. They share out their islands."""
    islands, glow = find_islands(patch, listed)
    places = listed @ [1, 1j]
    of_rows, numbers = under(islands, places), islands.copy()
    lit = np.flatnonzero(np.isin(islands, of_rows[of_rows >= 0]))
    rows = np.flatnonzero(of_rows >= 0)
    y, x = np.divmod(lit, islands.shape[1])
    apart = 1e4  # pixels that set each island aside, so that a pixel's nearest row is on its own
    spots = np.c_[x, y, apart * islands.ravel()[lit]]
    first_row = islands.max() + 1
    if len(rows):
        from scipy.spatial import KDTree

        tree = KDTree(np.c_[listed[rows], apart * of_rows[rows]])
        numbers.ravel()[lit] = first_row + rows[tree.query(spots)[1]]
    used, numbers[numbers >= 0] = np.unique(numbers[numbers >= 0], return_inverse=True)
    pieces = measured_pieces(patch, islands, glow, numbers, np.empty((0, 2), int), np.empty(0))
    names = np.concatenate([-1 - np.arange(first_row), given])[used]
    _, firsts, same = np.unique(names, return_index=True, return_inverse=True)
    return _unjudged(patch, pieces, firsts[same])


def grow(
    pieces: Pieces,
    links: Links,
    hosts: np.ndarray,
    spurious: np.ndarray,
    verdicts: Verdicts,
    odds: np.ndarray | float = 1,
    unsupported_odds: float = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's group; and the chance of that group's weakest join, and of no missed one."""
    count = len(pieces)
    numbers, weakest = np.arange(count), np.ones(count)
    has_changed, chances = np.ones(count, bool), np.zeros(len(links.pairs))
    is_unsupported = np.zeros(len(links.pairs), bool)
    by_gap = links.gaps.argsort(kind="stable")
    while True:
        open_links = _shortest_links(numbers[links.pairs], by_gap)
        ends = numbers[links.pairs[open_links]]
        if len(stale := open_links[has_changed[ends].any(axis=1)]):
            groups = groups_of(pieces, numbers)
            evidence = pair_evidence(pieces, groups, links, stale, hosts, spurious)
            chances[stale] = verdicts(evidence.rows, stale)
            is_unsupported[stale] = evidence.is_unsupported
        favours = _with_odds(chances, odds * np.where(is_unsupported, unsupported_odds, 1))
        chance, favour = chances[open_links], favours[open_links]
        is_mutual = (favour[:, None] == _highest(favour, ends, count)[ends]).all(axis=1)
        joins = np.flatnonzero((chance > CERTAIN) | (is_mutual & (favour > JOIN_ABOVE)))
        if not len(joins):
            missed = _highest(np.maximum(chance, favour), ends, count)
            return numbers, (weakest * (1 - missed))[numbers]
        joined = connected(ends[joins], count)
        np.minimum.at(weakest, joined, weakest.copy())
        np.minimum.at(weakest, joined[ends[joins, 0]], chance[joins])
        numbers, has_changed = joined[numbers], np.isin(np.arange(count), joined[ends[joins, 0]])


def _with_odds(chances: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """The p′ for which p′ / (1 − p′) = odds × p / (1 − p)."""
    return odds * chances / (odds * chances + 1 - chances)


def _highest(values: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` groups, the highest value among the links that end at it, or 0."""
    highest = np.zeros(count)
    np.maximum.at(highest, ends, values[:, None])
    return highest


def connected(pairs: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` things, the lowest number that a chain of pairs leads to."""
    numbers = np.arange(count)
    while not np.equal(*(ends := numbers[pairs]).T).all():
        np.minimum.at(numbers, ends, ends.min(axis=1, keepdims=True))
        while not np.array_equal(lower := numbers[numbers], numbers):
            numbers = lower
    return numbers


def _hosts(pieces: Pieces, listed: np.ndarray) -> np.ndarray:
    """The rows that may be host galaxies. In a list of components, only those on empty sky may."""
    places = listed @ [1, 1j]
    on = under(pieces.numbers, places)
    is_bright = pieces.peaks > BRIGHT_SIGMA * pieces.noises
    with_rows = np.unique(on[on >= 0])
    is_most = is_bright[with_rows].sum() >= MAX_HOST_SHARE * is_bright.sum()
    has_components = len(with_rows) > 1 and is_most
    return places[on < 0] if has_components else places


def _shortest_links(ends: np.ndarray, by_gap: np.ndarray) -> np.ndarray:
    """One link for each pair of different groups."""
    low, high = np.sort(ends[by_gap], axis=1).T
    apart = np.flatnonzero(low != high)
    return by_gap[apart[np.unique((low << 32 | high)[apart], return_index=True)[1]]]


def _spurious(patch: Patch, pieces: Pieces) -> np.ndarray:
    return shipped_judges().spurious(piece_evidence(patch, pieces)) if len(pieces) else np.empty(0)


def _unjudged(patch: Patch, pieces: Pieces, groups: np.ndarray) -> Association:
    return Association(pieces, groups, np.full(len(pieces), np.nan), _spurious(patch, pieces))
