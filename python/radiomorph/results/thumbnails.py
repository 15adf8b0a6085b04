"""Small pictures of sources, for people to look at."""

import json
from collections.abc import Sequence

import cv2
import numpy as np

from radiomorph.sky.regrid import Patch

MIN_HALF = 20  # pixels from a portrait's centre to its side
SIDE, PACKED_SIDE = 240, 120  # of a picture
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


def shaded(pixels: np.ndarray, side: int) -> np.ndarray:
    """A portrait in 8 bits on an asinh scale, north up."""
    lifted = np.arcsinh(pixels / 3) + 0.5
    grey = _resized(lifted[::-1] / max(lifted.max(), 2), side)
    return (255 * grey.clip(0, 1)).astype(np.uint8)


def annotated(
    pixels: np.ndarray, sketch: str, members: Sequence[Sequence[float]] = ()
) -> np.ndarray:
    """A portrait in colour (BGR), north up, with its outline, arms, core and hot spots.

    ``members`` are the catalogue's rows, in pixels west and north of its centre.
    """
    return _marked(shaded(pixels, SIDE), SIDE / len(pixels), sketch, members)


def packed(pixels: np.ndarray) -> bytes:
    """A portrait in a few kilobytes, so that every cutout's can wait for the gallery."""
    return cv2.imencode(".jpg", shaded(pixels, min(len(pixels), PACKED_SIDE)))[1].tobytes()


def unpacked(content: bytes, sketch: str) -> np.ndarray:
    """As ``annotated``, from a packed portrait whose side is the sketch's own."""
    grey = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE))
    return _marked(_resized(grey, SIDE), SIDE / (2 * half_side(sketch) + 1), sketch, ())


def _resized(picture: np.ndarray, side: int) -> np.ndarray:
    how = cv2.INTER_CUBIC if side > len(picture) else cv2.INTER_AREA
    return cv2.resize(picture, (side, side), interpolation=how)


def _marked(
    grey: np.ndarray, zoom: float, sketch: str, members: Sequence[Sequence[float]]
) -> np.ndarray:
    marks, picture = json.loads(sketch), cv2.applyColorMap(grey, cv2.COLORMAP_MAGMA)

    def at(offsets: object) -> np.ndarray:
        return (np.multiply(np.array(offsets), [zoom, -zoom]) + (SIDE - 1) / 2).round().astype("i4")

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
