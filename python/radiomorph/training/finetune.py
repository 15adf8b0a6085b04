"""Adapting a model to another survey or other classes, and judging whether that helped."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radiomorph.core.atomic import require_unused
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import FOUR_CLASSES, probability_column
from radiomorph.core.progress import Say
from radiomorph.data.sample import Source, list_sources
from radiomorph.models.model import Model, ModelLike, load_model, save_model
from radiomorph.read.sky import given_beam
from radiomorph.scoring.calibration import RESAMPLES, class_weights
from radiomorph.scoring.evaluate import probabilities_of
from radiomorph.training.pipeline import train
from radiomorph.training.recipes import RESNET, Recipe
from radiomorph.training.run import Workshop

# All ours. Each net makes this many image passes; the paper's costs fifteen times as much a pass.
PASSES = {"fovea": 6_000, "crop": 2_400}
FOLDS, HELD_OUT_SHARE, MOST_CLASSES = 3, 0.25, 50
PAPER_NET_SOLVER = "adam_solver.prototxt"  # with a lower rate, as its weights are smaller


@dataclass(frozen=True)
class Comparison:
    """Two models' class-balanced accuracy on the same sources."""

    sources: int
    before: float
    after: float
    interval: tuple[float, float]  # of the gain: 95%, by paired bootstrap

    def __str__(self) -> str:
        low, high = self.interval
        if self.after <= self.before:
            verdict = "The new model is no better than the old."
        elif low <= 0:
            verdict = "The new model is not clearly better: the gain is within chance."
        else:
            verdict = "The new model is better."
        return (
            f"Class-balanced accuracy on {self.sources} held-out sources: "
            f"{self.before:.3f} before, {self.after:.3f} after "
            f"(gain {low:+.3f} to {high:+.3f}, 95%). {verdict}"
        )


def finetune(
    initial: ModelLike,
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    beam: float | str | None = None,
    validation: float = HELD_OUT_SHARE,
    seed: int = 0,
    engine: str = "torch",
    gpus: str | None = None,
    say: Say = lambda _: None,
) -> Comparison:
    """Write a model for the classes, pixel size and beam of ``data`` to a new folder."""
    require_unused(Path(output))
    if not 0 < validation < 1:
        raise RadiomorphError(f"{validation} is not a share to hold out. Give above 0, under 1.")
    initial, ellipse = load_model(initial), given_beam(beam)
    sources = list_sources(Path(data), None)
    recipe = replace(recipe_for(initial, _classes(sources)), seed=seed)
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as work:
        workshop = Workshop(Path(work), engine, gpus, say=say)
        run = train(recipe, sources, (), validation, workshop, initial)
        model = load_model(run.model)
    if not run.validation:
        raise RadiomorphError("no source was held out. Give more, or a larger --validation.")
    if ellipse:
        model = replace(model, preparation=replace(model.preparation, beam_arcsec=ellipse[0]))
    comparison = compare(initial, model, run.validation)
    record = {**model.training, "from": initial.checksum, "comparison": str(comparison)}
    save_model(replace(model, training=record), Path(output), half=True)
    return comparison


def recipe_for(initial: Model, labels: tuple[str, ...]) -> Recipe:
    is_fovea = initial.preparation.view == "fovea"
    preparation = initial.preparation if is_fovea else replace(initial.preparation, view="crop")
    return Recipe(
        name="finetune",
        solver="finetune_solver.prototxt" if is_fovea else PAPER_NET_SOLVER,
        batch=RESNET.batch,
        images_per_class=max(PASSES[preparation.view] // len(labels), PASSES["crop"] // 4),
        epochs=1,
        preparation=preparation,
        jitter=replace(RESNET.jitter, shift=2, astray=0),
        folds=FOLDS,
        labels=labels,
    )


def compare(before: Model, after: Model, sources: Sequence[Source]) -> Comparison:
    """The old model takes the images pixel for pixel, and chooses among the new one's classes."""
    as_found = replace(before.preparation, pixel_arcsec=after.preparation.pixel_arcsec)
    truths = np.array([after.labels.index(source.label) for source in sources])
    hits = []
    for model in (replace(before, preparation=as_found), after):
        given = np.nan_to_num(probabilities_of(model, sources))
        by_label = dict(zip(model.labels, given.T, strict=True))
        chances = np.transpose(
            [by_label.get(label, np.zeros(len(given))) for label in after.labels]
        )
        hits.append((chances.argmax(axis=1) == truths) & (chances.max(axis=1) > 0))
    weights, gains = class_weights(truths), np.subtract(hits[1], hits[0], dtype=float)
    random = np.random.default_rng(0)
    classes = [gains[truths == label] for label in np.unique(truths)]
    draws = np.mean([random.choice(c, (RESAMPLES, len(c))).mean(axis=1) for c in classes], axis=0)
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    old, new = (round(float(weights @ right), 9) for right in hits)
    return Comparison(len(sources), old, new, (low, high))


def _classes(sources: Sequence[Source]) -> tuple[str, ...]:
    found = {source.label for source in sources}
    labels = (
        *(label for label in FOUR_CLASSES if label in found),
        *sorted(found - {*FOUR_CLASSES}),
    )
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise RadiomorphError(f"the labels name {len(labels)} classes. Give 2 to {MOST_CLASSES}.")
    if len(set(map(probability_column, labels))) < len(labels):
        raise RadiomorphError(f"two of {labels} differ only in punctuation. Rename one.")
    return labels
