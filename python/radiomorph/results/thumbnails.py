"""Small pictures of sources, for people to look at."""

import json
from collections.abc import Sequence

import cv2
import numpy as np

from radiomorph.sky.regrid import Patch

MIN_HALF = 20  # pixels from a portrait's centre to its side
_OUTLINE, _AXIS, _CORE, _MEMBER = (255, 255, 255), (255, 220, 90), (120, 255, 120), (0, 255, 255)


def stretched(pixels: np.ndarray) -> np.ndarray:
    """8 bits on a square-root scale from the median to the peak, so that faint emission shows."""
    finite = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    above = (finite - np.median(finite[::2, ::2])).clip(0)
    return (255 * np.sqrt(above / (above.max() or 1))).astype(np.uint8)


def half_side(sketch: str) -> int:
    """Of a portrait that holds a whole galaxy, with room around it."""
    reach = max(np.abs(corners).max() for corners in json.loads(sketch)["outline"])
    return max(round(1.3 * reach), MIN_HALF)


def portrait(patch: Patch, place: Sequence[float], half: int) -> np.ndarray:
    """A square about an (x, y), in units of the noise."""
    shift = np.array([[1, 0, half - place[0]], [0, 1, half - place[1]]], float)
    return cv2.warpAffine(patch.pixels / patch.noise, shift, (2 * half + 1,) * 2)


def annotated(
    pixels: np.ndarray, sketch: str, side: int = 240, members: Sequence[Sequence[float]] = ()
) -> np.ndarray:
    """A portrait in colour (BGR), north up, with its outline, arms, core and hot spots.

    ``members`` are the catalogue's rows, in pixels west and north of its centre.
    """
    marks, zoom = json.loads(sketch), side / len(pixels)
    lifted = np.arcsinh(pixels / 3) + 0.5
    how = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    grey = cv2.resize(lifted[::-1] / max(lifted.max(), 2), (side, side), interpolation=how)
    picture = cv2.applyColorMap((255 * grey.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_MAGMA)

    def at(offsets: object) -> np.ndarray:
        return (np.multiply(np.array(offsets), [zoom, -zoom]) + (side - 1) / 2).round().astype("i4")

    cv2.polylines(picture, list(map(at, marks["outline"])), True, _OUTLINE, 1, cv2.LINE_AA)
    if "end1" in marks:
        arms = at([marks["end1"], [0, 0], marks["end2"]])
        cv2.polylines(picture, [arms], False, _AXIS, 1, cv2.LINE_AA)
    for name, colour in (("core", _CORE), ("hot_spot1", _AXIS), ("hot_spot2", _AXIS)):
        if name in marks:
            cv2.circle(picture, at(marks[name]).tolist(), 5, colour, 1, cv2.LINE_AA)
    for member in members:
        cv2.drawMarker(picture, at(member).tolist(), _MEMBER, cv2.MARKER_TILTED_CROSS, 6)
    return picture
