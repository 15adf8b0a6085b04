"""From an image as read to the 8-bit pixels that a net takes, for training and prediction alike."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from radiomorph.core.errors import RadiomorphError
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
        image shrunk to ``size`` with FITS rows flipped (the published tool), or a fovea.
    """

    floor: Literal["zero", "subtract", "none"] = "zero"
    sigma: float = 3.0
    view: Literal["crop", "shrink", "fovea"] = "crop"
    scaling: Literal["peak"] = "peak"
    channels: Literal["linear"] = "linear"
    size: int = 150
    field: int = 300
    pixel_arcsec: float = 1.8  # FIRST
    beam_arcsec: float = 5.4

    @property
    def window(self) -> int:
        """The side of the field's centre, where the source must be."""
        return self.field // 2 if self.view == "fovea" else self.size


PUBLISHED = Preparation(view="shrink")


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


def prepare(image: Image, preparation: Preparation) -> np.ndarray | None:
    """What the net sees, ``size`` pixels square, or None where the image holds no source."""
    if preparation.view == "shrink":
        return _shrink(image, preparation)
    field = prepare_field(image, preparation)
    return None if field is None else view_of(field, preparation)


def view_of(field: np.ndarray, preparation: Preparation) -> np.ndarray:
    if preparation.view == "fovea":
        from radiomorph.galaxies import fovea

        return fovea.at_full_scale(fovea.sample(field, preparation.size)).round().astype(np.uint8)
    return centre(field, preparation.size).copy()


def prepare_field(image: Image, preparation: Preparation) -> np.ndarray | None:
    """The clipped 8-bit field that training turns and crops, or None if it holds no source."""
    side, window = preparation.field, preparation.window
    if not image.is_raw:
        if image.pixels.shape not in {(side, side), (window, window)}:
            height, width = image.pixels.shape
            raise RadiomorphError(
                f"is {width}×{height} pixels, and a picture does not state its pixel size. Give "
                f"the FITS file, or {side}×{side} or {window}×{window} pixels of "
                f"{preparation.pixel_arcsec:g}″."
            )
        field = centre(image.pixels, side)
        return field if _picture_has_source(centre(field, window)) else None
    _check_pixel_size(image, preparation)
    raw = centre(image.pixels, side, fill=np.nan)
    median, noise = background(raw)
    raw = raw - np.float32(median)
    raw[~np.isfinite(raw)] = 0
    if not _stands_out(centre(raw, window), 0, noise):
        return None
    return clip_field(raw, noise, preparation)


def clip_field(raw: np.ndarray, noise: float, preparation: Preparation) -> np.ndarray | None:
    """From a field with no blanks and a background of zero, to 8 bits."""
    clipped = _apply_floor(raw, noise, preparation)
    # A fovea is scaled to its window, so that a bright source far out costs the target no levels.
    scale = (
        centre(clipped, min(preparation.window, *raw.shape))
        if preparation.view == "fovea"
        else clipped
    )
    return _to_bytes(clipped, scale.max())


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
    median, noise = background(image.pixels)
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


def background(raw: np.ndarray) -> tuple[float, float]:
    """Level and noise of the observed pixels."""
    seen = observed(raw)
    if not seen.any():
        return 0.0, 0.0
    return clipped_statistics(raw if seen.all() else raw[seen])


def observed(raw: np.ndarray) -> np.ndarray:
    """False where a pixel is blank: NaN, or in a patch of exact zeros."""
    seen, zero = np.isfinite(raw), raw == 0
    # With nothing negative, the zeros are the sky.
    if np.count_nonzero(zero) > 0.05 * raw.size and (raw < 0).any():
        import cv2

        patch = np.ones((BLANK_PATCH, BLANK_PATCH), np.uint8)
        seen &= cv2.morphologyEx(zero.view(np.uint8), cv2.MORPH_OPEN, patch) == 0
    return seen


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
    fluxes = np.bincount(islands[lit], weights=pixels[lit], minlength=count)
    return bool(fluxes.max() > 0.75 * fluxes.sum() and areas.max() >= LONE_ISLAND_PIXELS)


def _apply_floor(raw: np.ndarray, noise: float, preparation: Preparation) -> np.ndarray:
    floor = np.float32(preparation.sigma * noise)
    if preparation.floor == "zero":
        return np.where(raw < floor, np.float32(0), raw)
    if preparation.floor == "subtract":
        return (raw - floor).clip(np.float32(0), np.float32(np.inf))
    return raw


def _to_bytes(pixels: np.ndarray, high: float | None = None) -> np.ndarray | None:
    low, high = pixels.min(), pixels.max() if high is None else high
    if high == low:
        return None
    scaled = pixels - low
    scaled /= high - low
    scaled *= 255
    scaled += 0.5
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)
