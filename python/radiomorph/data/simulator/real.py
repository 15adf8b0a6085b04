"""Real galaxies without their noise or neighbours, to be painted into simulated fields."""

from dataclasses import dataclass

import numpy as np

from radiomorph.core.labels import COMPACT
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.islands import plain_islands
from radiomorph.sky.regrid import central_cut

# Ours, in pixels from the catalogue's position. FIRST is so sparse that an island is a stranger in
# about 2% of cutouts within the first distance, and a resolved one in 3% within the second.
NEAR, RESOLVED_REACH, COMPACT_REACH, HALF_SIDE = 19, 58, 6, 85
MIN_PEAK_SHARE = 0.02  # a fainter point may be a sidelobe


@dataclass(frozen=True)
class RealGalaxy:
    label: str
    pixels: np.ndarray  # in σ, on the common grid, centred on the catalogue's position


def real_galaxy(image: SkyImage, label: str) -> RealGalaxy | None:
    """The islands of a sparse cutout that are surely its galaxy's, or None if there are none."""
    cut = central_cut(image, HALF_SIDE)
    patch, centre = cut.read(), cut.from_image(image.centre) @ [1, 1j]
    islands = plain_islands(patch, np.empty((0, 2)))
    if not len(islands):
        return None
    offsets = islands.centres - centre
    distances = np.abs(offsets)
    is_resolved = islands.fluxes > 1.6 * islands.peaks
    is_kept = distances < (COMPACT_REACH if label == COMPACT else NEAR)
    if label != COMPACT:
        is_major = islands.fluxes > 0.1 * islands.fluxes.max()
        is_opposite = np.abs(offsets[:, None] + offsets) < 0.45 * distances[:, None]
        is_kept |= (is_major & (is_opposite & is_major).any(axis=1)) & (distances < HALF_SIDE - 15)
        is_kept |= is_resolved & (distances < RESOLVED_REACH)
    is_kept &= is_resolved | (islands.peaks > MIN_PEAK_SHARE * islands.peaks.max())
    if not is_kept.any():
        return None
    return RealGalaxy(
        label, patch.pixels / patch.noise * np.append(is_kept, False)[islands.numbers]
    )
