"""Starting from a trained model: its early layers frozen, and its last remade for new classes."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiomorph.core.atomic import write_file
from radiomorph.core.labels import BENT, BENT_I, BENT_II
from radiomorph.models.caffemodel import Weights
from radiomorph.models.graph import steps
from radiomorph.models.model import Model
from radiomorph.models.schema import as_text, copy_of
from radiomorph.training.recipes import Recipe

FROZEN_SHARE = 0.25  # ours: of the layers that have weights


def starting_point(
    recipe: Recipe, initial: Model, number: int, work: Path
) -> tuple[Recipe, Weights]:
    """The recipe and the first weights for one of the new model's nets."""
    parent = initial.nets[number % len(initial.nets)]
    definition = copy_of(parent.definition)
    learned = [step for step in steps(definition) if step.blob_shapes]
    for place, step in enumerate(learned):
        del step.layer.param[:]
        for _ in step.blob_shapes:
            step.layer.param.add(lr_mult=int(place >= FROZEN_SHARE * len(learned)))
    text = as_text(definition)
    key = hashlib.sha256(text.encode()).hexdigest()[:12]
    path = work.absolute() / "nets" / f"{key}-{number}.prototxt"
    write_file(path, text)

    def rows(blob: np.ndarray) -> np.ndarray:
        """A class that the net knows keeps its output, and a new one starts from their mean."""
        known = dict(zip(parent.labels, blob, strict=True))
        if BENT_I in known:
            known[BENT] = 0.75 * known[BENT_I] + 0.25 * known[BENT_II]  # as common as they are
        return np.array([known.get(label, blob.mean(axis=0)) for label in recipe.labels])

    last = learned[-1].layer.name
    weights = parent.weights | {last: [rows(blob) for blob in parent.weights[last]]}
    return replace(recipe, net=str(path)), weights
