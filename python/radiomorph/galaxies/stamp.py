"""The pixels around one galaxy, with every other's masked."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from radiomorph.sky.islands import Pieces
from radiomorph.sky.points import light_under
from radiomorph.sky.regrid import Patch

PADDING = 10  # ours: pixels around the galaxy's islands


@dataclass(frozen=True)
class Stamp:
    """Places are x + iy in its own pixels. Adding ``corner`` gives those of the cut."""

    pixels: np.ndarray  # zero on other galaxies and where blank
    glow: np.ndarray
    member: np.ndarray
    other: np.ndarray
    blank: np.ndarray
    corner: complex
    noise: float
    patch: Patch
    pieces: Pieces
    members: np.ndarray  # which of the pieces are the galaxy's

    @property
    def is_clipped(self) -> bool:
        return self.patch.is_clipped

    def widened(self, padding: int) -> Stamp:
        """The same galaxy, with this many pixels around its islands."""
        return stamp_of(self.patch, self.pieces, self.members, padding)

    @cached_property
    def circle(self) -> tuple[complex, float]:
        """The centre and radius of the smallest circle around the galaxy's islands."""
        (x, y), radius = cv2.minEnclosingCircle(np.concatenate(self.outline))
        return complex(x, y), radius + 0.5

    @cached_property
    def outline(self) -> tuple[np.ndarray, ...]:
        """The corners (x, y) of each island."""
        lit = self.member.view(np.uint8)
        contours = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return tuple(contour[:, 0] for contour in contours)

    @cached_property
    def summit(self) -> tuple[int, int]:
        """The row and column of the galaxy's brightest pixel."""
        return divmod(int((self.pixels * self.member).argmax()), self.pixels.shape[1])


def stamp_of(patch: Patch, pieces: Pieces, members: np.ndarray, padding: int = PADDING) -> Stamp:
    boxes = pieces.boxes[members]
    box = [*(boxes[:, :2].min(axis=0) - padding), *(boxes[:, 2:].max(axis=0) + padding)]
    numbers = _part(pieces.numbers, box, -1)
    is_member = np.zeros(len(pieces) + 1, bool)  # the last is for −1
    is_member[members] = True
    member = is_member[numbers]
    other = (numbers >= 0) & ~member
    pixels = _part(patch.pixels, box, 0) * ~other
    corner = complex(box[0], box[1])
    if len(members) == 1 and pieces.pedestals[members[0]]:  # which is another's light
        y, x = np.nonzero(member)
        pixels[y, x] -= light_under(patch, pieces.summits[members[0]], corner + x + 1j * y)
    return Stamp(
        pixels=pixels,
        glow=_part(pieces.glow, box, 0),
        member=member,
        other=other,
        blank=_part(patch.blank, box, True),
        corner=corner,
        noise=float(pieces.noises[members[pieces.peaks[members].argmax()]]),
        patch=patch,
        pieces=pieces,
        members=members,
    )


def _part(image: np.ndarray, box: list[int], fill: float) -> np.ndarray:
    left, bottom, right, top = box
    inside = image[max(bottom, 0) : top, max(left, 0) : right]
    if inside.shape == (top - bottom, right - left):
        return inside
    part = np.full((top - bottom, right - left), fill, image.dtype)
    part[max(-bottom, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return part
