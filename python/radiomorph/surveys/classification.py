"""Cutouts in, a table of classes and measurements out. A cutout is a mosaic with one position."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radiomorph.core import statuses
from radiomorph.core.atomic import new_files
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.records import no_galaxy
from radiomorph.core.workers import check_cores, run_jobs
from radiomorph.galaxies.galaxy import CUTOUT_REACH, central_galaxy
from radiomorph.galaxies.paper import prepare
from radiomorph.models.model import CLASSIFIER, Model, ModelLike, load_model, save_model
from radiomorph.predict.answers import Answers, Sighting, answer, sightings_of
from radiomorph.predict.likeness import likeness_model
from radiomorph.predict.predictor import Prediction, Predictor, worker_predictor
from radiomorph.read.beams import Beam, given_beam
from radiomorph.read.catalogue import read_catalogue
from radiomorph.read.inputs import as_image, named_inputs, singles
from radiomorph.read.sky_image import SkyImage, given_pixel_size
from radiomorph.results.formats import check_table_output, write_parts
from radiomorph.results.guard import check_output
from radiomorph.results.looks import looks_path, write_looks
from radiomorph.results.tables import class_columns, measured_columns, type_columns
from radiomorph.results.thumbnails import MIN_HALF, half_side, portrait
from radiomorph.sky.regrid import central_cut
from radiomorph.surveys.hosts import Hosts, host_columns

CHUNK = 64  # ours: images that are held at once
MIN_FILES_FOR_WORKERS = 250  # ours: below this, starting workers costs more than it saves

Named = tuple[str, Any]


@dataclass(frozen=True)
class Stated:
    """What the user says of the images."""

    beam: Beam | None = None
    pixel_size: float | None = None

    def image(self, item: Any) -> SkyImage:
        return as_image(item).described(self.beam, self.pixel_size)


def classify(
    inputs: Any,
    model: ModelLike = CLASSIFIER,
    engine: str = "openvino",
    cores: int | None = None,
    *,
    beam: Any = None,
    pixel_size: Any = None,
    hosts: Any = None,
    output: str | os.PathLike[str] | None = None,
) -> Table:
    """Find, measure and classify the galaxy at the centre of each cutout.

    Parameters
    ----------
    inputs : path, HDU, Cutout2D, CCDData or array, or several
        A path may be a folder. An array of ``uint8`` is a picture.
    model : str, path or Model
        ``"classifier"``, ``"fused"``, or a model's folder.
    engine : {"openvino", "caffe"}
        What runs the nets.
    cores : int, optional
        The default is all.
    beam : float, str, Quantity or radio_beam.Beam, optional
        The FWHM in arcsec, or a survey's name. It replaces the headers'.
    pixel_size : float or Quantity, optional
        In arcsec, for images that do not state theirs.
    hosts : path, Table, DataFrame or SkyCoord, optional
        An optical or infrared list, in which each galaxy's host is sought.
    output : path, optional
        Also write the table, and beside it the file that `similar` needs.

    Returns
    -------
    astropy.table.Table
        One row an image, in order. A bad image gets the status ``error``, and raises nothing.

    Examples
    --------
    >>> table = radiomorph.classify("cutouts/")
    >>> shown = table["source", "label", "probability", "status", "size", "flux"]
    """
    check_cores(cores)
    stated, given = Stated(given_beam(beam), given_pixel_size(pixel_size)), list(singles(inputs))
    named = named_inputs(given)
    if output:
        named = _without(named, output := Path(output))
        check_table_output(
            output, [Path(p) for p in (*given, hosts) if isinstance(p, str | os.PathLike)]
        )
        check_output(looks_path(output))
    model, known_hosts = load_model(model), None if hosts is None else Hosts(read_catalogue(hosts))
    answers, errors = answer_all(named, model, stated, engine, cores)
    names = [name for name, _ in named]
    table = table_of(names, answers, errors, model)
    table.update(host_columns(answers.records, known_hosts))
    if output:
        looks = ((name, look) for name, look in zip(names, answers.looks, strict=True) if look)
        with blaming(output), new_files([Path(output), looks_path(Path(output))]) as drafts:
            write_parts(lambda: [table], drafts[0], Path(output).suffix)
            write_looks(drafts[1], looks, likeness_model(model).checksum)
    return table


def answer_all(
    named: Sequence[Named],
    model: Model,
    stated: Stated = Stated(),
    engine: str = "openvino",
    cores: int | None = None,
) -> tuple[Answers, list[str]]:
    """Each image's answer, and its error or an empty text."""
    chunks = [named[start : start + CHUNK] for start in range(0, max(len(named), 1), CHUNK)]
    are_files = all(isinstance(item, Path) for _, item in named)
    if are_files and engine == "openvino" and len(named) >= MIN_FILES_FOR_WORKERS:
        with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
            save_model(model, folder := Path(scratch, "model"))
            done = dict(run_jobs(_in_worker, [(folder, stated, chunk) for chunk in chunks], cores))
        parts = [done[number] for number in range(len(chunks))]
    else:
        with Predictor(model, engine, cores or 0) as predictor:
            parts = [answer_chunk(chunk, predictor, stated) for chunk in chunks]
    answers = Answers(
        np.concatenate([part.records for part, _ in parts]),
        Prediction(model.outputs, np.concatenate([part.prediction.outputs for part, _ in parts])),
        [look for part, _ in parts for look in part.looks],
    )
    return answers, [error for _, errors in parts for error in errors]


