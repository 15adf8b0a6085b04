"""From an image as read to the 8-bit pixels that a net takes, for training and prediction alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from radiomorph.errors import RadiomorphError
from radiomorph.read.images import Image

CLIP_SIGMA, CLIP_ROUNDS = 3.0, 10  # the published tool's sigma-clipped statistics
PIXEL_TOLERANCE = 0.05  # ours: well inside the spread of sizes within a class
DETECTION_SIGMA = 5.5  # ours: Gaussian noise gets there in about one 150-pixel view in 2,000
BLANK_PATCH = 7  # ours: pixels a side; noise rounded to integers has no such patch of zeros
NOISE_ISLAND_PIXELS = 24  # ours: islands of 3σ noise are smaller, at three pixels a beam
LONE_ISLAND_PIXELS = 16  # ours: a point source lights about 22


@dataclass(frozen=True)
class Preparation:
    """How a model's training images were made. It is stored in the model's manifest.

    floor: pixels under ``sigma`` times the noise are set to zero (the paper), or that level
        is subtracted from every pixel (RadioGalaxyDataset), or nothing is clipped.
    view: the net sees the central ``size`` pixels of the ``field`` (the paper), or the whole
        image shrunk to ``size`` with FITS rows flipped (the published tool).
    """

    floor: Literal["zero", "subtract", "none"] = "zero"
    sigma: float = 3.0
    view: Literal["crop", "shrink"] = "crop"
    scaling: Literal["peak"] = "peak"
    channels: Literal["linear"] = "linear"
    size: int = 150
    field: int = 300
    pixel_arcsec: float = 1.8  # FIRST


PUBLISHED = Preparation(view="shrink")


def clipped_statistics(pixels: np.ndarray) -> tuple[float, float]:
    """Median and standard deviation after sigma clipping about the median, as astropy's.

    Once the values are sorted, each round is a slice and its median a look-up.
    """
    kept = np.sort(pixels, axis=None).astype(np.float64)
    for rounds_left in range(CLIP_ROUNDS, -1, -1):
        median = float(kept[(len(kept) - 1) // 2] + kept[len(kept) // 2]) / 2
        deviation = float(kept.std())
        start = kept.searchsorted(median - CLIP_SIGMA * deviation, "left")
        stop = kept.searchsorted(median + CLIP_SIGMA * deviation, "right")
        if stop - start == len(kept) or not rounds_left:
            break
        kept = kept[start:stop]
    return median, deviation


def centre(pixels: np.ndarray, side: int, fill: float = 0) -> np.ndarray:
    """The central square of an image, padded where the image is smaller."""
    if min(pixels.shape) < side:
        margins = [(max(side - length + 1, 0) // 2,) * 2 for length in pixels.shape]
        pixels = np.pad(pixels, margins, constant_values=fill)
    top, left = ((length - side) // 2 for length in pixels.shape)
    return pixels[top : top + side, left : left + side]


def prepare(image: Image, preparation: Preparation) -> np.ndarray | None:
    """What the net sees, ``size`` pixels square, or None where the image holds no source."""
    if preparation.view == "shrink":
        return _shrink(image, preparation)
    field = prepare_field(image, preparation)
    return None if field is None else centre(field, preparation.size).copy()


def prepare_field(image: Image, preparation: Preparation) -> np.ndarray | None:
    """The clipped 8-bit field that training turns and crops, or None if it holds no source."""
    if not image.is_raw:
        if image.pixels.shape not in {
            (side, side) for side in (preparation.size, preparation.field)
        }:
            height, width = image.pixels.shape
            raise RadiomorphError(
                f"is {width}×{height} pixels, and a picture does not state its pixel size. Give "
                f"the FITS file, or {preparation.field}×{preparation.field} or {preparation.size}×"
                f"{preparation.size} pixels of {preparation.pixel_arcsec:g}″."
            )
        field = centre(image.pixels, preparation.field)
        return field if _picture_has_source(centre(field, preparation.size)) else None
    _check_pixel_size(image, preparation)
    raw = centre(image.pixels, preparation.field, fill=np.nan)
    median, noise = _background(raw)
    raw = np.where(np.isfinite(raw), raw, np.float32(median))
    if not _stands_out(centre(raw, preparation.size), median, noise):
        return None
    return _to_bytes(_apply_floor(raw - np.float32(median), noise, preparation))


def _shrink(image: Image, preparation: Preparation) -> np.ndarray | None:
    """The published tool's steps in its order. It resizes FITS and pictures differently."""
    import cv2
    from PIL import Image as Pillow

    shape = (preparation.size, preparation.size)
    if not image.is_raw:
        if not _picture_has_source(image.pixels):
            return None
        return np.asarray(Pillow.fromarray(image.pixels).resize(shape, Pillow.Resampling.BILINEAR))
    _check_pixel_size(image, preparation)
    finite = np.isfinite(image.pixels)
    median, noise = _background(image.pixels)
    if not _stands_out(image.pixels[finite], median, noise):
        return None
    raw = np.where(finite, image.pixels, np.float32(0))[::-1]
    clipped = _apply_floor(raw, clipped_statistics(raw)[1], preparation)
    return _to_bytes(cv2.resize(clipped, shape, interpolation=cv2.INTER_LINEAR))


