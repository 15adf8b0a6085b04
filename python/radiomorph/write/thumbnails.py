"""Small pictures of sources, for people to look at."""

import cv2
import numpy as np

from radiomorph.galaxies.prepare import Preparation, centre
from radiomorph.read.images import Image


def stretched(pixels: np.ndarray) -> np.ndarray:
    """8 bits on a square-root scale from the median to the peak, so that faint emission shows."""
    finite = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    above = (finite - np.median(finite[::2, ::2])).clip(0)
    return (255 * np.sqrt(above / (above.max() or 1))).astype(np.uint8)


def window_of(image: Image, preparation: Preparation) -> np.ndarray:
    """The part of an image where its source must be."""
    return stretched(centre(image.pixels, preparation.window))


def as_png(pixels: np.ndarray) -> bytes:
    """In colour, with the first row at the bottom as in FITS."""
    return cv2.imencode(".png", cv2.applyColorMap(pixels[::-1], cv2.COLORMAP_MAGMA))[1].tobytes()
