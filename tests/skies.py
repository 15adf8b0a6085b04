"""Skies that are painted from Gaussians, in units of the noise, at three pixels a beam."""

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from radiomorph.data.simulator.fields import beam_noise
from radiomorph.results.images import sky_header
from radiomorph.sky.beam import BEAM_SIGMA

POSITION, NOISE, PIXEL = (150.0, 20.0), 1e-4, 2.0


def blob(shape, x, y, along=BEAM_SIGMA, across=None):
    """Of unit peak. It is a point, unless its deviations in x and y are given."""
    rows, columns = np.indices(shape)
    return np.exp(-(((columns - x) / along) ** 2 + ((rows - y) / (across or along)) ** 2) / 2)


def double(shape, x, y, half=15):
    """An FRII that lies along x."""
    return sum(
        80 * blob(shape, x + side * half, y) + 25 * blob(shape, x + side * (half - 4), y, 4, 2.5)
        for side in (-1, 1)
    )


def observed(sky, seed=0, noise=1.0, beam=3.0, position=POSITION, **cards):
    """An HDU in Jy/beam. ``beam`` is in pixels, and ``noise`` in the usual noise."""
    pixels = sky + noise * beam_noise(sky.shape, np.random.default_rng(seed), beam)
    header = sky_header(sky.shape, position, PIXEL, beam * PIXEL)
    header.update(cards)
    return fits.PrimaryHDU((NOISE * pixels).astype("f4"), header)


def cropped(hdu, left=0, bottom=0, right=None, top=None):
    header = hdu.header.copy()
    header["CRPIX1"] -= left
    header["CRPIX2"] -= bottom
    return fits.PrimaryHDU(hdu.data[bottom:top, left:right], header)


def listed(hdu, places, **columns):
    positions = WCS(hdu.header).pixel_to_world_values(*np.transpose(places))
    return Table(dict(zip(("ra", "dec"), positions, strict=True)) | columns)


def places_of(hdu, table):
    return np.transpose(WCS(hdu.header).world_to_pixel_values(table["ra"], table["dec"]))


def safe(galaxies):
    """Without the noise's own peaks of 5σ."""
    return galaxies[galaxies["snr"] > 6.5]
