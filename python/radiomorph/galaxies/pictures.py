"""The pictures that the judges of association see. Places are x + iy, in a patch's pixels.

A picture is 8-bit, by channel, row and column. Its brightness is ZERO + GAIN × asinh(height in σ),
and a mask is ZERO outside and MARKED inside.
"""

from collections.abc import Callable

import cv2
import numpy as np

from radiomorph.models.judges import Judge
from radiomorph.sky.islands import Pieces, pixels_at
from radiomorph.sky.regrid import Patch

# All ours.
ZERO, MARKED, GAIN = 64, 128, 22.0
PAIR_SHAPE, BASIN_SHAPE = (24, 48), (24, 24)
MIN_PAIR_STEP = 0.75  # pixels between two samples
PAIR_MARGIN = 1.35  # a picture's width, over the length of the pair
BASIN_STEPS = 1.0, 3.0  # of the close view and of the wide one
HALF_DIAGONAL = 0.71  # of a square, in its sides
AT_ONCE = 64  # pictures, which then stay in the processor's cache


class Painter:
    """Takes pictures of one patch, at any place, turn and scale."""

    def __init__(self, patch: Patch) -> None:
        self._sums = cv2.integral(patch.pixels / patch.noise, sdepth=cv2.CV_64F)

    def of_basins(self, basins: Pieces, chosen: np.ndarray, headings: np.ndarray) -> np.ndarray:
        """A close view, a wide view, and the basin's mask. Each heading points to the right."""
        summits, headings = basins.summits[chosen], headings[chosen]
        close, wide = (_samples(summits, step * headings, BASIN_SHAPE) for step in BASIN_STEPS)
        is_own = pixels_at(basins.numbers, close) == chosen[:, None, None]
        views = self._brightness(close, BASIN_STEPS[0]), self._brightness(wide, BASIN_STEPS[1])
        return np.stack([*views, _mask(is_own)], axis=1)

    def of_pairs(
        self,
        pieces: Pieces,
        numbers: np.ndarray,
        ends: np.ndarray,
        centres: np.ndarray,
        radii: np.ndarray,
    ) -> np.ndarray:
        """The sky, and the masks of two groups, of which the first is on the left.

        ``numbers`` is each piece's group. The other arrays are by pair, and by its two groups.
        """
        apart = centres[:, 1] - centres[:, 0]
        headings = np.exp(1j * np.angle(apart))
        left = np.minimum(-radii[:, 0], np.abs(apart) - radii[:, 1])
        right = np.maximum(radii[:, 0], np.abs(apart) + radii[:, 1])
        steps = np.maximum(PAIR_MARGIN * (right - left) / PAIR_SHAPE[1], MIN_PAIR_STEP)
        middles = centres[:, 0] + headings * (left + right) / 2
        places = _samples(middles, steps * headings, PAIR_SHAPE)
        groups = np.append(numbers, -1)[pixels_at(pieces.numbers, places)]
        masks = []
        for side in (0, 1):  # a small group may fall between the samples, so its centre is marked
            from_centre = np.abs(places - centres[:, side, None, None].astype(np.complex64))
            is_central = from_centre < HALF_DIAGONAL * steps[:, None, None]
            masks.append(_mask((groups == ends[:, side, None, None]) | is_central))
        return np.stack([self._brightness(places, steps[:, None, None]), *masks], axis=1)

    def _brightness(self, places: np.ndarray, steps: np.ndarray | float) -> np.ndarray:
        """From the mean height in a square about each place, a step or a pixel on a side.

        The sum over a square comes from the running sums at its four corners.
        """
        sides = np.maximum(steps, 1)

        def sum_to(corner: complex) -> np.ndarray:
            offsets = np.asarray(0.5 + 0.5j + corner * sides / 2, np.complex64)
            spots = (places + offsets).view(np.float32).reshape(len(places), -1, 2)
            border = cv2.BORDER_REPLICATE
            return cv2.remap(self._sums, spots, None, cv2.INTER_LINEAR, borderMode=border)

        sums = sum_to(1 + 1j) - sum_to(-1 + 1j) - sum_to(1 - 1j) + sum_to(-1 - 1j)
        heights = (sums.reshape(places.shape) / sides**2).astype(np.float32)
        return (ZERO + GAIN * np.arcsinh(heights)).round().clip(0, 255).astype(np.uint8)


def both_ways_up(
    judge: Judge, paint: Callable[[np.ndarray], np.ndarray], rows: np.ndarray
) -> np.ndarray:
    """The mean verdict on each example's picture and its mirror image, so that neither is favoured.

    ``paint`` gives the pictures of some examples, from their numbers.
    """
    chances = np.empty(len(rows))
    for start in range(0, len(rows), AT_ONCE):
        some = np.arange(start, min(start + AT_ONCE, len(rows)))
        pictures = paint(some)
        both = judge(np.concatenate([pictures, pictures[:, :, ::-1]]), rows[np.tile(some, 2)])
        chances[some] = both.reshape(2, -1).mean(axis=0)
    return chances


def _samples(middles: np.ndarray, steps: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """By picture, row and column: where it looks. ``steps`` leads from one column to the next."""
    rows, columns = (np.arange(length) - (length - 1) / 2 for length in shape)
    offsets = (columns + 1j * rows[:, None]).astype(np.complex64)
    middles, steps = (each.astype(np.complex64)[:, None, None] for each in (middles, steps))
    return middles + steps * offsets


def _mask(is_inside: np.ndarray) -> np.ndarray:
    return np.where(is_inside, np.uint8(MARKED), np.uint8(ZERO))
