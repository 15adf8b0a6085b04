"""The background and the noise of an image that has its noise."""

import math

import cv2
import numpy as np

# All ours. Lengths are in pixels of a third of a beam.
CELL = 8  # a side of the cells in which sums are taken
NOISE_CELLS, LEVEL_CELLS = 2.5, 6.0  # the standard deviations of the two maps' smoothing
KEPT_NOISE = 0.98  # masking the sources also masks the highest peaks of noise
CHANCE_DEPARTURE = 0.18  # three times the scatter of the noise map's logarithm


def level_and_noise(pixels: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two smooth maps. Blank pixels must be zero.

    The noise comes first from the pixels under the background, which no source reaches, and then
    from all that are away from sources. Each round measures what the last left unexplained, so
    that the map follows a steep rise to the rim of a primary beam.
    """
    values = np.ascontiguousarray(pixels[::2, ::2])
    seen = ~blank[::2, ::2]
    if not seen.any():
        return np.zeros_like(pixels), np.ones_like(pixels)
    start, spread = _lower_half(values[seen])
    least = max(_rounding(values[seen]), 1e-6 * float(np.abs(values).max()), 1e-30)
    spread = max(spread, least)
    scaled = (values - np.float32(start)) / np.float32(spread)
    level, noise = np.zeros_like(scaled), np.ones_like(scaled)
    below = seen & (scaled <= 0)
    for _ in range(2):
        squares = np.minimum(np.square(scaled / noise), 25)
        noise *= np.sqrt(_local_mean(squares, below, NOISE_CELLS, 1))
        np.maximum(noise, least / spread, out=noise)
    for _ in range(2):
        heights = (scaled - level) / noise
        glow = cv2.GaussianBlur(heights.clip(-3, 3), (0, 0), 1.5)
        sky = seen & _clear_of((heights > 3.5) | (glow > 1.1))
        weights = (sky & _clear_of(glow < -1.1)) / np.square(noise)  # or the level would sink
        level += _local_mean(heights.clip(-3.5, 3.5) * noise, weights, LEVEL_CELLS, 0)
        noise *= np.sqrt(_local_mean(np.minimum(np.square(heights), 25), sky, NOISE_CELLS, 1))
        np.maximum(noise, least / spread, out=noise)
    # A departure from the wider surroundings stands only as far as chance cannot explain it.
    logs = np.log(noise / KEPT_NOISE)
    departure = logs - _local_mean(logs, seen, LEVEL_CELLS, 0)
    departure -= _local_mean(departure, seen, LEVEL_CELLS, 0)
    noise = np.exp(logs - departure * np.exp(-np.square(departure / CHANCE_DEPARTURE)))
    level, noise = (cv2.resize(part * spread, pixels.shape[::-1]) for part in (level, noise))
    return level + np.float32(start), noise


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


def _local_mean(
    values: np.ndarray, weights: np.ndarray, cells: float, default: float
) -> np.ndarray:
    """A smooth weighted mean, which goes to ``default`` where nothing near has weight."""
    height, width = values.shape
    coarse = (max(2 * width // CELL, 1), max(2 * height // CELL, 1))
    weights = weights.astype(np.float32)
    totals, counts = (
        cv2.GaussianBlur(cv2.resize(part, coarse, interpolation=cv2.INTER_AREA), (0, 0), cells)
        for part in (values * weights, weights)
    )
    pull = 0.01 * float(counts.mean()) + 1e-12
    return cv2.resize((totals + pull * default) / (counts + pull), (width, height))
