"""Keeping sources apart by position: holdouts, neighbour groups, splits and folds."""

from collections.abc import Sequence

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.data.sample import Sample, Source
from radiomorph.read.sky import unit_vectors
from radiomorph.read.tables import Position

NEIGHBOUR_ARCSEC = 135.0  # half of the net's view: anything nearer is in the picture
SAME_SOURCE_ARCSEC = 30.0  # ours: catalogues place one galaxy up to this far apart


def close_pairs(
    first: Sequence[Position], second: Sequence[Position], arcsec: float
) -> list[tuple[int, int, float]]:
    """Indices and separation in arcsec of each pair within a radius, searched by declination."""
    ones, others = unit_vectors(first), unit_vectors(second)
    order = np.argsort(others[:, 2])
    chord = 2 * np.sin(np.radians(arcsec / 3600) / 2)
    starts, stops = others[order, 2].searchsorted([ones[:, 2] - chord, ones[:, 2] + chord])
    pairs = []
    for i in np.flatnonzero(stops > starts):
        band = order[starts[i] : stops[i]]
        for j, gap in zip(band, np.linalg.norm(others[band] - ones[i], axis=1), strict=True):
            if gap <= chord:
                pairs.append((int(i), int(j), float(np.degrees(2 * np.arcsin(gap / 2)) * 3600)))
    return pairs


def positions_of(sources: Sequence[Source]) -> list[Position]:
    for source in sources:
        if source.position is None:
            raise RadiomorphError(
                f"{source.name}: has no position, so it cannot be matched to a list of positions. "
                "Give FITS with a WCS, or a CSV with the columns file, label, ra and dec."
            )
    return [source.position for source in sources if source.position]


def without_holdout(sample: Sample, holdout: Sequence[Position]) -> Sample:
    """The sources that lie farther than 135″ from every listed position."""
    if not holdout:
        return sample
    near = [i for i, _, _ in close_pairs(positions_of(sample.sources), holdout, NEIGHBOUR_ARCSEC)]
    return sample.subset(np.setdiff1d(np.arange(len(sample.sources)), near))


def neighbour_groups(sources: Sequence[Source]) -> np.ndarray:
    """A number for each source, shared along any chain of neighbours."""
    parents = list(range(len(sources)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    located = [i for i, source in enumerate(sources) if source.position]
    positions = positions_of([sources[i] for i in located])
    for i, j, _ in close_pairs(positions, positions, NEIGHBOUR_ARCSEC):
        parents[root(located[i])] = root(located[j])
    return np.array([root(index) for index in range(len(sources))])


def ranks(sample: Sample, seed: int) -> np.ndarray:
    """A random place in (0, 1) for each source: even within a class, equal among neighbours.

    Any interval of it is thus a stratified selection that separates no neighbours.
    """
    groups = neighbour_groups(sample.sources)
    leaders, labels = np.unique(groups), sample.labels
    place = np.zeros(len(groups))
    random = np.random.default_rng(seed)
    for label in np.unique(labels):
        members = random.permutation(leaders[labels[leaders] == label])
        place[members] = (np.arange(len(members)) + 0.5) / max(len(members), 1)
    return place[groups]


def split(sample: Sample, low: float, high: float, seed: int) -> tuple[Sample, Sample]:
    """The sources whose rank lies outside ``[low, high)``, and those inside it."""
    rank = ranks(sample, seed)
    inside = (low <= rank) & (rank < high)
    return sample.subset(np.flatnonzero(~inside)), sample.subset(np.flatnonzero(inside))
