"""VLASS cutouts in two epochs. A real source is in both, and a stripe usually in one."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.data.simulator.truths import FALSE, MIN_REAL_SHARE, STRANGER, UNKNOWN, Scene
from radiomorph.read.coordinates import Position
from radiomorph.read.images import read_file
from radiomorph.sky.islands import DIFFUSE_WIDTH
from radiomorph.sky.regrid import Cut, central_cut

REACH = 400  # pixels from a cutout's centre that are read, which is all of it
# Ours, in the other epoch's σ: the peak and the glow under which nothing is there; a real peak.
ABSENT_SIGMA, ABSENT_GLOW, PRESENT_SIGMA = 1.8, 0.5, 4.0


@dataclass(frozen=True)
class Epoch:
    path: Path
    position: Position
    cut: Cut
    other: Cut  # the same sky, in the other epoch

    def heights_in_other(self) -> np.ndarray:
        """The other epoch in units of its noise, on this one's grid. NaN where it is blank."""
        width, height = self.cut.size
        corners = np.array([[0, 0], [width, 0], [0, height]], float)
        assert self.other.grid.coordinates
        in_image = self.other.grid.coordinates.to_pixels(self.cut.to_sky(corners))
        there = self.other.from_image(in_image)
        matrix = cv2.getAffineTransform(there.astype(np.float32), corners.astype(np.float32))
        patch = self.other.read()
        heights = np.where(patch.blank, np.nan, patch.pixels / patch.noise)
        return cv2.warpAffine(heights, matrix, self.cut.size, borderValue=np.nan)


def read_epochs(folder: Path) -> list[Epoch]:
    """Both epochs of each position, from files named ``…-epoch1…`` and ``…-epoch2…``."""
    epochs = []
    for first in sorted(folder.glob("*-epoch1*")):
        paths = first, first.with_name(first.name.replace("-epoch1", "-epoch2"))
        (position, one), (_, two) = map(_located_cut, paths)
        epochs += [Epoch(paths[0], position, one, two), Epoch(paths[1], position, two, one)]
    if not epochs:
        raise RadiomorphError(f"{folder}: has no file named …-epoch1. Give VLASS's two epochs.")
    return epochs


def vlass_scene(epoch: Epoch) -> Scene:
    """A pixel is real or false where the other epoch plainly has it or lacks it."""
    patch, other = epoch.cut.read(), epoch.heights_in_other()
    heights, is_blank, other = patch.pixels / patch.noise, np.isnan(other), np.nan_to_num(other)
    nearby = cv2.dilate(other, np.ones((3, 3), np.uint8))
    glow = cv2.GaussianBlur(other, (0, 0), DIFFUSE_WIDTH)
    is_absent = (nearby < ABSENT_SIGMA) & (glow < ABSENT_GLOW)
    is_absent |= nearby < MIN_REAL_SHARE * heights
    owners = np.select(
        [is_blank, is_absent, nearby > PRESENT_SIGMA], [UNKNOWN, FALSE, STRANGER], UNKNOWN
    )
    return Scene(patch, np.empty(0, complex), owners.astype(np.int16))


def is_for_testing(epoch: Epoch) -> bool:
    """Those in every third degree of RA are never learned from."""
    return int(epoch.position[0]) % 3 == 0


def _located_cut(path: Path) -> tuple[Position, Cut]:
    with blaming(path):
        image = read_file(path)
        if image.position is None:
            raise RadiomorphError("has no sky coordinates. Give the survey's own cutout.")
        return image.position, central_cut(image, REACH)
