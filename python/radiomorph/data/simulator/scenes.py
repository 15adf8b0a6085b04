"""Random fields and cutouts, from as sparse as FIRST to nearly as crowded as EMU."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from radiomorph.core.labels import BENT_I, BENT_II, COMPACT, FRI, FRII
from radiomorph.data.simulator.backgrounds import Background
from radiomorph.data.simulator.fields import Field, Painted, beam_noise, draw_kind
from radiomorph.data.simulator.real import RealGalaxy
from radiomorph.data.simulator.shapes import POINT, draw_shape
from radiomorph.data.simulator.truths import Scene, observed_scene
from radiomorph.sky.beam import BEAM_SIGMA, PIXELS_A_BEAM

# All ours. Densities count sources above 5σ in a square beam: FIRST has 0.0002, and EMU 0.015.
DENSITIES = 1.5e-4, 0.012
GALAXY_SHARE, REAL_SHARE, GIANT_SHARE = 0.12, 0.4, 0.03
MAX_BEAMS = 170
GIANT_BEAMS, GIANT_DENSITIES = (35, 185), (1.5e-4, 0.005)
RICH_SIDE, RICH_BEAMS, RICH_REAL_SHARE = 360, (7, 60), 0.2
RICH_KINDS = (FRII, FRII, FRI, BENT_I, BENT_II)
QUASAR_SHARE, QUASAR_CORES = 0.15, (0.05, 1.0)  # the second is of the flux of all the rest
CLOUD_RADII, CLOUD_SNRS = (20, 110), (4, 300)  # the first are in pixels


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def add_real(field: Field, galaxy: RealGalaxy, place: complex, snr: float) -> Painted:
    """Turned or flipped at random."""
    pixels = np.rot90(galaxy.pixels, int(field.random.integers(4)))[:: field.random.choice([-1, 1])]
    return field.add_image(pixels, galaxy.label, place, snr)


def ordinary_scene(random: np.random.Generator, real: Sequence[RealGalaxy]) -> Scene:
    """Half are cutouts around a given position, and half are fields."""
    density, is_cutout = log_uniform(random, *DENSITIES), random.random() < 0.5
    side = round(log_uniform(random, 60, 320) if is_cutout else 330 * (0.001 / density) ** 0.3)
    field = Field((side, side), random)
    return scene_of(field, _populate(field, density, real, is_cutout))


def scene_on_background(
    random: np.random.Generator, real: Sequence[RealGalaxy], background: Background
) -> Scene:
    """A source takes the place of each that cast the background's sidelobes."""
    field = Field(background.heights.shape, random)
    for place, snr in background.casters:
        kind = draw_kind(random) if random.random() < 0.5 else COMPACT
        field.add_galaxy(
            kind, place, random.uniform(*((0.1, 2) if kind == COMPACT else (2, 7))), snr
        )
    density = log_uniform(random, DENSITIES[0], 0.004)
    is_cutout = not background.casters and random.random() < 0.5
    return scene_of(field, _populate(field, density, real, is_cutout), background.heights)


def giant_scene(random: np.random.Generator, real: Sequence[RealGalaxy]) -> Scene:
    """One giant, which mostly has its host given."""
    beams = log_uniform(random, *GIANT_BEAMS)
    field = Field((round(60 + 1.15 * beams * PIXELS_A_BEAM),) * 2, random)
    snr = log_uniform(random, 15, 300)
    doubles = [galaxy for galaxy in real if galaxy.label == FRII]
    if doubles and random.random() < REAL_SHARE:
        galaxy = doubles[random.integers(len(doubles))]
        length = np.hypot(*np.ptp(np.nonzero(galaxy.pixels), axis=1))
        giant = add_real(
            field, resized(galaxy, min(0.9 * beams * PIXELS_A_BEAM / length, 14)), field.centre, snr
        )
    else:
        kind = FRII if random.random() < 0.5 else draw_kind(random)
        giant = field.add_galaxy(kind, field.centre, beams, snr)
    density = log_uniform(random, *GIANT_DENSITIES)
    for _ in range(random.poisson(0.3 * _galaxy_count(field, density))):
        _add_source(field, field.anywhere(), density, real)
    field.add_compact(density)
    return scene_of(field, [giant.place] if random.random() < 0.6 else [])


