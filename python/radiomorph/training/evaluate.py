"""Scoring a model on labelled sources, through the same steps as prediction."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from radiomorph.engines import open_engine
from radiomorph.errors import RadiomorphError, blaming
from radiomorph.fusion import BATCH, net_probabilities
from radiomorph.labels import CLASSES
from radiomorph.nets.model import Model
from radiomorph.prepare import prepare
from radiomorph.read.tables import read_rows
from radiomorph.training.metrics import Scores, score
from radiomorph.training.sample import Source, located
from radiomorph.training.split import SAME_SOURCE_ARCSEC, close_pairs, positions_of
from radiomorph.vote import Verdict, vote


def verdicts(model: Model, sources: Sequence[Source]) -> list[Verdict | None]:
    """The vote on each source, or None where its image holds no source."""
    answers: list[Verdict | None] = []
    with open_engine("openvino", model.nets) as forward:
        for start in range(0, len(sources), BATCH):
            prepared = []
            for source in sources[start : start + BATCH]:
                with blaming(source.name):
                    prepared.append(prepare(source.image(), model.preparation))
            nets = net_probabilities(model, forward, [p for p in prepared if p is not None])
            answers += [None if p is None else vote(next(nets).values()) for p in prepared]
    return answers


def scores_of(sources: Sequence[Source], answers: Sequence[Verdict | None]) -> Scores:
    labels = [answer.label if answer else None for answer in answers]
    return score([source.label for source in sources], labels)


def evaluate(model: Model, sources: Sequence[Source]) -> Scores:
    return scores_of(sources, verdicts(model, sources))


def listed_sources(sources: Sequence[Source], table: Path) -> dict[int, Source]:
    """By line of a list of positions, the nearest source within 30″, under the list's label."""
    with blaming(table):
        rows = read_rows(table, ("ra", "dec"))
        positions = [row.position() for row in rows]
        labels = [row.label() if row.cells.get("label") else None for row in rows]
    pairs = close_pairs(positions, positions_of(list(map(located, sources))), SAME_SOURCE_ARCSEC)
    nearest = {i: j for i, j, _ in sorted(pairs, key=lambda pair: -pair[2])}
    first_row = {j: i for i, j in sorted(nearest.items(), reverse=True)}  # each source counts once
    found = {
        rows[i].line: replace(sources[j], label=labels[i] or sources[j].label)
        for j, i in sorted(first_row.items(), key=lambda item: item[1])
        if labels[i] in (None, *CLASSES)
    }
    if not found:
        raise RadiomorphError(
            f"{table}: no labelled image lies within {SAME_SOURCE_ARCSEC:g}″ of its positions. "
            "Check that they are J2000 degrees."
        )
    return found
