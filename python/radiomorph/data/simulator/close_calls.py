"""Scenes of cases that are rare elsewhere: bare lobes, a touching point, a position on a lobe."""

from dataclasses import replace

import numpy as np

from radiomorph.core.labels import FRII
from radiomorph.data.simulator.fields import Field, Painted, draw_kind
from radiomorph.data.simulator.scenes import log_uniform, scene_of
from radiomorph.data.simulator.shapes import POINT, draw_shape
from radiomorph.data.simulator.truths import Scene
from radiomorph.sky.beam import PIXELS_A_BEAM

# All ours.
SIDE, DENSITIES, SNRS = 230, (1.5e-4, 0.003), (30, 400)
LOBE_PAIR_BEAMS, GAP_BEAMS = (6, 18), (4, 40)  # of two lobes end to end, and what is put between
CORE_SHARE, CORES = 0.55, (0.02, 1.0)  # the second is of the lobes' flux
TOUCHED_BEAMS, POINT_OFFSET_BEAMS = (14, 40), (1.8, 4.0)  # the second is from the galaxy's ridge
NARROWINGS = 0.15, 1.0  # of a galaxy's width


def bare_lobes_scene(random: np.random.Generator) -> Scene:
    """An FRII whose bridge is resolved out, as in a snapshot survey."""
    field = Field((SIDE, SIDE), random)
    shape = draw_shape(FRII, random, textbook=random.random() < 0.6)
    shape = shape.scaled(log_uniform(random, *LOBE_PAIR_BEAMS) * PIXELS_A_BEAM)
    axis = np.exp(1j * np.angle(shape.ends[0] - shape.ends[1]))
    sides = np.sign((shape.places / axis).real)  # 0 for the core, which is left out
    half_gap = log_uniform(random, *GAP_BEAMS) * PIXELS_A_BEAM / 2
    places = shape.places + sides * axis * half_gap * random.lognormal(0, 0.12) ** sides
    gains = np.abs(sides) * random.lognormal(0, 0.3) ** sides
    shape = replace(shape, places=places, fluxes=shape.fluxes * gains)
    snr = log_uniform(random, *SNRS)
    if random.random() < CORE_SHARE:
        core = log_uniform(random, *CORES)
        shape, snr = shape.with_core(core), snr * (1 + 8 * core)
    galaxy = field.add_shape(shape, field.centre, snr)
    return _among_points(field, [galaxy] if random.random() < 0.4 else [])


def touching_point_scene(random: np.random.Generator) -> Scene:
    """A long galaxy, with a bright stranger beside its inner part."""
    field = Field((SIDE, SIDE), random)
    shape = draw_shape(draw_kind(random), random, textbook=random.random() < 0.6)
    shape = shape.scaled(log_uniform(random, *TOUCHED_BEAMS) * PIXELS_A_BEAM)
    axis, narrowing = shape.ends[0] / abs(shape.ends[0]), log_uniform(random, *NARROWINGS)
    along = shape.places / axis
    if shape.bending_angle < 30:
        places = axis * (along.real + 1j * narrowing * along.imag)
        shape = replace(shape, places=places, widths=shape.widths * narrowing)
    snr = log_uniform(random, *SNRS)
    galaxy = field.add_shape(shape, field.centre, snr)
    across = random.choice([-1, 1]) * random.uniform(*POINT_OFFSET_BEAMS) * PIXELS_A_BEAM
    offset = random.uniform(0.2, 0.7) * shape.ends[0] + 1j * axis * across
    point = field.add_shape(POINT, field.centre + offset, 10 + snr * random.lognormal(-0.3, 0.7))
    return _among_points(field, [galaxy, point] if random.random() < 0.5 else [])


def listed_at_its_peak(scene: Scene) -> Scene:
    """With the first galaxy's brightest pixel as the one position, as in a radio catalogue."""
    own = np.where(scene.owners == 0, scene.patch.pixels, 0)
    y, x = np.unravel_index(own.argmax(), own.shape)
    return replace(scene, listed=np.array([x + 1j * y]))


def _among_points(field: Field, listed: list[Painted]) -> Scene:
    field.add_compact(log_uniform(field.random, *DENSITIES))
    return scene_of(field, [source.place for source in listed])
