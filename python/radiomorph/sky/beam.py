"""The round beam that every image is brought to, and a guess at one that no header states."""

import math

import cv2
import numpy as np

FWHM_IN_SIGMAS = 2.3548
PIXELS_A_BEAM = 3.0  # as in FIRST
BEAM_SIGMA = PIXELS_A_BEAM / FWHM_IN_SIGMAS
# Ours: noise follows the dirty beam, and in FIRST and LoTSS that is this much narrower.
NOISE_NARROWING = 0.82
MIN_NOISE_PIXELS = 500
BEAM_TOLERANCE = 1.3  # ours: FIRST's own beam is up to a fifth wider in the south
MIN_NEIGHBOUR_RATIO = 0.35  # ours: of a peak, one pixel from it; the beam leaves 0.73


def beam_area(fwhm: float = PIXELS_A_BEAM) -> float:
    return math.pi / (4 * math.log(2)) * fwhm**2


def shoulder_of(near: np.ndarray) -> float:
    """The mean beside the middle of 3×3 pixels, along the axis where that is lower."""
    return float(np.minimum(near[1, 0] + near[1, 2], near[0, 1] + near[2, 1])) / 2


def gaussian_kernel(covariance: np.ndarray) -> np.ndarray:
    covariance = covariance + 0.05 * np.eye(2)  # one axis may need no smoothing at all
    half = math.ceil(3.5 * math.sqrt(covariance.diagonal().max()))
    offsets = np.mgrid[-half : half + 1, -half : half + 1].T
    kernel = np.exp(-0.5 * (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=-1))
    return (kernel / kernel.sum()).astype(np.float32)


def beam_from_noise(pixels: np.ndarray) -> float | None:
    """The FWHM in pixels, or None where there is no correlated noise to measure.

    Noise that is smoothed by a beam of width w is correlated as 2^(−2d²/w²) at a distance d.
    """
    finite = np.isfinite(pixels) & (pixels != 0)
    if finite.sum() < MIN_NOISE_PIXELS:
        return None
    level = np.median(pixels[finite])
    deviation = 1.4826 * np.median(np.abs(pixels[finite] - level))
    if not deviation or 2 * finite.sum() < np.isfinite(pixels).sum() * (pixels[finite].min() > 0):
        return None
    scaled = np.where(finite, (pixels - level) / deviation, 0).astype(np.float32)
    bright = cv2.dilate((np.abs(scaled) > 4).view(np.uint8), np.ones((7, 7), np.uint8))
    scaled[~finite | (bright > 0)] = np.nan
    for step in range(1, max(min(pixels.shape) // 25, 3)):
        pairs = ((scaled[step:], scaled[:-step]), (scaled[:, step:], scaled[:, :-step]))
        products = sum(np.nansum(a * b) for a, b in pairs)
        squares = sum(np.nansum((a * a + b * b) / 2) for a, b in pairs)
        correlation = products / squares if squares else 0
        if correlation < 0.1:
            return None
        if correlation < 0.7:
            return step * math.sqrt(-2 / math.log2(correlation)) / NOISE_NARROWING
    return None
