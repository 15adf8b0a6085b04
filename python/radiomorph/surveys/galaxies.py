"""One job of a survey: from a cut and the rows in it, to measured and classified galaxies."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.workers import worker_model
from radiomorph.galaxies.grouping import group
from radiomorph.galaxies.prepare import Preparation, centre, clip_field, view_of
from radiomorph.galaxies.screening import (
    ARTEFACT,
    EDGE,
    ERROR,
    NO_SOURCE,
    OK,
    TOO_LARGE,
    is_artefact,
    is_cut,
)
from radiomorph.predict.cascade import probabilities_for
from radiomorph.sky.patch import ISLAND_SIGMA, Islands, Patch, find_islands, find_sources
from radiomorph.surveys.mosaic import Cut

BLANK = "blank"
STATUSES = (OK, TOO_LARGE, EDGE, ARTEFACT, NO_SOURCE, BLANK, ERROR)  # the most useful first
# Ours: how near a galaxy's middle a row must be, over its size, to be taken for its host.
ONLY_ROW_OFFSET, CORE_OFFSET = 0.45, 0.18
SURROUNDINGS = 30  # ours: pixels beyond its size in which a deep hole makes it an artefact
SMALL_DIAMETER, SMALL_SIDE = 12, 64  # ours: pixels; farther from so small a source is only noise

# x and y are the mosaic's pixels; size is in arcsec; status is a place in STATUSES.
GALAXY = np.dtype(
    [*((name, "f8") for name in ("x", "y", "flux", "size", "peak", "noise")), ("status", "i1")]
)

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    cut: Cut
    model: Path
    pixel_arcsec: float
    beam: float  # in the cut's pixels
    rows: np.ndarray  # the catalogue's rows in the cut, margin included
    places: np.ndarray  # their (x, y) in the mosaic
    is_own: np.ndarray  # whether this job must answer for them


def classify_cut(job: Job) -> Arrays:
    """``galaxies`` with their ``probabilities``, and ``links`` of (row, galaxy).

    A row of the job's own that has no galaxy gets an entry too, whose status says why.
    """
    model, predict = worker_model(job.model)
    listed = job.cut.from_mosaic(job.places)
    inside = ((listed >= 0) & (listed <= np.subtract(job.cut.size, 1))).all(axis=1)
    rows, listed, is_own = job.rows[inside], listed[inside], job.is_own[inside]
    try:
        patch = Patch.measured(job.cut.read())
    except RadiomorphError:  # a damaged part of a compressed file
        failed = np.array([_nothing(place, ERROR) for place in listed[is_own]], GALAXY)
        links = np.c_[rows[is_own], np.arange(len(failed))]
        return _output(job, failed, np.full((len(failed), len(model.labels)), np.nan), links)
    islands = find_islands(patch, job.beam, listed)
    groups, of_listed = group(islands, listed, job.beam, job.beam * job.pixel_arcsec)
    is_blank = patch.blank[tuple(listed.round().astype(int).T[::-1])]
    of_listed[is_blank] = -1
    found: list[tuple[float, ...]] = []
    views, links_of = [], []
    for number in np.unique(of_listed[is_own & (of_listed >= 0)]):
        members = of_listed == number
        galaxy, view = _galaxy(
            patch, islands, groups == number, listed[members], job, model.preparation
        )
        links_of += [(row, len(found)) for row in rows[members]]
        views.append(view)
        found.append(galaxy)
    for place in np.flatnonzero(is_own & (of_listed < 0)):
        links_of.append((rows[place], len(found)))
        found.append(_nothing(listed[place], BLANK if is_blank[place] else NO_SOURCE))
        views.append(None)
    probabilities = probabilities_for(views, model, predict)
    return _output(job, np.array(found, GALAXY), probabilities, np.array(links_of, int))


def search_cut(job: tuple[Cut, np.ndarray]) -> Arrays:
    """The ``sources`` within a span of the mosaic, as rows of x, y and peak."""
    cut, span = job
    found = find_sources(Patch.measured(cut.read()))
    found[:, :2] = cut.to_mosaic(found[:, :2])
    return {
        "sources": found[
            ((found[:, :2] >= span[:2] - 0.5) & (found[:, :2] < span[2:] - 0.5)).all(axis=1)
        ]
    }


def _output(job: Job, galaxies: np.ndarray, probabilities: np.ndarray, links: np.ndarray) -> Arrays:
    galaxies["x"], galaxies["y"] = job.cut.to_mosaic(np.c_[galaxies["x"], galaxies["y"]]).T
    return {"galaxies": galaxies, "probabilities": probabilities, "links": links.reshape(-1, 2)}


def _nothing(place: np.ndarray, status: str) -> tuple[float, ...]:
    return (*place, *[math.nan] * 4, STATUSES.index(status))


def _galaxy(
    patch: Patch,
    islands: Islands,
    is_member: np.ndarray,
    listed: np.ndarray,
    job: Job,
    preparation: Preparation,
) -> tuple[tuple[float, ...], np.ndarray | None]:
    """A row of GALAXY in the cut's pixels, and what the net is to see."""
    is_member = np.append(is_member, False)  # for the pixels of no island, which are −1
    members = np.flatnonzero(is_member)
    middle, diameter = _enclosing_circle(islands, is_member)
    offsets = np.hypot(*(listed - middle).T)
    if offsets.min() <= (ONLY_ROW_OFFSET if len(listed) == 1 else CORE_OFFSET) * diameter:
        middle = listed[offsets.argmin()]
    brightest = members[islands.peaks[members].argmax()]
    peak, noise = islands.peaks[brightest], islands.noises[brightest]
    # The size is the diameter at the islands' edge, less a point's in quadrature.
    point_squared = job.beam**2 * math.log2(max(peak / (ISLAND_SIGMA * noise), 1))
    size = math.sqrt(max(diameter**2 - point_squared, 0))
    flux = islands.fluxes[members].sum()
    if size < job.beam:  # a point's wings are known, though they lie under the edge
        flux = islands.spreads[members] @ islands.peaks[members]
    status, view = _look(patch, islands.numbers, is_member, middle, diameter, noise, preparation)
    return (*middle, flux, size * job.pixel_arcsec, peak, noise, STATUSES.index(status)), view


