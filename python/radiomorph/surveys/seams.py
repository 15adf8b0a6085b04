"""A second look at galaxies that a border has cut, or whose surroundings it has hidden."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from radiomorph.galaxies.borders import PARTNER_SIZES
from radiomorph.galaxies.stamp import PADDING
from radiomorph.sky.boxes import padded, united
from radiomorph.surveys.choice import UNCLASSIFIED, Choice
from radiomorph.surveys.entries import Entries
from radiomorph.surveys.jobs import Job
from radiomorph.surveys.mosaics import Mosaic
from radiomorph.surveys.tiles import MAX_TILE, Planner

# Both ours, in pixels of a third of a beam.
CELL = 512  # a side; the galaxies in one share a job
MAX_REACH = 1000  # from a galaxy to the border of its job


@dataclass(frozen=True)
class SecondLook:
    mosaic: Mosaic
    job: Job
    entries: np.ndarray  # that it looks at again


def second_looks(
    planner: Planner, planned: Sequence[tuple[Mosaic, np.ndarray]], entries: Entries, choice: Choice
) -> Iterator[SecondLook]:
    """Jobs that show more of the sky around such galaxies than the ``planned`` boxes did."""
    if len(planned) == 1 and len(planner.mosaics) == 1 and planner.catalogue is None:
        return
    summaries = entries.summaries
    doubtful = _doubtful(planned, summaries, choice)
    members = _given_positions(planner, choice, doubtful)
    for job in np.unique(summaries["job"][doubtful]).tolist():
        mosaic, shown = planned[job]
        own = doubtful[summaries["job"][doubtful] == job]
        boxes = np.array([_box(mosaic, summaries["box"][e], members.get(e)) for e in own.tolist()])
        fits = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) < MAX_TILE  # and is not NaN
        for inside, span, reach in _cells(own[fits], boxes[fits], mosaic.grid.zoom):
            home = planner.with_neighbours(mosaic, padded(span, reach * mosaic.grid.zoom))
            # A galaxy that is cut is worth a step in the noise, which the first look avoided.
            may_go_on = bool(home.neighbours) and bool(summaries["is_cut"][inside].any())
            shows_more = _shows_more(home.cut(span, reach).box, shown)
            if may_go_on or shows_more or np.isin(inside, choice.orphaned).any():
                margin = max(reach, mosaic.margin)
                job_around = planner.job_around(home, span, margin, needs_same_noise=not may_go_on)
                yield SecondLook(home, job_around, inside)


def _doubtful(
    planned: Sequence[tuple[Mosaic, np.ndarray]], summaries: np.ndarray, choice: Choice
) -> np.ndarray:
    """The orphaned entries, and the chosen ones that are cut or that outreach a tile's margin."""
    is_chosen = np.zeros(len(summaries) + 1, bool)
    is_chosen[choice.row_entries] = True
    chosen = np.flatnonzero(is_chosen[:-1] & (summaries["status"] < UNCLASSIFIED))
    zooms, margins = np.transpose([(mosaic.grid.zoom, mosaic.margin) for mosaic, _ in planned])
    jobs = summaries["job"][chosen]
    is_large = _reaches(summaries["box"][chosen], zooms[jobs]) > margins[jobs]
    return np.union1d(chosen[summaries["is_cut"][chosen] | is_large], choice.orphaned)


def _given_positions(
    planner: Planner, choice: Choice, doubtful: np.ndarray
) -> dict[int, np.ndarray]:
    """For each of those entries, the positions of the rows that the user gave it."""
    catalogue = planner.catalogue
    if catalogue is None or catalogue.groups is None:
        return {}
    found: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.isin(choice.row_entries, doubtful)).tolist():
        found.setdefault(int(choice.row_entries[row]), []).append(row)
    return {entry: catalogue.positions[rows] for entry, rows in found.items()}


def _box(mosaic: Mosaic, box: np.ndarray, positions: np.ndarray | None) -> np.ndarray:
    if positions is None:
        return box
    places = mosaic.coordinates.to_pixels(positions)
    places = np.vstack([box.reshape(2, 2), places])
    return np.r_[places.min(axis=0), places.max(axis=0) + 1]


def _reaches(boxes: np.ndarray, zoom: np.ndarray | float) -> np.ndarray:
    """How far beyond each box its galaxy might go on, in a cut's pixels."""
    lengths = np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T) / zoom
    return np.minimum(PADDING + PARTNER_SIZES * lengths, MAX_REACH)


def _cells(
    numbers: np.ndarray, boxes: np.ndarray, zoom: float
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """For each cell: the numbers of its galaxies, the box around them, and their greatest reach."""
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    cells, owners = np.unique(middles // (CELL * zoom), axis=0, return_inverse=True)
    reaches = _reaches(boxes, zoom)
    for cell, span in enumerate(united(boxes, owners, len(cells))):
        yield numbers[owners == cell], span, float(reaches[owners == cell].max())


def _shows_more(box: np.ndarray, shown: np.ndarray) -> bool:
    return bool((box[:2] < shown[:2]).any() or (box[2:] > shown[2:]).any())