def rich_scene(random: np.random.Generator, real: Sequence[RealGalaxy]) -> Scene:
    """Large galaxies among few points: wide doubles, tails in pieces, and each other's lobes.

    Real galaxies so large seldom overlap, so one that would is left out.
    """
    field = Field((RICH_SIDE, RICH_SIDE), random)
    circles: list[tuple[complex, float]] = []
    for _ in range(random.integers(2, 13)):
        place = field.centre + 0.85 * (field.anywhere() - field.centre)
        beams = log_uniform(random, *RICH_BEAMS)
        radius = 15 + 0.5 * beams * PIXELS_A_BEAM
        if all(abs(place - other) > radius + its_radius for other, its_radius in circles):
            circles.append((place, radius))
            _add_large(field, place, beams, real)
    listed = field.sources[:] if random.random() < 0.3 else []
    field.add_compact(log_uniform(random, DENSITIES[0], 0.0015))
    return scene_of(field, [source.place + complex(*random.normal(0, 1, 2)) for source in listed])


def _add_large(field: Field, place: complex, beams: float, real: Sequence[RealGalaxy]) -> Painted:
    random = field.random
    snr = log_uniform(random, 12, 600)
    if real and random.random() < RICH_REAL_SHARE:
        galaxy = real[int(random.integers(len(real)))]
        return add_real(field, resized(galaxy, min(max(beams / 12, 1), 2.2)), place, snr)
    shape = draw_shape(str(random.choice(RICH_KINDS)), random, textbook=random.random() < 0.4)
    if random.random() < QUASAR_SHARE:
        shape, snr = shape.with_core(log_uniform(random, *QUASAR_CORES)), 4 * snr
    return field.add_shape(shape.scaled(beams * PIXELS_A_BEAM), place, snr)


def cloud_scene(random: np.random.Generator, real: Sequence[RealGalaxy]) -> Scene:
    """Sources on diffuse emission, such as a cluster's halo or the Milky Way's."""
    radius = log_uniform(random, *CLOUD_RADII)
    field = Field((round(60 + 2.5 * radius),) * 2, random)
    y, x = np.indices(field.shape)
    envelope = np.exp(-((np.abs(x + 1j * y - field.centre) / radius) ** 4))
    clumps = sum(
        weight * beam_noise(field.shape, random, share * radius)
        for weight, share in ((0.8, 0.8), (0.4, 0.3), (0.15, 0.1))
    )
    snr = log_uniform(random, *CLOUD_SNRS)
    field.add_image(envelope * np.exp(random.uniform(0.4, 1.4) * clumps), FRI, field.centre, snr)
    for _ in range(random.integers(2, 9)):
        place = field.centre + complex(*random.normal(0, 0.6 * radius, 2))
        field.add_shape(POINT, place, 6 + snr * random.lognormal(0, 1.2))
    return scene_of(field, _populate(field, log_uniform(random, 3e-4, 0.01), real, False))


def scene_of(field: Field, hosts: list[complex], background: np.ndarray | None = None) -> Scene:
    owners = np.arange(len(field.sources))
    return observed_scene(field, owners, np.array(hosts, complex), background)


def _populate(
    field: Field, density: float, real: Sequence[RealGalaxy], is_cutout: bool
) -> list[complex]:
    """Add galaxies and compact sources. Returns the positions that a user gives."""
    random = field.random
    count = random.poisson(_galaxy_count(field, density) + (0 if is_cutout else 0.7))
    sources = [_add_source(field, field.anywhere(), density, real) for _ in range(count)]
    place = field.centre if is_cutout else field.anywhere()
    is_compact = not is_cutout or random.random() < 0.25
    sources.append(_add_source(field, place, density, real, is_compact))
    field.add_compact(density)
    if is_cutout:
        error = random.choice([1, 4, 14], p=[0.6, 0.25, 0.15])
        return [sources[-1].place + complex(*random.normal(0, error, 2))]
    listed = sources if random.random() < 0.35 else []
    return [source.place + complex(*random.normal(0, 1, 2)) for source in listed]


def _galaxy_count(field: Field, density: float) -> float:
    return GALAXY_SHARE * density * field.sky.size / PIXELS_A_BEAM**2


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
