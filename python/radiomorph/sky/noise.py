"""The background and the noise of an image that has its noise. Each is needed to find the other."""

import math

import cv2
import numpy as np

from radiomorph.sky.background import RoughSky, far_from_sky, fitted_level
from radiomorph.sky.cells import STRIDE, Cells, from_cells, to_cells

# All ours.
NOISE_WIDTH, WIDE_WIDTH = 2.5, 6.0  # in cells: the map's smoothing, and that of its surroundings
SOURCE_SIGMA, SOURCE_GLOW = 3.5, 1.1  # a source is above either; the second is after smoothing
SWELL_SIGMA = 0.5  # where the sky stands this high, a pixel under the level is at least 1σ down
MAX_SIGMA = 5  # a pixel counts for no more than this, so that the map rises step by step
KEPT_NOISE = 0.98  # masking the sources also masks the highest peaks of noise
CHANCE_DEPARTURE = 0.18  # three times the scatter of the noise map's logarithm


def level_and_noise(pixels: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two smooth maps. Blank pixels must be zero.

    The noise comes first from the pixels under a rough level, which no source reaches, and then
    from all that are away from sources. Each round measures what the last left unexplained, so
    that the map follows a steep rise to the rim of a primary beam.
    """
    values = np.ascontiguousarray(pixels[::STRIDE, ::STRIDE])
    seen = ~blank[::STRIDE, ::STRIDE]
    if not seen.any():
        return np.zeros_like(pixels), np.ones_like(pixels)
    typical, spread = _lower_half(values[seen])
    least = max(_rounding(values[seen]), 1e-6 * float(np.abs(values).max()), 1e-30)
    unit = max(spread, least)  # which keeps squares within the range of float32
    values, least = values / np.float32(unit), least / unit

    is_dim = seen & _clear_of(values > max(typical / unit, 0) + SOURCE_SIGMA)
    rough = RoughSky.of(Cells.of(values, is_dim), typical / unit)
    excess = values - from_cells(rough.floor, values.shape)
    swell = from_cells(rough.swell, values.shape)
    noise, is_below = np.ones_like(values), seen & (excess <= 0)
    for _ in range(2):
        is_lifted = swell > SWELL_SIGMA * noise
        depths = np.maximum(-excess / noise, is_lifted)
        noise = _corrected(noise, depths, is_below, least)
    cell_noise = to_cells(noise)
    is_halo = rough.halos(cell_noise)
    is_lost = far_from_sky(is_halo)
    level = np.where(is_halo, rough.floor, rough.median)
    excess = values - from_cells(level, values.shape)
    for _ in range(2):
        heights = excess / noise
        glow = cv2.GaussianBlur(heights.clip(-3, 3), (0, 0), 1.5)
        is_sky = seen & _clear_of((heights > SOURCE_SIGMA) | (glow > SOURCE_GLOW))
        weights = (is_sky & _clear_of(glow < -SOURCE_GLOW)) / np.square(noise)  # or it would sink
        sky = Cells.of(values, weights).only(~is_halo)
        sky = sky.with_more(rough.floor, is_lost / cell_noise**2)
        if sky.weights.any():
            level = fitted_level(sky)
            excess = values - from_cells(level, values.shape)
        noise = _corrected(noise, excess / noise, is_sky, least)
    noise = _without_chance(noise / KEPT_NOISE, seen)
    return from_cells(level * unit, pixels.shape), cv2.resize(noise * unit, pixels.shape[::-1])


def _corrected(
    noise: np.ndarray, heights: np.ndarray, chosen: np.ndarray, least: float
) -> np.ndarray:
    """σ × √(mean of h²) over the chosen pixels nearby, whose heights h are in units of σ."""
    squares = Cells.of(np.minimum(np.square(heights), MAX_SIGMA**2), chosen)
    ratios = np.sqrt(squares.mean(NOISE_WIDTH, default=squares.mean(WIDE_WIDTH, default=1)))
    return np.maximum(noise * from_cells(ratios, noise.shape), least)


def _without_chance(noise: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A departure from the wider surroundings stands only as far as chance cannot explain it."""
    logs = np.log(noise)
    cells = Cells.of(logs, seen)
    surroundings = cells.mean(WIDE_WIDTH)
    surroundings += cells.less(surroundings).mean(WIDE_WIDTH)
    departure = logs - from_cells(surroundings, logs.shape)
    by_chance = departure * np.exp(-np.square(departure / CHANCE_DEPARTURE))
    return np.exp(logs - by_chance)


def _clear_of(marked: np.ndarray) -> np.ndarray:
    return cv2.dilate(marked.view(np.uint8), np.ones((3, 3), np.uint8)) == 0


def _lower_half(values: np.ndarray) -> tuple[float, float]:
    """The background's level, and the deviation of what lies under it."""
    ordered = np.sort(values[:: len(values) // 5000 + 1])
    for _ in range(8):
        middle = float(ordered[len(ordered) // 2])
        spread = math.sqrt(np.square(ordered[: len(ordered) // 2 + 1] - middle, dtype=float).mean())
        kept = ordered.searchsorted(middle + 3 * spread, "right")
        if kept > 0.995 * len(ordered):
            break
        ordered = ordered[:kept]
    return middle, spread


def _rounding(values: np.ndarray) -> float:
    """Where noise is rounded away, half a step is the least that can be trusted."""
    ordered = np.sort(values[:: len(values) // 2000 + 1])
    middle = ordered[len(ordered) // 2]
    gaps = np.abs(ordered - middle)
    is_same = gaps <= 1e-5 * gaps.max()
    return float(np.percentile(gaps[~is_same], 50)) / 2 if 0.3 < is_same.mean() < 1 else 0.0
