"""What a FITS header says of the sky: its coordinates and its beam."""

import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.images import Image
from radiomorph.read.tables import Position

# The circular restoring beams, in arcsec, of surveys whose cutouts often lack BMAJ.
SURVEY_BEAMS = {"FIRST": 5.4, "NVSS": 45.0, "LOTSS": 6.0, "VLASS": 2.5, "EMU": 15.0, "TGSS": 25.0}

_AXIS_CARD = re.compile(r"(CTYPE|CRVAL|CRPIX|CDELT|CUNIT|CROTA|CD|PC|PV)0*(\d)(?:_?0*(\d+))?")
_FRAME_CARDS = ("RADESYS", "RADECSYS", "EQUINOX", "EPOCH", "LONPOLE", "LATPOLE")
_DATASET_NAME = re.compile(r"(\d+(?:\.\d+)?)_(-?\d+(?:\.\d+)?)_\d_\w+\.png", re.IGNORECASE)
_AIPS_BEAM = re.compile(r"BMAJ=\s*(\d\.\d+E-\d+)\s*BMIN=\s*(\d\.\d+E-\d+)\s*BPA=\s*(-?\d+\.?\d*)")


def sky_wcs(header: Mapping[str, Any], axes: tuple[int, ...] = (1, 2)) -> Any:
    """The astropy WCS of the two sky axes alone, so that other axes' cards cannot break it."""
    from astropy.io import fits
    from astropy.wcs import WCS

    try:
        with warnings.catch_warnings(action="ignore"):
            wcs = WCS(fits.Header(_sky_cards(header, axes)))
            wcs.pixel_to_world(0, 0).icrs  # noqa: B018  (it fails where the frame is unknown)
    except (ValueError, AttributeError, TypeError) as error:
        raise RadiomorphError("has no usable sky coordinates. Give an image with a WCS.") from error
    return wcs


def position_of(image: Image, name: str) -> Position | None:
    """Where an image is centred, from its WCS or from a name in the data set's style."""
    return _centre_position(image) if image.is_raw else position_in_name(name)


def _centre_position(image: Image) -> Position | None:
    """The ICRS position of a raw image's centre, or None if its header does not give one."""
    from astropy.wcs import Wcsprm

    middle = [(length - 1) / 2 for length in reversed(image.pixels.shape)]
    try:
        with warnings.catch_warnings(action="ignore"):
            cards = _sky_cards(image.header, image.axes)
            if not cards.get("CTYPE1"):
                return None
            # J2000 needs no change of frame, and wcslib alone is twenty times faster.
            plain = Wcsprm("".join(_card(*pair) for pair in cards.items()).encode())
            plain.unitfix()
            plain.set()
            is_j2000 = plain.radesys == "ICRS" or (plain.radesys, plain.equinox) == ("FK5", 2000)
            if plain.lngtyp == "RA" and is_j2000:
                ra, dec = plain.p2s([middle], 0)["world"][0, [plain.lng, plain.lat]]
            else:
                sky = sky_wcs(image.header, image.axes).pixel_to_world(*middle).icrs
                ra, dec = sky.ra.deg, sky.dec.deg
    except (ValueError, RadiomorphError):
        return None
    return (float(ra) % 360, float(dec)) if math.isfinite(ra + dec) else None


def unit_vectors(positions: Any) -> np.ndarray:
    ra, dec = np.radians(np.reshape(positions, (-1, 2))).T
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=1)


def position_in_name(path: str) -> Position | None:
    """RadioGalaxyDataset names its files RA_DEC_LABEL_CATALOGUE.png."""
    match = _DATASET_NAME.fullmatch(path.rpartition("/")[2])
    return (float(match[1]), float(match[2])) if match else None


def beam_ellipse(header: Any) -> tuple[float, float, float] | None:
    """Major and minor FWHM in arcsec and the angle east of north in degrees.

    They come from BMAJ, else from the history that AIPS writes, else from a survey's name.
    """
    major, minor, angle = (header.get(key) for key in ("BMAJ", "BMIN", "BPA"))
    if not _is_positive(major) and (found := _AIPS_BEAM.findall(str(header.get("HISTORY", "")))):
        major, minor, angle = map(float, found[-1])
    if _is_positive(major):
        turn = angle if isinstance(angle, int | float) else 0.0
        return 3600 * major, 3600 * (minor if _is_positive(minor) else major), turn
    words = re.findall(r"[A-Z]+", str(header.get("SURVEY", "")).upper())
    return next(((SURVEY_BEAMS[w], SURVEY_BEAMS[w], 0.0) for w in words if w in SURVEY_BEAMS), None)


def given_beam(beam: float | str | None) -> tuple[float, float, float] | None:
    """As ``beam_ellipse``, from a user's arcsec or name of a survey."""
    if beam is None:
        return None
    try:
        arcsec = SURVEY_BEAMS.get(str(beam).upper()) or float(beam)
    except ValueError:
        arcsec = math.nan
    if not 0 < arcsec < math.inf:
        raise RadiomorphError(
            f"{beam!r} is not a beam. Give arcsec, or one of {', '.join(SURVEY_BEAMS)}."
        )
    return arcsec, arcsec, 0.0


def beam_arcsec(header: Any) -> float | None:
    """The FWHM of a round beam with the same area."""
    ellipse = beam_ellipse(header)
    return math.sqrt(ellipse[0] * ellipse[1]) if ellipse else None


def _card(key: str, value: object) -> str:
    return f"{key:8}= {repr(value) if isinstance(value, str) else str(value).upper()}".ljust(80)


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and value > 0


def _sky_cards(header: Mapping[str, Any], axes: tuple[int, ...]) -> dict[str, Any]:
    """The WCS cards of two axes, renumbered as 1 and 2."""
    from astropy.io.fits import VerifyError

    numbers = {str(axis): number for number, axis in enumerate(axes, start=1)}
    keys = {}
    for key in header.keys():  # noqa: SIM118  (astropy's is faster than iterating)
        if key in _FRAME_CARDS:
            keys[key] = key
        elif (match := _AXIS_CARD.fullmatch(key)) and match[2] in numbers:
            kind, first, second = match[1], numbers[match[2]], match[3]
            if second is None:
                keys[key] = f"{kind}{first}"
            elif kind == "PV" or second in numbers:
                keys[key] = f"{kind}{first}_{second if kind == 'PV' else numbers[second]}"
    try:
        values = {renamed: header[key] for key, renamed in keys.items()}
    except VerifyError as error:
        raise RadiomorphError("has a coordinate card that cannot be read. Correct it.") from error
    return {key: value for key, value in values.items() if isinstance(value, str | int | float)}
