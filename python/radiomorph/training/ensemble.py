"""A calibrated model from one net on all sources, and one on all but each fold."""

import hashlib
import json
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiomorph.core.atomic import locked, write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.workers import usable_cores
from radiomorph.data.sample import Sample, joined
from radiomorph.data.split import apart, ranks
from radiomorph.galaxies.views import view_of
from radiomorph.models.model import Model, load_model, save_model
from radiomorph.predict.likeness import embed, familiar_with
from radiomorph.predict.predictor import (
    Prediction,
    Predictor,
    averaged_logs,
    class_members,
    is_unsure,
    log_outputs,
)
from radiomorph.results.spreadsheet import as_csv
from radiomorph.scoring.calibration import Reliability, calibrate
from radiomorph.scoring.metrics import score
from radiomorph.training.recipes import Recipe
from radiomorph.training.run import TrainingOptions, fit
from radiomorph.training.transfer import starting_point

CROSS_VALIDATION = "cross-validation.txt"
MAX_FAMILIAR = 30_000  # ours: training images that oddness is measured against


def folds_of(sample: Sample, folds: int, seed: int) -> np.ndarray:
    """Each source's fold. The model's net number ``1 + fold`` never sees it."""
    return (ranks(sample, seed) * folds).astype(int)


def unseen_folds(model: Model, sample: Sample) -> list[tuple[Model, Sample]]:
    """Each fold's net as a model, with its fold of the sample that the model was trained on."""
    recipe = model.training["recipe"]
    if sample.counts(model.labels) != model.training["sources"]:
        raise RadiomorphError("these are not the sources that the model was trained on.")
    folds = folds_of(sample, recipe["folds"], recipe["seed"])
    return [
        (replace(model, nets=(net,)), sample.subset(np.flatnonzero(folds == fold)))
        for fold, net in enumerate(model.nets[1:])
    ]


def fit_ensemble(
    recipe: Recipe,
    training: Sample,
    workshop: TrainingOptions,
    initial: Model | None = None,
    extras: Sequence[Sample] = (),
) -> Path:
    """Returns the run's folder, which holds ``model/`` and the scores of the folds."""
    for label, count in training.counts(recipe.labels).items():
        if count < recipe.folds:
            raise RadiomorphError(
                f"only {count} {label} sources are left to train on. "
                f"Give at least {recipe.folds} of each class, and better some tens."
            )
    folds = folds_of(training, recipe.folds, recipe.seed)
    members = _fit_members(recipe, training, folds, workshop, initial, extras)
    key = hashlib.sha256(" ".join(member.name for member in members).encode()).hexdigest()[:12]
    folder = workshop.work / "runs" / f"{recipe.name}-model-{key}"
    with locked(folder):
        if not (folder / "model").exists():
            models = [load_model(member / "model") for member in members]
            model = _assemble(recipe, models, training, folds, folder)
            if not initial and model.preparation.view == "scaled":
                model = _with_familiar(model, joined([training, *extras], training.preparation))
            save_model(model, folder / "model", True)
    return folder


def _fit_members(
    recipe: Recipe,
    training: Sample,
    folds: np.ndarray,
    workshop: TrainingOptions,
    initial: Model | None,
    extras: Sequence[Sample],
) -> list[Path]:
    """On a CPU, small nets learn faster side by side than one at a time on all cores."""
    cores, count = usable_cores(), recipe.nets
    at_once = 1 if workshop.gpus or workshop.torchrun else min(cores, count)
    stop = workshop.stop or threading.Event()

    def member(number: int) -> Path:
        def say(line: str) -> None:
            workshop.say(f"[{number + 1}/{count}] {line}")

        own, start = replace(recipe, seed=(recipe.seed + number) % 2**31), None
        if initial:
            own, start = starting_point(own, initial, number, workshop.work)
        seen, unseen = (
            training.subset(np.flatnonzero((folds == number - 1) == side)) for side in (0, 1)
        )
        bench = replace(workshop, say=say, threads=cores // at_once, stop=stop)
        return fit(own, seen, unseen, bench, start, [apart(extra, unseen) for extra in extras])

    with ThreadPoolExecutor(at_once) as pool:
        jobs = [pool.submit(member, number) for number in range(count)]
        try:
            for job in wait(jobs, return_when=FIRST_EXCEPTION).done:
                job.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [job.result() for job in jobs]


def _assemble(
    recipe: Recipe, members: Sequence[Model], sample: Sample, folds: np.ndarray, folder: Path
) -> Model:
    views = np.array([view_of(field, sample.preparation) for field in sample.fields])
    truths = np.array([recipe.labels.index(label) for label in sample.labels])
    single, averaged, outputs = np.zeros((3, len(views), len(recipe.outputs)))
    sums, beams = class_members(recipe.outputs), np.array(sample.beams)
    for fold in np.unique(folds):
        with Predictor(member := members[1 + fold]) as predictor:
            forward, inside = predictor.forward(*member.nets), folds == fold
            single[inside] = log_outputs(forward, views[inside])[0]
            averaged[inside] = averaged_logs(forward, views[inside], member)
    for fold in np.unique(folds):  # each fold is scored under a calibration from the others
        inside = folds == fold
        others = calibrate(averaged[~inside], truths[~inside], sums)
        unsure = is_unsure(others(single[inside]), recipe.outputs, others, beams[inside])
        outputs[inside] = others(np.where(unsure[:, None], averaged[inside], single[inside]))
    prediction = Prediction(recipe.outputs, outputs).given_sizes(beams)
    probabilities = prediction.probabilities

    answers = [recipe.labels[number] for number in probabilities.argmax(axis=1)]
    scores = score(sample.labels.tolist(), answers, recipe.labels)
    reliability = Reliability(probabilities, truths)
    title = f"Cross-validation in {recipe.folds} folds, each answered by one net alone"
    write_file(folder / CROSS_VALIDATION, f"{title}: {scores}\n\n{reliability}\n")
    figures = scores.summary() | reliability.summary()
    write_file(folder / "cross-validation.json", json.dumps(figures, indent=2) + "\n")
    rows = zip(sample.sources, folds.tolist(), probabilities.round(4).tolist(), strict=True)
    table = ([source.name, source.label, fold, *row] for source, fold, row in rows)
    write_file(folder / "folds.csv", as_csv(["file", "label", "fold", *recipe.labels], table))
    names = ["all", *(f"fold{fold}" for fold in range(recipe.folds))]
    nets = tuple(replace(m.nets[0], name=name) for m, name in zip(members, names, strict=True))
    return replace(members[0], nets=nets, calibration=calibrate(averaged, truths, sums))


def _with_familiar(model: Model, seen: Sample) -> Model:
    views = np.array(seen.fields[:: len(seen.fields) // MAX_FAMILIAR + 1])
    with Predictor(model) as predictor:
        embeddings = embed(predictor, model.nets[0], views)
    return replace(model, familiar=familiar_with(embeddings, views))
