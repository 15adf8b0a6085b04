"""Nearest neighbours in the plane. Importing SciPy's tree would add a third to a cold start."""

import cv2
import numpy as np

FAR = 1e4  # pixels: the distance to a neighbour that does not exist
_EXACT_TREE, _SMALL = 4, 20_000  # FLANN's single k-d tree; comparisons that need none


def nearest(places: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the distances and numbers of the ``count`` nearest places, all x + iy.

    Where there are too few places, the rest are number 0 at the distance ``FAR``.
    """
    distances, numbers = np.full((len(queries), count), FAR), np.zeros((len(queries), count), int)
    found = min(count, len(places))
    if not (found and len(queries)):
        return distances, numbers
    if len(places) * len(queries) < _SMALL:
        numbers[:, :found] = np.abs(queries[:, None] - places).argsort(axis=1)[:, :found]
    else:
        points, asked = (np.c_[z.real, z.imag].astype(np.float32) for z in (places, queries))
        tree = cv2.flann.Index(points, {"algorithm": _EXACT_TREE})
        numbers[:, :found] = tree.knnSearch(asked, found, params={"checks": -1})[0]
    distances[:, :found] = np.abs(queries[:, None] - places[numbers[:, :found]])
    return distances, numbers
