"""One galaxy, measured and screened; and its record on the sky, with units."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from radiomorph.core import statuses
from radiomorph.core.records import GALAXY, PLACES
from radiomorph.galaxies.association import Association, associate
from radiomorph.galaxies.borders import is_cut
from radiomorph.galaxies.matching import groups_at, likeliest_near
from radiomorph.galaxies.measure import NOWHERE, Measurement, measure
from radiomorph.galaxies.screening import screen
from radiomorph.galaxies.stamp import Stamp, stamp_of
from radiomorph.galaxies.views import FIXED_PADDING, fixed_field, is_small, scaled_view, view_of
from radiomorph.models.preparation import Preparation
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.regrid import Cut, Patch, central_cut

CUTOUT_REACH = 320  # ours: pixels from a cutout's centre that are read; 10′ at FIRST's beam


@dataclass(frozen=True)
class Galaxy:
    cut: Cut
    stamp: Stamp
    measurement: Measurement
    status: str
    group_probability: float
    sidelobe_probability: float
    is_cut: bool
    host: complex  # a listed position, in the stamp's pixels

    @property
    def place(self) -> complex:
        """In the cut's pixels."""
        return self.measurement.place + self.stamp.corner

    def field(self, preparation: Preparation) -> np.ndarray:
        if preparation.view == "scaled":
            return scaled_view(self.stamp, preparation)
        middle, radius = self.stamp.circle
        place = self.host if abs(self.host - middle) < radius else self.measurement.place
        surroundings = self.stamp if is_small(self.stamp) else self.stamp.widened(FIXED_PADDING)
        place += self.stamp.corner - surroundings.corner
        return fixed_field(surroundings, place, self.cut.grid, preparation)

    def view(self, preparation: Preparation) -> np.ndarray:
        return view_of(self.field(preparation), preparation)


def galaxy_of(
    cut: Cut,
    patch: Patch,
    found: Association,
    members: np.ndarray,
    preparation: Preparation,
    host: complex = NOWHERE,
    lacks_rows: bool = False,
) -> Galaxy:
    """``lacks_rows`` says that the user gave it members that this cut does not show."""
    stamp = stamp_of(patch, found.pieces, members)
    measurement = measure(stamp, host - stamp.corner)
    chances = float(found.confidences[members[0]]), float(found.spurious[members].min())
    is_partial = lacks_rows or is_cut(stamp, measurement)
    status = screen(stamp, measurement, cut.grid, preparation, *chances, is_partial)
    return Galaxy(cut, stamp, measurement, status, *chances, is_partial, host - stamp.corner)


def central_galaxy(image: SkyImage, preparation: Preparation) -> Galaxy | None:
    """The galaxy that a cutout is of: a mosaic with one position, which may be somewhat off."""
    cut = central_cut(image, CUTOUT_REACH)
    patch, listed = cut.read(), cut.from_image(image.centre[None])
    found, place = associate(patch, listed), complex(*listed[0])
    [number] = groups_at(found, np.array([place]))
    if number >= 0:
        members = np.flatnonzero(found.groups == number)
        return galaxy_of(cut, patch, found, members, preparation, place)
    if (number := likeliest_near(found, place)) < 0:
        return None
    galaxy = galaxy_of(cut, patch, found, np.flatnonzero(found.groups == number), preparation)
    middle, radius = galaxy.stamp.circle
    if abs(place - galaxy.stamp.corner - middle) < radius:
        return galaxy
    return replace(galaxy, status=statuses.worst(galaxy.status, statuses.OFF_CENTRE))


def turns_north(galaxies: Sequence[Galaxy]) -> list[float]:
    """At each galaxy of one cut, how far east of north the cut's y axis points. NaN with no WCS."""
    if not galaxies:
        return []
    places = np.array([galaxy.place for galaxy in galaxies])
    return galaxies[0].cut.turns_north(np.c_[places.real, places.imag]).tolist()


def records_of(galaxies: Sequence[Galaxy], turns: Sequence[float]) -> np.ndarray:
    """Rows of ``GALAXY`` for some galaxies of one cut."""
    if not galaxies:
        return np.empty(0, GALAXY)
    cut = galaxies[0].cut
    arcsec, jansky = cut.grid.pixel_arcsec if cut.grid.has_scale else math.nan, cut.grid.jansky
    places = np.array(
        [[getattr(g.measurement, name) + g.stamp.corner for name in PLACES] for g in galaxies]
    ).ravel()
    positions = cut.to_sky(np.c_[places.real, places.imag]).reshape(len(galaxies), -1).tolist()
    rows = []
    for galaxy, on_sky, turn in zip(galaxies, positions, turns, strict=True):
        found, noise = galaxy.measurement, galaxy.stamp.noise
        values = {
            "flux": found.flux * jansky,
            "flux_error": found.flux_error * jansky,
            "peak": found.peak * jansky,
            "noise": noise * jansky,
            "snr": found.peak / noise,
            "size": found.size * arcsec,
            "size_error": found.size_error * arcsec,
            "beam": cut.grid.beam_arcsec if cut.grid.has_scale else math.nan,
            "beams": found.size * cut.grid.pixel_arcsec / cut.grid.beam_arcsec,
            "position_angle": (found.position_angle + turn) % 180,
            "position_angle_error": math.nan if math.isnan(turn) else found.position_angle_error,
            "group_probability": galaxy.group_probability,
            "sidelobe_probability": galaxy.sidelobe_probability,
            "oddness": math.nan,
            "status": statuses.STATUSES.index(galaxy.status),
        }
        values = vars(found) | values | dict(zip(sum(PLACES.values(), ()), on_sky, strict=True))
        rows.append(tuple(values[name] for name in GALAXY.names or ()))
    return np.array(rows, GALAXY)


def sketch_of(galaxy: Galaxy, turn: float) -> dict[str, Any]:
    """Its outline and measured places, in pixels west and north of its position."""
    found = galaxy.measurement
    to_north = 1 if math.isnan(turn) else cmath.rect(1, math.radians(turn))

    def drawn(places: Any) -> list[Any]:
        offsets = (np.asarray(places) - found.place) * to_north
        return np.transpose([offsets.real, offsets.imag]).round(1).tolist()

    sketch = {"outline": [drawn(corners @ [1, 1j]) for corners in galaxy.stamp.outline]}
    for name in list(PLACES)[1:]:
        if not cmath.isnan(place := getattr(found, name)):
            sketch[name] = drawn(place)
    return sketch
