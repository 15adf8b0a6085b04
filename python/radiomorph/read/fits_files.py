"""FITS images: which HDU is the sky, what its header says, and its pixels, whole or in parts."""

import bz2
import gzip
import re
import shutil
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.beams import stated_beam
from radiomorph.read.coordinates import Cards, Coordinates, pixel_matrix, sky_cards
from radiomorph.read.sky_image import SkyImage

MAX_SIDE = 4096  # ours: pixels; far above any cutout, and 64 MB as float32
MIN_SIDE = 16  # ours: fewer pixels give no usable estimate of the noise
_NOT_SKY_AXES = ("FREQ", "STOKES", "VELO", "VRAD", "VOPT", "FELO", "WAVE")
_OBIT_AXES = ("SPECLNMF", "SPECLOGF")  # intensity, then spectral index, and so on
_NOT_SKY = re.compile(
    r"(?i)(?<![a-z])(rms|noise|weights?|wht|i?var(iance)?|err(or)?|uncert|mask"
    r"|psf|alpha|spix|spectral.?index)\b"
)
_USED_CARDS = re.compile(r"C[A-Z]|P[CV]|B[MPU]|RA?[DE]|E[QP]|L[OA][NT]POLE|SURVEY|FREQ|[AB]_|D2IM")
_POLARISED = {2.0: "Q", 3.0: "U", 4.0: "V"}
_PACKED = {".gz": gzip.open, ".bz2": bz2.open}


class NotSkyError(RadiomorphError):
    """The file is sound, but holds a table, or a map of something other than the sky."""


class UnseenFileError(RadiomorphError):
    """A mosaic that was opened is not there for the process that reads it."""


@dataclass(frozen=True)
class StoredPixels:
    """A box of an image on disk. The file is opened for each read, so none stays in memory."""

    path: Path
    rows: range
    columns: range

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), len(self.columns)

    def __getitem__(self, box: tuple[slice, slice]) -> StoredPixels:
        return replace(self, rows=self.rows[box[0]], columns=self.columns[box[1]])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        from astropy.io import fits

        if not self.path.exists():
            raise UnseenFileError(
                f"{self.path}: has gone, or a cluster's worker cannot see it. Put the mosaics "
                "where all workers can, and the output too if they are gzipped."
            )
        with reading_fits(), fits.open(self.path) as hdus:
            hdu = sky_hdu(hdus)
            spans = (slice(span.start, span.stop) for span in (self.rows, self.columns))
            index = tuple(next(spans) if length > 1 else 0 for length in hdu.shape)
            is_scaled = (hdu.header.get("BSCALE", 1), hdu.header.get("BZERO", 0)) != (1, 0)
            is_coded = is_scaled or "BLANK" in hdu.header or isinstance(hdu, fits.CompImageHDU)
            return np.array((hdu.section if is_coded else hdu.data)[index], dtype=np.float32)


@contextmanager
def reading_fits() -> Iterator[None]:
    """Quieten astropy, and turn the many errors that a damaged file can raise into one."""
    from astropy.io import fits
    from astropy.io.fits.hdu.compressed._compression import CfitsioException
    from astropy.utils.exceptions import AstropyWarning

    damage = (OSError, EOFError, ValueError, TypeError, LookupError, AttributeError, zlib.error)
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            yield
    except (*damage, fits.VerifyError, CfitsioException) as error:
        cause = str(error).split(". ")[0]
        raise RadiomorphError(
            f"is cut short, damaged or not FITS ({cause}). Copy or download it again."
        ) from error


def sky_hdu(hdus: Any) -> Any:
    """The first image that is not named as a map of something else, such as the noise."""
    names = []
    for hdu in hdus:
        if hdu.is_image and len(getattr(hdu, "shape", ())) > 1:
            names.append(f"{hdu.name} {hdu.header.get('BTYPE', '')}".strip())
            if not _NOT_SKY.search(names[-1]):
                return hdu
    if names:
        raise NotSkyError(f"holds only {', '.join(names)}. Give the image of the sky.")
    raise NotSkyError("holds no image, or is cut short. Give a FITS image.")


def cutout_in(hdus: Any) -> SkyImage:
    """Its size is checked before any pixel is read."""
    hdu = sky_hdu(hdus)
    check_size(*_plane(hdu))
    return image_in(hdus, hdu)


def image_in(hdus: Any, hdu: Any, pixels: Any = None) -> SkyImage:
    cards = _cards(hdu.header)
    if hdu is not hdus[0]:  # an extension may leave its beam and unit to the primary header
        cards = {k: v for k, v in _cards(hdus[0].header).items() if k[0] in "BHS"} | cards
    stokes = _axis_of(cards, ("STOKES",))
    if stokes and (name := _POLARISED.get(_plane_value(cards, stokes) or 0)):
        raise NotSkyError(f"holds Stokes {name}. Give the image of total intensity.")
    wcs = sky_cards(cards, _sky_axes(cards, hdu.shape))
    return SkyImage(
        np.squeeze(hdu.data).astype(np.float32) if pixels is None else pixels,
        coordinates=Coordinates(wcs) if wcs.get("CTYPE1") and wcs.get("CTYPE2") else None,
        scale=pixel_matrix(wcs),
        beam=stated_beam(cards, hdus),
        unit=str(cards.get("BUNIT", "")).strip(),
        frequency=_frequency(cards),
    )


