"""Between an image's pixels and ICRS degrees. Pixels count from 0, at the first one's centre."""

import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from radiomorph.core.errors import RadiomorphError

Position = tuple[float, float]  # right ascension and declination in degrees
Cards = Mapping[str, Any]

DISTORTION_ROUNDS, DISTORTION_PIXELS = 20, 0.01  # ours: to undo a distortion, and how closely
_AXIS_CARD = re.compile(r"(CTYPE|CRVAL|CRPIX|CDELT|CUNIT|CROTA|CD|PC|PV)0*(\d)(?:_?0*(\d+))?")
_SIP_CARD = re.compile(r"[AB]_(ORDER|\d+_\d+)")  # Shupe et al. (2005)
_LOOKUP_CARD = re.compile(r"(C[PQ]DIS|D2IMDIS)\d")
_FRAME_CARDS = ("RADESYS", "RADECSYS", "EQUINOX", "EPOCH", "LONPOLE", "LATPOLE")
_DATASET_NAME = re.compile(r"(\d+(?:\.\d+)?)_(-?\d+(?:\.\d+)?)_\d_\w+\.png", re.IGNORECASE)
_UNUSABLE = "has no usable sky coordinates ({}). Give an image with a valid WCS."


@dataclass(frozen=True)
class Coordinates:
    """The WCS of an image's two sky axes. astropy's is made only when it is first needed."""

    cards: Cards

    def __reduce__(self) -> tuple[Any, ...]:
        return Coordinates, (self.cards,)

    def to_sky(self, places: np.ndarray) -> np.ndarray:
        """(ra, dec) of each (x, y). It is NaN beyond the projection's horizon."""
        places = np.reshape(places, (-1, 2))
        if not len(places):
            return np.empty((0, 2))
        world = _world(self._wcs, places)
        if self._frame is not None:
            world = transformed(world, self._frame, "icrs")
        world[:, 0] %= 360
        return world

    def to_pixels(self, positions: np.ndarray) -> np.ndarray:
        world = np.reshape(positions, (-1, 2))
        if not len(world):
            return np.empty((0, 2))
        if self._frame is not None:
            world = transformed(world, "icrs", self._frame)
        if self._undistorted is None:
            return _pixels(self._wcs, world)
        return self._distorted_pixels(world)

    def steps(self, place: np.ndarray) -> np.ndarray:
        """The matrix from a step in (x, y) at a place to arcsec (west, north)."""
        here, *beside = self.to_sky(place + np.array([[0, 0], [1, 0], [0, 1]]))
        return np.array(offsets(here, beside))

    def beam_steps(self) -> np.ndarray:
        """As ``steps`` at the reference pixel, towards the north that BPA is measured from."""
        wcs = self._undistorted or self._wcs
        reference = wcs.crpix - 1
        beside = _world(wcs, reference + np.eye(2))
        return np.array(offsets(wcs.crval[[wcs.lng, wcs.lat]], beside))

    def _distorted_pixels(self, world: np.ndarray) -> np.ndarray:
        """By fixed-point iteration. wcslib's own gives up on all positions after one far away."""
        wanted = _pixels(self._undistorted, world)
        places = wanted.copy()
        with np.errstate(all="ignore"):  # far from the image, a polynomial runs away
            for _ in range(DISTORTION_ROUNDS):
                misses = wanted - _pixels(self._undistorted, _world(self._wcs, places))
                places += misses
            places[~(np.abs(misses).max(axis=1) < DISTORTION_PIXELS)] = np.nan
        return places

    @cached_property
    def _wcs(self) -> Any:
        return _parsed(self.cards)

    @cached_property
    def _undistorted(self) -> Any:
        """The WCS without its SIP or TPV polynomials, or None if it has none."""
        is_tpv = str(self.cards["CTYPE1"]).endswith("TPV")
        terms = [k for k in self.cards if _SIP_CARD.fullmatch(k) or (is_tpv and k[:2] == "PV")]
        if not terms:
            return None
        cards = {key: value for key, value in self.cards.items() if key not in terms}
        for key in ("CTYPE1", "CTYPE2"):
            cards[key] = cards[key][:8].replace("TPV", "TAN")
        return _parsed(cards)

    @cached_property
    def _frame(self) -> Any:
        """None for ICRS, and for J2000, which is within 0.03″ of it."""
        kind, system, year = self._wcs.lngtyp, self._wcs.radesys, self._wcs.equinox
        if kind == "RA" and (system == "ICRS" or (system, year) == ("FK5", 2000)):
            return None
        from astropy import coordinates

        year = 2000 if math.isnan(year) else year
        if kind == "RA" and system in ("FK5", "FK4", "FK4-NO-E"):
            frames = {"FK5": coordinates.FK5, "FK4": coordinates.FK4}
            equinox = f"{'J' if system == 'FK5' else 'B'}{year}"
            return frames.get(system, coordinates.FK4NoETerms)(equinox=equinox)
        if kind == "ELON":
            return coordinates.BarycentricMeanEcliptic(equinox=f"J{year}")
        if kind in ("GLON", "SLON"):
            return "galactic" if kind == "GLON" else "supergalactic"
        raise RadiomorphError(_UNUSABLE.format(f"the frame {kind} {system} is unknown"))


def _parsed(cards: Cards) -> Any:
    from astropy.wcs import Wcsprm

    try:
        with warnings.catch_warnings(action="ignore"):
            wcs = Wcsprm("".join(_card(*pair) for pair in cards.items()).encode())
            wcs.unitfix()
            wcs.set()
    except (ValueError, KeyError, MemoryError) as error:
        raise RadiomorphError(_UNUSABLE.format(str(error).splitlines()[-1])) from error
    if wcs.naxis != 2 or min(wcs.lng, wcs.lat) < 0:
        raise RadiomorphError(_UNUSABLE.format("its axes are not a longitude and a latitude"))
    return wcs


