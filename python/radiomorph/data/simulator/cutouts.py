"""Plain FIRST-like cutouts of one galaxy each, for the demo and for checks that need no data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radiomorph.core.atomic import write_file
from radiomorph.core.labels import BENT, BENT_I, CLASSES, COMPACT
from radiomorph.data.simulator.fields import Field, beam_noise
from radiomorph.data.simulator.shapes import POINT
from radiomorph.results.images import fits_bytes, sky_header

# FIRST (Becker, White & Helfand 1995).
SIDE, PIXEL_ARCSEC, BEAM_ARCSEC, NOISE_JY = 300, 1.8, 5.4, 1.5e-4


def draw_galaxy(label: str, random: np.random.Generator) -> np.ndarray:
    """A textbook galaxy at the centre of an image with no noise. Its peak is 1."""
    field = Field((SIDE, SIDE), random)
    if label == COMPACT:
        field.add_shape(POINT, field.centre, 1)
    else:
        kind = BENT_I if label == BENT else label
        field.add_galaxy(kind, field.centre, random.uniform(12, 18), 1, textbook=True)
    return field.sky


def simulate(label: str | None, random: np.random.Generator) -> np.ndarray:
    """A galaxy of one class in noise, in Jy/beam. None gives the noise alone."""
    image = beam_noise((SIDE, SIDE), random)
    if label:
        image += draw_galaxy(label, random) * random.uniform(60, 200)
    return image * np.float32(NOISE_JY)


def write_simulated(
    folder: Path, per_class: int, seed: int = 0, labels: Sequence[str] = CLASSES
) -> list[Path]:
    """FITS cutouts in a folder for each class, each at its own place on the sky."""
    random = np.random.default_rng(seed)
    paths: list[Path] = []
    for label in labels:
        for number in range(1, per_class + 1):
            position = (0.25 * len(paths) % 360, 30.0)
            header = sky_header((SIDE, SIDE), position, PIXEL_ARCSEC, BEAM_ARCSEC)
            header["OBJECT"] = f"simulated {label}"
            paths.append(folder / label / f"simulated-{label}-{number}.fits")
            write_file(paths[-1], fits_bytes(simulate(label, random), header))
    return paths
