"""Keeping sources apart by position: holdouts, neighbour groups, splits and folds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import CLASSES
from radiomorph.data.sample import Sample
from radiomorph.data.sources import Source, located
from radiomorph.galaxies.groups import connected
from radiomorph.read.coordinates import Position, unit_vectors
from radiomorph.read.tables import read_rows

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
    placed = np.flatnonzero([source.position is not None for source in sources])
    positions = positions_of([sources[i] for i in placed.tolist()])
    pairs = [(i, j) for i, j, _ in close_pairs(positions, positions, NEIGHBOUR_ARCSEC)]
    return connected(placed[np.array(pairs, int).reshape(-1, 2)], len(sources))


def apart(sample: Sample, others: Sample) -> Sample:
    """The sources that are neither one of the others, nor a copy or a neighbour of one."""
    images, names = {f.tobytes() for f in others.fields}, {s.name for s in others.sources}
    pairs = zip(sample.sources, sample.fields, strict=True)
    is_kept = np.array([s.name not in names and f.tobytes() not in images for s, f in pairs], bool)
    placed = {n: source.position for n, source in enumerate(sample.sources) if source.position}
    numbers, positions = list(placed), [s.position for s in others.sources if s.position]
    for place, _, _ in close_pairs(list(placed.values()), positions, NEIGHBOUR_ARCSEC):
        is_kept[numbers[place]] = False
    return sample.subset(np.flatnonzero(is_kept))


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


def listed_sources(sources: Sequence[Source], table: Path) -> dict[int, Source]:
    """By line of a list of positions, the nearest source within 30″, under the list's label."""
    with blaming(table):
        rows = read_rows(table, ("ra", "dec"))
        positions = [row.position() for row in rows]
        labels = [row.label() if row.cells.get("label") else None for row in rows]
    pairs = close_pairs(positions, positions_of(list(map(located, sources))), SAME_SOURCE_ARCSEC)
    nearest = {i: j for i, j, _ in sorted(pairs, key=lambda pair: -pair[2])}
    first_row = {j: i for i, j in sorted(nearest.items(), reverse=True)}  # each source counts once
    known = {*CLASSES, *(source.label for source in sources)}
    found = {
        rows[i].line: replace(sources[j], label=labels[i] or sources[j].label)
        for j, i in sorted(first_row.items(), key=lambda item: item[1])
        if labels[i] is None or labels[i] in known
    }
    if not found:
        raise RadiomorphError(
            f"{table}: no labelled image lies within {SAME_SOURCE_ARCSEC:g}″ of its positions. "
            "Check that they are J2000 degrees."
        )
    return found


def listed_sample(sample: Sample, table: Path) -> Sample:
    """The part of a sample that is on a list, under the list's labels."""
    labels = {
        source.name: source.label for source in listed_sources(sample.sources, table).values()
    }
    part = sample.subset(np.flatnonzero([source.name in labels for source in sample.sources]))
    return replace(part, sources=tuple(replace(s, label=labels[s.name]) for s in part.sources))
