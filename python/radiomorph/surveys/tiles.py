"""Dividing mosaics, and the catalogue's rows on them, into jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.read.catalogue import Catalogue
from radiomorph.read.coordinates import unit_vectors
from radiomorph.sky.boxes import padded
from radiomorph.surveys.jobs import ROW, Grouping, Job
from radiomorph.surveys.mosaics import Mosaic

# All ours, in pixels of a third of a beam.
TILE, MAX_TILE = 2048, 4096  # a side; and at most, in the mosaic's own pixels
MIN_ROWS = 6  # with fewer in a tile, reading around each is cheaper
MIN_ROWS_FOR_TREE = 5000  # with fewer in the catalogue, it is cheaper to try them all


@dataclass(frozen=True)
class Planner:
    """Makes jobs. Each comes after the mosaic that it reads."""

    mosaics: Sequence[Mosaic]
    catalogue: Catalogue | None
    model: Path
    grouping: Grouping

    def tile_jobs(self) -> Iterator[tuple[Mosaic, Job]]:
        for alone in self.mosaics:
            reach = padded(np.r_[0, 0, alone.size], 2 * alone.margin * alone.grid.zoom)
            mosaic = self.with_neighbours(alone, reach)
            jobs = self._found_jobs(mosaic) if self.catalogue is None else self._listed_jobs(mosaic)
            yield from ((mosaic, job) for job in jobs)

    def job_around(
        self, mosaic: Mosaic, span: np.ndarray, margin: float, needs_same_noise: bool
    ) -> Job:
        """For any span of a mosaic's pixels, which may reach into its neighbours."""
        cut, rows = mosaic.cut(span, margin, needs_same_noise), None
        if self.catalogue is not None:
            rows = self._rows_in(mosaic, cut.box)
            rows["is_own"] = _is_within(rows["place"], span)
        return Job(cut, span, self.model, self.grouping, rows)

    def with_neighbours(self, mosaic: Mosaic, box: np.ndarray) -> Mosaic:
        """With the other mosaics that may continue a box of it, the nearest first."""
        if len(self.mosaics) == 1:
            return mosaic
        middle, radius = mosaic.circle_around(box)
        tree, radii = self._circles
        near = np.array(tree.query_ball_point(middle, radius + radii.max(), return_sorted=True))
        distances = np.linalg.norm(tree.data[near] - middle, axis=1)
        meets = distances < radii[near] + radius
        others = (self.mosaics[n] for n in near[meets][distances[meets].argsort(kind="stable")])
        alike = (o for o in others if o.image is not mosaic.image and mosaic.continues(o))
        return replace(mosaic, neighbours=tuple(alike))

    def _found_jobs(self, mosaic: Mosaic) -> Iterator[Job]:
        for tile in _tiles(mosaic):
            yield self.job_around(mosaic, tile, mosaic.margin, needs_same_noise=True)

    def _listed_jobs(self, mosaic: Mosaic) -> Iterator[Job]:
        rows = self._rows_in(mosaic, mosaic.cut(np.r_[0, 0, mosaic.size], 2 * mosaic.margin).box)
        rows = rows[rows["place"][:, 1].argsort(kind="stable")]
        ys = rows["place"][:, 1].copy()

        def within(box: np.ndarray) -> np.ndarray:
            band = np.arange(*ys.searchsorted([box[1] - 0.5, box[3] - 0.5]))
            return band[_is_within(rows["place"][band], box)]

        def job_for(own: np.ndarray, span: np.ndarray, margin: float) -> Job:
            cut = mosaic.cut(span, margin, needs_same_noise=True)
            near = within(cut.box)
            chosen = rows[near]
            chosen["is_own"] = np.isin(near, own)
            return Job(cut, span, self.model, self.grouping, chosen[chosen["number"].argsort()])

        has_large_tiles = _tile_sides(mosaic).min() > TILE * mosaic.grid.zoom / 2
        for tile in _tiles(mosaic) if len(rows) else ():
            own = within(tile)
            if len(own) < MIN_ROWS and has_large_tiles:
                for row in own:  # which may be one end of a giant, so its margin holds a whole one
                    yield job_for(row, np.tile(rows["place"][row], 2), 2 * mosaic.margin)
            elif len(own):
                yield job_for(own, tile, mosaic.margin)

    def _rows_in(self, mosaic: Mosaic, box: np.ndarray) -> np.ndarray:
        """Of ROW: the catalogue's rows in a box of a mosaic's pixels, in their order."""
        assert self.catalogue
        near = self._valid
        if len(near) >= MIN_ROWS_FOR_TREE:
            circle = mosaic.circle_around(box - 0.5)
            near = near[self._tree.query_ball_point(*circle, return_sorted=True)]
        places = mosaic.coordinates.to_pixels(self.catalogue.positions[near])
        is_inside = _is_within(places, box)
        rows = np.zeros(is_inside.sum(), ROW)
        rows["number"], rows["place"] = near[is_inside], places[is_inside]
        if (groups := self.catalogue.groups) is not None:
            rows["group"] = groups[rows["number"]]
            rows["group_size"] = self._group_sizes[rows["group"]]
        return rows

    @cached_property
    def _circles(self) -> tuple[Any, np.ndarray]:
        """A tree of the mosaics' middles, and their radii."""
        from scipy.spatial import KDTree

        middles, radii = zip(*(mosaic.circle for mosaic in self.mosaics), strict=True)
        return KDTree(middles), np.array(radii)

    @cached_property
    def _valid(self) -> np.ndarray:
        assert self.catalogue
        return np.flatnonzero(np.isfinite(self.catalogue.positions).all(axis=1))

    @cached_property
    def _group_sizes(self) -> np.ndarray:
        assert self.catalogue and self.catalogue.groups is not None
        return np.bincount(self.catalogue.groups[self._valid], minlength=1)

    @cached_property
    def _tree(self) -> Any:
        """Of the rows, so that no job looks at them all."""
        from scipy.spatial import KDTree

        assert self.catalogue
        vectors = unit_vectors(self.catalogue.positions[self._valid])
        return KDTree(vectors, leafsize=64, balanced_tree=False)


def _is_within(places: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Whether each (x, y) is on a box's pixels. The right and the top are past its end."""
    return ((places >= box[:2] - 0.5) & (places < box[2:] - 0.5)).all(axis=1)


def _tile_sides(mosaic: Mosaic) -> np.ndarray:
    """In its own pixels. The tiles are of equal size, so that none is a sliver."""
    counts = np.ceil(mosaic.size / min(TILE * mosaic.grid.zoom, MAX_TILE))
    return np.ceil(mosaic.size / counts)


def _tiles(mosaic: Mosaic) -> np.ndarray:
    (width, height), (across, up) = mosaic.size, _tile_sides(mosaic)
    corners = np.mgrid[0:height:up, 0:width:across].reshape(2, -1).T[:, ::-1]
    return np.c_[corners, np.minimum(corners + np.array([across, up]), mosaic.size)]
