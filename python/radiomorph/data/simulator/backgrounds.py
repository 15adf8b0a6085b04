"""Real noise to paint on.

An image is negated, and the holes that its sources then make are filled. Its stripes and sidelobes
are still there, but whatever stands out of it is known to be false.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from radiomorph.data.simulator.fields import beam_noise
from radiomorph.sky.islands import plain_islands
from radiomorph.sky.regrid import Patch

FILLED_SIGMA, CASTER_SIGMA = 6.0, 30.0  # ours: the peak of a source, and of one with sidelobes
MAX_BLANK_SHARE, MAX_ISLANDS_A_PIXEL = 0.1, 0.002  # ours: more islands are garbled pixels


@dataclass(frozen=True)
class Background:
    heights: np.ndarray  # in σ
    casters: list[tuple[complex, float]]  # where bright sources were, and their heights

    def part(self, side: int, random: np.random.Generator) -> np.ndarray:
        """A random square of it."""
        bottom, left = random.integers(np.subtract(self.heights.shape, side - 1))
        return self.heights[bottom : bottom + side, left : left + side]


def background_of(patch: Patch, random: np.random.Generator) -> Background | None:
    """None for an image that has lost its noise, by clipping, blanks or rounding."""
    heights = patch.pixels / patch.noise
    is_noisy = 0.5 < 1.48 * np.median(np.abs(heights)) < 1.5
    if patch.is_clipped or patch.blank.mean() > MAX_BLANK_SHARE or not is_noisy:
        return None
    islands = plain_islands(patch, np.empty((0, 2)))
    if len(islands) > MAX_ISLANDS_A_PIXEL * heights.size:
        return None
    tops = islands.peaks / islands.noises
    is_source = np.append(tops > FILLED_SIGMA, False)[islands.numbers]
    is_hole = cv2.dilate(is_source.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    filled = np.where(is_hole | patch.blank, beam_noise(heights.shape, random), -heights)
    is_bright = tops > CASTER_SIGMA
    casters = zip(islands.summits[is_bright].tolist(), tops[is_bright].tolist(), strict=True)
    return Background(filled.astype(np.float16), list(casters))
