"""Finding and reading cutouts: raw FITS, and PNG or JPEG pictures that are already clipped."""

import math
import re
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from radiomorph.core.errors import RadiomorphError

FITS_SUFFIX = re.compile(r"\.(fits?|fts)(\.gz|\.fz|\.bz2)?$|\.fz$", re.IGNORECASE)
PICTURE_SUFFIX = re.compile(r"\.(png|jpe?g)$", re.IGNORECASE)
MAX_SIDE = 4096  # ours: pixels; far above any cutout, and 64 MB as float32
MIN_SIDE = 32  # ours: fewer pixels give no usable estimate of the noise

_NOT_SKY_AXES = ("FREQ", "STOKES", "VELO", "VRAD", "VOPT", "FELO", "WAVE")
_ARCSEC_IN = {"deg": 3600.0, "arcmin": 60.0, "arcsec": 1.0, "mas": 1e-3, "rad": 206264.806}


@dataclass(frozen=True)
class Image:
    """One plane of pixels, with rows in the order of the file."""

    pixels: np.ndarray
    header: Any = None  # the FITS header; None for a picture
    pixel_arcsec: tuple[float, ...] = ()  # along each axis; empty if the file does not say
    axes: tuple[int, ...] = (1, 2)  # the header's numbers for the columns and the rows

    @property
    def is_raw(self) -> bool:
        return self.header is not None


def is_image_name(name: str) -> bool:
    return bool(FITS_SUFFIX.search(name) or PICTURE_SUFFIX.search(name))


def image_stem(path: Path) -> str:
    """The file's name less its extension, where ``.fits.gz`` counts as one extension."""
    return FITS_SUFFIX.sub("", path.name) if FITS_SUFFIX.search(path.name) else path.stem


def images_under(folder: Path) -> Iterator[Path]:
    """Every image in a folder and its subfolders, sorted, leaving out hidden ones."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from images_under(path)
        elif is_image_name(path.name):
            yield path


def expand(path: Path) -> list[Path]:
    """A folder's images, or the path itself. A folder with none stays, to be reported in turn."""
    return (list(images_under(path)) if path.is_dir() else []) or [path]


def read_file(path: Path) -> Image:
    if path.is_dir():
        raise RadiomorphError("holds no FITS, PNG or JPEG files. Give another folder.")
    with path.open("rb") as stream:
        return read_image(stream, path.name)


def read_image(stream: IO[bytes], name: str) -> Image:
    """Read an open file as the format that the extension of its name gives."""
    if FITS_SUFFIX.search(name):
        return _read_fits(stream)
    if PICTURE_SUFFIX.search(name):
        return _read_picture(stream)
    raise RadiomorphError("not named as an image. Give a .fits, .png or .jpg file.")


def check_size(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE or min(height, width) < MIN_SIDE:
        raise RadiomorphError(
            f"is {width}×{height} pixels, but a cutout has {MIN_SIDE} to {MAX_SIDE} a side. "
            "Cut 300×300 pixels around the source, or give a mosaic to radiomorph survey."
        )


def _read_picture(stream: IO[bytes]) -> Image:
    from PIL import Image as Pillow

    try:
        with (
            warnings.catch_warnings(action="ignore", category=Pillow.DecompressionBombWarning),
            Pillow.open(stream, formats=("PNG", "JPEG")) as picture,
        ):
            check_size(picture.height, picture.width)
            if picture.mode.startswith("I"):  # 16 bits, which convert() would clip, not scale
                return Image(np.rint(np.asarray(picture) / 257).astype(np.uint8))
            picture.info.pop("transparency", None)
            return Image(np.asarray(picture.convert("L")))
    except Pillow.UnidentifiedImageError as error:
        raise RadiomorphError("is not a PNG or JPEG inside. Save it again as one.") from error
    except Pillow.DecompressionBombError as error:
        raise RadiomorphError(f"has over {MAX_SIDE} pixels a side. Give a cutout.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise RadiomorphError(f"is damaged or cut short ({error}). Copy it again.") from error


def _read_fits(stream: IO[bytes]) -> Image:
    from astropy.io import fits

    with reading_fits(), fits.open(stream, memmap=False) as hdus:
        return image_of(first_image(hdus))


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


def first_image(hdus: Any) -> Any:
    hdu = next((h for h in hdus if h.is_image and len(getattr(h, "shape", ())) > 1), None)
    if hdu is None:
        raise RadiomorphError("holds no image, or is cut short. Give a FITS image.")
    return hdu


def image_of(hdu: Any) -> Image:
    """A cutout's HDU as an image. Its size is checked before any pixel is read."""
    axes = sky_axes(hdu.header, hdu.shape)
    check_size(*(hdu.shape[-axis] for axis in reversed(axes)))
    pixels = np.squeeze(hdu.data).astype(np.float32)
    return Image(pixels, hdu.header, _pixel_arcsec(hdu.header, axes), axes)


def sky_axes(header: Mapping[str, Any], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The FITS numbers of the image's two long axes."""
    long = tuple(axis for axis, length in enumerate(reversed(shape), start=1) if length != 1)
    if len(long) > 2:
        size = "×".join(map(str, reversed(shape)))
        raise RadiomorphError(f"is a cube ({size}). Save one plane, or its mean, as an image.")
    kinds = [str(header.get(f"CTYPE{axis}", "")).upper() for axis in long]
    if len(long) < 2 or any(kind.startswith(_NOT_SKY_AXES) for kind in kinds):
        raise RadiomorphError("does not have two sky axes. Give an image of the sky.")
    return long


def _pixel_arcsec(header: Mapping[str, Any], axes: tuple[int, ...]) -> tuple[float, ...]:
    """Column lengths of the CD matrix, or of CDELT × PC (Greisen & Calabretta 2002).

    astropy.wcs would give the same, but importing it doubles the time to classify one image.
    """
    has_cd = any(f"CD{i}_{j}" in header for i in axes for j in axes)
    has_pc = any(f"PC{i}_{j}" in header for i in axes for j in axes)
    if not (has_cd or has_pc or any(f"CDELT{i}" in header for i in axes)):
        return ()

    def step(i: int, j: int) -> float:
        unit = str(header.get(f"CUNIT{i}", "")).strip().lower()
        arcsec = next((n for name, n in _ARCSEC_IN.items() if unit.startswith(name)), 3600.0)
        if has_cd and not has_pc:
            return arcsec * float(header.get(f"CD{i}_{j}", 0))
        return arcsec * float(header.get(f"CDELT{i}", 1)) * float(header.get(f"PC{i}_{j}", i == j))

    return tuple(math.hypot(*(step(i, j) for i in axes)) for j in axes)
