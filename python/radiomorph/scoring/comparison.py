"""Whether a new model is better than an old one, and than chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radiomorph.data.sources import Source
from radiomorph.models.model import Model
from radiomorph.scoring.calibration import RESAMPLES, class_weights
from radiomorph.surveys.cutouts import answer_all


@dataclass(frozen=True)
class Comparison:
    """Two models' class-balanced accuracy on the same sources."""

    sources: int
    before: float  # the old model's, or chance if that is higher
    after: float
    interval: tuple[float, float]  # of the gain: 95%, by paired bootstrap
    is_against_chance: bool = False
    note: str = ""

    def __str__(self) -> str:
        low, high = self.interval
        old, before = ("chance", "by chance") if self.is_against_chance else ("the old", "before")
        if self.after <= self.before:
            verdict = f"The new model is no better than {old}."
        elif low <= 0:
            verdict = f"The new model is not clearly better than {old}."
        else:
            verdict = f"The new model is better than {old}."
        return (
            f"Class-balanced accuracy on {self.sources} held-out sources: "
            f"{self.before:.3f} {before}, {self.after:.3f} after "
            f"(gain {low:+.3f} to {high:+.3f}, 95%). {verdict}{self.note}"
        )


def compare(before: Model, after: Model, sources: Sequence[Source]) -> Comparison:
    """Each model chooses among the classes of the sources."""
    labels, truths = np.unique([source.label for source in sources], return_inverse=True)
    if before.preparation.view == "shrink":  # which would refuse other pixels
        before = replace(before, preparation=after.preparation)
    old, new = (_hits(model, sources, labels.tolist(), truths) for model in (before, after))
    weights, chance = class_weights(truths), 1 / len(labels)
    if is_against_chance := bool(weights @ old < chance):
        old = np.full(len(truths), chance)
    # One imagined loss and one gain keep a few lucky sources from giving a narrow interval.
    classes = [np.append((new - old)[truths == n], [-1, 1]) for n in range(len(labels))]
    random = np.random.default_rng(0)
    draws = np.mean([random.choice(c, (RESAMPLES, len(c))).mean(axis=1) for c in classes], axis=0)
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    scores = [round(float(weights @ right), 9) for right in (old, new)]
    return Comparison(
        len(sources),
        scores[0],
        scores[1],
        (low, max(high, scores[1] - scores[0])),
        is_against_chance,
    )


def _hits(
    model: Model, sources: Sequence[Source], labels: list[str], truths: np.ndarray
) -> np.ndarray:
    found = answer_all([(source.name, source.image) for source in sources], model)[0].prediction
    by_label = dict(zip(model.labels, np.nan_to_num(found.probabilities).T, strict=True))
    chances = np.transpose([by_label.get(label, np.zeros(len(truths))) for label in labels])
    return ((chances.argmax(axis=1) == truths) & (chances.max(axis=1) > 0)).astype(float)
