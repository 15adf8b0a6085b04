"""The one guard on outputs: only an earlier result that nobody has edited is ever replaced.

A result holds a seal, which is a checksum of the rest of the file. Plots and tables that have no
place for one are known by their creator or their header.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from radiomorph import __version__
from radiomorph.core.errors import RadiomorphError, blaming

CREATOR = f"radiomorph {__version__}"
UNSEALED = "radiomorph-seal-" + "0" * 16  # ``seal`` fills in the digits
_SEAL = re.compile(rb"radiomorph-seal-([0-9a-f]{16})")
_BY_CREATOR = re.compile(rb"(?i)creator(\W|value|cc:Agent|dc:title){1,40}radiomorph \d+\.\d+\.\d+")
_BY_HEADER = re.compile(
    rb"(.*,status,(.*,)?creator,model(,prior)?|file,label,confidence,status,fr1vsfr2_FRI,.*,error)\r\n"
)
_SEARCHED_BYTES = 1 << 20  # at each end: Parquet and PDF keep their metadata last


def check_output(path: Path, suffixes: Collection[str] = (), inputs: Iterable[Path] = ()) -> None:
    """Refuse an output before any work is done, if writing it would fail or destroy something."""
    with blaming(path):
        if suffixes and path.suffix.lower() not in suffixes:
            raise RadiomorphError(f"has no known extension. End it in {', '.join(suffixes)}.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise RadiomorphError("is not in a folder that can be written to. Name another.")
        if not path.exists():
            return
        if any(given.exists() and path.samefile(given) for given in inputs):
            raise RadiomorphError("is also an input. Name another file for the output.")
        if not (path.is_file() and (path.stat().st_size == 0 or _is_unedited_result(path))):
            raise RadiomorphError(
                "exists, and is not an earlier result as radiomorph wrote it. "
                "Move it away, or name another output."
            )


def seal(draft: Path) -> None:
    """Fill in the seal of a finished file, if it has one."""
    if (place := _seal_place(draft)) is not None:
        digits = _checksum(draft, place)
        with draft.open("r+b") as stream:
            stream.seek(place)
            stream.write(digits)


def _is_unedited_result(path: Path) -> bool:
    if (place := _seal_place(path)) is not None:
        with path.open("rb") as stream:
            stream.seek(place)
            return stream.read(16) == _checksum(path, place)
    (_, start), (_, end) = _ends(path)
    if path.suffix.lower() in (
        ".png",
        ".pdf",
        ".svg",
        ".fits",
        ".fit",
        ".ecsv",
        ".vot",
        ".parquet",
    ):
        return bool(_BY_CREATOR.search(start) or _BY_CREATOR.search(end))
    return bool(_BY_HEADER.match(start))


def _ends(path: Path) -> list[tuple[int, bytes]]:
    with path.open("rb") as stream:
        start = stream.read(_SEARCHED_BYTES)
        return [(0, start), (stream.seek(max(path.stat().st_size - len(start), 0)), stream.read())]


def _seal_place(path: Path) -> int | None:
    found = ((offset, _SEAL.search(content)) for offset, content in _ends(path))
    return next((offset + match.start(1) for offset, match in found if match), None)


def _checksum(path: Path, place: int) -> bytes:
    """Of all but the seal's own digits."""
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        for end in (place, path.stat().st_size):
            while part := stream.read(min(end - stream.tell(), _SEARCHED_BYTES)):
                digest.update(part)
            stream.seek(place + 16)
    return digest.hexdigest()[:16].encode()
