"""All that is said of some galaxies: their records, their probabilities and their looks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from radiomorph.core import statuses
from radiomorph.core.labels import COMPACT
from radiomorph.core.records import GALAXY, Look
from radiomorph.galaxies.galaxy import Galaxy, records_of, sketch_of, turns_north
from radiomorph.models.model import Model
from radiomorph.predict.likeness import embed, likeness_model, oddness
from radiomorph.predict.predictor import Prediction, Predictor

# Ours. Under this many beams across, no more than about half of the extended classes are right.
MIN_BEAMS = {"scaled": 3.0, "fovea": 4.0, "crop": 4.0, "shrink": 4.0}


@dataclass(frozen=True)
class Sighting:
    """A galaxy that is ready for the nets, without the pixels around it; or the lack of one."""

    record: np.ndarray  # one row of GALAXY
    view: np.ndarray | None = None
    likeness_view: np.ndarray | None = None
    sketch: str = ""
    place: complex = 0j  # in its cut


@dataclass(frozen=True)
class Answers:
    records: np.ndarray  # of GALAXY
    prediction: Prediction
    looks: list[Look | None]


def sightings_of(galaxies: Sequence[Galaxy], model: Model) -> list[Sighting]:
    """For some galaxies of one cut."""
    turns = turns_north(galaxies)
    records, for_likeness = records_of(galaxies, turns), likeness_model(model).preparation
    found = []
    for number, galaxy in enumerate(galaxies):
        record = records[number : number + 1]
        if galaxy.status in statuses.UNCLASSIFIED:
            found.append(Sighting(record))
            continue
        view = galaxy.view(model.preparation)
        other = view if for_likeness == model.preparation else galaxy.view(for_likeness)
        sketch = json.dumps(sketch_of(galaxy, turns[number]))
        found.append(Sighting(record, view, other, sketch, galaxy.place))
    return found


def answer(sightings: Sequence[Sighting], predictor: Predictor) -> Answers:
    records = np.frombuffer(bytearray().join(each.record.tobytes() for each in sightings), GALAXY)
    prediction = predictor([each.view for each in sightings], records["beams"])
    looks: list[Look | None] = [None] * len(sightings)
    seen = {row: each for row, each in enumerate(sightings) if each.view is not None}
    known = likeness_model(predictor.model)
    if seen and known.familiar:
        views = np.array([each.likeness_view for each in seen.values()])
        embeddings = embed(predictor, known.nets[0], views)
        records["oddness"][list(seen)] = oddness(known.familiar, embeddings, views)
        for (row, each), embedding in zip(seen.items(), embeddings.astype("<f2"), strict=True):
            picture = cv2.imencode(".png", np.asarray(each.view))[1].tobytes()
            looks[row] = Look(embedding.tobytes(), picture, each.sketch)
    return Answers(records, prediction, looks)


def final_statuses(records: np.ndarray, prediction: Prediction, model: Model) -> np.ndarray:
    """Each record's status as text, with the doubts that only its answer shows."""
    is_small = records["beams"] < MIN_BEAMS[model.preparation.view]
    doubts = {
        statuses.FEW_BEAMS: is_small & ~np.isin(prediction.likeliest, ["", COMPACT]),
        statuses.UNCERTAIN: prediction.probabilities.max(axis=1)
        < model.calibration.uncertain_below,
    }
    codes = [
        records["status"],
        *(statuses.STATUSES.index(s) * holds for s, holds in doubts.items()),
    ]
    return np.array(statuses.STATUSES)[np.max(codes, axis=0)]
