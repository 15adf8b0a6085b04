"""The one record of an image, whatever it was read from."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.beams import Beam, angle_in_arcsec, given_beam
from radiomorph.read.coordinates import Coordinates, Position

NORTH_UP = np.diag([-1.0, 1.0])  # as CDELT has it, with east to the left
# Older software writes BUNIT in capitals. No prefix is read so: MJY could be mJy or MJy.
_SPELLINGS = {"jy": "Jy", "jansky": "Jy", "bm": "beam", "kelvin": "K", "UJY": "uJy"}
_SPELLINGS |= {word: word for word in ("beam", "pixel", "pix", "sr", "arcsec", "deg")}


class Pixels(Protocol):
    """An array, or a part of a file that ``np.asarray`` reads."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, box: tuple[slice, slice], /) -> Pixels: ...


@dataclass(frozen=True)
class SkyImage:
    """One plane, with rows in the order of the file. Masked pixels are NaN."""

    pixels: Any  # Pixels: float32, or uint8 for a picture
    is_picture: bool = False
    coordinates: Coordinates | None = None
    scale: np.ndarray | None = None  # from a step in (x, y) to arcsec along the WCS's axes
    beam: Beam | None = None
    unit: str = ""
    frequency: float | None = None  # Hz

    @property
    def pixel_arcsec(self) -> tuple[float, ...]:
        """Along each axis. Empty if the image does not say."""
        return () if self.scale is None else tuple(np.hypot(*self.scale).tolist())

    @property
    def centre(self) -> np.ndarray:
        return (np.array(self.pixels.shape[::-1]) - 1) / 2

    @property
    def position(self) -> Position | None:
        """Of the centre."""
        if self.coordinates is None:
            return None
        ra, dec = self.coordinates.to_sky(self.centre)[0].tolist()
        return (ra, dec) if math.isfinite(ra + dec) else None

    @property
    def local_beam(self) -> Beam | None:
        """The beam at the centre, which for some surveys depends on the declination."""
        if self.beam and self.beam.survey and not self.is_picture:
            return self.beam.at(self.position)
        return self.beam

    def described(self, beam: Any = None, pixel_size: Any = None) -> SkyImage:
        """With a user's beam in place of its own, and a user's pixel size if it has none."""
        scale, arcsec = self.scale, given_pixel_size(pixel_size)
        if scale is None and arcsec:
            scale = arcsec * NORTH_UP
        return replace(self, scale=scale, beam=given_beam(beam) or self.beam)

    def jansky_a_beam(self, beam: Beam) -> float:
        """What one unit of the pixels is in Jy/beam, or NaN if that cannot be known."""
        area = None if self.scale is None else float(abs(np.linalg.det(self.scale)))
        return _jansky_a_beam(self.unit, beam, area, self.frequency)


def given_pixel_size(pixel_size: Any) -> float | None:
    arcsec = None if pixel_size is None else angle_in_arcsec(pixel_size)
    if pixel_size is not None and arcsec is None:
        raise RadiomorphError(f"{pixel_size!r} is not a pixel size. Give arcsec.")
    return arcsec


@lru_cache(maxsize=256)
def _jansky_a_beam(text: str, beam: Beam, pixel_area: float | None, hertz: float | None) -> float:
    from astropy import units

    def spelt(word: re.Match[str]) -> str:
        return _SPELLINGS.get(word[0]) or _SPELLINGS.get(word[0].lower(), word[0])

    unit = units.Unit(re.sub(r"[A-Za-z]+", spelt, text), parse_strict="silent")
    beam_area = math.pi / (4 * math.log(2)) * beam.major * beam.minor * units.arcsec**2
    if unit.is_equivalent(units.Jy / units.beam):
        return unit.to(units.Jy / units.beam)
    if unit.is_equivalent(units.Jy / units.sr):
        return (unit * beam_area).to_value(units.Jy)
    if unit.is_equivalent(units.Jy / units.pix) and pixel_area:
        return unit.to(units.Jy / units.pix) * beam_area.value / pixel_area
    if unit.is_equivalent(units.K) and hertz:
        temperature = units.brightness_temperature(hertz * units.Hz, beam_area)
        return (1 * unit).to_value(units.Jy, temperature)
    return math.nan
