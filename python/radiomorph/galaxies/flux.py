"""The flux of an extended galaxy: a sum over its islands, and over whatever faint light joins them.

Fluxes are in the pixels' unit, and lengths in pixels.
"""

import math

import cv2
import numpy as np

from radiomorph.galaxies.stamp import Stamp
from radiomorph.sky.beam import PIXELS_A_BEAM, beam_area

# All ours, set on simulated galaxies and haloes.
WING_GLOW, WING_PIXELS = 0.7, 7  # emission under the islands' edge counts to this level and reach
SKIRT_RINGS, SKIRT_RADII = 6, 2.2  # the rings, and how far they reach in the islands' radii
FIRST_RING_SIGMAS, NEXT_RING_SIGMAS = 2.5, 1.0
NOISE_A_ROOT_BEAM = 1.9  # a sum's scatter, in σ; the beam alone gives √2, and ripples add to it
LEVEL_ERROR = 0.035  # of the background under a galaxy, in σ
FLUX_SYSTEMATIC = 0.015


def summed_flux(stamp: Stamp) -> tuple[float, float]:
    """The flux and its error.

    Over an aperture of N beams, error² = N (1.9 σ)² + (0.035 σ N)² + (0.015 flux)². The terms are
    the noise, the doubt in the background, and the method's own.
    """
    reach = WING_PIXELS + math.ceil(SKIRT_RADII * math.sqrt(stamp.member.sum() / math.pi))
    stamp = stamp.widened(reach)
    to_member = _distances(stamp.member)
    is_own = ~stamp.blank
    if stamp.other.any():
        is_own &= to_member < _distances(stamp.other)
    is_wing = (to_member < WING_PIXELS) & (stamp.glow > WING_GLOW)
    aperture = is_own & ((to_member <= PIXELS_A_BEAM) | is_wing)
    aperture |= _skirt(stamp, to_member, is_own & (to_member > PIXELS_A_BEAM), reach)
    flux = float(stamp.pixels[aperture].sum(dtype=float)) / beam_area()
    beams = np.count_nonzero(aperture) / beam_area()
    from_noise = NOISE_A_ROOT_BEAM * stamp.noise * math.sqrt(beams)
    from_level = LEVEL_ERROR * stamp.noise * beams
    return flux, math.hypot(from_noise, from_level, FLUX_SYSTEMATIC * flux)


def _skirt(stamp: Stamp, to_member: np.ndarray, is_free: np.ndarray, reach: int) -> np.ndarray:
    """A curve of growth. If the first ring holds light, rings are added until one holds none."""
    is_near = is_free & (to_member < reach) & (not stamp.is_clipped)
    rings = (SKIRT_RINGS * (to_member - PIXELS_A_BEAM) / (reach - PIXELS_A_BEAM)).astype(int)
    heights = (stamp.pixels[is_near] / stamp.noise).clip(-3, 3)
    sums = np.bincount(rings[is_near], heights, SKIRT_RINGS) / beam_area()
    beams = np.bincount(rings[is_near], minlength=SKIRT_RINGS) / beam_area()
    sigmas = sums / (NOISE_A_ROOT_BEAM * np.sqrt(beams.clip(1)))
    if sigmas[0] < FIRST_RING_SIGMAS:
        return np.zeros_like(is_near)
    last = next(iter(np.flatnonzero(sigmas < NEXT_RING_SIGMAS)), SKIRT_RINGS)
    return is_near & (rings <= last)


def _distances(marked: np.ndarray) -> np.ndarray:
    """From each pixel to the nearest marked one."""
    return cv2.distanceTransform((~marked).view(np.uint8), cv2.DIST_L2, 3)
