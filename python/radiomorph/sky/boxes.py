"""Boxes of pixels. The last axis of an array of them holds left, bottom, right and top."""

import numpy as np

_CORNERS = np.array([[0, 1], [2, 1], [0, 3], [2, 3]])


def corners_of(boxes: np.ndarray) -> np.ndarray:
    """The four (x, y) of each."""
    return boxes[..., _CORNERS]


def padded(box: np.ndarray, padding: float) -> np.ndarray:
    return box + padding * np.array([-1, -1, 1, 1])


def united(boxes: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """For each of ``count`` owners, the box around its own. One with none gets an empty box."""
    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, owners, boxes[:, :2])
    np.maximum.at(high, owners, boxes[:, 2:])
    return np.c_[low, high]


def box_around(places: np.ndarray) -> np.ndarray:
    """Of any array of (x, y). Those that are NaN are passed over."""
    xs, ys = places[..., 0], places[..., 1]
    return np.array([end.reduce(z, axis=None) for end in (np.fmin, np.fmax) for z in (xs, ys)])


def points_across(box: np.ndarray) -> np.ndarray:
    """A grid of five by five (x, y), from corner to corner."""
    shares = np.mgrid[:5, :5].reshape(2, -1).T / 4
    return box[:2] + shares * (box[2:] - box[:2])