def _check_pixel_size(image: Image, preparation: Preparation) -> None:
    for arcsec in image.pixel_arcsec:
        if not abs(arcsec / preparation.pixel_arcsec - 1) <= PIXEL_TOLERANCE:
            raise RadiomorphError(
                f"has a pixel size of {arcsec:.4g}″, but the model's is "
                f"{preparation.pixel_arcsec:.4g}″. Regrid it, or use a model trained on its survey."
            )


def _background(raw: np.ndarray) -> tuple[float, float]:
    """Level and noise of the observed pixels. Blanks are NaN, or patches of exact zeros."""
    observed, zero = np.isfinite(raw), raw == 0
    if zero.mean() > 0.05 and (raw < 0).any():  # with nothing negative, the zeros are the sky
        import cv2

        patch = np.ones((BLANK_PATCH, BLANK_PATCH), np.uint8)
        observed &= cv2.morphologyEx(zero.view(np.uint8), cv2.MORPH_OPEN, patch) == 0
    return clipped_statistics(raw[observed]) if observed.any() else (0.0, 0.0)


def _stands_out(pixels: np.ndarray, median: float, noise: float) -> bool:
    return bool(pixels.size and float(pixels.max()) - median > DETECTION_SIGMA * noise)


def _picture_has_source(pixels: np.ndarray) -> bool:
    """A clipped picture has lost its noise level, but clipped noise is only small specks."""
    import cv2

    median, noise = clipped_statistics(pixels)
    if not _stands_out(pixels, median, noise):
        return False
    # A sixteenth of the peak is above the ripple that JPEG leaves around each speck.
    lit = pixels > median + (int(pixels.max()) - median) / 16
    count, islands, statistics, _ = cv2.connectedComponentsWithStats(lit.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    if areas.max() >= NOISE_ISLAND_PIXELS:
        return True
    # A somewhat smaller island is still a source if it holds three quarters of the light.
    fluxes = np.bincount(islands[lit], weights=pixels[lit], minlength=count)
    return bool(fluxes.max() > 0.75 * fluxes.sum() and areas.max() >= LONE_ISLAND_PIXELS)


def _apply_floor(raw: np.ndarray, noise: float, preparation: Preparation) -> np.ndarray:
    floor = np.float32(preparation.sigma * noise)
    if preparation.floor == "zero":
        return np.where(raw < floor, np.float32(0), raw)
    if preparation.floor == "subtract":
        return np.maximum(raw - floor, np.float32(0))
    return raw


def _to_bytes(pixels: np.ndarray) -> np.ndarray | None:
    low, high = pixels.min(), pixels.max()
    if high == low:
        return None
    return ((pixels - low) / (high - low) * 255 + 0.5).astype(np.uint8)
