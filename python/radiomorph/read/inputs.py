"""The many things that Python users hold an image in."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.fits_files import check_size, cutout_in, image_in, reading_fits, sky_hdu
from radiomorph.read.images import expand, read_file
from radiomorph.read.sky_image import SkyImage

_HDUS = (fits.PrimaryHDU, fits.ImageHDU, fits.CompImageHDU)
_BEAM_AND_UNIT = ("BMAJ", "BMIN", "BPA", "CLEANB", "HISTORY", "SURVEY", "BUNIT", "RESTFR")


def named_inputs(inputs: Any) -> list[tuple[str, Any]]:
    """Each single image among the inputs, with its path or its place as its name."""
    given = singles(inputs)
    images = (one for item in given for one in (expand(item) if isinstance(item, Path) else [item]))
    return [
        (str(item) if isinstance(item, Path) else f"image {number}", item)
        for number, item in enumerate(images)
    ]


def paths_among(given: Iterable[Any]) -> list[Path]:
    return [Path(each) for each in given if isinstance(each, str | os.PathLike)]


def as_image(item: Any, is_cutout: bool = True) -> SkyImage:
    """An array of 8-bit integers is a picture. Only a cutout's size is limited."""
    if isinstance(item, SkyImage):
        return item
    if isinstance(item, Path):
        return read_file(item)
    if callable(item):  # which reads the image when it is needed
        return item()
    if isinstance(item, (fits.HDUList, *_HDUS)):
        hdus = item if isinstance(item, fits.HDUList) else [item]
        with reading_fits():
            return cutout_in(hdus) if is_cutout else image_in(hdus, sky_hdu(hdus))
    has_wcs = hasattr(item, "wcs")  # a Cutout2D, or any NDData
    values = item.data if has_wcs else item
    if (
        not isinstance(values, np.ndarray)
        or values.squeeze().ndim != 2
        or values.dtype.kind not in "fiu"
    ):
        raise RadiomorphError("is not an image. Give a path, an HDU, a 2-D array or a Cutout2D.")
    mask = np.ma.getmask(values) if getattr(item, "mask", None) is None else item.mask
    pixels = np.ma.array(np.asarray(values), mask=mask).squeeze()
    if is_cutout:
        check_size(*pixels.shape)
    if pixels.dtype == np.uint8 and not has_wcs:
        return SkyImage(pixels.filled(0), is_picture=True)
    with reading_fits():
        filled = np.ma.filled(pixels.astype(np.float32), np.nan)
        hdu = fits.PrimaryHDU(filled, _header_of(item, getattr(values, "unit", None)))
        image = image_in([hdu], hdu, filled)
    return image.described(beam=getattr(item, "beam", None))


def _header_of(item: Any, unit: Any) -> fits.Header:
    """An object's WCS and unit, and what its metadata says of the beam."""
    wcs, meta = getattr(item, "wcs", None), getattr(item, "meta", None) or {}
    sky = wcs.celestial if wcs is not None and wcs.has_celestial else None
    header = fits.Header() if sky is None else sky.to_header(relax=True)  # which keeps SIP
    for key, value in meta.items():
        if str(key).upper().startswith(_BEAM_AND_UNIT) and isinstance(value, str | int | float):
            header[key] = value
    if unit := getattr(item, "unit", None) or unit:
        header["BUNIT"] = str(unit)
    return header


def singles(inputs: Any) -> Iterator[Any]:
    """Each path or image in a nest of lists and stacks."""
    if isinstance(inputs, str | os.PathLike):
        yield Path(inputs)
    elif isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "UO":
        yield from inputs if inputs.squeeze().ndim == 3 else [inputs]
    elif isinstance(inputs, Iterable) and not isinstance(inputs, fits.HDUList | bytes):
        for each in inputs:
            yield from singles(each)
    else:
        yield inputs