def _world(wcs: Any, places: np.ndarray) -> np.ndarray:
    """Longitudes and latitudes in the image's own frame."""
    return wcs.p2s(places, 0)["world"][:, [wcs.lng, wcs.lat]]


def _pixels(wcs: Any, world: np.ndarray) -> np.ndarray:
    return wcs.s2p(world[:, [wcs.lng, wcs.lat]], 0)["pixcrd"]


def transformed(world: np.ndarray, frame: Any, wanted: Any) -> np.ndarray:
    """Rows of longitude and latitude in degrees, from one of astropy's frames to another."""
    from astropy.coordinates import SkyCoord

    with warnings.catch_warnings(action="ignore"):
        sky = SkyCoord(*world.T, unit="deg", frame=frame).transform_to(wanted).spherical
    return np.transpose([sky.lon.deg, sky.lat.deg])


def sky_cards(header: Cards, axes: tuple[int, ...]) -> dict[str, Any]:
    """The WCS cards of two axes, renumbered as 1 and 2, so that no other axis can break them."""
    numbers = {str(axis): number for number, axis in enumerate(axes, start=1)}
    cards = {}
    for key, value in header.items():
        if _LOOKUP_CARD.fullmatch(key):
            raise RadiomorphError(
                f"has a distortion ({key}) that cannot be applied. Regrid it to a plain projection."
            )
        if key in _FRAME_CARDS or _SIP_CARD.fullmatch(key):
            cards[key] = value
        elif (match := _AXIS_CARD.fullmatch(key)) and match[2] in numbers:
            kind, first, second = match[1], numbers[match[2]], match[3]
            if second is None:
                cards[f"{kind}{first}"] = value
            elif kind == "PV" or second in numbers:
                cards[f"{kind}{first}_{second if kind == 'PV' else numbers[second]}"] = value
    for key, value in cards.items():
        if isinstance(value, str) and not key.startswith(("CTYPE", "CUNIT", "RADE")):
            try:  # wcslib would pass over a number that is written as text, such as 'B1950'
                cards[key] = float(value.strip().lstrip("BJ"))
            except ValueError as error:
                raise RadiomorphError(_UNUSABLE.format(f"{key} is {value!r}")) from error
    return cards


def pixel_matrix(cards: Cards) -> np.ndarray | None:
    """From a step in (x, y) to arcsec, by CD or CDELT × PC (Greisen & Calabretta 2002).

    astropy.wcs would give the same, but importing it doubles the time that ``fuse`` takes to start.
    """
    has_cd, has_pc = (any(re.match(rf"{kind}\d", key) for key in cards) for kind in ("CD", "PC"))
    if not (has_cd or has_pc or "CDELT1" in cards or "CDELT2" in cards):
        return None

    def step(i: int, j: int) -> float:
        if has_cd and not has_pc:
            return cards.get(f"CD{i}_{j}", 0)
        return cards.get(f"CDELT{i}", 1) * cards.get(f"PC{i}_{j}", i == j)

    rows = [[_arcsec_in(cards.get(f"CUNIT{i}")) * step(i, j) for j in (1, 2)] for i in (1, 2)]
    return np.array(rows, dtype=float)


def unit_vectors(positions: Any) -> np.ndarray:
    ra, dec = np.radians(np.reshape(positions, (-1, 2))).T
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=1)


def separations(first: Any, second: Any) -> np.ndarray:
    """In arcsec, between rows of (ra, dec)."""
    chords = np.linalg.norm(unit_vectors(first) - unit_vectors(second), axis=1)
    return 3600 * np.degrees(2 * np.arcsin((chords / 2).clip(0, 1)))


def offsets(origins: Any, positions: Any) -> tuple[np.ndarray, np.ndarray]:
    """Arcsec west and north from origins (α₀, δ₀) to positions (α, δ), in the plane of the sky.

    west = −cos δ sin(α − α₀), and north = sin δ cos δ₀ − cos δ sin δ₀ cos(α − α₀).
    """
    origin_ra, origin_dec = np.radians(origins).T
    ra, dec = np.radians(positions).T
    turn = ra - origin_ra
    west = -np.cos(dec) * np.sin(turn)
    north = np.sin(dec) * np.cos(origin_dec) - np.cos(dec) * np.sin(origin_dec) * np.cos(turn)
    return 3600 * np.degrees(west), 3600 * np.degrees(north)


def position_angles(origins: Any, positions: Any) -> np.ndarray:
    """Degrees east of north, at each origin, of the way to a position."""
    west, north = offsets(origins, positions)
    return np.degrees(np.arctan2(-west, north))


def position_in_name(path: str) -> Position | None:
    """RadioGalaxyDataset names its files RA_DEC_LABEL_CATALOGUE.png."""
    match = _DATASET_NAME.fullmatch(path.rpartition("/")[2])
    return (float(match[1]), float(match[2])) if match else None


def _arcsec_in(unit: object) -> float:
    from astropy import units

    name = str(unit or "deg").strip().lower() or "deg"
    if name == "deg":
        return 3600.0
    try:
        return units.Unit(name if name == "mas" else name.removesuffix("s")).to(units.arcsec)
    except ValueError as error:
        raise RadiomorphError(_UNUSABLE.format(f"{unit!r} is not a unit of angle")) from error


def _card(key: str, value: object) -> str:
    return f"{key:8}= {repr(value) if isinstance(value, str) else str(value).upper()}".ljust(80)
