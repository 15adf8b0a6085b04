"""The paper's and the published tool's own preparation of a whole cutout, for ``fuse``."""

import math

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.preparation import Preparation
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.beam import BEAM_TOLERANCE, MIN_NEIGHBOUR_RATIO, shoulder_of
from radiomorph.sky.clipping import observed
from radiomorph.sky.not_sky import require_sky

CLIP_SIGMA, CLIP_ROUNDS = 3.0, 10  # the published tool's sigma-clipped statistics
PIXEL_TOLERANCE = 0.05  # ours: well inside the spread of sizes within a class
DETECTION_SIGMA = 5.5  # ours: Gaussian noise gets there in about one 150-pixel view in 2,000
NOISE_ISLAND_PIXELS = 24  # ours: islands of 3σ noise are smaller, at three pixels a beam
LONE_ISLAND_PIXELS = 16  # ours: a point source lights about 22


def clipped_statistics(pixels: np.ndarray) -> tuple[float, float]:
    """Median and standard deviation after sigma clipping about the median, as astropy's.

    Once the values are sorted, each round is a slice and its median a look-up.
    """
    kept = np.sort(pixels, axis=None).astype(np.float64)
    origin = float(kept[len(kept) // 2])
    kept -= origin  # so that the variance from sums of squares keeps its digits
    for rounds_left in range(CLIP_ROUNDS, -1, -1):
        median = float(kept[(len(kept) - 1) // 2] + kept[len(kept) // 2]) / 2
        variance = (
            np.einsum("i,i", kept, kept) / len(kept) - (np.einsum("i->", kept) / len(kept)) ** 2
        )
        deviation = math.sqrt(max(variance, 0))
        start = kept.searchsorted(median - CLIP_SIGMA * deviation, "left")
        stop = kept.searchsorted(median + CLIP_SIGMA * deviation, "right")
        if stop - start == len(kept) or not rounds_left:
            break
        kept = kept[start:stop]
    return origin + median, deviation


def centre(pixels: np.ndarray, side: int, fill: float = 0) -> np.ndarray:
    """The central square of an image, padded where the image is smaller."""
    if min(pixels.shape) < side:
        height, width = pixels.shape
        above, beside = (max(side - length + 1, 0) // 2 for length in pixels.shape)
        padded = np.full((height + 2 * above, width + 2 * beside), fill, pixels.dtype)
        padded[above : above + height, beside : beside + width] = pixels
        pixels = padded
    top, left = ((length - side) // 2 for length in pixels.shape)
    return pixels[top : top + side, left : left + side]


def prepare(image: SkyImage, preparation: Preparation) -> np.ndarray | None:
    """What the net sees, ``size`` pixels square, or None where the image holds no source."""
    if preparation.view == "shrink":
        return _shrink(image, preparation)
    field = prepare_field(image, preparation)
    return None if field is None else centre(field, preparation.size).copy()


def screened_view(image: SkyImage, preparation: Preparation) -> np.ndarray | None:
    """As ``prepare``, but it refuses an image on which a vote would mean nothing."""
    view = prepare(image, preparation)
    if view is None or image.is_picture:
        return view
    if image.beam and image.beam.minor > BEAM_TOLERANCE * preparation.beam_arcsec:
        raise RadiomorphError(
            f"has a beam of {image.beam.major:.3g}″, but the model's is "
            f"{preparation.beam_arcsec:.3g}″. Use radiomorph classify, which takes any."
        )
    seen = centre(image.pixels, preparation.window + 2, fill=np.nan)
    seen = np.where(np.isfinite(seen), seen, np.nan)
    inner = np.fmax(seen[1:-1, 1:-1], -np.inf)
    row, column = np.unravel_index(inner.argmax(), inner.shape)
    near = seen[row : row + 3, column : column + 3] - np.median(inner[::7, ::7].clip(0))
    if shoulder_of(near) < MIN_NEIGHBOUR_RATIO * near[1, 1]:
        raise RadiomorphError(
            "has a peak that is sharper than the beam, like a hot pixel. Blank it with NaN."
        )
    return view


def prepare_field(image: SkyImage, preparation: Preparation) -> np.ndarray | None:
    """The clipped 8-bit field that training turns and crops, or None if it holds no source."""
    side, window = preparation.field, preparation.window
    if image.is_picture:
        is_resized = needs_resizing(image, preparation)
        field = centre(_resized(image.pixels, window) if is_resized else image.pixels, side)
        return field if _picture_has_source(centre(field, window)) else None
    _check_raw(image, preparation)
    raw = centre(image.pixels, side, fill=np.nan)
    median, noise = background(raw)
    raw = raw - np.float32(median)
    raw[~np.isfinite(raw)] = 0
    if not _stands_out(centre(raw, window), 0, noise):
        return None
    return to_bytes(apply_floor(raw, noise, preparation))


def needs_resizing(image: SkyImage, preparation: Preparation) -> bool:
    sides = (preparation.field, preparation.window)
    return image.is_picture and image.pixels.shape not in [(side, side) for side in sides]


def _shrink(image: SkyImage, preparation: Preparation) -> np.ndarray | None:
    """The published tool's steps in its order. It resizes FITS and pictures differently."""
    import cv2

    shape = (preparation.size, preparation.size)
    if image.is_picture:
        has_source = _picture_has_source(image.pixels)
        return _resized(image.pixels, preparation.size) if has_source else None
    _check_raw(image, preparation)
    finite = np.isfinite(image.pixels)
    median, noise = background(image.pixels)
    if not _stands_out(image.pixels[finite], median, noise):
        return None
    raw = np.where(finite, image.pixels, np.float32(0))[::-1]
    clipped = apply_floor(raw, clipped_statistics(raw)[1], preparation)
    return to_bytes(cv2.resize(clipped, shape, interpolation=cv2.INTER_LINEAR))


def _check_raw(image: SkyImage, preparation: Preparation) -> None:
    require_sky(image.pixels, preparation.beam_arcsec / preparation.pixel_arcsec)
    for arcsec in image.pixel_arcsec:
        if not abs(arcsec / preparation.pixel_arcsec - 1) <= PIXEL_TOLERANCE:
            raise RadiomorphError(
                f"has a pixel size of {arcsec:.4g}″, but the model's is "
                f"{preparation.pixel_arcsec:.4g}″. Use radiomorph classify, which takes any."
            )


def background(raw: np.ndarray) -> tuple[float, float]:
    """Level and noise of the observed pixels."""
    seen = observed(raw)
    if not seen.any():
        return 0.0, 0.0
    return clipped_statistics(raw if seen.all() else raw[seen])


def _stands_out(pixels: np.ndarray, median: float, noise: float) -> bool:
    return bool(pixels.size and float(pixels.max()) - median > DETECTION_SIGMA * noise)


def _picture_has_source(pixels: np.ndarray) -> bool:
    """A clipped picture has lost its noise level, but clipped noise is only small specks."""
    import cv2

    is_mostly_black = np.count_nonzero(pixels) < pixels.size / 20
    median, noise = (0.0, 0.0) if is_mostly_black else clipped_statistics(pixels)
    if not _stands_out(pixels, median, noise):
        return False
    # A sixteenth of the peak is above the ripple that JPEG leaves around each speck.
    lit = pixels > median + (int(pixels.max()) - median) / 16
    count, islands, statistics, _ = cv2.connectedComponentsWithStats(lit.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    if areas.max() >= NOISE_ISLAND_PIXELS:
        return True
    # A somewhat smaller island is still a source if it holds three quarters of the light.
    fluxes = np.bincount(islands[lit].astype(int), weights=pixels[lit], minlength=count)
    return bool(fluxes.max() > 0.75 * fluxes.sum() and areas.max() >= LONE_ISLAND_PIXELS)


def apply_floor(raw: np.ndarray, noise: float, preparation: Preparation) -> np.ndarray:
    floor = np.float32(preparation.sigma * noise)
    if preparation.floor == "zero":
        return np.where(raw < floor, np.float32(0), raw)
    if preparation.floor == "subtract":
        return (raw - floor).clip(np.float32(0), np.float32(np.inf))
    return raw


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """From the lowest pixel to the highest."""
    scaled = pixels - pixels.min()
    scaled /= max(scaled.max(), np.float32(1e-37))
    scaled *= 255
    scaled += 0.5
    return scaled.astype(np.uint8)


def _resized(picture: np.ndarray, side: int) -> np.ndarray:
    from PIL import Image as Pillow

    return np.asarray(Pillow.fromarray(picture).resize((side, side), Pillow.Resampling.BILINEAR))
