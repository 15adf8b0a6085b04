"""Each galaxy's likeliest host in an optical or infrared list, and what its redshift implies."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from astropy.table import MaskedColumn

from radiomorph.read.catalogue import Catalogue
from radiomorph.read.coordinates import unit_vectors
from radiomorph.results.tables import measured

SPECTRAL_INDEX = -0.7  # flux ∝ frequency^α, as is usual for radio galaxies
# The rest are ours. A host's offset has this deviation along each axis, in arcsec and in shares.
ASTROMETRY, CORE_BEAMS, CORELESS_SIZES = 0.7, 0.15, 0.1
MAX_SIGMAS, CANDIDATES = 3.5, 8
HOSTED_SHARE = 0.8  # of galaxies, whose host is taken to be in the list
_ARCSEC = np.radians(1 / 3600)


@dataclass(frozen=True)
class Hosts:
    catalogue: Catalogue

    def columns(self, records: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
        """``host_offset``, ``host_probability`` and the host's own columns; and its redshift."""
        rows, offsets, chances = self._match(records)
        columns = {"host_offset": measured(offsets, 2, "arcsec")}
        columns["host_probability"] = measured(chances, 3)
        for column in self.catalogue.table.itercols():
            name = f"host_{column.name}"
            while name in columns:
                name += "_input"
            columns[name] = MaskedColumn(column[rows], name=name)
            columns[name][np.isnan(offsets)] = np.ma.masked
        known = self.catalogue.redshifts
        return columns, np.where(
            np.isnan(offsets), np.nan, np.nan if known is None else known[rows]
        )

    def _match(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By likelihood ratio on position alone (Sutherland & Saunders 1992)."""
        valid, tree = self._tree
        is_placed = np.isfinite(records["ra"] + records["size"])
        vectors = np.nan_to_num(unit_vectors(np.c_[records["ra"], records["dec"]]))
        chords, near = tree.query(vectors, k=np.arange(1, min(CANDIDATES, tree.n) + 1))
        offsets = chords / _ARCSEC
        spread = np.where(np.isnan(records["core_ra"]), CORELESS_SIZES * records["size"], 0)
        sigmas = np.hypot(np.hypot(ASTROMETRY, CORE_BEAMS * records["beam"]), spread)[:, None]
        density = offsets.shape[1] / (np.pi * np.maximum(offsets[:, -1:], 10 * sigmas) ** 2)
        ratios = HOSTED_SHARE * np.exp(-((offsets / sigmas) ** 2) / 2) / (2 * np.pi * sigmas**2)
        chances = ratios[:, 0] / (ratios.sum(axis=1) + (1 - HOSTED_SHARE) * density[:, 0])
        missing = np.where(is_placed & (offsets[:, 0] < MAX_SIGMAS * sigmas[:, 0]), 0, np.nan)
        return valid[near[:, 0]], offsets[:, 0] + missing, chances + missing

    @cached_property
    def _tree(self) -> tuple[np.ndarray, Any]:
        from scipy.spatial import KDTree

        valid = np.flatnonzero(np.isfinite(self.catalogue.positions).all(axis=1))
        return valid, KDTree(unit_vectors(self.catalogue.positions[valid]), balanced_tree=False)


def host_columns(
    records: np.ndarray, hosts: Hosts | None, listed_redshifts: np.ndarray | None = None
) -> dict[str, Any]:
    """A redshift of the catalogue's own comes before the host's."""
    columns, redshifts = hosts.columns(records) if hosts else ({}, np.full(len(records), np.nan))
    if listed_redshifts is not None:
        redshifts = np.where(np.isnan(listed_redshifts), redshifts, listed_redshifts)
    elif not hosts or hosts.catalogue.redshifts is None:
        return columns
    comoving = np.exp(np.interp(np.log(redshifts), *_comoving_metres()))
    watts = (
        4 * np.pi * comoving**2 * 1e-26 * records["flux"] * (1 + redshifts) ** (1 - SPECTRAL_INDEX)
    )
    kiloparsecs = records["size"] * _ARCSEC * comoving / (1 + redshifts) / 3.085678e19
    return columns | {
        "redshift": measured(redshifts, 6),
        "size_kpc": measured(kiloparsecs, 1, "kpc"),
        "luminosity": measured(watts, 0, "W/Hz"),
    }


@cache
def _comoving_metres() -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of some redshifts and of their distances, to interpolate between."""
    from astropy.cosmology import Planck18

    redshifts = np.geomspace(1e-6, 20, 600)
    return np.log(redshifts), np.log(Planck18.comoving_distance(redshifts).to_value("m"))
