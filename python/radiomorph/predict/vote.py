"""The fusion of three binary nets into one answer, by the published tool's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

STRANGE = "Strange"
SURE_ABOVE = 90.0  # percent; from the published tool


@dataclass(frozen=True)
class Verdict:
    """A class, a class followed by ``?``, or ``Strange``; and the confidence in percent."""

    label: str
    confidence: float


def vote(nets: Iterable[Mapping[str, float]]) -> Verdict:
    """Fuse each net's probabilities, given by class name.

    The class that wins two nets is the answer. If either confidence exceeds 90% it comes
    with their mean, and otherwise with a ``?`` and the smaller. No majority is ``Strange``.
    """
    wins: dict[str, list[float]] = {}
    for probabilities in nets:
        winner = max(probabilities, key=probabilities.__getitem__)
        wins.setdefault(winner, []).append(round(100 * probabilities[winner], 4))
    label, confidences = max(wins.items(), key=lambda item: len(item[1]))
    if len(confidences) < 2:
        return Verdict(STRANGE, 0.0)
    if max(confidences) > SURE_ABOVE:
        return Verdict(label, sum(confidences) / 2)
    return Verdict(f"{label}?", min(confidences))
