"""Each galaxy's likeliest host in an optical or infrared list."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import MaskedColumn

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.progress import say_on_stderr
from radiomorph.read.catalogue import Catalogue, read_catalogue
from radiomorph.read.coordinates import unit_vectors
from radiomorph.results.schema import columns

# All ours. A host's offset has this deviation along each axis, in arcsec and in shares.
ASTROMETRY, CORE_BEAMS, CORELESS_SIZES = 0.7, 0.15, 0.1
MAX_SIGMAS, CANDIDATES = 3.5, 8
SAME_HOST_ARCSEC = 0.3  # ground-based surveys part no two objects this close
HOSTED_SHARE = 0.8  # of galaxies, whose host is taken to be in the list
ARCSEC = np.radians(1 / 3600)


@dataclass(frozen=True)
class Matches:
    """Each array has an entry a galaxy. The offset and the chance are NaN where it has no host."""

    rows: np.ndarray
    offsets: np.ndarray
    chances: np.ndarray

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.offsets)


@dataclass(frozen=True)
class Hosts:
    catalogue: Catalogue

    @classmethod
    def read(cls, given: Any) -> Hosts:
        catalogue = read_catalogue(given)
        name = given if isinstance(given, str | os.PathLike) else "the list of hosts"
        if not len(catalogue.table):
            raise RadiomorphError(f"{name}: has no rows. Add some, or give no hosts.")
        unplaced = np.flatnonzero(np.isnan(catalogue.positions).any(axis=1))
        if len(unplaced):
            say_on_stderr(
                f"{name}: left out {len(unplaced):,} of {len(catalogue.table):,} rows for lack of "
                f"a valid position. Correct them, starting with row {unplaced[0] + 1:,}."
            )
        return cls(catalogue)

    def match(self, records: np.ndarray) -> Matches:
        """By likelihood ratio on position alone (Sutherland & Saunders 1992).

        At an offset r, L = Q exp(−r²/2σ²) / 2πσ², and the chance is L / (Σ L + (1 − Q) n). Q is the
        share of hosts that are listed, and n is the list's density nearby.
        """
        valid, tree = self._tree
        vectors = np.nan_to_num(unit_vectors(np.c_[records["ra"], records["dec"]]))
        chords, near = tree.query(vectors, k=np.arange(1, min(CANDIDATES, tree.n) + 1))
        offsets = chords / ARCSEC
        are_twins = _twins(tree.data[near])
        is_first = ~np.tril(are_twins, -1).any(axis=2)  # no nearer candidate is the same object

        spread = np.where(np.isnan(records["core_ra"]), CORELESS_SIZES * records["size"], 0)
        sigmas = np.hypot(np.hypot(ASTROMETRY, CORE_BEAMS * records["beam"]), spread)
        variances = np.square(sigmas)[:, None]
        gaussians = np.exp(-(offsets**2) / (2 * variances)) / (2 * np.pi * variances)
        likelihoods = HOSTED_SHARE * gaussians * is_first
        density = is_first.sum(axis=1) / (np.pi * np.maximum(offsets[:, -1], 10 * sigmas) ** 2)
        chances = likelihoods[:, 0] / (likelihoods.sum(axis=1) + (1 - HOSTED_SHARE) * density)
        is_placed = np.isfinite(records["ra"] + records["size"])
        has_host = is_placed & (offsets[:, 0] < MAX_SIGMAS * sigmas)
        return Matches(
            self._fullest(valid[near], are_twins[:, 0]),
            np.where(has_host, offsets[:, 0], np.nan),
            np.where(has_host, chances, np.nan),
        )

    def columns(self, found: Matches) -> dict[str, Any]:
        """``host_offset``, ``host_probability`` and the host's own columns."""
        ours = columns({"host_offset": found.offsets, "host_probability": found.chances})
        for column in self.catalogue.table.itercols():
            name = f"host_{column.name}"
            while name in ours:
                name += "_input"
            ours[name] = MaskedColumn(column[found.rows], name=name)
            ours[name][found.is_missing] = np.ma.masked
            if ucd := ours[name].meta.get("ucd"):  # the main position and name are the galaxy's
                ours[name].meta = {"ucd": ucd.replace(";meta.main", "")}
        return ours

    def _fullest(self, rows: np.ndarray, is_twin: np.ndarray) -> np.ndarray:
        """Of the rows that list one host, the first with the best kind of redshift."""
        known = self.catalogue.redshifts
        ranks = np.zeros(rows.shape) if known is None else known.rows["rank"][rows]
        best = np.lexsort((rows, ranks, ~is_twin), axis=1)[:, 0]
        return rows[np.arange(len(rows)), best]

    @cached_property
    def _tree(self) -> tuple[np.ndarray, Any]:
        from scipy.spatial import KDTree

        valid = np.flatnonzero(np.isfinite(self.catalogue.positions).all(axis=1))
        return valid, KDTree(unit_vectors(self.catalogue.positions[valid]), balanced_tree=False)


def _twins(places: np.ndarray) -> np.ndarray:
    """By galaxy, and by two of its candidates' unit vectors: whether those are one object."""
    cosines = places @ places.transpose(0, 2, 1)
    return cosines > np.cos(SAME_HOST_ARCSEC * ARCSEC)
