"""What imaging adds to the sky: stripes, spokes and skirts. Pixels are in units of the noise.

Every range is ours, set by eye beside VLASS, FIRST and LoTSS.
"""

import math

import cv2
import numpy as np

from radiomorph.data.simulator.fields import beam_noise
from radiomorph.sky.beam import BEAM_SIGMA, PIXELS_A_BEAM

CASTING_SIGMA = 25  # only light above this casts sidelobes
MAX_SHARE = 0.07  # of the brightest peak, that its sidelobes reach
HALF_SIDE = 70  # of a pattern, in pixels


def sidelobes_of(sky: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The bright parts of a sky, convolved with one random residual of the dirty beam."""
    if sky.max() < 2 * CASTING_SIGMA:
        return np.zeros_like(sky)
    y, x = np.mgrid[-HALF_SIDE : HALF_SIDE + 1, -HALF_SIDE : HALF_SIDE + 1]
    offsets = x + 1j * y
    pattern = (_arms if random.random() < 0.45 else _skirt)(offsets, random)
    pattern *= (1 - np.abs(offsets) / HALF_SIDE).clip(0, 0.3)
    pattern *= 1 - np.exp(-np.square(np.abs(offsets) / (1.3 * PIXELS_A_BEAM)))
    # A high power favours the peaks, which CLEAN models worst. A low one gives broad stripes.
    casting = (np.maximum(sky - CASTING_SIGMA, 0) / sky.max()) ** random.uniform(0.6, 2.5)
    cast = cv2.filter2D(casting, -1, pattern.astype(np.float32), borderType=cv2.BORDER_CONSTANT)
    highest = min(2.5 + random.lognormal(1.2, 0.8), MAX_SHARE * float(sky.max()))
    return cast * np.float32(highest / np.abs(cast).max())


def stray_stripes(shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Stripes from sources beyond the field."""
    y, x = np.indices(shape, np.float32)
    stripes = np.zeros(shape, np.float32)
    for _ in range(random.integers(1, 4)):
        through = complex(random.uniform(0, shape[1]), random.uniform(0, shape[0]))
        breadth = 1 if random.random() < 0.7 else random.uniform(1, 3)  # as from a resolved source
        stripe = _stripe((x + 1j * y - through) / breadth, random.uniform(0, np.pi), random)
        stripes += random.uniform(1.2, 4.5) / math.sqrt(breadth) * stripe
    return stripes


def _stripe(offsets: np.ndarray, angle: float, random: np.random.Generator) -> np.ndarray:
    """A ridge through 0, between troughs. Across it, cos(2πd / λ) exp(−d² / 2w²)."""
    turned = offsets * complex(math.cos(angle), -math.sin(angle))
    wavelength, width = PIXELS_A_BEAM * random.uniform([1.6, 0.5], [3.5, 1.6]).astype(np.float32)
    across = np.cos(2 * np.pi * turned.imag / wavelength)
    across *= np.exp(-np.square(turned.imag / width) / 2)
    beading = np.cos(turned.real / random.uniform(1.5, 20) + random.uniform(0, 2 * np.pi))
    return across * (1 + random.uniform(0, 0.6) * beading)


def _arms(offsets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The six arms of a VLA snapshot. An error of phase makes opposite arms differ in sign."""
    pattern, first = np.zeros(offsets.shape), random.uniform(0, np.pi)
    for angle in first + np.pi / 3 * np.arange(3) + random.normal(0, 0.15, 3):
        sides = np.sign((offsets * np.exp(-1j * angle)).real)
        strength = random.normal(0.6, 0.6) + random.normal(0, 0.4) * sides
        pattern += strength * _stripe(offsets, angle, random)
    return pattern * np.exp(-np.abs(offsets) / random.uniform(15, 120))


def _skirt(offsets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Speckles that are drawn out into spokes or into arcs, on a halo of the ionosphere's."""
    radii, turns = np.abs(offsets), np.angle(offsets) / (2 * np.pi) + 0.5
    spokes, spacing = int(random.integers(16, 90)), random.uniform(2, 14)
    polar = random.standard_normal((2 * HALF_SIDE, spokes), np.float32)
    columns, rows = (spokes * turns).astype(np.float32), (radii / spacing).astype(np.float32)
    speckles: np.ndarray = cv2.remap(polar, columns, rows, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
    speckles -= 0.8 * cv2.GaussianBlur(speckles, (0, 0), 3 * BEAM_SIGMA)
    speckles += random.uniform(0, 0.4) * beam_noise(offsets.shape, random)
    reach = random.uniform(4, 22)
    halo = random.uniform(-0.3, 1.2) * np.exp(-radii / random.uniform(3, 10))
    return speckles * np.exp(-radii / reach) + halo