def answer_chunk(
    chunk: Sequence[Named], predictor: Predictor, stated: Stated
) -> tuple[Answers, list[str]]:
    sightings, errors = [], []
    for name, item in chunk:
        try:
            with blaming(name):
                sighting, error = sight(stated.image(item), predictor.model), ""
        except RadiomorphError as failure:
            sighting, error = Sighting(no_galaxy(statuses.ERROR)), str(failure)
        sightings.append(sighting)
        errors.append(error)
    return answer(sightings, predictor), errors


def sight(image: SkyImage, model: Model) -> Sighting:
    galaxy = central_galaxy(image, model.preparation)
    if galaxy is None:
        return Sighting(no_galaxy(statuses.NO_SOURCE, image.position))
    [sighting] = sightings_of([galaxy], model)
    if model.preparation.view == "shrink" and sighting.view is not None:
        return replace(sighting, view=prepare(image, model.preparation))  # of the whole image
    return sighting


def portrait_of(image: SkyImage, sighting: Sighting) -> np.ndarray:
    """The pixels about a cutout's galaxy in σ, or about its centre if it has none."""
    cut = central_cut(image, CUTOUT_REACH)
    if not sighting.sketch:
        return portrait(cut.read(), cut.from_image(image.centre).tolist(), 2 * MIN_HALF)
    return portrait(
        cut.read(), (sighting.place.real, sighting.place.imag), half_side(sighting.sketch)
    )


def table_of(names: Sequence[str], answers: Answers, errors: Sequence[str], model: Model) -> Table:
    table = class_columns(answers.records, answers.prediction, model)
    table.add_column(np.array(names, dtype=str), 0, "source")
    measured = measured_columns(answers.records)
    first = {"ra": measured.pop("ra"), "dec": measured.pop("dec"), "error": np.array(errors, str)}
    columns = first | type_columns(answers.prediction) | measured
    table.add_columns(list(columns.values()), names=list(columns), copy=False)
    return table


def _without(named: list[Named], output: Path) -> list[Named]:
    """An earlier run may have left its table in an input folder."""
    if not output.exists():
        return named
    return [pair for pair in named if not _is_file(pair[1], output)]


def _is_file(item: Any, path: Path) -> bool:
    return isinstance(item, Path) and item.name == path.name and item.resolve() == path.resolve()


def _in_worker(job: tuple[Path, Stated, Sequence[Named]]) -> tuple[Answers, list[str]]:
    folder, stated, chunk = job
    return answer_chunk(chunk, worker_predictor(folder), stated)
