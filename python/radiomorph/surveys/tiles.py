"""Dividing a mosaic, and the catalogue's rows on it, into jobs."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from radiomorph.surveys.galaxies import Job
from radiomorph.surveys.mosaic import Cut, Mosaic

TILE, MOST_TILE = 1536, 3072  # ours: a side, in the model's pixels and at most in the mosaic's
LONE_ROWS = 12  # ours: with fewer rows in a tile, reading around each is cheaper


def search_jobs(mosaic: Mosaic) -> list[tuple[Cut, np.ndarray]]:
    """Every tile, with its span of the mosaic's pixels."""
    side, (width, height) = _side(mosaic), mosaic.size
    corners = np.mgrid[0:height:side, 0:width:side].reshape(2, -1).T[:, ::-1]
    spans = np.c_[corners, np.minimum(corners + side, mosaic.size)]
    return list(zip(mosaic.cuts(spans), spans, strict=True))


def classify_jobs(mosaic: Mosaic, positions: np.ndarray, model: Path) -> list[Job]:
    """Each covers no more of its tile than its rows need."""
    rows = np.flatnonzero(np.isfinite(positions).all(axis=1))
    places = mosaic.places_of(positions[rows])
    covered = ((places >= -0.5) & (places < np.subtract(mosaic.size, 0.5))).all(axis=1)
    rows, places = rows[covered], places[covered]
    if not len(rows):
        return []
    tiles = (places.round() // _side(mosaic)) @ [1, max(mosaic.size)]
    order = tiles.argsort(kind="stable")
    shares = []
    for own in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
        is_sparse = len(own) < LONE_ROWS and np.ptp(places[own], axis=0).min() > _side(mosaic) / 2
        shares += list(own[:, None]) if is_sparse else [own]
    spans = np.array([[*places[own].min(axis=0), *places[own].max(axis=0)] for own in shares])
    tree, jobs = KDTree(places), []
    for own, cut in zip(shares, mosaic.cuts(spans), strict=True):
        low, high = np.reshape(cut.box, (2, 2))
        near = np.sort(
            tree.query_ball_point((low + high) / 2, (high - low).max() / 2 + 1, p=np.inf)
        )
        beam = mosaic.beam_arcsec / mosaic.pixel_arcsec
        jobs.append(
            Job(cut, model, mosaic.pixel_arcsec, beam, rows[near], places[near], np.isin(near, own))
        )
    return jobs


def _side(mosaic: Mosaic) -> int:
    return min(round(TILE * mosaic.zoom), MOST_TILE)
