"""Whether part of a galaxy may lie beyond the image, or on blank sky. Lengths are in pixels."""

import cmath
import math

import cv2
import numpy as np

from radiomorph.galaxies.flux import WING_GLOW
from radiomorph.galaxies.measure import Measurement
from radiomorph.galaxies.stamp import PADDING, Stamp
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.islands import pixels_at

# All ours, set on simulated galaxies that were cut at random.
MIN_LOBE_BEAMS = 1.5  # a smaller source gives no sign of a partner
PARTNER_SIZES = 2.0  # how far beyond a lobe's end its partner is sought, in the lobe's lengths
MAX_ARM_RATIO, MAX_IMBALANCE = 2.0, 2.5  # of a whole galaxy's two sides: in length, and in flux
MAX_LEAN = 0.1  # of its radius: a lobe's light leans farther than this to one end, and a halo's not
MIN_FILLING = 0.5  # of its circle, by a halo
_BESIDE = np.ones((5, 5), np.uint8)


def is_cut(stamp: Stamp, found: Measurement) -> bool:
    if stamp.blank.any() and _touches_blank(stamp, stamp.member):
        return True
    if found.size < MIN_LOBE_BEAMS * PIXELS_A_BEAM:
        return False
    wide = stamp.widened(PADDING + math.ceil(found.size / 2))
    if wide.blank.any() and _touches_blank(wide, _with_faint_light(wide)):
        return True
    return _points_at_blank(stamp, found) and not _has_two_sides(stamp, found)


def _touches_blank(stamp: Stamp, region: np.ndarray) -> bool:
    beside_blank = cv2.dilate(stamp.blank.view(np.uint8), _BESIDE).view(bool)
    return bool((beside_blank & region).any())


def _with_faint_light(stamp: Stamp) -> np.ndarray:
    """The galaxy and all that a glow joins to it, such as a bridge too faint to be an island."""
    is_lit = stamp.member | (stamp.glow > WING_GLOW)
    regions = cv2.connectedComponents(is_lit.view(np.uint8))[1]
    return np.isin(regions, np.unique(regions[stamp.member]))


def _has_two_sides(stamp: Stamp, found: Measurement) -> bool:
    """It has a core or a host between like arms, or like halves: two lobes, or a halo's."""
    if found.arm_ratio < MAX_ARM_RATIO:
        return True
    if cmath.isnan(found.end1):
        return False
    y, x = np.nonzero(stamp.member)
    along = ((x + 1j * y - found.end1) / (found.end2 - found.end1)).real
    first = stamp.pixels[y, x][along < 0.5].sum()
    second = stamp.pixels[y, x][along >= 0.5].sum()
    is_balanced = max(first, second) < MAX_IMBALANCE * min(first, second)
    return bool(is_balanced and (found.fr_ratio > 0.5 or _is_halo(stamp)))


def _is_halo(stamp: Stamp) -> bool:
    """It fills much of the circle around it, and its light lies evenly."""
    y, x = np.nonzero(stamp.member)
    centroid = np.average(x + 1j * y, weights=stamp.pixels[y, x].clip(stamp.noise))
    centre, radius = stamp.circle
    is_round = len(x) > MIN_FILLING * math.pi * radius**2
    return bool(is_round and abs(centroid - centre) < MAX_LEAN * radius)


def _points_at_blank(stamp: Stamp, found: Measurement) -> bool:
    """Whether the sky is blank along its axis, where the other lobe of a double would lie."""
    if math.isnan(found.position_angle):
        return False
    axis = cmath.rect(1, math.radians(found.position_angle + 90))  # north is +y, and east −x
    reach = (0.5 + PARTNER_SIZES) * found.size
    line = stamp.corner + stamp.circle[0] + axis * np.arange(-reach, reach)
    height, width = stamp.patch.blank.shape
    is_off = (line.real < 0) | (line.real > width) | (line.imag < 0) | (line.imag > height)
    return bool((is_off | pixels_at(stamp.patch.blank, line)).any())