def open_mosaic(path: Path, scratch: Path) -> SkyImage:
    """Read only the header. A gzipped file is unpacked in ``scratch``, to allow seeking."""
    from astropy.io import fits

    path.open("rb").close()
    with reading_fits():
        stored = _unpacked(path, scratch).absolute()
        with fits.open(stored) as hdus:
            hdu = sky_hdu(hdus)
            image = image_in(hdus, hdu, StoredPixels(stored, *map(range, _plane(hdu))))
    np.asarray(image.pixels[-1:, -1:])  # fails if the file is cut short
    return image


def check_size(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE or min(height, width) < MIN_SIDE:
        raise RadiomorphError(
            f"is {width}×{height} pixels, but a cutout has {MIN_SIDE} to {MAX_SIDE} a side. "
            "Cut 300×300 pixels around the source, or give a mosaic to radiomorph survey."
        )


def _plane(hdu: Any) -> tuple[int, ...]:
    """The lengths of the image's two long axes."""
    long = tuple(length for length in hdu.shape if length != 1)
    if len(long) > 2:
        size = "×".join(map(str, reversed(hdu.shape)))
        axis = _axis_of(_cards(hdu.header), _OBIT_AXES) or _axis_of(_cards(hdu.header), ("STOKES",))
        if axis and hdu.header.get(f"NAXIS{axis}", 1) > 1:
            raise RadiomorphError(
                f"is a cube ({size}) whose planes are different quantities. "
                "Save its first plane, the total intensity, as an image."
            )
        raise RadiomorphError(f"is a cube ({size}). Save one plane, or its mean, as an image.")
    if len(long) < 2:
        raise RadiomorphError("does not have two sky axes. Give an image of the sky.")
    return long


def _sky_axes(cards: Cards, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The FITS numbers of the image's two long axes."""
    long = tuple(axis for axis, length in enumerate(reversed(shape), start=1) if length != 1)
    if any(str(cards.get(f"CTYPE{axis}", "")).upper().startswith(_NOT_SKY_AXES) for axis in long):
        raise RadiomorphError("does not have two sky axes. Give an image of the sky.")
    return long


def _cards(header: Any) -> dict[str, Any]:
    """The values that matter here. A card that breaks the standard is read as text."""
    from astropy.io.fits import VerifyError

    found: dict[str, Any] = {}
    for card in header.cards:
        if card.keyword == "HISTORY":
            found.setdefault("HISTORY", []).append(str(card.value))
        elif _USED_CARDS.match(card.keyword) and card.keyword != "COMMENT":
            try:
                value = card.value
            except VerifyError:
                card.verify("silentfix+ignore")
                value = card.value
            if isinstance(value, str | int | float):
                found.setdefault(card.keyword, value)
    return found


def _frequency(cards: Cards) -> float | None:
    """In Hz."""
    from astropy import units

    if axis := _axis_of(cards, ("FREQ", *_OBIT_AXES)):
        name = str(cards.get(f"CUNIT{axis}") or "Hz").replace("HZ", "Hz")
        unit, value = units.Unit(name, parse_strict="silent"), _plane_value(cards, axis)
        if unit.is_equivalent(units.Hz) and value:
            return value * unit.to(units.Hz)
    given = (cards.get(key) for key in ("RESTFRQ", "RESTFREQ", "FREQ"))
    return next((hertz for hertz in given if isinstance(hertz, int | float) and hertz > 0), None)


def _axis_of(cards: Cards, kinds: tuple[str, ...]) -> int | None:
    """The FITS number of the first axis of some kinds."""
    types = {axis: str(cards.get(f"CTYPE{axis}", "")).upper() for axis in range(1, 6)}
    return next((axis for axis, kind in types.items() if kind.startswith(kinds)), None)


def _plane_value(cards: Cards, axis: int) -> float | None:
    """At an axis's one pixel: CRVAL + (1 − CRPIX) × step (Greisen & Calabretta 2002)."""
    value, reference = cards.get(f"CRVAL{axis}"), cards.get(f"CRPIX{axis}", 1)
    try:
        step = cards.get(f"CDELT{axis}", 1) * cards.get(f"PC{axis}_{axis}", 1)
        return float(value + (1 - reference) * cards.get(f"CD{axis}_{axis}", step))
    except TypeError:  # a card is missing, or is text
        return None


def _unpacked(path: Path, scratch: Path) -> Path:
    unpack: Any = _PACKED.get(path.suffix.lower())
    if unpack is None:
        return path
    scratch.mkdir(parents=True, exist_ok=True)
    with unpack(path) as packed, (scratch / path.stem).open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return scratch / path.stem
