"""The many things that Python users hold an image in."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.images import (
    Image,
    check_size,
    expand,
    first_image,
    image_of,
    read_file,
    reading_fits,
)

_HDUS = (fits.PrimaryHDU, fits.ImageHDU, fits.CompImageHDU)


def named_inputs(inputs: Any) -> list[tuple[str, Any]]:
    """Each single image among the inputs, with its path or its place as its name."""
    return [
        (str(item) if isinstance(item, Path) else f"image {number}", item)
        for number, item in enumerate(_singles(inputs))
    ]


def as_image(item: Any) -> Image:
    """An array of 8-bit integers is a clipped picture, and any other array is raw."""
    if isinstance(item, Image):
        return item
    if isinstance(item, Path):
        return read_file(item)
    if isinstance(item, (fits.HDUList, *_HDUS)):
        with reading_fits():
            return image_of(first_image(item if isinstance(item, fits.HDUList) else [item]))
    has_wcs = hasattr(item, "wcs")  # a Cutout2D, or any NDData
    values = item.data if has_wcs else item
    if (
        not isinstance(values, np.ndarray)
        or values.squeeze().ndim != 2
        or values.dtype.kind not in "fiu"
    ):
        raise RadiomorphError("is not an image. Give a path, an HDU, a 2-D array or a Cutout2D.")
    pixels = np.ma.array(np.asarray(values), mask=np.ma.getmask(values)).squeeze()
    check_size(*pixels.shape)
    if pixels.dtype == np.uint8:
        return Image(pixels.filled(0))
    wcs = item.wcs if has_wcs else None
    header = wcs.celestial.to_header() if wcs is not None and wcs.has_celestial else None
    with reading_fits():
        return image_of(fits.PrimaryHDU(np.ma.filled(pixels.astype(np.float32), np.nan), header))


def _singles(inputs: Any) -> Iterator[Any]:
    if isinstance(inputs, str | os.PathLike):
        yield from expand(Path(inputs))
    elif isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "UO":
        yield from inputs if inputs.squeeze().ndim == 3 else [inputs]
    elif isinstance(inputs, Iterable) and not isinstance(inputs, fits.HDUList | bytes):
        for each in inputs:
            yield from _singles(each)
    else:
        yield inputs
