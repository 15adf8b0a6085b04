"""Growing groups of pieces in rounds.

In each round, every nearby pair of groups is weighed as two wholes, so a chain cannot grow link by
link. Groups that are each other's likeliest partner are joined.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radiomorph.galaxies.groups import Groups, connected, groups_of
from radiomorph.galaxies.links import Links
from radiomorph.sky.islands import Pieces

JOIN_ABOVE = 0.4  # ours: under a half, as a lobe that is left alone misleads more than a stranger
CERTAIN = 0.98  # ours: such a pair need not wait to be each other's likeliest

# From the groups so far and the numbers of some links, to the chance that each is within a galaxy.
Weigh = Callable[[Groups, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Verdicts:
    """Some pairs of one round's groups, and the chance that each is one galaxy."""

    numbers: np.ndarray  # each piece's group in that round
    ends: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True)
class Growth:
    groups: Groups
    joins: list[Verdicts]  # of each round
    declined: Verdicts


def grow(pieces: Pieces, links: Links, weigh: Weigh) -> Growth:
    count = len(pieces)
    numbers, has_changed = np.arange(count), np.ones(count, bool)
    chances, by_gap = np.zeros(len(links.pairs)), links.gaps.argsort(kind="stable")
    joins: list[Verdicts] = []
    while True:
        groups = groups_of(pieces, numbers)
        open_links = _shortest_links(numbers[links.pairs], by_gap)
        ends = numbers[links.pairs[open_links]]
        if len(stale := open_links[has_changed[ends].any(axis=1)]):
            chances[stale] = weigh(groups, stale)
        chance = chances[open_links]
        is_mutual = (chance[:, None] == _highest(chance, ends, count)[ends]).all(axis=1)
        is_joined = (chance > CERTAIN) | (is_mutual & (chance > JOIN_ABOVE))
        if not is_joined.any():
            return Growth(groups, joins, Verdicts(numbers, ends, chance))
        joins.append(Verdicts(numbers, ends[is_joined], chance[is_joined]))
        joined = connected(ends[is_joined], count)
        numbers, has_changed = joined[numbers], np.zeros(count, bool)
        has_changed[joined[ends[is_joined, 0]]] = True


def _highest(values: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` groups, the highest value among the links that end at it, or 0."""
    highest = np.zeros(count)
    np.maximum.at(highest, ends, values[:, None])
    return highest


def _shortest_links(ends: np.ndarray, by_gap: np.ndarray) -> np.ndarray:
    """One link for each pair of different groups."""
    low, high = np.sort(ends[by_gap], axis=1).T
    apart = np.flatnonzero(low != high)
    return by_gap[apart[np.unique((low << 32 | high)[apart], return_index=True)[1]]]
