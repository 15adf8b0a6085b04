"""Outputs carry the package's name, and only a file that carries it is ever replaced."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from radiomorph import __version__
from radiomorph.core.errors import RadiomorphError, blaming

CREATOR = f"radiomorph {__version__}"
_MARK = re.compile(rb"radiomorph \d+\.\d+\.\d+")
_SEARCHED_BYTES = 1 << 20  # at each end: Parquet and PDF keep their metadata last


def check_output(path: Path, suffixes: Collection[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse an output before any work is done, if writing it would fail or destroy something."""
    with blaming(path):
        if path.suffix.lower() not in suffixes:
            raise RadiomorphError(f"has no known extension. End it in {', '.join(suffixes)}.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise RadiomorphError("is not in a folder that can be written to. Name another.")
        if not path.exists():
            return
        if any(given.exists() and path.samefile(given) for given in inputs):
            raise RadiomorphError("is also an input. Name another file for the output.")
        if not (path.is_file() and (path.stat().st_size == 0 or _is_ours(path))):
            raise RadiomorphError("exists, and is not an earlier result. Name another file.")


def _is_ours(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(_SEARCHED_BYTES)
        stream.seek(max(path.stat().st_size - _SEARCHED_BYTES, 0))
        return bool(_MARK.search(start + stream.read()))
