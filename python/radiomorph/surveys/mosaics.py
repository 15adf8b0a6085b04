"""Opening a survey's images, and cutting parts from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.progress import Log
from radiomorph.read.by_products import by_products
from radiomorph.read.coordinates import Coordinates, unit_vectors
from radiomorph.read.fits_files import NotSkyError, open_mosaic
from radiomorph.read.images import FITS_SUFFIX, expand
from radiomorph.read.inputs import as_image, singles
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.boxes import points_across
from radiomorph.sky.regrid import Cut, Grid, cut_of, grid_of
from radiomorph.sky.stitching import stitched_cut

# All ours, in pixels of a third of a beam.
GIANT_ARCSEC, MARGINS = 900, (120, 300)  # a margin holds half of this galaxy, within these limits
SAME_BEAM, SAME_FREQUENCY = 0.03, 0.05  # the most by which two parts of one picture may differ


@dataclass(frozen=True)
class Mosaic:
    name: str
    image: SkyImage
    grid: Grid
    coordinates: Coordinates
    neighbours: tuple[Mosaic, ...] = ()  # that a cut goes on into

    @property
    def size(self) -> np.ndarray:
        return np.array(self.image.pixels.shape[::-1])

    @property
    def margin(self) -> float:
        return float(np.clip(GIANT_ARCSEC / 2 / self.grid.pixel_arcsec + 20, *MARGINS))

    @cached_property
    def circle(self) -> tuple[np.ndarray, float]:
        return self.circle_around(np.r_[0, 0, self.size] - 0.5)

    def circle_around(self, box: np.ndarray) -> tuple[np.ndarray, float]:
        """A unit vector and a chord that hold a box of its pixels. A chord of 2 holds the sky."""
        points = unit_vectors(self.coordinates.to_sky(points_across(box)))
        middle = points[len(points) // 2]
        radius = 1.05 * float(np.linalg.norm(points - middle, axis=1).max())
        is_bounded = radius < 1  # and not NaN, as where a corner lies beyond the horizon
        return (middle, radius) if is_bounded else (np.zeros(3), 2.0)

    def continues(self, other: Mosaic) -> bool:
        """Whether the two could be parts of one picture."""
        mine, theirs = self.image.frequency, other.image.frequency
        if mine and theirs and not math.isclose(mine, theirs, rel_tol=SAME_FREQUENCY):
            return False
        if math.isnan(self.grid.jansky * other.grid.jansky) and self.image.unit != other.image.unit:
            return False
        return math.isclose(self.grid.beam_arcsec, other.grid.beam_arcsec, rel_tol=SAME_BEAM)

    def cut(self, span: np.ndarray, margin: float, needs_same_noise: bool = False) -> Cut:
        if not self.neighbours:
            return cut_of(self.image, self.grid, span, margin)
        others = [(other.image, other.grid) for other in self.neighbours]
        return stitched_cut(self.image, self.grid, span, margin, others, needs_same_noise)

    def cut_at(self, position: np.ndarray, margin: float) -> tuple[Cut, list[float]]:
        """A cut around (ra, dec), and that position's (x, y) in it."""
        place = self.coordinates.to_pixels(position)[0]
        cut = self.cut(np.r_[place, place], margin)
        return cut, cut.from_image(place).tolist()


def open_mosaics(
    items: Sequence[tuple[Any, bool]], beam: Any, scratch: Path, log: Log
) -> list[Mosaic]:
    """Each item comes with whether the user named it. Only such a one must be of the sky."""
    opened = []
    replaced = by_products([item for item, _ in items if isinstance(item, Path)])
    for number, (item, is_named) in enumerate(items):
        name = str(item) if isinstance(item, Path) else f"image {number}"
        if isinstance(item, Path) and item in replaced:
            log(f"Passed over {name}, which by its name only accompanies {replaced[item].name}.")
            continue
        with blaming(name):
            try:
                is_file = isinstance(item, Path)
                image = (
                    open_mosaic(item, scratch / f"{number}") if is_file else as_image(item, False)
                )
                if (coordinates := image.coordinates) is None or image.scale is None:
                    raise RadiomorphError(
                        "has no usable sky coordinates. Give an image with a WCS."
                    )
                image = image.described(beam)
                mosaic = Mosaic(name, image, grid := grid_of(image), coordinates)
            except NotSkyError as error:
                if is_named or not is_file:
                    raise
                log(f"Passed over {name}, which {str(error).partition('. ')[0]}.")
                continue
        if grid.is_beam_guessed:
            log(f"{name} does not state its beam. Guessing {grid.beam_arcsec:.1f}″: give --beam.")
        opened.append(mosaic)
    if not opened:
        raise RadiomorphError("no mosaic was given. Name a FITS image, or a folder of them.")
    return opened


def mosaic_items(mosaics: Any) -> list[tuple[Any, bool]]:
    """Each image, and whether it is a file that was named and not only found in a folder."""
    items = []
    for given in singles(mosaics):
        found = expand(given) if isinstance(given, Path) and given.is_dir() else None
        if found is None:
            items.append((given, isinstance(given, Path)))
        else:
            items += [(path, False) for path in found if FITS_SUFFIX.search(path.name)]
    return items
