"""Points that stand on diffuse emission. Places are x + iy, and lengths are in pixels.

No saddle need set such a point apart, as the emission around it climbs to its peak.
"""

import numpy as np

from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.islands import EDGE_SIGMA, pixels_at
from radiomorph.sky.regrid import Patch

# All ours.
MIN_ISLAND_BEAMS = 100  # of the emission's area
MIN_POINT_SIGMA = 8.0  # above the emission
MAX_SHOULDER = 0.3  # of that height, a beam from the peak. A point has 0.06.
MAX_SLOPE = 0.4  # of that height: how much the emission may vary around the point
RADIUS = 1.5 * PIXELS_A_BEAM  # that holds all but 0.2% of a point
_CIRCLE = np.exp(2j * np.pi * np.arange(12) / 12)
_SQUARE = (np.arange(-5, 6) + 1j * np.arange(-5, 6)[:, None]).ravel()
DISC = _SQUARE[np.abs(_SQUARE) < RADIUS]


def pedestals_under(patch: Patch, summits: np.ndarray) -> np.ndarray:
    """For each summit that is such a point, the emission's level around it. For the rest, 0."""
    shoulders = pixels_at(patch.pixels, summits[:, None] + PIXELS_A_BEAM * _CIRCLE)
    around = pixels_at(patch.pixels, summits[:, None] + (RADIUS + 1) * _CIRCLE)
    pedestals, noises = np.median(around, axis=1), pixels_at(patch.noise, summits)
    heights = pixels_at(patch.pixels, summits) - pedestals
    is_point = (pedestals > EDGE_SIGMA * noises) & (heights > MIN_POINT_SIGMA * noises)
    is_point &= shoulders.mean(axis=1) - pedestals < MAX_SHOULDER * heights
    is_point &= np.ptp(around, axis=1) < MAX_SLOPE * heights + 2 * EDGE_SIGMA * noises
    return np.where(is_point, pedestals, 0)


def light_under(patch: Patch, summit: complex, places: np.ndarray) -> np.ndarray:
    """The emission under such a point, as the plane that fits a circle around it.

    On a circle of radius r, that plane's slope is 2 × mean(brightness × exp(iθ)) / r.
    """
    around = pixels_at(patch.pixels, summit + (RADIUS + 1) * _CIRCLE)
    slope = 2 * (around * _CIRCLE).mean() / (RADIUS + 1)
    return around.mean() + ((places - summit) * slope.conjugate()).real
