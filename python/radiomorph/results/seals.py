"""Two marks that each output holds as plain text, whatever its format.

The seal is a checksum of the rest of the file, and shows that nobody has edited it. The result's id
is the same in all the files of one result, and shows that they belong together.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from radiomorph import __version__

CREATOR = f"radiomorph {__version__}"
DIGITS = 16
UNSEALED = "radiomorph-seal-" + "0" * DIGITS  # ``seal`` fills in the digits
PNG_KEYWORD = "Seal"
_SEAL = re.compile(rb"radiomorph-seal-([0-9a-f]{16})")
_RESULT_ID = re.compile(rb"radiomorph-result-[0-9a-f]{16}")
_SEARCHED_BYTES = 1 << 20  # at each end: Parquet and PDF keep their metadata last
_MAX_SEALS = 8  # that are tried; a table may quote other files' seals
_PNG, _CRC_BYTES = b"\x89PNG", 4


def seal(draft: Path) -> None:
    """Fill in the seal of a finished file."""
    place = next(place for place, digits in _seals(draft) if not int(digits, 16))
    digits = _checksum(draft, place)
    with draft.open("r+b") as stream:
        if stream.read(len(_PNG)) == _PNG:  # whose chunk ends in a CRC of its type and its text
            text = f"tEXt{PNG_KEYWORD}\0{UNSEALED[:-DIGITS]}".encode() + digits
            digits += zlib.crc32(text).to_bytes(_CRC_BYTES)
        stream.seek(place)
        stream.write(digits)


def sealed(text: str) -> str:
    """The same for a table that is printed, so that it can be saved and later replaced."""
    before, _, after = text.partition(UNSEALED)
    start = before + UNSEALED[:-DIGITS]
    digest = hashlib.sha256((start + after).encode(errors="surrogateescape"))
    return start + digest.hexdigest()[:DIGITS] + after


def has_seal(path: Path) -> bool:
    """Whether it began as an output of ours. It may have been edited since."""
    return bool(_seals(path))


def is_unedited(path: Path) -> bool:
    return any(digits == _checksum(path, place) for place, digits in _seals(path)[:_MAX_SEALS])


def result_id(contents: Iterable[bytes]) -> str:
    """It comes from the answers, so a run that is repeated gives the same bytes."""
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return f"radiomorph-result-{digest.hexdigest()[:DIGITS]}"


def result_ids(path: Path) -> set[bytes]:
    """Those that a file holds. It has none if it is older than they are."""
    return {found for _, content in _ends(path) for found in _RESULT_ID.findall(content)}


def _ends(path: Path) -> list[tuple[int, bytes]]:
    """The start and the end of a file, each after its offset."""
    with path.open("rb") as stream:
        start = stream.read(_SEARCHED_BYTES)
        return [(0, start), (stream.seek(path.stat().st_size - len(start)), stream.read())]


def _seals(path: Path) -> list[tuple[int, bytes]]:
    """The offset and the digits of each."""
    found = {
        (offset + match.start(1), match[1])
        for offset, content in _ends(path)
        for match in _SEAL.finditer(content)
    }
    return sorted(found)


def _checksum(path: Path, place: int) -> bytes:
    """Of all but the seal's own digits, and in a PNG the CRC after them."""
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        skipped = DIGITS + (_CRC_BYTES if stream.read(len(_PNG)) == _PNG else 0)
        stream.seek(0)
        for end in (place, path.stat().st_size):
            while part := stream.read(min(max(end - stream.tell(), 0), _SEARCHED_BYTES)):
                digest.update(part)
            stream.seek(place + skipped)
    return digest.hexdigest()[:DIGITS].encode()
