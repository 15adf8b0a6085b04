"""Scoring a model on labelled sources, through the same steps as prediction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import CLASSES
from radiomorph.core.progress import Say
from radiomorph.data.sample import Source, located
from radiomorph.data.split import SAME_SOURCE_ARCSEC, close_pairs, positions_of
from radiomorph.galaxies.prepare import prepare
from radiomorph.models.model import Model
from radiomorph.predict.cascade import open_predictor, probabilities_for
from radiomorph.predict.fusion import open_voter
from radiomorph.predict.vote import Verdict, vote
from radiomorph.read.tables import read_rows
from radiomorph.scoring.calibration import Reliability
from radiomorph.scoring.metrics import Scores, score

CHUNK = 64


def views_of(model: Model, sources: Sequence[Source]) -> Iterator[list[np.ndarray | None]]:
    """What the nets see of each source, or None where it holds no source, in batches."""
    for start in range(0, len(sources), CHUNK):
        prepared = []
        for source in sources[start : start + CHUNK]:
            with blaming(source.name):
                prepared.append(prepare(source.image(), model.preparation))
        yield prepared


def probabilities_of(model: Model, sources: Sequence[Source]) -> np.ndarray:
    """By source and label. They are NaN where the image holds no source."""
    with open_predictor(model) as predict:
        parts = [probabilities_for(views, model, predict) for views in views_of(model, sources)]
    return np.concatenate([np.empty((0, len(model.labels))), *parts])


def verdicts(model: Model, sources: Sequence[Source]) -> list[Verdict | None]:
    """The model's answer for each source, or None where its image holds no source."""
    if model.combine != "vote":
        return _likeliest(model, probabilities_of(model, sources))
    answers: list[Verdict | None] = []
    with open_voter(model) as voter:
        for views in views_of(model, sources):
            nets = iter(voter([view for view in views if view is not None]))
            answers += [None if view is None else vote(next(nets).values()) for view in views]
    return answers


def scores_of(
    sources: Sequence[Source], answers: Sequence[Verdict | None], labels: tuple[str, ...] = CLASSES
) -> Scores:
    said = [answer.label if answer else None for answer in answers]
    return score([source.label for source in sources], said, labels)


@dataclass(frozen=True)
class Evaluation:
    """A model's answers for labelled sources."""

    model: Model
    sources: tuple[Source, ...]
    probabilities: np.ndarray  # by source and label; NaN where the image holds no source
    scores: Scores

    @property
    def reliability(self) -> Reliability:
        """An image in which no source was found counts as an even guess."""
        labels = self.model.labels
        truths = np.array([labels.index(source.label) for source in self.sources])
        return Reliability(np.nan_to_num(self.probabilities, nan=1 / len(labels)), truths)

    def mistakes(self) -> list[tuple[Source, str, float]]:
        """Each wrong likeliest class with its probability, the most confident first."""
        said = [
            (source, self.model.labels[row.argmax()], float(row.max()))
            for source, row in zip(self.sources, self.probabilities, strict=True)
            if not np.isnan(row).any()
        ]
        return sorted(
            (each for each in said if each[0].label != each[1]), key=lambda each: -each[2]
        )

    def __str__(self) -> str:
        parts = [str(self.scores), str(self.reliability)]
        if self.model.combine == "vote":
            parts.insert(1, self.scores.vote_rates())
        worst = [f"{s.name}: {s.label} as {label} {p:.3f}" for s, label, p in self.mistakes()[:10]]
        return "\n\n".join(
            [*parts, "\n".join(["The most confident mistakes:", *(worst or ["none"])])]
        )


def evaluate(model: Model, sources: Sequence[Source]) -> Evaluation:
    probabilities = probabilities_of(model, sources)
    is_vote = model.combine == "vote"
    answers = verdicts(model, sources) if is_vote else _likeliest(model, probabilities)
    return Evaluation(
        model, tuple(sources), probabilities, scores_of(sources, answers, model.labels)
    )


def usable_sources(model: Model, sources: Sequence[Source], say: Say) -> list[Source]:
    """The sources that the model can be scored on. The others are named, or counted by class."""
    usable = []
    for label, count in Counter(s.label for s in sources if s.label not in model.labels).items():
        say(f"Passed over {count} sources of a class that the model lacks: {label}.")
    for source in sources:
        try:
            if source.label in model.labels:
                with blaming(source.name):
                    prepare(source.image(), model.preparation)
                usable.append(source)
        except RadiomorphError as error:
            say(f"Left out {error}")
    if not usable:
        raise RadiomorphError("none of the labelled images can be used, for the reasons above.")
    return usable


def _likeliest(model: Model, probabilities: np.ndarray) -> list[Verdict | None]:
    return [
        None if np.isnan(row).any() else Verdict(model.labels[row.argmax()], 100 * row.max())
        for row in probabilities
    ]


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
