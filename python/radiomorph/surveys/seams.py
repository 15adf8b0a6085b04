"""A second look at galaxies that the border of a tile or of a mosaic has cut."""

from collections.abc import Iterator, Sequence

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


def seam_jobs(
    planner: Planner, planned: Sequence[tuple[Mosaic, Job]], entries: Entries, choice: Choice
) -> Iterator[tuple[Mosaic, Job]]:
    """Jobs that show more of the sky around such galaxies than the ``planned`` ones did."""
    if len(planned) == 1 and len(planner.mosaics) == 1 and planner.catalogue is None:
        return
    summaries = entries.summaries
    chosen = np.unique(choice.row_entries[choice.row_entries >= 0])
    doubtful = np.union1d(chosen[summaries["is_cut"][chosen]], choice.orphaned)
    doubtful = doubtful[summaries["status"][doubtful] < UNCLASSIFIED]
    members = _given_positions(planner, choice, doubtful)
    for job in np.unique(summaries["job"][doubtful]).tolist():
        mosaic, first = planned[job]
        own = doubtful[summaries["job"][doubtful] == job]
        boxes = np.array([_box(mosaic, summaries["box"][e], members.get(e)) for e in own.tolist()])
        boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).max(axis=1) < MAX_TILE]  # and not NaN
        for span, reach in _spans(boxes, mosaic.grid.zoom):
            needed = padded(span, reach * mosaic.grid.zoom)
            home = planner.with_neighbours(mosaic, needed)
            if (
                home.neighbours
                or np.isin(own, choice.orphaned).any()
                or _lacks(first, home, needed)
            ):
                yield home, planner.job_around(home, span, max(reach, mosaic.margin))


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


def _spans(boxes: np.ndarray, zoom: float) -> Iterator[tuple[np.ndarray, float]]:
    """For each cell, the box around its galaxies, and how far beyond that they might go on."""
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    cells, owners = np.unique(middles // (CELL * zoom), axis=0, return_inverse=True)
    lengths = np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T) / zoom
    for number, span in enumerate(united(boxes, owners, len(cells))):
        reach = PADDING + PARTNER_SIZES * lengths[owners == number].max()
        yield span, min(float(reach), MAX_REACH)


def _lacks(job: Job, mosaic: Mosaic, needed: np.ndarray) -> bool:
    """Whether the mosaic has pixels in a box that the job did not read."""
    low, high = np.maximum(needed[:2], 0), np.minimum(needed[2:], mosaic.size)
    read_to = job.cut.corner + job.cut.pixels.shape[::-1]
    return bool((low < job.cut.corner).any() or (high > read_to).any())
