"""A cut that goes on into neighbouring images, wherever its own has no pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.fits_files import UnseenFileError
from radiomorph.read.sky_image import Pixels, SkyImage
from radiomorph.sky.beam import beam_area
from radiomorph.sky.boxes import box_around, padded, points_across
from radiomorph.sky.regrid import Cut, Grid, Patch, cut_of, on_grid, part_of, wanted_box

# All ours. Lengths are in a cut's pixels.
STEP = 64  # between the places whose sky positions are worked out; the rest are interpolated
KERNEL_REACH = 8  # of smoothing and interpolation
SEAM_WIDTH = 16  # on each side of a seam, where its two noises are compared
SAME_NOISE = 1.2  # the noise map cannot follow a greater step, and loses faint sources beside it
CHANCE_SIGMAS = 3.0  # by which a step must exceed that


@dataclass(frozen=True)
class Neighbour:
    """A box of another image."""

    grid: Grid
    pixels: Pixels
    corner: np.ndarray  # the box's first (x, y) in that image


@dataclass(frozen=True)
class StitchedCut(Cut):
    neighbours: tuple[Neighbour, ...]  # of two that have a pixel, the first gives it
    needs_same_noise: bool

    def read(self) -> Patch:
        pixels, blank, clipping = self.own_pixels()
        lacking = blank.copy()
        for neighbour in self.neighbours:
            try:
                self._fill(pixels, blank, bool(clipping), neighbour)
            except UnseenFileError:
                raise
            except RadiomorphError:  # a damaged part, which the neighbour's own job reports
                continue
        return replace(Patch.of(pixels, blank, clipping), borrowed=lacking & ~blank)

    def _fill(
        self, pixels: np.ndarray, blank: np.ndarray, is_clipped: bool, neighbour: Neighbour
    ) -> None:
        """Give blank pixels the neighbour's values, in place."""
        if (box := self._fillable(blank, neighbour)) is None:
            return
        nodes = self._nodes(box, neighbour)
        needed = padded(box_around(nodes), KERNEL_REACH * neighbour.grid.zoom)
        part_box, part = part_of(neighbour.pixels, needed.round())
        xs, ys = _between(nodes - part_box[:2], box)
        warp = partial(_remapped, xs, ys)
        theirs, their_blank, clipping = on_grid(part, neighbour.grid, warp)
        if bool(clipping) != is_clipped:
            return
        theirs *= np.nan_to_num(neighbour.grid.jansky / self.grid.jansky, nan=1)
        left, bottom, right, top = box
        mine, my_blank = pixels[bottom:top, left:right], blank[bottom:top, left:right]
        is_new = my_blank & ~their_blank
        if self.needs_same_noise and _is_step(mine, ~my_blank, theirs, is_new):
            return
        np.copyto(mine, theirs, where=is_new)
        my_blank &= their_blank

    def _fillable(self, blank: np.ndarray, neighbour: Neighbour) -> list[int] | None:
        """A box of the cut, around the blank pixels that the neighbour may have."""
        theirs = np.r_[neighbour.corner, neighbour.corner + neighbour.pixels.shape[::-1]]
        in_image = _converted(points_across(theirs), neighbour.grid, self.grid)
        reach = padded(box_around(self.from_image(in_image)), KERNEL_REACH)
        left, bottom, right, top = reach.clip(0, self.size * 2).astype(int).tolist()
        within = np.ascontiguousarray(blank[bottom:top, left:right])
        if not within.any():
            return None
        x, y, width, height = cv2.boundingRect(within.view(np.uint8))
        box = np.array([left + x, bottom + y, left + x + width, bottom + y + height])
        return padded(box, SEAM_WIDTH).clip(0, self.size * 2).astype(int).tolist()

    def _nodes(self, box: list[int], neighbour: Neighbour) -> np.ndarray:
        """For a grid of places over a box of the cut, their (x, y) in the neighbour's box.

        Two projections differ by more than a turn and a scale, so no one matrix would do.
        """
        left, bottom, right, top = box
        # Enlarging puts each node at the middle of a block. One more block lies on every side.
        xs = np.arange(left - STEP, right + STEP, STEP) + (STEP - 1) / 2
        ys = np.arange(bottom - STEP, top + STEP, STEP) + (STEP - 1) / 2
        nodes = np.stack(np.meshgrid(xs, ys), axis=-1)
        in_image = self.to_image(nodes.reshape(-1, 2))
        in_theirs = _converted(in_image, self.grid, neighbour.grid) - neighbour.corner
        return np.nan_to_num(in_theirs, nan=-1e4).reshape(nodes.shape)


