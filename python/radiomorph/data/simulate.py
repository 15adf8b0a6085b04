"""Simulated FIRST-like cutouts, for the demo and for checks that need no data."""

import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from astropy.io import fits

from radiomorph.core.atomic import write_file
from radiomorph.core.labels import CLASSES, COMPACT, FRI, FRII

# FIRST (Becker, White & Helfand 1995).
SIDE, PIXEL_ARCSEC, BEAM_ARCSEC, NOISE_JY = 300, 1.8, 5.4, 1.5e-4
_BEAM_SIGMA = BEAM_ARCSEC / PIXEL_ARCSEC / 2.355


def beam_noise(shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Noise of unit deviation, smoothed by a beam of three pixels."""
    noise = cv2.GaussianBlur(random.standard_normal(shape, np.float32), (0, 0), _BEAM_SIGMA)
    return noise / noise.std()


def sky_header(
    shape: tuple[int, ...], position: tuple[float, float], pixel_arcsec: float = PIXEL_ARCSEC
) -> fits.Header:
    """For an image centred on a position, north up."""
    header = fits.Header({"BUNIT": "Jy/beam"})
    axes = zip(("RA---TAN", "DEC--TAN"), position, shape[::-1], (-1, 1), strict=True)
    for axis, (kind, degrees, length, sense) in enumerate(axes, start=1):
        header[f"CTYPE{axis}"], header[f"CRVAL{axis}"] = kind, degrees
        header[f"CRPIX{axis}"], header[f"CDELT{axis}"] = (
            (length + 1) / 2,
            sense * pixel_arcsec / 3600,
        )
    return header


def simulate(label: str | None, random: np.random.Generator) -> np.ndarray:
    """A galaxy of one class in beam-smoothed noise, in Jy/beam. None gives the noise alone."""
    image = NOISE_JY * beam_noise((SIDE, SIDE), random)
    if label:
        galaxy = draw_galaxy(label, random)
        image += galaxy / galaxy.max() * NOISE_JY * random.uniform(60, 200)
    return image.astype(np.float32)


def write_simulated(
    folder: Path, per_class: int, seed: int = 0, labels: Sequence[str] = CLASSES
) -> list[Path]:
    """FITS cutouts in a folder for each class, each at its own place on the sky."""
    random = np.random.default_rng(seed)
    paths: list[Path] = []
    for label in labels:
        for number in range(1, per_class + 1):
            header = sky_header((SIDE, SIDE), (0.25 * len(paths) % 360, 30.0))
            header["OBJECT"] = f"simulated {label}"
            hdu = fits.PrimaryHDU(simulate(label, random), header)
            hdu.writeto(content := io.BytesIO())
            paths.append(folder / label / f"simulated-{label}-{number}.fits")
            write_file(paths[-1], content.getvalue())
    return paths


def draw_galaxy(label: str, random: np.random.Generator) -> np.ndarray:
    """Two chains of Gaussian blobs from a core. Places are complex numbers, in pixels."""
    ys, xs = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    if label == COMPACT:
        return np.exp(-(xs**2 + ys**2) / (2 * _BEAM_SIGMA**2))
    length, heading = random.uniform(16, 28), np.exp(2j * np.pi * random.random())
    along = np.linspace(0, 1, 16)
    if label == FRI:  # brightest at the core, fading outwards
        bend, widths, peaks = 0.0, 0.5 + 2 * along, np.exp(-3.5 * along)
    elif label == FRII:  # faint lobes that end in hot spots
        bend, widths, peaks = 0.0, 3 - 2 * along**4, 0.04 * along**2 + (along == 1)
    else:  # both tails swept to one side
        bend, widths, peaks = random.uniform(1.1, 1.6), 1 + 2.2 * along, np.exp(-2 * along)
    galaxy = np.zeros((SIDE, SIDE))
    for side in (1, -1):
        path = np.cumsum(side * np.exp(1j * side * bend * along**0.5)) * length / len(along)
        strength = random.uniform(0.7, 1)
        for place, width, peak in zip(path * heading, widths, peaks, strict=True):
            spread = 2 * (width**2 + _BEAM_SIGMA**2)
            across = np.exp(-((xs[:1] - place.real) ** 2) / spread)
            galaxy += strength * peak * across * np.exp(-((ys[:, :1] - place.imag) ** 2) / spread)
    return galaxy
