"""Images that have lost some of their pixels or all of their noise: blanked, clipped or models."""

from dataclasses import dataclass
from statistics import NormalDist

import cv2
import numpy as np

from radiomorph.sky.beam import beam_area

FLOOR_SIGMA = 3.0  # where images are clipped, by the paper and by PyBDSF
# The rest are ours.
BLANK_PATCH = 7  # pixels a side; noise that is rounded to integers has no such patch of zeros
MAX_DYNAMIC_RANGE = 3000  # of an image with no noise to measure
MIN_FLAT_SHARE = 0.4  # of the pixels at the minimum, in an image that is clipped
MIN_SPECKS = 8
SPECK_HEIGHT = 0.8  # a speck's median height above a floor of k σ is this many σ, over k


@dataclass(frozen=True)
class Clipping:
    """How an image lost its noise: ``zero`` is the value of its empty sky."""

    zero: float
    gap: float  # from there to the faintest pixel, if the floor was zeroed and not subtracted
    floor: float
    noise: float


def observed(raw: np.ndarray) -> np.ndarray:
    """False where a pixel is blank: NaN, or in a patch of exact zeros."""
    seen, zero = np.isfinite(raw), raw == 0
    if np.count_nonzero(zero) > 0.02 * raw.size:
        # With no negative pixels, or only a few rounded values of them, the zeros are the sky.
        negative = raw[raw < 0]
        if len(np.unique(negative[:: len(negative) // 500 + 1])) > 3:
            patch = np.ones((BLANK_PATCH, BLANK_PATCH), np.uint8)
            seen &= cv2.morphologyEx(zero.view(np.uint8), cv2.MORPH_OPEN, patch) == 0
    return seen


def find_clipping(raw: np.ndarray, beam: float) -> Clipping | None:
    """None if the image has its noise. ``beam`` is in its own pixels, and blanks are NaN."""
    zero = float(np.fmin.reduce(raw, axis=None))
    peak = float(np.fmax.reduce(raw, axis=None)) - zero
    if not peak > 0:
        return None
    sparse = raw[::3, ::3]
    is_flat = sparse <= zero + 1e-9 * peak
    if is_flat.sum() < MIN_FLAT_SHARE * np.isfinite(sparse).sum():
        return None
    lit = raw > zero + 1e-9 * peak
    heights = raw[lit] - zero
    levels = np.unique(heights)
    step = float(np.diff(levels[:50]).min(initial=levels[0]))
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(lit.view(np.uint8))
    is_speck = statistics[:, cv2.CC_STAT_AREA] < 0.8 * beam_area(beam)
    # Specks of noise cover more of the sky, the lower the floor is.
    covered = statistics[is_speck, cv2.CC_STAT_AREA].sum() / np.count_nonzero(~lit)
    sigmas = min(-NormalDist().inv_cdf(min(max(float(covered), 1e-9), 0.1)), FLOOR_SIGMA)
    if levels[0] > max(1.5 * step, 0.3 * np.percentile(heights, 10)):
        return Clipping(zero, float(levels[0]), float(levels[0]), float(levels[0]) / sigmas)
    noise = max(step / 2, peak / MAX_DYNAMIC_RANGE)
    if is_speck.sum() < MIN_SPECKS and step / 2 < noise:  # a model, with no floor to put back
        return Clipping(zero, 0.0, 0.0, noise)
    if is_speck.sum() >= MIN_SPECKS:
        tops = np.zeros(count, np.float32)
        np.maximum.at(tops, labels[lit].astype(int), heights)
        typical = float(np.median(tops[is_speck])) - step / 2
        noise = max(noise, typical * sigmas / SPECK_HEIGHT)
    return Clipping(zero, 0.0, sigmas * noise, noise)
