"""Real sources that a shipped net never saw, and mosaics painted with them.

The benchmarks that use this take a folder that holds galaxy_data.zip, first-raw/ and nvss-raw/.
"""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from radiomorph.core.resources import bundled
from radiomorph.data.sample import Sample, list_sources, load_sample
from radiomorph.data.simulate import NOISE_JY, beam_noise, sky_header
from radiomorph.data.split import without_holdout
from radiomorph.models.model import Model, load_model
from radiomorph.read.tables import read_position_lists
from radiomorph.scoring.metrics import score, with_interval
from radiomorph.training.ensemble import unseen_folds

TUNING_FOLDS = 2  # the limits in surveys/grouping.py were chosen on the first folds


def data_folder() -> Path:
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} DATA_FOLDER")
    return Path(sys.argv[1])


@cache
def folds() -> list[tuple[Model, Sample]]:
    model = load_model()
    sources = list_sources(data_folder() / "galaxy_data.zip", model.labels)
    sample = load_sample(sources, model.preparation, lambda _: None)
    holdout = read_position_lists([bundled("data/holdout")])
    return unseen_folds(model, without_holdout(sample, holdout))


def balanced(truths: Sequence[str], answers: Sequence[str]) -> str:
    summary = score(truths, answers, folds()[0][0].labels).summary()
    return f"{with_interval(summary['balanced_accuracy'])}, {len(truths)} sources"


def share(hits: Sequence[bool] | np.ndarray) -> str:
    """With Wilson's 95% interval."""
    count, found, z = len(hits), float(np.mean(hits)), 1.96
    spread = z * np.sqrt(found * (1 - found) / count + z**2 / (4 * count**2))
    low, high = (found + z**2 / (2 * count) + np.array([-spread, spread])) / (1 + z**2 / count)
    return f"{found:.1%} ({low:.1%} to {high:.1%}) of {count}"


def paint(
    stamps: Sequence[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A noisy grid of square stamps, given in units of the noise; and each one's centre (x, y)."""
    side, columns = len(stamps[0]), int(np.ceil(np.sqrt(len(stamps))))
    pixels = beam_noise((side * columns,) * 2, random)
    corners = side * np.transpose(np.divmod(np.arange(len(stamps)), columns))
    for (left, bottom), stamp in zip(corners, stamps, strict=True):
        pixels[bottom : bottom + side, left : left + side] += stamp
    return pixels * np.float32(NOISE_JY), corners + (side - 1) / 2


def write_mosaic(
    path: Path, pixels: np.ndarray, places: np.ndarray, pixel_arcsec: float, beam_arcsec: float
) -> Table:
    """Returns a catalogue of the places."""
    header = sky_header(pixels.shape, (180.0, 30.0), pixel_arcsec)
    header["BMAJ"] = beam_arcsec / 3600
    fits.writeto(path, pixels, header, overwrite=True)
    return Table(WCS(header).pixel_to_world_values(*places.T), names=("ra", "dec"))
