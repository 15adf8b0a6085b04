"""How often a galaxy is the same with its sky in small tiles, as four mosaics, or cropped."""

from collections import defaultdict
from itertools import pairwise, product
from unittest.mock import patch

import numpy as np
from astropy.io import fits
from astropy.table import vstack
from real_sources import as_hdu, data_folder

from radiomorph import survey
from radiomorph.data.simulator.fields import Field
from radiomorph.read.coordinates import separations
from radiomorph.scoring.metrics import share_of
from radiomorph.surveys import tiles

KINDS = ("FRI", "FRII", "Bent FRI", "Bent FRII")
REAL = ("first-field", "a2255", "1904-66", "lotss-1", "lotss-2", "lotss-3")
MIN_SNR, SMALL_TILE, SIDE = 7, 350, 1300
RANDOM = np.random.default_rng(3)


def simulated():
    """Forty extended galaxies among 300 compact sources a square degree."""
    field = Field((SIDE, SIDE), RANDOM)
    for kind in KINDS * 10:
        field.add_galaxy(kind, field.anywhere(), RANDOM.uniform(6, 30), RANDOM.uniform(20, 200))
    field.add_compact(300 * (5.4 / 3600) ** 2)
    return as_hdu(field.observed())


def real(name):
    [path] = (data_folder() / "fields").glob(f"{name}.fits*")
    with fits.open(path) as hdus:
        hdu = next(hdu for hdu in hdus if hdu.data is not None)
        return fits.ImageHDU(hdu.data.copy(), hdu.header.copy())


def quarters(hdu):
    """Four images that meet at a random place, and do not overlap."""
    sides = hdu.data.shape[-2:]
    bounds = [(0, RANDOM.integers(side // 4, 3 * side // 4), side) for side in sides]
    for (bottom, top), (left, right) in product(*map(pairwise, bounds)):
        header = hdu.header.copy()
        header["CRPIX1"] -= left
        header["CRPIX2"] -= bottom
        yield fits.ImageHDU(hdu.data[..., bottom:top, left:right], header)


def has_twin(galaxy, others):
    """One of its label, whose place and size are its own within a beam and 10% of that size."""
    places = np.c_[np.array(others["ra"]), np.array(others["dec"])]
    gaps = separations(places, [galaxy["ra"], galaxy["dec"]])
    twin = others[gaps.argmin()]
    slack = 0.1 * galaxy["size"] + galaxy["beam"]
    is_alike = abs(twin["size"] - galaxy["size"]) < slack and twin["label"] == galaxy["label"]
    return bool(gaps.min() < slack and is_alike)


def uncut(crop):
    """The galaxies that a crop, surveyed alone, does not put at an edge."""
    galaxies = survey(crop, prior="equal").galaxies
    return galaxies[(galaxies["snr"] > MIN_SNR) & (galaxies["status"] != "edge")]


def compare(name, hdus):
    hits = defaultdict(list)
    for hdu in hdus:
        every, parts = survey(hdu, prior="equal").galaxies, list(quarters(hdu))
        whole = every[every["snr"] > MIN_SNR]
        ways = {"four mosaics": (whole, survey(parts, prior="equal").galaxies)}
        with patch.object(tiles, "TILE", SMALL_TILE):
            ways["small tiles"] = whole, survey(hdu, prior="equal").galaxies
        crops = vstack([uncut(part) for part in parts], metadata_conflicts="silent")
        ways["crops"] = crops, every
        for way, (galaxies, others) in ways.items():
            is_same = np.array([has_twin(galaxy, others) for galaxy in galaxies], bool)
            hits[way, "all"] += is_same.tolist()
            hits[way, "ok"] += is_same[galaxies["status"] == "ok"].tolist()
            hits[way, "over 5 beams"] += is_same[galaxies["beams"] > 5].tolist()
    for key, values in hits.items():
        print(name, *key, share_of(values), sep=", ", flush=True)


if __name__ == "__main__":
    compare("real", map(real, REAL))
    compare("Galactic plane", [real("galactic-plane")])
    compare("simulated", (simulated() for _ in range(20)))