def stitched_cut(
    image: SkyImage,
    grid: Grid,
    span: np.ndarray,
    margin: float,
    others: Sequence[tuple[SkyImage, Grid]],
    needs_same_noise: bool,
) -> Cut:
    """As ``cut_of``, but it ends only where the last of the images does."""
    wanted = wanted_box(grid, span, margin)
    neighbours, limits = [], np.r_[0, 0, np.subtract(image.pixels.shape[::-1], 1)]
    for other, its_grid in others:
        needed = box_around(_converted(points_across(wanted), grid, its_grid))
        if not ((needed[2:] >= 0).all() and (needed[:2] < other.pixels.shape[::-1]).all()):
            continue
        box, pixels = part_of(other.pixels, padded(needed, KERNEL_REACH * its_grid.zoom).round())
        neighbours.append(Neighbour(its_grid, pixels, box[:2]))
        reached = _converted(points_across(box), its_grid, grid)
        limits = box_around(np.vstack([limits.reshape(2, 2), reached])).round()
    cut = cut_of(image, grid, span, margin, limits)
    if not neighbours:
        return cut
    return StitchedCut(**vars(cut), neighbours=tuple(neighbours), needs_same_noise=needs_same_noise)


def _converted(places: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """From (x, y) in one image to (x, y) in another. NaN where either has no sky."""
    assert source.coordinates and target.coordinates
    return target.coordinates.to_pixels(source.coordinates.to_sky(places))


def _between(nodes: np.ndarray, box: list[int]) -> list[np.ndarray]:
    """The x and the y of each pixel of the box, interpolated from the nodes'."""
    left, bottom, right, top = box
    inside = np.s_[STEP : STEP + top - bottom, STEP : STEP + right - left]
    axes = np.moveaxis(nodes, -1, 0).astype(np.float32, order="C")
    return [cv2.resize(axis, None, fx=STEP, fy=STEP)[inside] for axis in axes]


def _remapped(
    xs: np.ndarray, ys: np.ndarray, pixels: np.ndarray, how: int, border: int
) -> np.ndarray:
    return cv2.remap(pixels, xs, ys, how, borderMode=border)


def _is_step(
    mine: np.ndarray, is_mine: np.ndarray, theirs: np.ndarray, is_theirs: np.ndarray
) -> bool:
    """Whether the noise differs across the seam, by the median absolute deviation on each side.

    That of n independent values has a relative error of 1.17 / √n, and two beams hold one value.
    """
    reach = np.ones((2 * SEAM_WIDTH + 1,) * 2, np.uint8)
    near_theirs = cv2.dilate(is_theirs.view(np.uint8), reach).view(bool)
    near_mine = cv2.dilate(is_mine.view(np.uint8), reach).view(bool)
    sides = mine[is_mine & near_theirs], theirs[is_theirs & near_mine]
    if not all(map(len, sides)):
        return False
    lower, higher = sorted(np.median(np.abs(side - np.median(side))) for side in sides)
    error = 1.17 * math.sqrt(sum(2 * beam_area() / len(side) for side in sides))
    return bool(higher > lower * SAME_NOISE * math.exp(CHANCE_SIGMAS * error))
