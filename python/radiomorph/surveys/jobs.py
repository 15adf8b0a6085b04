"""One job of a survey: from a cut and the rows in it, to measured and classified galaxies."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from radiomorph.core import statuses
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.records import Look, no_galaxy
from radiomorph.galaxies.association import Association, as_given, associate, islands_alone
from radiomorph.galaxies.galaxy import Galaxy, galaxy_of
from radiomorph.galaxies.matching import groups_at
from radiomorph.galaxies.measure import NOWHERE
from radiomorph.predict.answers import Sighting, answer, sightings_of
from radiomorph.predict.predictor import Predictor, worker_predictor
from radiomorph.sky.islands import pixels_at, under
from radiomorph.sky.regrid import Cut, Patch

Grouping = Literal["fitted", "off", "given"]
Arrays = dict[str, np.ndarray]
SOURCE = np.dtype([("ra", "f8"), ("dec", "f8"), ("peak", "f8"), ("is_own", "?")])
ROW = np.dtype([("number", "i8"), ("place", "f8", 2), ("is_own", "?"), ("group", "i8")])


@dataclass(frozen=True)
class Job:
    cut: Cut
    span: np.ndarray  # of the mosaic's pixels that are this job's own: left, bottom, right, top
    model: Path
    grouping: Grouping
    rows: np.ndarray | None  # of ROW: the catalogue's in the cut. With none, sources are found.


def run_job(job: Job) -> Arrays:
    """``records`` with their ``outputs`` and looks, and ``links`` of (row, record).

    A row of the job's own that has no galaxy is linked to a record whose status says why. With no
    catalogue, the rows are those of ``sources``.
    """
    predictor, cut = worker_predictor(job.model), job.cut
    rows = np.empty(0, ROW) if job.rows is None else job.rows
    listed = cut.from_image(rows["place"])
    try:
        patch = cut.read()
    except RadiomorphError:  # a damaged part of a compressed file
        own = rows["number"][rows["is_own"]]
        return _output([Sighting(no_galaxy(statuses.ERROR))], np.c_[own, 0 * own], predictor)
    found = _associated(job.grouping, patch, listed, rows["group"])
    if job.rows is None:
        listed = np.c_[found.pieces.centres.real, found.pieces.centres.imag]
        numbers, is_own, groups = np.arange(len(listed)), _is_own(job, listed), found.groups
    else:
        numbers, is_own, groups = rows["number"], rows["is_own"], _groups(job, found, listed)
    places = listed @ [1, 1j]
    is_blank = pixels_at(patch.blank, places) & (job.rows is not None)
    groups = np.where(is_blank, -1, groups)

    pieces_of, rows_of = _by_group(found.groups), _by_group(groups)
    rows_of.pop(-1, None)
    galaxies: list[Galaxy] = []
    entries = np.full(len(listed), -1)
    for number, own in rows_of.items():
        # The job that holds a large galaxy's middle is the one that sees it whole.
        if is_own[own].any() or (len(own) > 1 and _is_own(job, listed[own].mean(axis=0)[None])[0]):
            host = places[own[0]] if len(own) == 1 and job.rows is not None else NOWHERE
            entries[own] = len(galaxies)
            preparation = predictor.model.preparation
            galaxies.append(galaxy_of(cut, patch, found, pieces_of[number], preparation, host))
    is_empty = is_own & (groups < 0)
    entries[is_empty] = len(galaxies) + is_blank[is_empty]
    sightings = sightings_of(galaxies, predictor.model)
    sightings += [Sighting(no_galaxy(status)) for status in (statuses.NO_SOURCE, statuses.BLANK)]
    output = _output(sightings, np.c_[numbers, entries][entries >= 0], predictor)
    if job.rows is None:
        columns = *cut.to_sky(listed).T, found.pieces.peaks * cut.grid.jansky, is_own
        output["sources"] = np.rec.fromarrays(columns, SOURCE)
    return output


def look_in(output: Arrays, entry: int) -> Look:
    bounds = output["look_bounds"][3 * entry : 3 * entry + 4].tolist()
    embedding, view, sketch = (output["looks"][a:b].tobytes() for a, b in pairwise(bounds))
    return Look(embedding, view, sketch.decode())


def _associated(how: Grouping, patch: Patch, listed: np.ndarray, given: np.ndarray) -> Association:
    if how == "given":
        return as_given(patch, listed, given)
    return (associate if how == "fitted" else islands_alone)(patch, listed)


def _groups(job: Job, found: Association, listed: np.ndarray) -> np.ndarray:
    places = listed @ [1, 1j]
    if job.grouping == "given" and job.rows is not None:  # a row on empty sky follows its group
        on = np.append(found.groups, -1)[under(found.pieces.numbers, places)]
        known = dict(zip(job.rows["group"][on >= 0].tolist(), on[on >= 0].tolist(), strict=True))
        return np.array([known.get(name, -1) for name in job.rows["group"].tolist()], int)
    return groups_at(found, places)


def _is_own(job: Job, listed: np.ndarray) -> np.ndarray:
    places = job.cut.to_image(listed)
    return ((places >= job.span[:2] - 0.5) & (places < job.span[2:] - 0.5)).all(axis=1)


def _by_group(numbers: np.ndarray) -> dict[int, np.ndarray]:
    order = numbers.argsort(kind="stable")
    names, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts)[1:], strict=True))


def _output(sightings: list[Sighting], links: np.ndarray, predictor: Predictor) -> Arrays:
    answers = answer(sightings, predictor)
    looks = (look or Look(b"", b"", "") for look in answers.looks)
    parts = [part for look in looks for part in (look.embedding, look.view, look.sketch.encode())]
    return {
        "records": answers.records,
        "outputs": answers.prediction.outputs,
        "links": links,
        "sources": np.empty(0, SOURCE),
        "looks": np.frombuffer(b"".join(parts), np.uint8),
        "look_bounds": np.cumsum([0, *map(len, parts)]),
    }
