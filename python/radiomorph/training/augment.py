"""Views of the training sources: class-balanced turns and flips, and a recipe's jitter.

Views are drawn once, as numbers. OpenCV renders them for the LMDBs, and PyTorch on the device.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

SPECK_FIELDS = 64  # ours: patterns of clipped noise, for each of the two views

# matrix: from a pixel of the view (x, y, 1) to its place in the source's field.
VIEW = np.dtype(
    [
        ("source", "i4"),
        ("matrix", "f4", (2, 3)),
        ("floor", "f4"),
        ("specks", "i4"),
        ("gain", "f4"),
    ]
)


@dataclass(frozen=True)
class Jitter:
    """Changes beyond the paper's turns and flips. All are ours, and zero means none."""

    shift: float = 0  # pixels, either way
    zoom: float = 0  # natural logarithm of the largest factor, either way
    dimming: float = 0  # the same for brightness; brightening goes half as far
    shrunk: float = 0  # share of views made as the published tool would: whole field, floor zeroed
    zeroed: float = 0  # share of the others that imitate a floor zeroed, not subtracted


def draw_views(
    labels: np.ndarray,
    per_class: int,
    jitter: Jitter,
    size: int,
    field: int,
    seed: int,
    first_turn: float = 0,
) -> np.ndarray:
    """``per_class`` views of each class, shuffled.

    A class's sources share its views equally. Each source's are evenly spaced in angle, and
    every other one is flipped, so a small class is turned in finer steps, as in the paper.
    """
    random = np.random.default_rng(seed)
    sources, turns, flips = [], [], []
    for label in np.unique(labels):
        members = random.permutation(np.flatnonzero(labels == label))
        lap, member = np.divmod(np.arange(per_class), len(members))
        sources.append(members[member])
        turns.append(first_turn + lap / np.bincount(member)[member])
        flips.append(1 - 2 * (lap % 2))
    views = np.zeros(per_class * len(sources), VIEW)
    count = len(views)
    views["source"] = np.concatenate(sources)
    angle, flip = 2 * np.pi * np.concatenate(turns), np.concatenate(flips)

    shrunk = random.random(count) < jitter.shrunk
    stride = np.exp(random.uniform(-jitter.zoom, jitter.zoom, count))
    stride *= np.where(shrunk, field / size, 1)
    cos, sin = stride * np.cos(angle), stride * np.sin(angle)
    linear = np.moveaxis(np.array([[cos, -sin * flip], [sin, cos * flip]]), -1, 0)
    middle = (size - 1) / 2 + random.uniform(-jitter.shift, jitter.shift, (count, 2, 1))
    views["matrix"] = np.concatenate([linear, (field - 1) / 2 - linear @ middle], axis=2)

    # In raw FIRST cutouts the 3σ floor is about e² of 255, give or take a factor of e.
    zeroed = shrunk | (random.random(count) < jitter.zeroed)
    views["floor"] = zeroed * random.lognormal(2, 1, count)
    views["specks"] = random.integers(SPECK_FIELDS, size=count) + SPECK_FIELDS * shrunk
    views["gain"] = np.exp(random.uniform(-jitter.dimming, jitter.dimming / 2, count))
    return random.permutation(views)


def plain_views(sources: int, size: int, field: int) -> np.ndarray:
    """The central crop of each source, unchanged."""
    views, margin = np.zeros(sources, VIEW), (field - size) // 2
    views["source"], views["gain"] = np.arange(sources), 1
    views["matrix"] = [[1, 0, margin], [0, 1, margin]]
    return views


@cache
def speck_fields(size: int, field: int) -> np.ndarray:
    """FIRST-like noise with all under 3σ zeroed, in units of 3σ: cropped, and then shrunk."""
    random = np.random.default_rng(0)
    cropped, shrunk = [], []
    for _ in range(SPECK_FIELDS):
        noise = cv2.GaussianBlur(random.standard_normal((field, field), np.float32), (0, 0), 1.1)
        noise = noise / (2.9 * noise.std())  # clipped statistics put σ a little low
        specks = noise * (noise > 1)
        cropped.append(specks[:size, :size])
        shrunk.append(cv2.resize(specks, (size, size)))
    return np.array(cropped + shrunk)


def expose(warped: Any, floor: Any, specks: Any, gain: Any) -> Any:
    """Set the brightness of warped views, given as numpy arrays or as torch tensors.

    A subtracted floor is put back under the source, and specks of noise around it.
    """
    lit = warped.clip(0, 1)
    lifted = warped + floor * (lit + (1 - lit) * specks)
    return (lifted * (gain * 255 / (255 + floor))).round().clip(0, 255)


def render(field: np.ndarray, view: np.void, size: int) -> np.ndarray:
    """One view of a source's field, in 8 bits."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(field.astype(np.float32), view["matrix"], (size, size), flags=flags)
    specks = speck_fields(size, len(field))[view["specks"]]
    return expose(warped, view["floor"], specks, view["gain"]).astype(np.uint8)
