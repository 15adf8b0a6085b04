"""Scoring a model on labelled sources, through the same steps as prediction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import CLASSES
from radiomorph.core.progress import Log
from radiomorph.data.sources import Source
from radiomorph.galaxies.paper import screened_view
from radiomorph.models.model import Model
from radiomorph.predict.predictor import Predictor, couple
from radiomorph.predict.vote import Verdict, vote
from radiomorph.scoring.calibration import Reliability
from radiomorph.scoring.metrics import Scores, score
from radiomorph.surveys.cutouts import answer_all


def verdicts(model: Model, sources: Sequence[Source]) -> list[Verdict | None]:
    """The model's answer for each source, or None where it gives none."""
    return _answers(model, sources)[0]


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


def evaluate(model: Model, sources: Sequence[Source], log: Log = lambda _: None) -> Evaluation:
    """A source that cannot be read, or whose class the model lacks, is named and left out."""
    for label, count in Counter(s.label for s in sources if s.label not in model.labels).items():
        log(f"Passed over {count} sources of a class that the model lacks: {label}.")
    known = [source for source in sources if source.label in model.labels]
    answers, probabilities, errors = _answers(model, known)
    for error in filter(None, errors):
        log(f"Left out {error}")
    kept = [number for number, error in enumerate(errors) if not error]
    if not kept:
        raise RadiomorphError("none of the labelled images can be used, for the reasons above.")
    usable = tuple(known[number] for number in kept)
    scores = scores_of(usable, [answers[number] for number in kept], model.labels)
    return Evaluation(model, usable, probabilities[kept], scores)


def _answers(
    model: Model, sources: Sequence[Source]
) -> tuple[list[Verdict | None], np.ndarray, list[str]]:
    """Verdicts, probabilities and errors: from ``fuse`` for a vote, else from ``classify``."""
    if model.combine != "vote":
        found, cutouts = answer_all([(source.name, source.image) for source in sources], model)
        errors = [cutout.error for cutout in cutouts]
        labels, chances = found.prediction.likeliest.tolist(), found.prediction.probabilities
        pairs = zip(labels, chances.max(axis=1).tolist(), strict=True)
        return [Verdict(label, 100 * p) if label else None for label, p in pairs], chances, errors
    views, errors = [], []
    for source in sources:
        try:
            with blaming(source.name):
                view, error = screened_view(source.image(), model.preparation), ""
        except RadiomorphError as failure:
            view, error = None, str(failure)
        views.append(view)
        errors.append(error)
    with Predictor(model) as predictor:
        pairs_of = predictor.pairs([view for view in views if view is not None], every_net=True)
    coupled, votes = iter(couple(pairs_of)), (vote(nets.values()) for nets in pairs_of)
    chances = np.reshape([[np.nan] * 3 if v is None else next(coupled) for v in views], (-1, 3))
    return [None if view is None else next(votes) for view in views], chances, errors
