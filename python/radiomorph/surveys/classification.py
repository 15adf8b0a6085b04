"""Cutouts in, a table of classes and probabilities out."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.workers import check_cores, run_jobs, worker_model
from radiomorph.galaxies.prepare import Preparation, centre, prepare, prepare_field, view_of
from radiomorph.galaxies.screening import ARTEFACT, ERROR, NO_SOURCE, OK, OTHER_BEAM, screen
from radiomorph.models.model import CLASSIFIER, Model, ModelLike, load_model, save_model
from radiomorph.predict.cascade import Predict, open_predictor, probabilities_for
from radiomorph.read.inputs import as_image, named_inputs
from radiomorph.read.sky import beam_arcsec, position_of
from radiomorph.read.tables import Position
from radiomorph.write.tables import answers_table, measured

CHUNK = 128  # ours: images that are held at once
LEAST_FOR_WORKERS = 600  # ours: fewer files are done before the workers have started
BEAM_TOLERANCE = 1.3  # ours: FIRST's own beam is up to a fifth wider in the south

Named = tuple[str, Any]


@dataclass(frozen=True)
class Inspection:
    """What is known of an image before any net runs. ``view`` is None if none should."""

    status: str
    view: np.ndarray | None = None
    position: Position | None = None
    error: str = ""


def classify(
    inputs: Any, model: ModelLike = CLASSIFIER, engine: str = "openvino", cores: int | None = None
) -> Table:
    """One row for each image, in order. A bad image gets the status ``error``, and raises nothing.

    inputs: a path to a file or folder, an HDU, an array or a ``Cutout2D``, or several of them.
    """
    check_cores(cores)
    model, named = load_model(model), named_inputs(inputs)
    chunks = [named[start : start + CHUNK] for start in range(0, len(named), CHUNK)]
    are_files = all(isinstance(item, Path) for _, item in named)
    if are_files and engine == "openvino" and len(named) >= LEAST_FOR_WORKERS:
        with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
            save_model(model, folder := Path(scratch, "model"))
            done = dict(run_jobs(_in_worker, [(folder, chunk) for chunk in chunks], cores))
        parts = [done[number] for number in range(len(chunks))]
    else:
        with open_predictor(model, engine, cores or 0) as predict:
            parts = [_answer(chunk, model, predict) for chunk in chunks]
    found = [inspection for inspections, _ in parts for inspection in inspections]
    probabilities = np.concatenate([np.empty((0, len(model.labels))), *(p for _, p in parts)])
    return table_of(model, [name for name, _ in named], found, probabilities)


def inspect(name: str, item: Any, preparation: Preparation) -> Inspection:
    try:
        with blaming(name):
            image = as_image(item)
            if preparation.view == "shrink":  # the published tool's, which takes any size
                view = prepare(image, preparation)
                status = NO_SOURCE if view is None else OK
            elif (field := prepare_field(image, preparation)) is None:
                view, status = None, NO_SOURCE
            else:
                raw = centre(image.pixels, preparation.window, np.nan) if image.is_raw else None
                view, status = (
                    view_of(field, preparation),
                    screen(centre(field, preparation.window), raw),
                )
    except RadiomorphError as error:
        return Inspection(ERROR, error=str(error))
    beam = beam_arcsec(image.header) if image.is_raw else None
    ratio = (beam or preparation.beam_arcsec) / preparation.beam_arcsec
    if status == OK and max(ratio, 1 / ratio) > BEAM_TOLERANCE:
        status = OTHER_BEAM
    return Inspection(status, None if status == ARTEFACT else view, position_of(image, name))


def table_of(
    model: Model, names: Sequence[str], found: Sequence[Inspection], probabilities: np.ndarray
) -> Table:
    table = answers_table(model, probabilities, [each.status for each in found])
    table.add_column(np.array(names, dtype=str), 0, "source")
    positions = np.reshape([each.position or (np.nan, np.nan) for each in found], (-1, 2))
    table["ra"], table["dec"] = (measured(axis.round(7), "deg") for axis in positions.T)
    table["error"] = np.array([each.error for each in found], dtype=str)
    return table


def _answer(
    chunk: Sequence[Named], model: Model, predict: Predict
) -> tuple[list[Inspection], np.ndarray]:
    found = [inspect(name, item, model.preparation) for name, item in chunk]
    probabilities = probabilities_for([each.view for each in found], model, predict)
    return [replace(each, view=None) for each in found], probabilities


def _in_worker(job: tuple[Path, Sequence[Named]]) -> tuple[list[Inspection], np.ndarray]:
    return _answer(job[1], *worker_model(job[0]))
