"""Real sources that the shipped models never saw, and fields painted with them.

The benchmarks that use this take the folder of real data that docs/accuracy.md describes.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Row, Table
from astropy.wcs import WCS

from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.core.resources import bundled
from radiomorph.data.sample import Sample, load_galaxies
from radiomorph.data.sources import Source, list_sources
from radiomorph.data.split import SAME_SOURCE_ARCSEC, close_pairs, positions_of, without_holdout
from radiomorph.models.model import Model, load_model
from radiomorph.read.catalogue import read_catalogue
from radiomorph.read.tables import read_position_lists
from radiomorph.results.images import sky_header
from radiomorph.scoring.metrics import score
from radiomorph.training.ensemble import unseen_folds

HOLDOUT = read_position_lists([bundled("data/holdout")])


def data_folder() -> Path:
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} DATA_FOLDER")
    return Path(sys.argv[1])


def dataset() -> list[Source]:
    return list_sources(data_folder() / "galaxy_data.zip", FOUR_CLASSES)


@cache
def folds() -> list[tuple[Model, Sample]]:
    """Each fold's net, as a model of its own, with the sources that it never saw."""
    model = load_model()
    sample = load_galaxies(dataset(), model.preparation, lambda _: None)
    return unseen_folds(model, without_holdout(sample, HOLDOUT))


def unseen(folder: str) -> list[tuple[Model, list[Source]]]:
    """The same for other images of those sources."""
    sources, found = list_sources(data_folder() / folder / "labels.csv"), []
    for model, fold in folds():
        pairs = close_pairs(positions_of(sources), positions_of(fold.sources), SAME_SOURCE_ARCSEC)
        found.append((model, [sources[number] for number in sorted({i for i, _, _ in pairs})]))
    return found


def first_with_catalogue() -> Iterator[tuple[Path, Row, Table, np.ndarray]]:
    """Raw cutouts in odd degrees of RA: the file, its label, FIRST's rows and their positions."""
    folder = data_folder() / "first-raw"
    listed, labels = read_catalogue(folder / "components.csv"), Table.read(folder / "labels.csv")
    for source in labels[labels["ra"].astype(int) % 2 == 1]:
        is_own = np.array(listed.table["file"]) == source["file"]
        if is_own.any():
            yield folder / source["file"], source, listed.table[is_own], listed.positions[is_own]


def balanced(truths: Sequence[str], answers: Sequence[str]) -> str:
    labels = tuple(sorted({*map(str, truths)}))
    figure = score(list(truths), list(answers), labels).summary()["balanced_accuracy"]
    low, high = (100 * end for end in figure["interval"])
    return f"{100 * figure['value']:.1f}% ({low:.1f}–{high:.1f}) of {len(truths):,}"


def as_hdu(pixels: np.ndarray, number: int = 0, **scale: float) -> fits.PrimaryHDU:
    """Small images with different numbers lie apart, so that one survey can take them all."""
    position = 180.0 + number % 100, 30.0 - number // 100
    return fits.PrimaryHDU(pixels.astype(np.float32), sky_header(pixels.shape, position, **scale))


def catalogue_of(hdu: fits.PrimaryHDU, places: Sequence[complex]) -> Table:
    on_sky = WCS(hdu.header).pixel_to_world_values(np.real(places), np.imag(places))
    return Table(on_sky, names=("ra", "dec"))


def positions(table: Table) -> np.ndarray:
    return np.c_[np.array(table["ra"]), np.array(table["dec"])]


def with_pixels(source: Source, change, turn: float = 0) -> object:
    """``turn`` is the degrees by which the change turns the image, and so its beam."""
    image = source.image()
    beam = replace(image.local_beam, angle=image.local_beam.angle + turn)
    return replace(
        image, pixels=change(image.pixels).astype(np.float32), coordinates=None, beam=beam
    )
