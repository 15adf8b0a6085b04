"""One job of a survey: from a cut and the rows in it, to measured and classified galaxies."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from radiomorph.core import statuses
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.records import Look, no_galaxy
from radiomorph.galaxies.association import Association, as_given, associate, islands_alone
from radiomorph.galaxies.footprints import FOOTPRINT, footprints_of
from radiomorph.galaxies.galaxy import Galaxy, galaxy_of
from radiomorph.galaxies.matching import groups_at
from radiomorph.galaxies.measure import NOWHERE
from radiomorph.predict.answers import Sighting, answer, sightings_of
from radiomorph.predict.predictor import Predictor, worker_predictor
from radiomorph.read.fits_files import UnseenFileError
from radiomorph.sky.boxes import corners_of, united
from radiomorph.sky.islands import Pieces, pixels_at, under
from radiomorph.sky.regrid import Cut, Patch

Grouping = Literal["fitted", "off", "given"]
Arrays = dict[str, np.ndarray]
ROW = np.dtype(
    [("number", "i8"), ("place", "f8", 2), ("is_own", "?"), ("group", "i8"), ("group_size", "i4")]
)
# A piece that was found. Its entry is its galaxy's record, or −1 if that is another job's.
SOURCE = np.dtype(
    [("ra", "f8"), ("dec", "f8"), ("peak", "f8"), ("entry", "i8"), ("footprint", FOOTPRINT)]
)
# What a job saw of a galaxy: the beams that it lights, and its box in the mosaic's pixels.
EXTENT = np.dtype([("area", "f4"), ("is_cut", "?"), ("box", "f4", 4)])
BORROWED_DISCOUNT = 0.2  # ours: off a neighbour's beams, so that the mosaic with most of it wins


@dataclass(frozen=True)
class Job:
    cut: Cut
    span: np.ndarray  # of the mosaic's pixels that are this job's own: left, bottom, right, top
    model: Path
    grouping: Grouping
    rows: np.ndarray | None  # of ROW: the catalogue's in the cut. With none, sources are found.


def run_job(job: Job, model_files: Mapping[str, bytes] | None = None) -> Arrays:
    """``records``, with their ``outputs``, ``extents`` and looks.

    With a catalogue there are ``links`` of (row, record). A row of the job's own that has no galaxy
    is linked to a record whose status says why. With none there are ``sources``.
    """
    predictor = worker_predictor(job.model, model_files)
    rows = np.empty(0, ROW) if job.rows is None else job.rows
    try:
        patch = job.cut.read()
    except UnseenFileError:
        raise
    except RadiomorphError:  # a damaged part of a compressed file
        own = rows["number"][rows["is_own"]]
        return _output([], [statuses.ERROR], predictor) | {"links": np.c_[own, 0 * own]}
    found = _associated(job.grouping, patch, job.cut.from_image(rows["place"]), rows["group"])
    if job.rows is None:
        return _found_output(job, patch, found, predictor)
    return _listed_output(job, rows, patch, found, predictor)


def _found_output(job: Job, patch: Patch, found: Association, predictor: Predictor) -> Arrays:
    """A galaxy is the job's own if the box around it meets the job's span."""
    pieces, preparation = found.pieces, predictor.model.preparation
    boxes = united(_image_boxes(job.cut, pieces.boxes), found.groups, len(pieces))
    meets_span = (boxes[:, :2] < job.span[2:]) & (boxes[:, 2:] >= job.span[:2])
    is_own = meets_span.all(axis=1) & _is_on_own_image(patch, found)
    sources = np.empty(len(pieces), SOURCE)
    sources["entry"] = -1
    galaxies: list[Galaxy] = []
    for number, members in _by_group(found.groups).items():
        if is_own[number]:
            sources["entry"][members] = len(galaxies)
            galaxies.append(galaxy_of(job.cut, patch, found, members, preparation))
    centres = np.c_[pieces.centres.real, pieces.centres.imag]
    sources["ra"], sources["dec"] = job.cut.to_sky(centres).T
    sources["peak"] = pieces.peaks * job.cut.grid.jansky
    sources["footprint"] = footprints_of(job.cut, pieces)
    return _output(galaxies, [], predictor) | {"sources": sources}


def _listed_output(
    job: Job, rows: np.ndarray, patch: Patch, found: Association, predictor: Predictor
) -> Arrays:
    """A galaxy is the job's own if one of its rows is, or if their middle is."""
    listed = job.cut.from_image(rows["place"])
    places = listed @ [1, 1j]
    is_blank = pixels_at(patch.blank, places)
    groups = np.where(is_blank, -1, _groups(job, found, listed))
    pieces_of, rows_of = _by_group(found.groups), _by_group(groups)
    rows_of.pop(-1, None)
    galaxies: list[Galaxy] = []
    entries, preparation = np.full(len(rows), -1), predictor.model.preparation
    is_on_image = _is_on_own_image(patch, found)
    for number, own in rows_of.items():
        if not is_on_image[number]:
            continue
        if rows["is_own"][own].any() or _holds_middle(job, rows["place"][own]):
            host = places[own[0]] if len(own) == 1 else NOWHERE
            lacks_rows = bool(len(own) < rows["group_size"][own[0]])
            entries[own] = len(galaxies)
            members = pieces_of[number]
            galaxies.append(
                galaxy_of(job.cut, patch, found, members, preparation, host, lacks_rows)
            )
    is_empty = rows["is_own"] & (groups < 0)
    entries[is_empty] = len(galaxies) + is_blank[is_empty]
    links = np.c_[rows["number"], entries][entries >= 0]
    return _output(galaxies, [statuses.NO_SOURCE, statuses.BLANK], predictor) | {"links": links}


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


