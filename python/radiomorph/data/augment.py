"""Views of the training sources: class-balanced turns and flips, and a recipe's jitter.

Views are drawn once, as numbers. OpenCV renders them for the LMDBs, and PyTorch on the device.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from radiomorph.galaxies import fovea
from radiomorph.models.preparation import Preparation

SPECK_FIELDS = 64  # ours: patterns of clipped noise, for each of the two views
LEVEL_SHARE = 0.8  # ours: of the views of a recipe with a tilt; the rest take any angle
ZEROED_WHEN_SHRUNK = 0.6  # ours: that tool zeroes the floor of FITS, and leaves a picture's
MAX_NOISE = 12  # ours: σ, of a peak of 255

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
    shrunk: float = 0  # share of views made as the published tool would: of the whole field
    zeroed: float = 0  # share of the others that imitate a floor zeroed, not subtracted
    contrast: float = 0  # natural logarithm of the largest power of the brightness, either way
    noisy: float = 0  # share of views that imitate a fainter copy of the source in fresh noise
    miscentred: float = 0  # share of views that are shifted further, as a poorly centred source is
    tilt: float = 0  # radians: most views stay this near level, as a scaled view is in prediction
    stretch: float = 0  # natural logarithm of the largest change of aspect, either way


def draw_views(
    labels: np.ndarray,
    per_class: int | Mapping[str, int],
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
        wanted = per_class if isinstance(per_class, int) else per_class[label]
        lap, member = np.divmod(np.arange(wanted), len(members))
        sources.append(members[member])
        turns.append(first_turn + lap / np.bincount(member)[member])
        flips.append(1 - 2 * (lap % 2))
    views = np.zeros(sum(map(len, sources)), VIEW)
    count = len(views)
    views["source"] = np.concatenate(sources)
    angle, flip = 2 * np.pi * np.concatenate(turns), np.concatenate(flips)

    if jitter.tilt:
        level = np.pi * random.integers(2, size=count) + random.normal(0, jitter.tilt, count)
        angle = np.where(
            random.random(count) < LEVEL_SHARE, level, random.uniform(0, 2 * np.pi, count)
        )
        flip = random.choice([-1, 1], count) * np.exp(random.uniform(-1, 1, count) * jitter.stretch)
    shrunk = random.random(count) < jitter.shrunk
    stride = np.exp(random.uniform(-jitter.zoom, jitter.zoom, count))
    stride *= np.where(shrunk, field / size, 1)
    cos, sin = stride * np.cos(angle), stride * np.sin(angle)
    linear = np.moveaxis(np.array([[cos, -sin * flip], [sin, cos * flip]]), -1, 0)
    middle = (size - 1) / 2 + random.uniform(-jitter.shift, jitter.shift, (count, 2, 1))
    views["matrix"] = np.concatenate([linear, (field - 1) / 2 - linear @ middle], axis=2)

    # In raw FIRST cutouts the 3σ floor is about e² of 255, give or take a factor of e.
    zeroed = random.random(count) < np.where(shrunk, ZEROED_WHEN_SHRUNK, jitter.zeroed)
    views["floor"] = zeroed * random.lognormal(2, 1, count)
    views["specks"] = random.integers(SPECK_FIELDS, size=count) + SPECK_FIELDS * shrunk
    views["gain"] = np.exp(random.uniform(-jitter.dimming, jitter.dimming / 2, count))
    views = random.permutation(views)
    views["contrast"] = np.exp(random.uniform(-jitter.contrast, jitter.contrast, count))
    noise = np.minimum(random.lognormal(0.5, 1, count), MAX_NOISE)
    views["noise"] = noise * (random.random(count) < jitter.noisy)
    miscentred = random.random((count, 1)) < jitter.miscentred
    views["matrix"][:, :, 2] += miscentred * random.normal(0, 2 * jitter.shift, (count, 2))
    return views


def plain_views(sources: int, size: int, field: int) -> np.ndarray:
    """The central crop of each source, unchanged."""
    views, margin = np.zeros(sources, VIEW), (field - size) // 2
    views["source"], views["gain"], views["contrast"] = np.arange(sources), 1, 1
    views["matrix"] = [[1, 0, margin], [0, 1, margin]]
    return views


@cache
def textures(preparation: Preparation) -> np.ndarray:
    """Patterns of FIRST-like noise in units of 3σ, each whole and with all under 3σ zeroed.

    The first half are seen through the view, and the second half shrunk.
    """
    random, size, field = np.random.default_rng(0), preparation.size, preparation.field
    is_fovea = preparation.view == "fovea"
    seen, shrunk = [], []
    for _ in range(SPECK_FIELDS):
        noise = cv2.GaussianBlur(random.standard_normal((field, field), np.float32), (0, 0), 1.1)
        noise = noise / (2.9 * noise.std())  # clipped statistics put σ a little low
        both = noise, noise * (noise > 1)
        seen.append([fovea.sample(n, preparation) if is_fovea else n[:size, :size] for n in both])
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


def render(field: np.ndarray, view: np.void, preparation: Preparation) -> np.ndarray:
    """One view of a source's field, in 8 bits."""
    if preparation.view == "fovea":
        warped = fovea.sample(field, preparation, view["matrix"])
    else:
        flags, shape = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (preparation.size,) * 2
        warped = cv2.warpAffine(field.astype(np.float32), view["matrix"], shape, flags=flags)
    if preparation.view != "crop":
        warped = fovea.at_full_scale(warped)
    return expose(warped, view, *textures(preparation)[view["specks"]]).astype(np.uint8)