def _enclosing_circle(islands: Islands, is_member: np.ndarray) -> tuple[np.ndarray, float]:
    boxes = islands.boxes[is_member[:-1]]
    left, bottom = boxes[:, :2].min(axis=0)
    right, top = (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    lit = is_member[islands.numbers[bottom:top, left:right]]
    (x, y), radius = cv2.minEnclosingCircle(cv2.findNonZero(lit.view(np.uint8)))
    return np.array([x + left, y + bottom]), 2 * radius


def _look(
    patch: Patch,
    numbers: np.ndarray,
    is_member: np.ndarray,
    middle: np.ndarray,
    diameter: float,
    noise: float,
    preparation: Preparation,
) -> tuple[str, np.ndarray | None]:
    """The status and the view of one galaxy, with every other's emission masked."""
    shrink = max(diameter / preparation.window, 1)
    side, window = round(preparation.field * shrink), preparation.window
    if is_small := diameter < SMALL_DIAMETER:
        side = window = min(SMALL_SIDE, window)
    corner = np.floor(middle - side / 2 + 1).astype(int)
    raw, numbers = _square(patch.pixels, corner, side, 0).copy(), _square(numbers, corner, side, -1)
    rows, columns = np.divmod(np.flatnonzero(numbers >= 0), side)
    is_other = ~is_member[numbers[rows, columns]]
    raw[rows[is_other], columns[is_other]] = 0
    if shrink > 1:
        raw = cv2.resize(raw, (preparation.field,) * 2, interpolation=cv2.INTER_AREA)
    # Beside a faint point, the net would take specks of noise for the pieces of a galaxy.
    field = clip_field(raw * is_member[numbers] if is_small else raw, noise, preparation)
    if field is None:
        return NO_SOURCE, None
    view = view_of(centre(field, preparation.field), preparation)
    if shrink > 1:
        return TOO_LARGE, view
    near = min(round(diameter) + SURROUNDINGS, window)
    if is_artefact(centre(field, near), centre(raw, near), noise):
        return ARTEFACT, None
    blank = _square(patch.blank, corner + (side - window) // 2, window, True)
    if blank.any() and is_cut(is_member[centre(numbers, window)] * centre(raw, window), blank):
        return EDGE, view
    return OK, view


def _square(image: np.ndarray, corner: np.ndarray, side: int, fill: float) -> np.ndarray:
    (left, bottom), (height, width) = corner.tolist(), image.shape
    part = image[max(bottom, 0) : bottom + side, max(left, 0) : left + side]
    if part.shape == (side, side):
        return part
    margins = [
        (max(-start, 0), max(start + side - end, 0))
        for start, end in ((bottom, height), (left, width))
    ]
    return np.pad(part, margins, constant_values=fill)
