"""The FITS images that radiomorph makes."""

import io

import numpy as np
from astropy.io import fits


def sky_header(
    shape: tuple[int, ...],
    position: tuple[float, float],
    pixel_arcsec: float = 1.8,
    beam_arcsec: float | None = 5.4,
) -> fits.Header:
    """For an image in Jy/beam that is centred on a position, north up. The defaults are FIRST's."""
    header = fits.Header({"BUNIT": "Jy/beam"})
    axes = zip(("RA---TAN", "DEC--TAN"), position, shape[::-1], (-1, 1), strict=True)
    for axis, (kind, degrees, length, sense) in enumerate(axes, start=1):
        header[f"CTYPE{axis}"], header[f"CRVAL{axis}"] = kind, degrees
        header[f"CRPIX{axis}"] = (length + 1) / 2
        header[f"CDELT{axis}"] = sense * pixel_arcsec / 3600
    if beam_arcsec:
        header.update(BMAJ=beam_arcsec / 3600, BMIN=beam_arcsec / 3600, BPA=0.0)
    return header


def fits_bytes(pixels: np.ndarray, header: fits.Header) -> bytes:
    fits.PrimaryHDU(pixels, header).writeto(content := io.BytesIO())
    return content.getvalue()
