"""Random fields and cutouts, from as sparse as FIRST to twice as crowded as EMU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from radiomorph.core.labels import COMPACT
from radiomorph.data.simulator.fields import Field, Painted, draw_kind
from radiomorph.data.simulator.real import RealGalaxy
from radiomorph.data.simulator.shapes import POINT
from radiomorph.sky.beam import BEAM_SIGMA
from radiomorph.sky.clipping import FLOOR_SIGMA
from radiomorph.sky.regrid import Patch

# All ours. Densities count sources above 5σ in a square beam: FIRST has 0.0002, and EMU 0.015.
DENSITIES = 1.5e-4, 0.03
GALAXY_SHARE, REAL_SHARE, GIANT_SHARE = 0.12, 0.4, 0.06
CLIPPED_SHARE, SIDELOBE_SHARE = 0.25, 0.6
MAX_BEAMS = 170


@dataclass(frozen=True)
class Scene:
    field: Field
    patch: Patch
    hosts: np.ndarray  # x + iy of the positions that a user gave


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def observe(field: Field, is_clipped: bool = False) -> Patch:
    pixels, blank = field.observed(), np.zeros(field.shape, bool)
    if is_clipped:
        return Patch(pixels * (pixels > FLOOR_SIGMA), np.ones_like(pixels), blank, True)
    return Patch.of(pixels, blank)


def add_real(field: Field, galaxy: RealGalaxy, place: complex, snr: float) -> Painted:
    """Turned or flipped at random."""
    pixels = np.rot90(galaxy.pixels, int(field.random.integers(4)))[:: field.random.choice([-1, 1])]
    return field.add_image(pixels, galaxy.label, place, snr)


def draw_scene(random: np.random.Generator, real: Sequence[RealGalaxy]) -> Scene:
    """Half are cutouts around a given position, and half are fields."""
    density, is_cutout = log_uniform(random, *DENSITIES), random.random() < 0.5
    side = round(log_uniform(random, 60, 320) if is_cutout else 480 * (0.001 / density) ** 0.25)
    field = Field((side, side), random)
    if is_cutout:
        target = _add_source(field, field.centre, density, real, is_compact=random.random() < 0.25)
        error = random.choice([1, 4, 14], p=[0.6, 0.25, 0.15])
        hosts = [target.place + complex(*random.normal(0, error, 2))]
    count = random.poisson(GALAXY_SHARE * density * field.sky.size / 9 + (0 if is_cutout else 1.5))
    galaxies = [_add_source(field, field.anywhere(), density, real) for _ in range(count)]
    if not is_cutout:
        points = [_add_source(field, field.anywhere(), density, real, True) for _ in range(2)]
        listed = galaxies + points if random.random() < 0.35 else []
        hosts = [source.place + complex(*random.normal(0, 1, 2)) for source in listed]
    field.add_compact(density)
    if random.random() < SIDELOBE_SHARE:
        field.add_sidelobes(log_uniform(random, 25, 600))
    return Scene(field, observe(field, random.random() < CLIPPED_SHARE), np.array(hosts, complex))


def _add_source(
    field: Field,
    place: complex,
    density: float,
    real: Sequence[RealGalaxy],
    is_compact: bool = False,
) -> Painted:
    random = field.random
    snr = min(6 + random.lognormal(3.2, 1.4), 3000)
    if is_compact:
        return field.add_shape(POINT, place, snr)
    # A survey is crowded mostly because its beam is wide, and then its galaxies span fewer beams.
    typical = 10 * (0.001 / max(density, 0.001)) ** 0.22
    is_giant = random.random() < GIANT_SHARE
    beams = typical * (log_uniform(random, 3, 16) if is_giant else random.lognormal(0, 0.55))
    beams = min(max(beams, 1.5), MAX_BEAMS, field.shape[0] / 2.5)
    if not (real and random.random() < REAL_SHARE):
        return field.add_galaxy(draw_kind(random), place, beams, snr)
    galaxy = real[int(random.integers(len(real)))]
    if galaxy.label != COMPACT and (is_giant or density > 0.004):
        galaxy = resized(galaxy, min(beams / 10, 6))
    return add_real(field, galaxy, place, min(snr, 1.5 * float(galaxy.pixels.max())))


def resized(galaxy: RealGalaxy, factor: float) -> RealGalaxy:
    """Enlarged, beam and all; or shrunk, and smoothed back to the beam."""
    pixels: np.ndarray = galaxy.pixels.astype(np.float32)
    if factor < 1:
        pixels = cv2.GaussianBlur(pixels, (0, 0), BEAM_SIGMA * math.sqrt(factor**-2 - 1))
    return RealGalaxy(galaxy.label, cv2.resize(pixels, None, fx=factor, fy=factor))
