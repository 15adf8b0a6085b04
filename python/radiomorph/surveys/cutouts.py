"""Answering for the galaxy at the centre of each cutout, which is a mosaic with one position."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core import statuses
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.records import no_galaxy
from radiomorph.core.workers import run_jobs
from radiomorph.galaxies.footprints import FOOTPRINT, footprints_of
from radiomorph.galaxies.galaxy import central_galaxy
from radiomorph.galaxies.paper import prepare
from radiomorph.models.model import Model, save_model
from radiomorph.predict.answers import Answers, Sighting, answer, sightings_of
from radiomorph.predict.predictor import Prediction, Predictor, worker_predictor
from radiomorph.read.beams import Beam
from radiomorph.read.inputs import as_image
from radiomorph.read.sky_image import SkyImage
from radiomorph.results.thumbnails import half_side, packed, portrait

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


@dataclass(frozen=True)
class Cutout:
    """What is kept of a cutout beside its answer."""

    error: str = ""
    portrait: bytes = b""
    footprints: np.ndarray = field(default_factory=lambda: np.empty(0, FOOTPRINT))
    members: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # of the footprints


def answer_all(
    named: Sequence[Named],
    model: Model,
    stated: Stated = Stated(),
    engine: str = "openvino",
    cores: int | None = None,
) -> tuple[Answers, list[Cutout]]:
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
    return answers, [cutout for _, cutouts in parts for cutout in cutouts]


def answer_chunk(
    chunk: Sequence[Named], predictor: Predictor, stated: Stated
) -> tuple[Answers, list[Cutout]]:
    sightings, cutouts = [], []
    for name, item in chunk:
        try:
            with blaming(name):
                sighting, cutout = sight(stated.image(item), predictor.model)
        except RadiomorphError as error:
            sighting, cutout = Sighting(no_galaxy(statuses.ERROR)), Cutout(str(error))
        sightings.append(sighting)
        cutouts.append(cutout)
    return answer(sightings, predictor), cutouts


def sight(image: SkyImage, model: Model) -> tuple[Sighting, Cutout]:
    galaxy = central_galaxy(image, model.preparation)
    if galaxy is None:
        return Sighting(no_galaxy(statuses.NO_SOURCE, image.position)), Cutout()
    [sighting] = sightings_of([galaxy], model)
    if model.preparation.view == "shrink" and sighting.view is not None:
        sighting = replace(sighting, view=prepare(image, model.preparation))  # of the whole image
    if sighting.view is None:
        return sighting, Cutout()
    stamp, place = galaxy.stamp, (galaxy.place.real, galaxy.place.imag)
    picture = packed(portrait(stamp.patch, place, half_side(sighting.sketch)))
    return sighting, Cutout("", picture, footprints_of(galaxy.cut, stamp.pieces), stamp.members)


def _in_worker(job: tuple[Path, Stated, Sequence[Named]]) -> tuple[Answers, list[Cutout]]:
    folder, stated, chunk = job
    return answer_chunk(chunk, worker_predictor(folder), stated)
