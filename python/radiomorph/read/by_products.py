"""Recognising by their names the files that an imager or a source finder writes beside an image."""

import re
from bisect import bisect_left
from collections.abc import Collection
from pathlib import Path

from radiomorph.read.images import image_stem

# The prefix that the files share, then an ending of WSClean's, CASA's or PyBDSF's.
_BY_PRODUCT = re.compile(
    r"(?P<prefix>.+?)[-._]"
    r"(psf|dirty|model|resid|residual|alpha|beta|mask|weight|sumwt|(image[._])?tt[1-9])"
    r"([-._](tt\d|error|pb|pbcor|subim|gaus))*",
    re.IGNORECASE,
)
_CORRECTED = ("-pb", ".pbcor")  # endings of an image with the primary beam taken out


def by_products(paths: Collection[Path]) -> dict[Path, Path]:
    """Each file that is not to be surveyed, with the one among them that takes its place.

    A name counts only beside an image of the same prefix, so a lone ``field-alpha.fits`` is sky.
    """
    stems = {path: str(path.with_name(image_stem(path))) for path in paths}
    images = {stem: path for path, stem in stems.items() if not _BY_PRODUCT.fullmatch(stem)}
    ordered, found = sorted(images), {}
    for path, stem in stems.items():
        if match := _BY_PRODUCT.fullmatch(stem):
            prefix = match["prefix"]
            start = bisect_left(ordered, prefix)
            end = bisect_left(ordered, prefix + "\U0010ffff")
            wanted = [name for name in ordered[start:end] if _is_image_of(name, prefix)]
        else:
            wanted = [stem + ending for ending in _CORRECTED if stem + ending in images]
        if wanted:
            found[path] = images[wanted[0]]
    return found


def _is_image_of(stem: str, prefix: str) -> bool:
    return stem == prefix or stem[len(prefix) + 1 :].lower().startswith("image")
