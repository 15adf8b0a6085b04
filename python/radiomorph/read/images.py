"""Finding and reading cutouts: FITS files, and PNG or JPEG pictures."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.beams import given_beam
from radiomorph.read.coordinates import Coordinates, position_in_name
from radiomorph.read.fits_files import MAX_SIDE, check_size, cutout_in, reading_fits
from radiomorph.read.sky_image import NORTH_UP, SkyImage

FITS_SUFFIX = re.compile(r"\.(fits?|fts)(\.gz|\.fz|\.bz2)?$|\.fz$", re.IGNORECASE)
PICTURE_SUFFIX = re.compile(r"\.(png|jpe?g)$", re.IGNORECASE)
FIRST_PIXEL_ARCSEC = 1.8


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


def read_file(path: Path) -> SkyImage:
    if path.is_dir():
        raise RadiomorphError("holds no FITS, PNG or JPEG files. Give another folder.")
    with path.open("rb") as stream:
        return read_image(stream, path.name)


def read_image(stream: IO[bytes], name: str) -> SkyImage:
    """Read an open file as the format that the extension of its name gives."""
    if FITS_SUFFIX.search(name):
        return _read_fits(stream)
    if PICTURE_SUFFIX.search(name):
        return _picture(_read_picture(stream), name)
    raise RadiomorphError("not named as an image. Give a .fits, .png or .jpg file.")


def _read_picture(stream: IO[bytes]) -> np.ndarray:
    from PIL import Image as Pillow

    try:
        with (
            warnings.catch_warnings(action="ignore", category=Pillow.DecompressionBombWarning),
            Pillow.open(stream, formats=("PNG", "JPEG")) as picture,
        ):
            check_size(picture.height, picture.width)
            if picture.mode.startswith("I"):  # 16 bits, which convert() would clip, not scale
                return np.rint(np.asarray(picture) / 257).astype(np.uint8)
            picture.info.pop("transparency", None)
            return np.asarray(picture.convert("L"))
    except Pillow.UnidentifiedImageError as error:
        raise RadiomorphError("is not a PNG or JPEG inside. Save it again as one.") from error
    except Pillow.DecompressionBombError as error:
        raise RadiomorphError(f"has over {MAX_SIDE} pixels a side. Give a cutout.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise RadiomorphError(f"is damaged or cut short ({error}). Copy it again.") from error


def _read_fits(stream: IO[bytes]) -> SkyImage:
    from astropy.io import fits

    with reading_fits(), fits.open(stream, memmap=False) as hdus:
        return cutout_in(hdus)


def _picture(pixels: np.ndarray, name: str) -> SkyImage:
    """A picture says nothing of the sky, unless it is named as RadioGalaxyDataset's FIRST ones."""
    position = position_in_name(name)
    if position is None:
        return SkyImage(pixels, is_picture=True)
    scale = FIRST_PIXEL_ARCSEC * NORTH_UP
    cards: dict[str, object] = {}
    for axis, kind in enumerate(("RA---TAN", "DEC--TAN")):
        values = kind, position[axis], (pixels.shape[1 - axis] + 1) / 2, scale[axis, axis] / 3600
        keys = (f"{key}{axis + 1}" for key in ("CTYPE", "CRVAL", "CRPIX", "CDELT"))
        cards |= dict(zip(keys, values, strict=True))
    return SkyImage(pixels, True, Coordinates(cards), scale, given_beam("FIRST"))
