"""Adapting a model to another survey or other classes."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core.atomic import require_unused
from radiomorph.core.errors import RadiomorphError, check_seed
from radiomorph.core.labels import FOUR_CLASSES, KINDS, in_output_order, probability_column
from radiomorph.core.progress import Log
from radiomorph.data.simulator.lessons import simulated_cutout
from radiomorph.data.sources import Source, list_sources
from radiomorph.models.model import Model, ModelLike, load_model, save_model
from radiomorph.read.beams import given_beam
from radiomorph.results.images import fits_bytes, sky_header
from radiomorph.scoring.comparison import Comparison, compare
from radiomorph.surveys.cutouts import answer_all
from radiomorph.training.pipeline import train
from radiomorph.training.recipes import RESNET, Recipe
from radiomorph.training.run import TrainingOptions

# All ours. Each net makes this many image passes; the paper's costs fifteen times as much a pass.
PASSES = {"scaled": 12_000, "fovea": 6_000, "crop": 2_400}
BATCH, FOLDS, HELD_OUT_SHARE = 32, 3, 0.25
MAX_CLASSES, MAX_CLASS_NAME = 50, 60  # a FITS column's name holds 68 characters
PAPER_NET_SOLVER = "adam_solver.prototxt"  # with a lower rate, as its weights are smaller
STAND_INS = 1000  # simulated cutouts, from which those of the classes to keep are taken


def finetune(
    initial: ModelLike,
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    beam: Any = None,
    keep_classes: bool | None = None,
    validation: float = HELD_OUT_SHARE,
    seed: int = 0,
    engine: str = "torch",
    gpus: str | None = None,
    say: Log = lambda _: None,
) -> Comparison:
    """Adapt a model to labelled cutouts, and write it to a new folder.

    Parameters
    ----------
    initial : str, path or Model
        ``"classifier"``, ``"fused"``, or a model's folder.
    data : path
        Class folders, a zip of them, or a CSV with the columns ``file`` and ``label``.
    output : path
        A new or empty folder.
    beam : float, str or Quantity, optional
        The FWHM in arcsec, or a survey's name. It replaces the headers'.
    keep_classes : bool, optional
        Whether the model keeps the classes that ``data`` lacks. By default it does, unless
        ``data`` has several classes and the model knows none of them.
    validation : float
        The share of sources that is held out.
    seed : int
        Of the split, the views and the weights.
    engine : {"torch", "caffe"}
        What trains the nets.
    gpus : str, optional
        Such as ``"0,1"`` or ``"all"``. The default is the CPU.
    say : callable
        Takes each line of progress.

    Returns
    -------
    Comparison
        The class-balanced accuracy on the held-out sources, ``before`` and ``after``.

    Examples
    --------
    >>> print(radiomorph.finetune("classifier", "my-labels/", "my-model"))  # doctest: +SKIP
    """
    require_unused(Path(output))
    if not 0 < validation < 1:
        raise RadiomorphError(f"{validation} is not a share to hold out. Give above 0, under 1.")
    check_seed(seed)
    initial, ellipse = load_model(initial), given_beam(beam)
    sources = [replace(source, beam=ellipse) for source in list_sources(Path(data), None)]
    own = {source.label for source in sources}
    if keep_classes is None:
        keep_classes = len(own) == 1 or bool(own & set(initial.labels))
    missing = [label for label in initial.labels if label not in own]
    note = f" It no longer knows {', '.join(missing)}." if missing else ""
    if keep_classes and missing:
        sources += stand_ins(initial, missing, seed)
        note = f" It keeps {', '.join(missing)}, for which simulated sources stood in."
    recipe = replace(recipe_for(initial, classes_in(sources)), seed=seed)
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as work:
        options = TrainingOptions(Path(work), engine, gpus, say=say)
        run = train(recipe, sources, (), validation, options, initial)
        model = load_model(run.model)
    if not run.validation:
        raise RadiomorphError("no source was held out. Give more, or a larger --validation.")
    comparison = replace(compare(initial, model, run.validation), note=note)
    record = {**model.training, "from": initial.checksum, "comparison": str(comparison)}
    save_model(replace(model, training=record), Path(output), half=True)
    return comparison


def recipe_for(initial: Model, labels: tuple[str, ...]) -> Recipe:
    preparation = initial.preparation
    if preparation.view == "shrink":
        preparation = replace(preparation, view="crop")
    jitter = RESNET.jitter
    if preparation.view != "scaled":
        jitter = replace(jitter, shift=2, zoom=0.25, dimming=0.25, noisy=0.3, tilt=0)
    return Recipe(
        name="finetune",
        solver=PAPER_NET_SOLVER if preparation.view == "crop" else "finetune_solver.prototxt",
        batch=BATCH,
        images_per_class=max(PASSES[preparation.view] // len(labels), PASSES["crop"] // 4),
        epochs=1,
        preparation=preparation,
        jitter=jitter,
        mode="ensemble",
        folds=FOLDS,
        labels=labels,
    )


def stand_ins(model: Model, labels: Sequence[str], seed: int = 0) -> list[Source]:
    """Simulated cutouts that the model gives these labels, so that it goes on giving them."""
    random = np.random.default_rng(seed)
    images = [simulated_cutout(KINDS[number % len(KINDS)], random) for number in range(STAND_INS)]
    said = answer_all([("", image) for image in images], model)[0].prediction.likeliest.tolist()
    if lacking := [label for label in labels if said.count(label) < 2 * FOLDS]:
        raise RadiomorphError(
            f"the class {lacking[0]} cannot be simulated, and so cannot be kept. "
            "Add examples of it, or give --only-these-classes."
        )
    return [
        Source(f"stand-in/{number}.fits", label, partial(_as_fits, image.pixels))
        for number, (label, image) in enumerate(zip(said, images, strict=True))
        if label in labels
    ]


def classes_in(sources: Sequence[Source]) -> tuple[str, ...]:
    return checked_classes({source.label for source in sources})


def checked_classes(found: set[str]) -> tuple[str, ...]:
    labels = in_output_order(found)
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise RadiomorphError(f"the labels name {len(labels)} classes. Give 2 to {MAX_CLASSES}.")
    for label in labels:
        column = probability_column(label).encode("ascii", "backslashreplace")
        if len(column) > MAX_CLASS_NAME + 2 or not label.isprintable():
            raise RadiomorphError(
                f"{label!r} cannot name a column. Use up to {MAX_CLASS_NAME} plain characters."
            )
        if label in KINDS and label not in FOUR_CLASSES:
            raise RadiomorphError(f"{label!r} is radiomorph's name for part of a class. Rename it.")
    if len({*map(probability_column, labels), "p_type_ii"}) <= len(labels):
        raise RadiomorphError(f"two of {labels} would share a column's name. Rename one.")
    return labels


def _as_fits(pixels: np.ndarray) -> bytes:
    header = sky_header(pixels.shape, (0, 0))
    del header["CTYPE?"]  # with no position, it is nobody's neighbour
    return fits_bytes(pixels, header)
