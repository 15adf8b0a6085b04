"""The two small fitted functions that association asks: same galaxy, and spurious piece."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache

import numpy as np

from radiomorph.core.resources import bundled

SHIPPED_JUDGES = "models/association.json"


@dataclass(frozen=True)
class Judge:
    """Fully connected layers with ReLUs between, from rows of evidence to a probability."""

    layers: tuple[tuple[np.ndarray, np.ndarray], ...]  # weights (input, output) and biases

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        values = evidence.astype(np.float32)
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        weights, bias = self.layers[-1]
        return 0.5 + 0.5 * np.tanh((values @ weights + bias)[:, 0].astype(float) / 2)


@dataclass(frozen=True)
class Judges:
    same_galaxy: Judge
    spurious: Judge

    def as_json(self) -> str:
        content = {
            name: [[part.astype(float).round(5).tolist() for part in pair] for pair in judge.layers]
            for name, judge in vars(self).items()
        }
        return json.dumps(content, separators=(",", ":")) + "\n"


@cache
def shipped_judges() -> Judges:
    def judge(layers: list[list[list[float]]]) -> Judge:
        return Judge(tuple((np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers))

    content = json.loads(bundled(SHIPPED_JUDGES).read_bytes())
    return Judges(**{name: judge(layers) for name, layers in content.items()})


@cache
def judges_checksum() -> str:
    return hashlib.sha256(bundled(SHIPPED_JUDGES).read_bytes()).hexdigest()[:16]
