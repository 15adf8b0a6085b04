"""A view that is sharp at the centre and coarse at the rim, so that few pixels see far.

A pixel at radius q of the view's half-width h samples the field at radius q·(s + (R/h − s)·q²/h²).
The manifest gives s and R. Angles about the centre are kept, and with them a galaxy's bend.
"""

from functools import cache

import cv2
import numpy as np

from radiomorph.models.preparation import Preparation


@cache
def offsets(preparation: Preparation) -> np.ndarray:
    """For each pixel of the view, the (x, y) that it samples, from the field's centre."""
    size, central = preparation.size, preparation.fovea_stride
    places = np.mgrid[:size, :size].T - (size - 1) / 2
    squared = (places**2).sum(axis=-1, keepdims=True) / (size / 2) ** 2
    stride = central + (2 * preparation.fovea_reach / size - central) * squared
    return (places * stride).astype(np.float32)


def sample(
    field: np.ndarray, preparation: Preparation, matrix: np.ndarray | None = None
) -> np.ndarray:
    """``matrix`` takes (x, y, 1) of a central crop to its place in the field, as in training."""
    if matrix is None:
        places = offsets(preparation) + np.float32((len(field) - 1) / 2)
    else:
        places = cv2.transform(
            offsets(preparation) + np.float32((preparation.size - 1) / 2), matrix
        )
    return cv2.remap(field.astype(np.float32), places, None, cv2.INTER_LINEAR)


def at_full_scale(views: np.ndarray) -> np.ndarray:
    """Scale each view to its own peak, so that a bright source outside it changes nothing."""
    return views * (255 / np.maximum(views.max(axis=(-2, -1), keepdims=True), 1))
