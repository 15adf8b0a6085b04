"""A patch of sky with the truth of its pixels, as far as that is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from radiomorph.data.simulator.blemishes import sidelobes_of, stray_stripes
from radiomorph.data.simulator.fields import Field
from radiomorph.sky.clipping import FLOOR_SIGMA
from radiomorph.sky.regrid import Patch

# A pixel's owner is a galaxy's number from 0 up, or one of these. From STRANGER down are real
# sources whose own grouping is unknown: only those with different numbers are known to be apart.
FALSE, UNKNOWN, STRANGER = -1, -2, -3
# All ours.
MIN_REAL_SHARE = 0.2  # of a pixel's brightness, that must be sky
LONE_SIDE, LONE_SIGMA = 13, 1.0  # of a square of pixels, and of all but noise in it
SIDELOBE_SHARE, STRIPED_SHARE, CLIPPED_SHARE = 0.5, 0.1, 0.15


@dataclass(frozen=True)
class Marks:
    """What is counted, to say whether a galaxy is whole. Each array has an entry a mark."""

    places: np.ndarray
    owners: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Scene:
    patch: Patch
    listed: np.ndarray  # x + iy of the positions that a user gave
    owners: np.ndarray  # an image
    marks: Marks | None = None  # by default, each pixel over 3σ in a piece counts for one
    checked_within: float = np.inf  # pixels: nobody looked for a galaxy's parts farther apart


def observed_scene(
    field: Field, owners: np.ndarray, listed: np.ndarray, background: np.ndarray | None = None
) -> Scene:
    """A painted field, with noise and blemishes. ``owners`` is for each of its sources."""
    random = field.random
    blemishes = np.zeros_like(field.sky)
    pixels = field.observed() if background is None else field.sky + background
    if random.random() < SIDELOBE_SHARE:
        blemishes += sidelobes_of(field.sky, random)
    if random.random() < STRIPED_SHARE:
        blemishes += stray_stripes(field.shape, random)
    pixels += blemishes
    of_pixels = np.append(owners, FALSE)[field.owners]
    of_pixels[field.sky < MIN_REAL_SHARE * pixels] = FALSE
    if background is None:  # a lone peak of plain noise is no sidelobe, and looks like any source
        nearby = cv2.dilate(field.sky + np.abs(blemishes), np.ones((LONE_SIDE,) * 2, np.uint8))
        of_pixels[(of_pixels == FALSE) & (nearby < LONE_SIGMA)] = STRANGER
    return Scene(patch_of(pixels, random.random() < CLIPPED_SHARE), listed, of_pixels)


def patch_of(pixels: np.ndarray, is_clipped: bool = False) -> Patch:
    """From pixels in units of their noise."""
    pixels, blank = pixels.astype(np.float32), np.zeros(pixels.shape, bool)
    if is_clipped:
        return Patch(pixels * (pixels > FLOOR_SIGMA), np.ones_like(pixels), blank, True)
    return Patch.of(pixels, blank)
