"""Dividing mosaics, and the catalogue's rows on them, into jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiomorph.read.catalogue import Catalogue
from radiomorph.read.coordinates import Coordinates, unit_vectors
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.regrid import Cut, Grid, cut_of
from radiomorph.surveys.jobs import ROW, Grouping, Job

# All ours, in pixels of a third of a beam.
TILE, MAX_TILE = 2048, 4096  # a side; and at most, in the mosaic's own pixels
GIANT_ARCSEC, MARGINS = 900, (120, 300)  # a margin holds half of this galaxy, within these limits
MIN_ROWS = 6  # with fewer in a tile, reading around each is cheaper
MIN_MOSAICS_FOR_TREE = 4


@dataclass(frozen=True)
class Mosaic:
    name: str
    image: SkyImage
    grid: Grid
    coordinates: Coordinates

    @property
    def size(self) -> np.ndarray:
        return np.array(self.image.pixels.shape[::-1])

    @property
    def margin(self) -> float:
        return float(np.clip(GIANT_ARCSEC / 2 / self.grid.pixel_arcsec + 20, *MARGINS))

    @property
    def tile_sides(self) -> np.ndarray:
        """In its own pixels. The tiles are of equal size, so that none is a sliver."""
        counts = np.ceil(self.size / min(TILE * self.grid.zoom, MAX_TILE))
        return np.ceil(self.size / counts)

    def cut_at(self, position: np.ndarray, margin: float) -> tuple[Cut, list[float]]:
        """A cut around (ra, dec), and that position's (x, y) in it."""
        place = self.coordinates.to_pixels(position)[0]
        cut = cut_of(self.image, self.grid, np.r_[place, place], margin)
        return cut, cut.from_image(place).tolist()


def plan_jobs(
    mosaics: Sequence[Mosaic], catalogue: Catalogue | None, model: Path, grouping: Grouping
) -> list[tuple[int, Job]]:
    """Each job, after the number of its mosaic."""
    if catalogue is None:
        return [
            (number, Job(cut_of(m.image, m.grid, span, m.margin), span, model, grouping, None))
            for number, m in enumerate(mosaics)
            for span in _tiles(m)
        ]
    return [
        (number, job)
        for number, near in enumerate(_rows_near(mosaics, catalogue.positions))
        for job in _jobs_for(
            mosaics[number], _rows_on(mosaics[number], catalogue, near), model, grouping
        )
    ]


def _tiles(mosaic: Mosaic) -> np.ndarray:
    (width, height), (across, up) = mosaic.size, mosaic.tile_sides
    corners = np.mgrid[0:height:up, 0:width:across].reshape(2, -1).T[:, ::-1]
    return np.c_[corners, np.minimum(corners + mosaic.tile_sides, mosaic.size)]


def _rows_near(mosaics: Sequence[Mosaic], positions: np.ndarray) -> Iterator[np.ndarray]:
    """For each mosaic, the rows in a circle around it, so that no mosaic looks at all rows."""
    valid = np.flatnonzero(np.isfinite(positions).all(axis=1))
    if len(mosaics) < MIN_MOSAICS_FOR_TREE:
        yield from (valid for _ in mosaics)
        return
    from scipy.spatial import KDTree

    tree = KDTree(unit_vectors(positions[valid]), leafsize=64, balanced_tree=False)
    shares = np.mgrid[:5, :5].reshape(2, -1).T / 4
    for mosaic in mosaics:
        points = unit_vectors(mosaic.coordinates.to_sky(shares * mosaic.size - 0.5))
        radius = 1.05 * np.linalg.norm(points - points[12], axis=1).max()
        is_bounded = radius < 1  # and not NaN, as where a corner lies beyond the horizon
        yield (
            valid[tree.query_ball_point(points[12], radius, return_sorted=True)]
            if is_bounded
            else valid
        )


def _rows_on(mosaic: Mosaic, catalogue: Catalogue, near: np.ndarray) -> np.ndarray:
    places = mosaic.coordinates.to_pixels(catalogue.positions[near])
    covered = ((places >= -0.5) & (places < mosaic.size - 0.5)).all(axis=1)
    rows = np.zeros(covered.sum(), ROW)
    rows["number"], rows["place"] = near[covered], places[covered]
    if catalogue.groups is not None:
        rows["group"] = catalogue.groups[rows["number"]]
    return rows


def _jobs_for(mosaic: Mosaic, rows: np.ndarray, model: Path, grouping: Grouping) -> Iterator[Job]:
    rows = rows[rows["place"][:, 1].argsort(kind="stable")]
    ys = rows["place"][:, 1].copy()

    def within(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        band = np.arange(*ys.searchsorted([low[1] - 0.5, high[1] - 0.5]))
        xs = rows["place"][band, 0]
        return band[(xs >= low[0] - 0.5) & (xs < high[0] - 0.5)]

    for tile in _tiles(mosaic) if len(rows) else ():
        own = within(tile[:2], tile[2:])
        is_sparse = len(own) < MIN_ROWS and mosaic.tile_sides.min() > TILE * mosaic.grid.zoom / 2
        for share in own[:, None] if is_sparse else [own][: len(own)]:
            # A lone row may be one end of a giant, so its margin holds a whole one.
            span = np.tile(rows["place"][share[0]], 2) if is_sparse else tile
            cut = cut_of(mosaic.image, mosaic.grid, span, mosaic.margin * (2 if is_sparse else 1))
            near = within(cut.corner, cut.corner + cut.pixels.shape[::-1])
            chosen = rows[near]
            chosen["is_own"] = np.isin(near, share)
            yield Job(cut, span, model, grouping, chosen[chosen["number"].argsort()])
