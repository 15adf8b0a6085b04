"""Views of the training sources: class-balanced turns and flips, and a recipe's jitter.

Views are drawn once, as numbers. OpenCV renders them for the LMDBs, and PyTorch on the device.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from radiomorph.galaxies import fovea

SPECK_FIELDS = 64  # ours: patterns of clipped noise, for each of the two views
MOST_NOISE = 12  # ours: σ, of a peak of 255

# matrix: from a pixel of the view (x, y, 1) to its place in the source's field.
VIEW = np.dtype(
    [
        ("source", "i4"),
        ("matrix", "f4", (2, 3)),
        ("floor", "f4"),
        ("specks", "i4"),
        ("gain", "f4"),
        ("contrast", "f4"),
        ("noise", "f4"),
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
    contrast: float = 0  # natural logarithm of the largest power of the brightness, either way
    noisy: float = 0  # share of views that imitate a fainter copy of the source in fresh noise
    astray: float = 0  # share of views that are shifted further, as a poorly centred source is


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
    views = random.permutation(views)
    views["contrast"] = np.exp(random.uniform(-jitter.contrast, jitter.contrast, count))
    noise = np.minimum(random.lognormal(0.5, 1, count), MOST_NOISE)
    views["noise"] = noise * (random.random(count) < jitter.noisy)
    astray = random.random((count, 1)) < jitter.astray
    views["matrix"][:, :, 2] += astray * random.normal(0, 2 * jitter.shift, (count, 2))
    return views


def plain_views(sources: int, size: int, field: int) -> np.ndarray:
    """The central crop of each source, unchanged."""
    views, margin = np.zeros(sources, VIEW), (field - size) // 2
    views["source"], views["gain"], views["contrast"] = np.arange(sources), 1, 1
    views["matrix"] = [[1, 0, margin], [0, 1, margin]]
    return views


@cache
def textures(size: int, field: int, is_fovea: bool) -> np.ndarray:
    """Patterns of FIRST-like noise in units of 3σ, each whole and with all under 3σ zeroed.

    The first half are seen through the view, and the second half shrunk.
    """
    random = np.random.default_rng(0)
    seen, shrunk = [], []
    for _ in range(SPECK_FIELDS):
        noise = cv2.GaussianBlur(random.standard_normal((field, field), np.float32), (0, 0), 1.1)
        noise = noise / (2.9 * noise.std())  # clipped statistics put σ a little low
        both = noise, noise * (noise > 1)
        seen.append([fovea.sample(n, size) if is_fovea else n[:size, :size] for n in both])
        shrunk.append([cv2.resize(n, (size, size)) for n in both])
    return np.array(seen + shrunk)


def expose(warped: Any, view: Any, noise: Any, specks: Any) -> Any:
    """Set the brightness of warped views, given as numpy arrays or as torch tensors.

    Fresh noise comes with a higher floor. For a view that imitates a zeroed floor, the subtracted
    one is put back under the source, and specks of noise around it.
    """
    lit = warped.clip(0, 1)
    if view["noise"].any() or (view["contrast"] != 1).any():
        warped = (warped + view["noise"] * (3 * noise - 1 - 3 * (1 - lit))).clip(0, None)
        warped = 255 * (warped / 255) ** view["contrast"]
    lifted = warped + view["floor"] * (lit + (1 - lit) * specks)
    return (lifted * (view["gain"] * 255 / (255 + view["floor"]))).round().clip(0, 255)


def render(field: np.ndarray, view: np.void, size: int, is_fovea: bool = False) -> np.ndarray:
    """One view of a source's field, in 8 bits."""
    if is_fovea:
        warped = fovea.at_full_scale(fovea.sample(field, size, view["matrix"]))
    else:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(field.astype(np.float32), view["matrix"], (size, size), flags=flags)
    patterns = textures(size, len(field), is_fovea)[view["specks"]]
    return expose(warped, view, *patterns).astype(np.uint8)
