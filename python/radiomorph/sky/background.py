"""The background's level, on the grid of cells.

No source is negative, so the level follows the sky down into the bowl that an interferometer leaves
around a bright galaxy. It does not follow it up into a halo, which is a source.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from radiomorph.sky.cells import Cells, blurred

# All ours. Lengths are in cells, and widths are a Gaussian's standard deviation.
WIDEST_SOURCE = 29  # about 77 beams; a wider swell is background
ZERO_SHARE = 0.1  # of an image
FAR_WIDTH, WIDE_WIDTH, NEAR_WIDTH = 16.0, 6.0, 2.0
WIDE_PULL = 0.3  # so that the level under a halo is not taken from the halo's own rim
BOWL_SIGMAS, BOWL_REACH = 5.0, 4
BOWL_WIDTHS = (6.0, 4.0, 3.0, 3.0, 2.0, 2.0, 2.0)  # each round fits what the last one left
MAX_HALO_SHARE = 0.75
RIDGE = 1e-6  # so that a plane through one row of cells has a solution
RIPPLE_WIDTH, HALO_RIPPLES = 10.0, 3.0
HALO_SIGMA = 0.6  # a swell this high is a source
HALO_REACH = 5  # and its light reaches this much farther


@dataclass(frozen=True)
class RoughSky:
    """What can be said of the background before the noise is known. Each array is of cells."""

    median: np.ndarray  # the running median of the sky
    floor: np.ndarray  # the same with its swells cut off
    ripple: np.ndarray  # the root mean square depth of the troughs nearby

    @classmethod
    def of(cls, sky: Cells, typical: float) -> RoughSky:
        is_known = sky.weights > 0.5
        means = sky.totals / sky.weights.clip(0.5)
        means = np.where(is_known, means, sky.only(is_known).mean(NEAR_WIDTH, default=typical))
        # Smoothed first, as the median of stripes is a crest or a trough, and not their middle.
        median = cv2.medianBlur(blurred(means, 1.0), 3)
        # An interferometer's zero is 0. With an offset, it is the nearest value that is common.
        ordered, skipped = np.sort(median, axis=None), int(ZERO_SHARE * median.size)
        zero = min(max(0, ordered[skipped]), ordered[-1 - skipped])
        floor = np.minimum(median, np.maximum(_without_swells(median), zero))
        depths = np.maximum(zero - median, 0)
        ripple = np.sqrt(2 * blurred(np.square(depths), RIPPLE_WIDTH))
        return cls(median, floor, ripple)

    @property
    def swell(self) -> np.ndarray:
        return self.median - self.floor

    def halos(self, noise: np.ndarray) -> np.ndarray:
        """The cells that a faint source lights. Its swell is higher than the troughs are deep."""
        least = np.maximum(HALO_SIGMA * noise, HALO_RIPPLES * self.ripple)
        is_halo = blurred(self.swell, 1.0) > least
        is_bowl = self.floor < -HALO_SIGMA * noise
        return is_halo | (_grown(is_halo, HALO_REACH) & ~is_bowl)


def far_from_sky(is_halo: np.ndarray) -> np.ndarray:
    """Where haloes fill so much, as in the Galactic plane, that the rough floor must stand in."""
    if not is_halo.any():
        return is_halo
    return is_halo & (blurred(is_halo.astype(np.float32), FAR_WIDTH) > MAX_HALO_SHARE)


def fitted_level(sky: Cells) -> np.ndarray:
    """The level under cells that are weighted by 1/σ², and have no source left in them.

    It is a plane, then what that leaves when widely smoothed, then any bowl that is significant.
    Only a trough starts that last fit, since a crest alone may be a faint lobe.
    """
    level = _plane(sky)
    level += sky.less(level).mean(FAR_WIDTH)
    level += sky.less(level).mean(WIDE_WIDTH, pull=WIDE_PULL)
    is_bowl = sky.less(level).mean(NEAR_WIDTH) < -BOWL_SIGMAS * sky.error(NEAR_WIDTH)
    if is_bowl.any():
        nearness = blurred(_grown(is_bowl, BOWL_REACH).astype(np.float32), BOWL_REACH)
        share = np.minimum(3 * nearness, 1)  # which falls smoothly to nothing, away from the bowl
        for width in BOWL_WIDTHS:
            level += share * sky.less(level).mean(width)
    return level


def _without_swells(median: np.ndarray) -> np.ndarray:
    """The morphological opening. Its window may hang over the border, so that a slope is kept."""
    half, window = WIDEST_SOURCE // 2, np.ones((WIDEST_SOURCE, WIDEST_SOURCE), np.uint8)
    padded = cv2.copyMakeBorder(median, half, half, half, half, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(padded, cv2.MORPH_OPEN, window)[half:-half, half:-half]


def _grown(marked: np.ndarray, cells: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * cells + 1,) * 2)
    return cv2.dilate(marked.view(np.uint8), disc).view(bool)


def _plane(sky: Cells) -> np.ndarray:
    """a + b x + c y, by weighted least squares."""
    terms = _plane_terms(sky.weights.shape)
    normal = (terms * sky.weights.ravel()) @ terms.T
    normal += RIDGE * normal[0, 0] * np.eye(3)
    coefficients = np.linalg.solve(normal, terms @ sky.totals.ravel())
    return (coefficients @ terms).reshape(sky.weights.shape).astype(np.float32)


@lru_cache(maxsize=4)
def _plane_terms(shape: tuple[int, ...]) -> np.ndarray:
    """1, x and y of each cell, from the middle."""
    y, x = np.indices(shape).reshape(2, -1)
    return np.array([np.ones(len(x)), x - x.mean(), y - y.mean()])
