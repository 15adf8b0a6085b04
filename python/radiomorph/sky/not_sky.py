"""Recognising by their pixels the images that an imager writes beside that of the sky."""

import numpy as np

from radiomorph.read.fits_files import NotSkyError

# All ours.
PSF_TOLERANCE = 0.002
MIN_INDEX_PIXELS = 10
# An image that lies so far above zero is a map of noise or weights; by whether it is also smooth.
MAX_LEVEL_SIGMA = {True: 20, False: 60}


def require_sky(raw: np.ndarray, beam: float) -> None:
    """``beam`` is in pixels, and blanks are NaN."""
    if _is_psf(raw):
        raise NotSkyError(
            "is symmetric about a central peak of 1, like a PSF. Give the image of the sky."
        )
    if _is_spectral_index(raw):
        raise NotSkyError(
            "is mostly blank and otherwise negative, like a map of spectral index. "
            "Give the image of the sky."
        )
    if _is_noise_map(raw, beam):
        raise NotSkyError(
            "is positive and smooth, like a map of noise or weights. Give the image of the sky, "
            "with any constant background taken off."
        )


def _is_psf(raw: np.ndarray) -> bool:
    """A dirty beam peaks at 1, has negative sidelobes, and is the same after a half turn."""
    if not abs(np.fmax.reduce(raw, axis=None) - 1) < PSF_TOLERANCE:
        return False
    row, column = np.unravel_index(np.nanargmax(raw), raw.shape)
    half = min(row, column, raw.shape[0] - 1 - row, raw.shape[1] - 1 - column)
    around = np.nan_to_num(raw[row - half : row + half + 1, column - half : column + half + 1])
    depth = -around.min()
    asymmetry = np.abs(around - around[::-1, ::-1]).max()
    return bool(depth > 1e-4 and asymmetry < depth / 2)


def _is_spectral_index(raw: np.ndarray) -> bool:
    """An index is given only on the sources, and most have one between −3 and −0.2."""
    sparse = raw[::2, ::2]
    given = sparse[np.isfinite(sparse) & (sparse != 0)]
    if not MIN_INDEX_PIXELS <= len(given) < sparse.size / 2:
        return False
    lower, median, upper = np.percentile(given, [25, 50, 75])
    return bool(lower > -3 and median < -0.2 and upper < 0)


def _is_noise_map(raw: np.ndarray, beam: float) -> bool:
    """The sky scatters about zero, and a map of noise or weights does not."""
    if (raw < 0).any():
        return False
    filled = np.where(raw == 0, np.nan, raw)
    if np.isfinite(filled).mean() < 0.3:
        return False
    lag = max(min(round(beam), len(raw) // 3), 1)
    bends = np.abs(filled[2 * lag :] - 2 * filled[lag:-lag] + filled[: -2 * lag])
    level = np.nanmedian(filled)
    lowest, highest = np.nanmin(filled), np.nanmax(filled)
    # A source that stands as high as the level itself is sharper than any such map.
    if np.nan_to_num(bends).max() >= level or not level / 50 <= lowest < highest:
        return False
    scatter = np.nanmedian(bends) / 1.65  # 0.674 × √6
    is_smooth = bool(scatter < 0.5 * np.nanmedian(np.abs(filled - level)))
    return bool(level > MAX_LEVEL_SIGMA[is_smooth] * scatter)
