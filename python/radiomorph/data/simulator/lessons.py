"""Cutouts to learn from: simulated galaxies, and real ones made fainter, smaller and crowded."""

import math

import numpy as np

from radiomorph.core.labels import COMPACT
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.real import RealGalaxy
from radiomorph.data.simulator.scenes import DENSITIES, add_real, log_uniform, resized
from radiomorph.data.simulator.shapes import POINT
from radiomorph.read.beams import given_beam
from radiomorph.read.images import FIRST_PIXEL_ARCSEC
from radiomorph.read.sky_image import NORTH_UP, SkyImage
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.clipping import FLOOR_SIGMA

# All ours.
TYPICAL_BEAMS, BEAMS = 10, (2.5, 100)
SNRS, FAINT_SNRS = (10, 600), (10, 60)
MAX_LESSON_DENSITY, CLIPPED_SHARE = 0.012, 0.2
MIN_SHRUNK_BEAMS = 5


def as_first(pixels: np.ndarray) -> SkyImage:
    scale = FIRST_PIXEL_ARCSEC * NORTH_UP
    return SkyImage(pixels.astype(np.float32), scale=scale, beam=given_beam("FIRST"))


def simulated_cutout(kind: str, random: np.random.Generator) -> SkyImage:
    """At any size, depth and crowding."""
    beams = float(np.clip(TYPICAL_BEAMS * random.lognormal(0, 0.65), *BEAMS))
    field = Field((round(50 + 2 * beams * PIXELS_A_BEAM),) * 2, random)
    place = field.centre + complex(*random.normal(0, 1, 2))
    if kind != COMPACT:
        field.add_galaxy(kind, place, beams, log_uniform(random, *SNRS))
    elif random.random() < 0.5:
        field.add_shape(POINT, place, log_uniform(random, 5, 1000))
    else:
        field.add_galaxy(kind, place, random.uniform(0.2, 2), log_uniform(random, 5, 200))
    return _crowded(field)


def simulated_first(kind: str, side: int, random: np.random.Generator) -> SkyImage:
    """As sparse as FIRST, and with a galaxy that fits the paper's crop."""
    field = Field((side, side), random)
    field.add_galaxy(kind, field.centre, log_uniform(random, 6, 30), log_uniform(random, 15, 400))
    field.add_compact(DENSITIES[0])
    return as_first(field.observed())


def degraded_cutout(galaxy: RealGalaxy, beams: float, random: np.random.Generator) -> SkyImage:
    """``beams`` is the galaxy's size. A large one may also be seen as if from farther away."""
    if beams > MIN_SHRUNK_BEAMS and random.random() < 0.5:
        galaxy = resized(galaxy, log_uniform(random, max(MIN_SHRUNK_BEAMS / beams, 0.35), 1))
    field = Field((min(len(galaxy.pixels), 2 * math.ceil(30 + 3 * beams) + 1),) * 2, random)
    snr = min(log_uniform(random, *FAINT_SNRS), max(0.7 * float(galaxy.pixels.max()), 8))
    add_real(field, galaxy, field.centre, snr)
    return _crowded(field)


def _crowded(field: Field) -> SkyImage:
    field.add_compact(log_uniform(field.random, DENSITIES[0], MAX_LESSON_DENSITY))
    field.add_sidelobes(log_uniform(field.random, 60, 1000))
    pixels = field.observed()
    is_clipped = field.random.random() < CLIPPED_SHARE
    return as_first(np.maximum(pixels - FLOOR_SIGMA, 0) if is_clipped else pixels)
