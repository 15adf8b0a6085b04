"""Completeness and purity in a user's own mosaic, from galaxies that are painted into it."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from astropy.table import Table, vstack

from radiomorph.core.errors import RadiomorphError, blaming, check_seed
from radiomorph.core.labels import BENT, BENT_I, COMPACT, FOUR_CLASSES
from radiomorph.core.progress import Log
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.real import RealGalaxy, real_galaxy
from radiomorph.data.simulator.scenes import add_real, log_uniform
from radiomorph.data.sources import list_sources
from radiomorph.models.model import CLASSIFIER, ModelLike, load_model
from radiomorph.read.beams import Beam, given_beam
from radiomorph.read.coordinates import Coordinates, separations, sky_cards
from radiomorph.read.sky_image import NORTH_UP, SkyImage
from radiomorph.results.images import sky_header
from radiomorph.scoring.metrics import share_of
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.islands import pixels_at
from radiomorph.sky.regrid import Patch, cut_of
from radiomorph.surveys.mosaics import Mosaic, mosaic_items, open_mosaics
from radiomorph.surveys.run import survey

# All ours. Lengths are in pixels of a third of a beam.
BEAMS, SNRS, COMPACT_BEAMS = (3, 30), (8, 300), (0.05, 1.5)
BINS = {"beams": (0, 3, 5, 8, 15, math.inf), "snr": (0, 15, 30, 100, math.inf)}
SPACING, HALF_FIELD, MAX_GALAXIES = 150, 600, 100_000
FLATTERY = (
    "Simulated shapes flatter the model: painted into FIRST's noise, they are right for "
    "85% of sources, and real FIRST galaxies for 70%. Give --data to paint your own."
)


@dataclass(frozen=True)
class Assessment:
    """``painted`` has a row a galaxy: ``truth``, ``beams``, ``snr`` and the ``label`` found."""

    painted: Table
    is_simulated: bool

    def bins(self, column: str) -> Iterator[tuple[str, np.ndarray]]:
        for low, high in pairwise(BINS[column]):
            title = f"over {low}" if high == math.inf else f"{low} to {high}"
            yield title, np.array((self.painted[column] >= low) & (self.painted[column] < high))

    def __str__(self) -> str:
        truths, labels = np.array(self.painted["truth"]), np.array(self.painted["label"])
        right, classes = truths == labels, list(dict.fromkeys(truths.tolist()))
        lines = [f"{len(truths):,} galaxies were painted. Ranges are 95% intervals."]
        lines.append("Purity is among the painted galaxies, and so for their mix of classes.")
        for label in classes:
            lines += ["", label, f"  {'detected':24}{share_of(labels[truths == label] != '')}"]
            parts = [("all", np.ones_like(right))]
            parts += [(f"{title} beams", inside) for title, inside in self.bins("beams")]
            parts += [(f"{title} σ", inside) for title, inside in self.bins("snr")]
            for title, inside in parts:
                if (own := inside & (truths == label)).any():
                    pure = share_of(right[inside & (labels == label)])
                    lines.append(f"  {title:14}complete  {share_of(right[own]):34}pure  {pure}")
        return "\n".join([*lines, *(["", FLATTERY] if self.is_simulated else [])])


def assess(
    mosaics: Any,
    data: str | os.PathLike[str] | None = None,
    *,
    galaxies: int = 400,
    model: ModelLike = CLASSIFIER,
    beam: Any = None,
    prior: Any = None,
    seed: int = 0,
    say: Log = lambda _: None,
) -> Assessment:
    """Paint galaxies into copies of parts of a mosaic, run the survey, and see what it finds.

    Parameters
    ----------
    mosaics : path, HDU, Cutout2D or CCDData, or several
        As for `survey`. They are not changed.
    data : path, optional
        Labelled cutouts to paint, beam for beam. The default is simulated galaxies.
    galaxies : int
        How many to paint.
    model, beam, prior : optional
        As for `survey`.
    seed : int
        Of the galaxies and their places.
    say : callable
        Takes each line of progress.

    Returns
    -------
    Assessment
        Printed, it gives completeness and purity by class, size and brightness. Its table
        ``painted`` has a row for each galaxy.

    Examples
    --------
    >>> report = str(radiomorph.assess("mosaic.fits", galaxies=40))
    """
    if not 1 <= galaxies <= MAX_GALAXIES:
        raise RadiomorphError(f"cannot paint {galaxies} galaxies. Give 1 to {MAX_GALAXIES:,}.")
    check_seed(seed)
    model, random = load_model(model), np.random.default_rng(seed)
    real = [] if data is None else _real_galaxies(Path(data), model.labels, say)
    parts: list[Table] = []
    empty = 0
    with TemporaryDirectory(prefix="radiomorph-") as scratch:
        opened = open_mosaics(mosaic_items(mosaics), given_beam(beam), Path(scratch), say)
        while (done := sum(len(part) for part in parts)) < galaxies:
            mosaic = opened[random.integers(len(opened))]
            image, truth = _painted(mosaic, real, range(done, galaxies), random)
            if (empty := 0 if len(truth) else empty + 1) > 50:
                raise RadiomorphError(f"{mosaic.name}: is nearly all blank. Give another image.")
            if len(truth):
                parts.append(_found(truth, survey(image, model=model, prior=prior).galaxies))
    return Assessment(vstack(parts), is_simulated=not real)


def _real_galaxies(data: Path, labels: Sequence[str], log: Log) -> list[RealGalaxy]:
    found = []
    for source in list_sources(data, labels):
        try:
            with blaming(source.name):
                found.append(real_galaxy(source.image(), source.label))
        except RadiomorphError as error:
            log(f"Left out {error}")
    if not any(found):
        raise RadiomorphError(f"{data}: none of its images has a galaxy at the centre. Check them.")
    return [galaxy for galaxy in found if galaxy]


def _painted(
    mosaic: Mosaic, real: Sequence[RealGalaxy], numbers: range, random: np.random.Generator
) -> tuple[SkyImage, Table]:
    """A random part of the mosaic on the common grid, with galaxies painted well apart."""
    slack = np.maximum(mosaic.size / 2 - HALF_FIELD * mosaic.grid.zoom, 0)
    middle = mosaic.size / 2 + random.uniform(-slack, slack)
    patch = cut_of(mosaic.image, mosaic.grid, np.r_[middle, middle], HALF_FIELD).read()
    (height, width), arcsec = patch.pixels.shape, mosaic.grid.pixel_arcsec
    field, rows = Field((height, width), random), []
    for number, place in zip(numbers, _places(patch, random), strict=False):
        snr = log_uniform(random, *SNRS)
        if real:
            galaxy = real[int(random.integers(len(real)))]
            label, beams = galaxy.label, _beams_across(galaxy)
            snr = add_real(field, galaxy, place, min(snr, float(galaxy.pixels.max()))).snr
        else:
            label = FOUR_CLASSES[number % len(FOUR_CLASSES)]
            beams = log_uniform(random, *(COMPACT_BEAMS if label == COMPACT else BEAMS))
            field.add_galaxy(BENT_I if label == BENT else label, place, beams, snr)
        rows.append((label, beams, snr, place.real, place.imag))
    coordinates = Coordinates(sky_cards(sky_header((height, width), (180, 0), arcsec), (1, 2)))
    truth = Table(rows=rows or None, names=("truth", "beams", "snr", "ra", "dec"))
    truth["ra"], truth["dec"] = coordinates.to_sky(np.c_[truth["ra"], truth["dec"]]).T
    pixels = np.where(patch.blank, np.float32(np.nan), patch.pixels + field.sky * patch.noise)
    round_beam = Beam(mosaic.grid.beam_arcsec, mosaic.grid.beam_arcsec)
    return SkyImage(pixels, False, coordinates, arcsec * NORTH_UP, round_beam), truth


def _places(patch: Patch, random: np.random.Generator) -> np.ndarray:
    xs, ys = (
        (np.arange(cells := max(side // SPACING, 1)) + 0.5) * side / cells
        for side in patch.blank.shape[::-1]
    )
    places = (xs + 1j * ys[:, None]).ravel()
    places += (
        random.uniform(-1, 1, (len(places), 2)) @ [1, 1j] * min(*patch.blank.shape, SPACING) / 5
    )
    return random.permutation(places[~pixels_at(patch.blank, places)])


def _beams_across(galaxy: RealGalaxy) -> float:
    lit = (galaxy.pixels > 0.05 * galaxy.pixels.max()).view(np.uint8)
    return max(2 * cv2.minEnclosingCircle(cv2.findNonZero(lit))[1] / PIXELS_A_BEAM - 2, 0)


def _found(truth: Table, galaxies: Table) -> Table:
    """Each painted galaxy takes the brightest found one that lies within it."""
    positions, labels = np.c_[np.array(galaxies["ra"]), np.array(galaxies["dec"])], []
    for row in truth:
        beams = separations(positions, [row["ra"], row["dec"]]) / np.array(galaxies["beam"])
        near = np.flatnonzero(beams < 1 + row["beams"] / 2)
        scores = np.array(galaxies["snr"] * (1 + galaxies["beams"]))[near] / (1 + beams[near])
        labels.append(str(galaxies["label"][near[scores.argmax()]]) if len(near) else "")
    truth["label"] = labels
    return truth["truth", "label", "beams", "snr"]
