"""Recognising by their pixels the images that an imager writes beside that of the sky."""

import numpy as np

from radiomorph.read.fits_files import NotSkyError

# All ours.
# An image that lies so far above zero is a map of noise or weights; by whether it is also smooth.
MAX_LEVEL_SIGMA = {True: 20, False: 60}


def require_sky(raw: np.ndarray, beam: float) -> None:
    """Refuse a map of noise or weights: the sky scatters about zero, and they do not."""
    if (raw < 0).any():
        return
    filled = np.where(raw == 0, np.nan, raw)
    if np.isfinite(filled).mean() < 0.3:
        return
    lag = max(min(round(beam), len(raw) // 3), 1)
    bends = np.abs(filled[2 * lag :] - 2 * filled[lag:-lag] + filled[: -2 * lag])
    level = np.nanmedian(filled)
    lowest, highest = np.nanmin(filled), np.nanmax(filled)
    # A source that stands as high as the level itself is sharper than any such map.
    if np.nan_to_num(bends).max() >= level or not level / 50 <= lowest < highest:
        return
    scatter = np.nanmedian(bends) / 1.65  # 0.674 × √6
    is_smooth = bool(scatter < 0.5 * np.nanmedian(np.abs(filled - level)))
    if level > MAX_LEVEL_SIGMA[is_smooth] * scatter:
        raise NotSkyError(
            "is positive and smooth, like a map of noise or weights. Give the image of the sky, "
            "with any constant background taken off."
        )
