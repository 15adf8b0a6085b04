"""Fitting and judging probabilities. Every figure here weighs the classes equally."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from radiomorph.models.model import Calibration
from radiomorph.scoring.metrics import with_interval

CONFIDENT_SHARE = 0.7  # ours: of the sources, that the threshold of doubt aims to pass
THRESHOLD_RANGE = 0.7, 0.9  # ours: a weak model passes fewer, and a strong one more
PRIOR_SOURCES = 5  # ours: the pull towards no correction, which steadies a small sample
BINS, RESAMPLES = 10, 1000
_TITLES = {
    "brier": "Brier score",
    "calibration_error": "calibration error",
    "confident_accuracy": f"right in surest {CONFIDENT_SHARE:.0%}",
}


def class_weights(truths: np.ndarray) -> np.ndarray:
    weights = 1 / np.bincount(truths)[truths]
    return weights / weights.sum()


def calibrate(
    logs: np.ndarray, truths: np.ndarray, members: np.ndarray | None = None
) -> Calibration:
    """The likeliest temperature and biases, from log probabilities of unseen sources.

    ``members`` says, by output and label, which outputs add up to a class and so share its bias.
    """
    from scipy.optimize import minimize

    weights = class_weights(truths)
    sums = np.eye(logs.shape[1]) if members is None else members

    def calibration(numbers: np.ndarray) -> Calibration:
        return Calibration(float(np.exp(numbers[0])), tuple((sums @ numbers[1:]).tolist()))

    def loss(numbers: np.ndarray) -> float:
        given = (calibration(numbers)(logs) @ sums)[np.arange(len(truths)), truths]
        return PRIOR_SOURCES / len(truths) * numbers @ numbers / 2 - weights @ np.log(given + 1e-12)

    fitted = calibration(minimize(loss, np.zeros(1 + sums.shape[1])).x)
    confidence = (fitted(logs) @ sums).max(axis=1)
    threshold = confidence[_surest(confidence, weights)].min()
    return replace(fitted, uncertain_below=round(float(np.clip(threshold, *THRESHOLD_RANGE)), 3))


@dataclass(frozen=True)
class Reliability:
    """How far probabilities (source, label) can be trusted, given the true labels' numbers."""

    probabilities: np.ndarray
    truths: np.ndarray

    def bins(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each tenth of confidence in use: its share, its mean confidence and its accuracy."""
        confidence, weights = self.probabilities.max(axis=1), class_weights(self.truths)
        places = np.minimum(confidence * BINS, BINS - 1).astype(int)
        share, *sums = (np.bincount(places, weights * v) for v in (1, confidence, self._right()))
        used = share > 0
        return share[used], sums[0][used] / share[used], sums[1][used] / share[used]

    def summary(self) -> dict[str, Any]:
        """Each figure with its 95% bootstrap interval."""
        random = np.random.default_rng(0)
        classes = [np.flatnonzero(self.truths == label) for label in np.unique(self.truths)]
        draws = []
        for _ in range(RESAMPLES):
            rows = np.concatenate([random.choice(members, len(members)) for members in classes])
            draws.append(Reliability(self.probabilities[rows], self.truths[rows])._figures())
        intervals = np.percentile(draws, [2.5, 97.5], axis=0).T.round(4).tolist()
        return {
            name: {"value": round(value, 4), "interval": interval}
            for name, value, interval in zip(_TITLES, self._figures(), intervals, strict=True)
        }

    def __str__(self) -> str:
        figures = self.summary()
        lines = (f"{title:24}{with_interval(figures[name])}" for name, title in _TITLES.items())
        return "\n".join(["With the classes weighed equally:", *lines])

    def _right(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1) == self.truths

    def _figures(self) -> tuple[float, ...]:
        weights = class_weights(self.truths)
        errors = self.probabilities - np.eye(self.probabilities.shape[1])[self.truths]
        share, confidence, accuracy = self.bins()
        surest = _surest(self.probabilities.max(axis=1), weights)
        return (
            float(weights @ (errors**2).sum(axis=1)),
            float(share @ np.abs(confidence - accuracy)),
            float(np.average(self._right()[surest], weights=weights[surest])),
        )


def _surest(confidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(-confidence, kind="stable")
    return order[: np.searchsorted(weights[order].cumsum(), CONFIDENT_SHARE - 1e-9) + 1]
