"""From probabilities for equally common classes to those for a real field's mix."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import COMPACT, class_named
from radiomorph.predict.predictor import Prediction

ROUNDS, TOLERANCE = 500, 1e-6
BARELY_RESOLVED_BEAMS = 2.5  # ours


def field_mix(prediction: Prediction, beams: np.ndarray) -> np.ndarray:
    """How many of a field's barely resolved sources are compact. The other classes stay equal."""
    is_compact = np.array(prediction.labels) == COMPACT
    count = len(is_compact)
    if not is_compact.any():
        return np.full(count, 1 / count)
    compact = prediction.probabilities[beams < BARELY_RESOLVED_BEAMS] @ is_compact
    share, rest = estimate_mix(np.c_[compact, (1 - compact) / (count - 1)] + 1e-9)
    return np.where(is_compact, share, rest / (count - 1))


def for_field(prediction: Prediction, beams: np.ndarray, mix: np.ndarray) -> Prediction:
    """A galaxy that shows its shape keeps its answer, whatever else the field holds."""
    return prediction.weighed(np.where((beams < BARELY_RESOLVED_BEAMS)[:, None], mix, 1))


def estimate_mix(probabilities: np.ndarray) -> np.ndarray:
    """By expectation–maximisation (Saerens, Latinne & Decaestecker 2002).

    One imagined source of each class keeps a small field from ruling any class out.
    """
    count, classes = probabilities.shape
    mix = np.full(classes, 1 / classes)
    for _ in range(ROUNDS):
        expected = mix * ((1 / (probabilities @ mix)) @ probabilities)
        mix, before = (expected + 1) / (count + classes), mix
        if np.abs(mix - before).max() < TOLERANCE:
            break
    return mix


def given_mix(prior: str | Mapping[str, float], labels: Sequence[str]) -> np.ndarray:
    """From ``equal``, or shares such as ``Compact=0.95,FRI=0.02``. The others share the rest."""
    if isinstance(prior, str) and prior.lower() == "equal":
        prior = {}
    known = {label.casefold(): label for label in labels}
    try:
        pairs = (
            prior.items()
            if isinstance(prior, Mapping)
            else (part.split("=") for part in re.split("[,;]", prior))
        )
        shares = {
            known[(class_named(name) or name.strip()).casefold()]: float(share)
            for name, share in pairs
        }
    except KeyError, ValueError:
        shares = dict.fromkeys(labels, np.nan)
    rest = (1 - sum(shares.values())) / max(len(labels) - len(shares), 1)
    mix = np.array([shares.get(label, rest) for label in labels])
    if not ((mix > 0).all() and np.isfinite(mix).all()):
        raise RadiomorphError(
            f"{prior!r} is not a mix of classes. Give equal, or shares above 0 such as "
            f"{labels[-1]}=0.95,{labels[0]}=0.02. The classes are {', '.join(labels)}."
        )
    return mix / mix.sum()


def describe_mix(mix: np.ndarray, labels: Sequence[str]) -> str:
    return ",".join(f"{label}={share:.4g}" for label, share in zip(labels, mix, strict=True))
