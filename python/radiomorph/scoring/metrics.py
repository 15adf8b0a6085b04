"""Precision, recall, F1 and the confusion matrix of any set of answers, with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from radiomorph.core.labels import CLASSES
from radiomorph.predict.vote import STRANGE

RESAMPLES = 10_000  # ours
_BY_CLASS = ("precision", "recall", "f1")
_HEADLINES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "class-balanced accuracy",
    "precision": "weighted precision",
    "recall": "weighted recall",
    "f1": "weighted F1",
}


@dataclass(frozen=True)
class Scores:
    """``confusion[true class][answer]``. The last answer is "none": Strange, or no source."""

    confusion: np.ndarray
    doubtful: int  # answers with a "?", which count as their class
    strange: int
    labels: tuple[str, ...] = CLASSES

    @property
    def size(self) -> int:
        return int(self.confusion.sum())

    @property
    def right(self) -> int:
        return int(np.trace(self.confusion))

    def summary(self) -> dict[str, Any]:
        """Plain data: each headline with its 95% bootstrap interval, and each class's figures."""
        # Resampling the sources of each class is a multinomial draw from its row.
        support = self.confusion.sum(axis=1)
        shares = self.confusion / np.maximum(support, 1)[:, None]
        draws = np.random.default_rng(0).multinomial(support, shares, (RESAMPLES, len(support)))
        figures, resampled = _figures(self.confusion), _figures(draws)
        result: dict[str, Any] = {"sources": self.size, "right": self.right}
        for name in _HEADLINES:
            interval = np.percentile(resampled[name], [2.5, 97.5]).round(4).tolist()
            result[name] = {"value": round(float(figures[name]), 4), "interval": interval}
        result["classes"] = {
            label: {name: round(float(figures[f"class_{name}"][row]), 4) for name in _BY_CLASS}
            | {"sources": int(support[row]), "intervals": _intervals(resampled, row)}
            for row, label in enumerate(self.labels)
        }
        result["confusion"] = self.confusion.tolist()
        return result | {"doubtful": self.doubtful, "strange": self.strange}

    def __str__(self) -> str:
        summary = self.summary()
        lines = [f"{self.right} of {self.size} sources right. Intervals are 95%, by bootstrap.", ""]
        width = max(10, *(len(label) + 1 for label in self.labels))
        lines.append(f"{'':{width}}{'precision':>24}{'recall':>24}{'F1':>24}{'sources':>10}")
        for label, row in summary["classes"].items():
            cells = ({"value": row[name], "interval": row["intervals"][name]} for name in _BY_CLASS)
            figures = "".join(f"{with_interval(cell):>24}" for cell in cells)
            lines += [f"{label:{width}}{figures}{row['sources']:10}"] if row["sources"] else []
        lines.append("")
        for name, title in _HEADLINES.items():
            lines.append(f"{title:24}{with_interval(summary[name])}")
        lines += ["", "Confusion matrix (rows: true class; columns: answer)"]
        lines.append(
            " " * width + "".join(f"{answer:>{width}}" for answer in (*self.labels, "none"))
        )
        for label, counts in zip(self.labels, self.confusion, strict=True):
            lines.append(f"{label:{width}}" + "".join(f"{count:{width}}" for count in counts))
        return "\n".join(lines)

    def vote_rates(self) -> str:
        lines = []
        for title, count in (
            ('Doubtful ("?", counted as their class)', self.doubtful),
            ("Strange (counted as wrong)", self.strange),
        ):
            lines.append(f"{title}: {count} ({count / self.size:.1%})")
        return "\n".join(lines)


def with_interval(figure: dict[str, Any]) -> str:
    low, high = figure["interval"]
    return f"{figure['value']:.3f} ({low:.3f} to {high:.3f})"


def score(
    truths: Sequence[str], answers: Sequence[str | None], labels: tuple[str, ...] = CLASSES
) -> Scores:
    """Compare true classes with a model's labels. None stands for "no source"."""
    confusion = np.zeros((len(labels), len(labels) + 1), dtype=int)
    for truth, answer in zip(truths, answers, strict=True):
        named = answer if answer in labels else (answer or "").removesuffix("?")
        confusion[labels.index(truth), labels.index(named) if named in labels else -1] += 1
    doubtful = sum((answer or "").endswith("?") for answer in answers)
    return Scores(confusion, doubtful, list(answers).count(STRANGE), labels)


def _intervals(resampled: dict[str, np.ndarray], row: int) -> dict[str, list[float]]:
    return {
        name: np.percentile(resampled[f"class_{name}"][:, row], [2.5, 97.5]).round(4).tolist()
        for name in _BY_CLASS
    }


def _figures(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Works on one matrix or a stack of them. Averages are weighted by class size, as Table 3's."""
    right = np.diagonal(confusion, axis1=-2, axis2=-1)
    support, claimed = confusion.sum(axis=-1), confusion.sum(axis=-2)[..., :-1]
    by_class = {
        "precision": right / np.maximum(claimed, 1),
        "recall": right / np.maximum(support, 1),
        "f1": 2 * right / np.maximum(support + claimed, 1),
    }
    figures = {f"class_{name}": values for name, values in by_class.items()}
    for name, values in by_class.items():
        figures[name] = (values * support).sum(axis=-1) / support.sum(axis=-1)
    figures["accuracy"] = figures["recall"]
    figures["balanced_accuracy"] = by_class["recall"].sum(axis=-1) / (support > 0).sum(axis=-1)
    return figures


def share_of(hits: Sequence[bool] | np.ndarray) -> str:
    """With Wilson's 95% interval."""
    if not len(hits):
        return "none"
    count, found, z = len(hits), float(np.mean(hits)), 1.96
    spread = z * np.sqrt(found * (1 - found) / count + z**2 / (4 * count**2))
    low, high = (found + z**2 / (2 * count) + np.array([-spread, spread])) / (1 + z**2 / count)
    return f"{100 * found:.1f}% ({100 * abs(low):.1f}–{100 * high:.1f}) of {count:,}"