def _is_on_own_image(patch: Patch, found: Association) -> np.ndarray:
    """For each group, whether the job's own image has any of it. If not, it is a neighbour's."""
    is_own = _borrowed_shares(patch, found.pieces) < 1
    return np.bincount(found.groups[is_own], minlength=len(found.pieces)) > 0


def _borrowed_shares(patch: Patch, pieces: Pieces) -> np.ndarray:
    """How much of each piece a neighbouring image gave."""
    if patch.borrowed is None:
        return np.zeros(len(pieces))
    is_lit = pieces.numbers >= 0
    owners = pieces.numbers[is_lit]
    borrowed = np.bincount(owners, patch.borrowed[is_lit], len(pieces))
    return borrowed / np.bincount(owners, minlength=len(pieces))


def _holds_middle(job: Job, places: np.ndarray) -> bool:
    """The job that holds a large galaxy's middle is the one that sees it whole."""
    if len(places) == 1:
        return False
    middle = places.mean(axis=0)
    return bool(((middle >= job.span[:2] - 0.5) & (middle < job.span[2:] - 0.5)).all())


def _image_boxes(cut: Cut, boxes: np.ndarray) -> np.ndarray:
    """Boxes of the mosaic's pixels that hold some of a cut's."""
    corners = cut.to_image(corners_of(boxes))
    return np.c_[corners.min(axis=1), corners.max(axis=1)]


def _extents(galaxies: list[Galaxy], count: int) -> np.ndarray:
    extents = np.zeros(count, EXTENT)
    if galaxies:
        own, pieces = extents[: len(galaxies)], galaxies[0].stamp.pieces
        members = [galaxy.stamp.members for galaxy in galaxies]
        owners = np.repeat(np.arange(len(galaxies)), list(map(len, members)))
        chosen = np.concatenate(members)
        discounts = BORROWED_DISCOUNT * _borrowed_shares(galaxies[0].stamp.patch, pieces)
        own["area"] = np.bincount(owners, (pieces.areas * (1 - discounts))[chosen])
        own["is_cut"] = [galaxy.is_cut for galaxy in galaxies]
        own["box"] = _image_boxes(galaxies[0].cut, united(pieces.boxes[chosen], owners, len(own)))
    return extents


def _by_group(numbers: np.ndarray) -> dict[int, np.ndarray]:
    order = numbers.argsort(kind="stable")
    names, starts = np.unique(numbers[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts)[1:], strict=True))


def _output(galaxies: list[Galaxy], reasons: list[str], predictor: Predictor) -> Arrays:
    """A record for each galaxy, and then one for each reason that a row may have none."""
    sightings = sightings_of(galaxies, predictor.model)
    sightings += [Sighting(no_galaxy(status)) for status in reasons]
    answers = answer(sightings, predictor)
    looks = (look or Look(b"", b"", "") for look in answers.looks)
    parts = [part for look in looks for part in (look.embedding, look.view, look.sketch.encode())]
    return {
        "records": answers.records,
        "outputs": answers.prediction.outputs,
        "extents": _extents(galaxies, len(sightings)),
        "links": np.empty((0, 2), int),
        "sources": np.empty(0, SOURCE),
        "looks": np.frombuffer(b"".join(parts), np.uint8),
        "look_bounds": np.cumsum([0, *map(len, parts)]),
    }
