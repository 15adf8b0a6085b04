"""The restoring beam, wherever a file or a user states it."""

import math
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.coordinates import Cards, Position

# The circular restoring beams, in arcsec, of surveys whose cutouts often lack BMAJ.
SURVEY_BEAMS = {"FIRST": 5.4, "NVSS": 45.0, "LOTSS": 6.0, "VLASS": 2.5, "EMU": 15.0, "TGSS": 25.0}
# South of a declination, two of them lengthen from north to south.
TGSS_ROUND_ABOVE = 19.0  # Intema et al. (2017)
FIRST_ROUND_ABOVE, FIRST_SOUTHERN_MAJOR = 4.556, 6.4  # as its catalogue's fluxes bear out
_KEYWORDS = (("BMAJ", "BMIN", "BPA"), ("CLEANBMJ", "CLEANBMN", "CLEANBPA"))  # the second is Obit's


@dataclass(frozen=True)
class Beam:
    """FWHMs in arcsec, and the major axis's angle in degrees east of north."""

    major: float
    minor: float
    angle: float = 0.0
    survey: str = ""  # if only the survey's name was stated

    def at(self, position: Position | None) -> Beam:
        """A named survey's beam in one part of the sky. TGSS's is 25″ / cos(δ − 19°) by 25″."""
        if position is None:
            return self
        declination = position[1]
        if self.survey == "TGSS" and declination < TGSS_ROUND_ABOVE:
            foreshortening = math.cos(math.radians(declination - TGSS_ROUND_ABOVE))
            return Beam(self.major / foreshortening, self.minor)
        if self.survey == "FIRST" and declination < FIRST_ROUND_ABOVE:
            return Beam(FIRST_SOUTHERN_MAJOR, self.minor)
        return self


def stated_beam(cards: Cards, hdus: Iterable[Any] = ()) -> Beam | None:
    """From keywords, else CASA's table of beams, else the history, else the survey's name."""
    for major, minor, angle in _KEYWORDS:
        if width := _arcsec(cards.get(major)):
            turn = cards.get(angle) if isinstance(cards.get(angle), int | float) else 0.0
            return _ellipse(width, _arcsec(cards.get(minor)) or width, turn or 0.0)
    tables = [hdu for hdu in hdus if hdu.name == "BEAMS"]
    history = [line for line in cards.get("HISTORY", ()) if re.search("BMAJ|restoration", line)]
    if (tables or history) and (found := _from_radio_beam(tables, history)):
        return found
    words = re.findall(r"[A-Z]+", str(cards.get("SURVEY", "")).upper())
    return next((given_beam(word) for word in words if word in SURVEY_BEAMS), None)


def given_beam(beam: Any) -> Beam | None:
    """From arcsec, an angle with its unit, a survey's name, or a ``radio_beam.Beam``."""
    if beam is None or isinstance(beam, Beam):
        return beam
    if hasattr(beam, "major"):
        major, minor = (axis.to_value("arcsec") for axis in (beam.major, beam.minor))
        return _ellipse(major, minor, beam.pa.to_value("deg"))
    if (survey := str(beam).upper()) in SURVEY_BEAMS:
        return Beam(SURVEY_BEAMS[survey], SURVEY_BEAMS[survey], survey=survey)
    arcsec = angle_in_arcsec(beam)
    if arcsec is None:
        raise RadiomorphError(
            f"{beam!r} is not a beam. Give arcsec, or one of {', '.join(SURVEY_BEAMS)}."
        )
    return Beam(arcsec, arcsec)


def angle_in_arcsec(angle: Any, unit: str = "arcsec") -> float | None:
    """None unless it is a positive angle. A bare number is in ``unit``."""
    from astropy import units

    try:
        given = units.Quantity(angle)
        arcsec = float((given * units.Unit(unit) if given.unit == "" else given).to_value("arcsec"))
    except TypeError, ValueError:
        return None
    return arcsec if 0 < arcsec < math.inf else None


def _arcsec(card: object) -> float | None:
    if isinstance(card, float):
        return 3600 * card if card > 0 else None
    return None if card is None else angle_in_arcsec(card, "deg")


def _ellipse(major: float, minor: float, angle: float) -> Beam:
    return Beam(major, minor, angle) if major >= minor else Beam(minor, major, angle + 90)


def _from_radio_beam(tables: list[Any], history: list[str]) -> Beam | None:
    import radio_beam  # which takes half a second

    with warnings.catch_warnings(action="ignore"):
        for table in tables:
            return given_beam(radio_beam.Beams.from_fits_bintable(table).largest_beam())
        for line in reversed(history):
            try:
                found = radio_beam.Beam.from_fits_history({"HISTORY": [line.replace("=", "= ")]})
            except ValueError, IndexError:  # a line that only mentions the beam
                continue
            if found is not None and found.major > 0:
                return given_beam(found)
    return None
