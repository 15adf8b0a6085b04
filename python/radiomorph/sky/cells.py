"""Smooth maps, worked out on a coarse grid of cells. Lengths are in pixels of a third of a beam."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from radiomorph.sky.beam import beam_area

CELL = 8  # ours: a side
STRIDE = 2  # ours: neighbouring pixels say nearly the same, so only every second one is used
MAX_MATRIX_SIDE = 64  # ours: up to this many cells, as in a cutout, a matrix blurs faster
# Noise that a Gaussian beam has smoothed takes one independent value in two of the beam's areas.
VALUES_A_CELL = CELL**2 / (2 * beam_area())


@dataclass(frozen=True)
class Cells:
    """Each cell's mean weight, and its mean of weight × value."""

    weights: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> Cells:
        """From images of every second pixel."""
        weights = weights.astype(np.float32, copy=False)
        return cls(to_cells(weights), to_cells(values * weights))

    def less(self, smooth: np.ndarray) -> Cells:
        """With a value taken from each cell's."""
        return Cells(self.weights, self.totals - self.weights * smooth)

    def only(self, chosen: np.ndarray) -> Cells:
        return Cells(self.weights * chosen, self.totals * chosen)

    def with_more(self, values: np.ndarray, weights: np.ndarray) -> Cells:
        """With one more value in each cell."""
        return Cells(self.weights + weights, self.totals + weights * values)

    def mean(self, width: float, default: np.ndarray | float = 0, pull: float = 0.01) -> np.ndarray:
        """(G(w v) + p × default) / (G(w) + p), where G is a Gaussian blur of ``width`` cells.

        p is ``pull`` times the mean weight, so the answer is the default where little is near.
        """
        weights = blurred(self.weights, width)
        prior = pull * cv2.mean(weights)[0] + 1e-12
        return (blurred(self.totals, width) + prior * default) / (weights + prior)

    def error(self, width: float) -> np.ndarray:
        """What chance gives that mean, if each weight is 1/σ². G averages over 4π width² cells."""
        values = 4 * math.pi * width**2 * VALUES_A_CELL
        return 1 / np.sqrt(values * blurred(self.weights, width) + 1e-12)


def to_cells(image: np.ndarray) -> np.ndarray:
    """The mean of each cell. They are stretched to fill the image, so that no side is favoured."""
    across, up = (max(side * STRIDE // CELL, 1) for side in image.shape[::-1])
    return cv2.resize(image, (across, up), interpolation=cv2.INTER_AREA)


def from_cells(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(cells.astype(np.float32, copy=False), shape[::-1])


def blurred(cells: np.ndarray, width: float) -> np.ndarray:
    """By a Gaussian of this standard deviation."""
    if max(cells.shape) > MAX_MATRIX_SIDE:
        return cv2.GaussianBlur(cells, (0, 0), width)
    up, across = (_blur_matrix(side, width) for side in cells.shape)
    return up @ cells @ across.T


@cache
def _blur_matrix(side: int, width: float) -> np.ndarray:
    """The same blur along one axis. Each column is what it makes of one cell."""
    return cv2.GaussianBlur(np.eye(side, dtype=np.float32), (1, 0), sigmaX=0, sigmaY=width)
