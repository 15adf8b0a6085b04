"""Each galaxy's best redshift, and the size and luminosity that it implies."""

from functools import cache
from typing import Any

import numpy as np

from radiomorph.read.redshifts import Redshifts, no_redshifts
from radiomorph.results.schema import columns
from radiomorph.surveys.hosts import ARCSEC, Hosts

SPECTRAL_INDEX = -0.7  # α, for flux ∝ frequency^α, as is usual for radio galaxies
JANSKY, KILOPARSEC = 1e-26, 3.085678e19  # in W/m²/Hz, and in m


def host_columns(
    records: np.ndarray, hosts: Hosts | None, listed: Redshifts | None = None
) -> dict[str, Any]:
    """``listed`` is each galaxy's redshift from its own rows. It wins a tie with the host's."""
    found: dict[str, Any] = {}
    offers = [] if listed is None else [listed]
    if hosts:
        matches = hosts.match(records)
        found = hosts.columns(matches)
        if (known := hosts.catalogue.redshifts) is not None:
            rows = np.where(matches.is_missing, no_redshifts(1), known.rows[matches.rows])
            offers.append(Redshifts(rows, tuple(f"host_{name}" for name in known.names)))
    if not offers:
        return found
    best = np.argmin([offer.rows["rank"] for offer in offers], axis=0)
    redshifts = np.choose(best, [offer.rows["value"] for offer in offers])
    sources = np.choose(best, [np.array([*o.names, ""])[o.rows["column"]] for o in offers])
    implied = {"redshift": redshifts, "redshift_source": sources} | _implied(records, redshifts)
    return found | columns(implied)


def best_of_rows(listed: Redshifts, row_galaxies: np.ndarray, count: int) -> Redshifts:
    """For each galaxy, from the first of its rows that has the best kind. Galaxy 0 is none."""
    worst_first = np.argsort(listed.rows["rank"], kind="stable")[::-1]
    found = no_redshifts(count + 1)
    found[row_galaxies[worst_first]] = listed.rows[worst_first]
    return Redshifts(found[1:], listed.names)


def _implied(records: np.ndarray, redshifts: np.ndarray) -> dict[str, np.ndarray]:
    """For the comoving distance D: size = θ D / (1 + z), and L = 4π D² S (1 + z)^(1 − α)."""
    comoving = np.exp(np.interp(np.log(redshifts), *_comoving_metres()))
    metres = records["size"] * ARCSEC * comoving / (1 + redshifts)
    received = records["flux"] * JANSKY
    watts = 4 * np.pi * comoving**2 * received * (1 + redshifts) ** (1 - SPECTRAL_INDEX)
    return {"size_kpc": metres / KILOPARSEC, "luminosity": watts}


@cache
def _comoving_metres() -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of some redshifts and of their distances, to interpolate between."""
    from astropy.cosmology import Planck18

    redshifts = np.geomspace(1e-6, 20, 600)
    return np.log(redshifts), np.log(Planck18.comoving_distance(redshifts).to_value("m"))
