"""FIRST cutouts for a list of positions or names, through astroquery."""

import io
import os
import re
import time
from collections.abc import Callable, Mapping
from http.client import HTTPException
from pathlib import Path

from astropy import units
from astropy.coordinates import SkyCoord
from astropy.coordinates.name_resolve import NameResolveError
from astropy.table import Table

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError, blaming, needing_extra
from radiomorph.core.progress import Log
from radiomorph.read.images import read_image
from radiomorph.read.tables import (
    MissingColumnsError,
    Row,
    column_keys,
    read_lines,
    read_rows,
    read_text,
)
from radiomorph.results.seals import CREATOR
from radiomorph.results.spreadsheet import as_csv

SIZE_ARCMIN = 9  # 300 of FIRST's pixels
PAUSE_SECONDS, TRIES = 1.0, 4  # ours: between requests, doubling with each failure
MAX_FAILURES = 3  # ours: sources in a row for which the server never answered
INDEX = "cutouts.csv"
_KEPT = ("name", "label", "frtype", "shape", "sure", "ra", "dec")


class _UnreachableError(RadiomorphError):
    """Worth trying again."""


def fetch(
    targets: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    server: str | None = None,
    pause: float = PAUSE_SECONDS,
    say: Log = lambda _: None,
) -> Table:
    """Download a FIRST cutout for each target that the folder does not hold yet.

    Parameters
    ----------
    targets : path
        A list of positions, or of names for Sesame to resolve.
    folder : path
        Its ``cutouts.csv`` lists all that was ever fetched there, with any labels.
    server : str, optional
        The URL of a mirror.
    pause : float
        Seconds between requests.
    say : callable
        Takes each line of progress.

    Returns
    -------
    astropy.table.Table
        One row a target, with its ``file`` or its ``error``.

    Examples
    --------
    >>> radiomorph.fetch("targets.csv", "cutouts/")  # doctest: +SKIP
    """
    with needing_extra("fetch"):
        import astroquery  # noqa: F401
    if not 0 <= pause <= 3600:
        raise RadiomorphError(f"cannot pause for {pause} seconds. Give 0 to 3,600.")
    folder, rows = Path(folder), _read_targets(Path(targets))
    index = _read_index(folder / INDEX)
    ready_at, failures, results = 0.0, 0, []

    def politely[Answer](request: Callable[[], Answer]) -> Answer:
        nonlocal ready_at
        for attempt in range(TRIES):
            time.sleep(max(ready_at - time.monotonic(), 0))
            wait = pause
            try:
                return request()
            except _UnreachableError as error:
                wait, last = pause * 2 ** (attempt + 1), error
            finally:
                ready_at = time.monotonic() + wait
        raise last

    for number, row in enumerate(rows, start=1):
        file, error = "", ""
        try:
            file = _fetch_one(row, folder, server, politely, failures)
            if failures < MAX_FAILURES:  # after that, a file from the cache proves nothing
                failures = 0
        except RadiomorphError as failure:
            error, failures = str(failure), failures + isinstance(failure, _UnreachableError)
        say(f"{number}/{len(rows)} {file or f'line {row.line} failed: {error}'}")
        results.append({"file": file, "error": error, **_kept(row.cells)})
    for result in filter(lambda result: result["file"], results):
        stated = {key: cell for key, cell in result.items() if cell and key != "error"}
        index[result["file"]] = index.get(result["file"], {}) | stated | {"creator": CREATOR}
    if any(result["file"] for result in results):
        names = list(dict.fromkeys(name for entry in index.values() for name in entry))
        cells = ([entry.get(name, "") for name in names] for entry in index.values())
        write_file(folder / INDEX, as_csv(names, cells))
    return Table(rows=results)


def _read_index(path: Path) -> dict[str, dict[str, str]]:
    """The rows of earlier runs by their files, with whatever a user has added to them."""
    if not path.exists():
        return {}
    with blaming(path):
        text = read_text(path, ("file",))
    keys = column_keys(text.headings)
    names = [
        key if key in ("file", *_KEPT) else own
        for key, own in zip(keys, text.headings, strict=True)
    ]
    rows = [dict(zip(names, cells, strict=True)) for cells in text.cells]
    return {row["file"]: row for row in rows}


def _kept(cells: Mapping[str, str]) -> dict[str, str]:
    return {key: cells[key] for key in _KEPT if key in cells}


def _read_targets(path: Path) -> list[Row]:
    with blaming(path):
        for required in (("ra", "dec"), ("name",)):
            try:
                return read_rows(path, required)
            except MissingColumnsError:
                continue
        lines = enumerate(map(str.strip, read_lines(path)), start=1)
        rows = [Row(number, {"name": line}) for number, line in lines if line and line[0] != "#"]
        if not rows or any(re.search(r"[,;\t|]", row.cells["name"]) for row in rows):
            raise RadiomorphError("is not a list. Give columns ra and dec, or one name a line.")
        return rows


def _fetch_one(
    row: Row, folder: Path, server: str | None, politely: Callable, failures: int
) -> str:
    name = row.cells.get("name", "")
    position = row.position() if row.cells.get("ra") or not name else None
    stem = "J{:09.5f}{:+09.5f}".format(*position) if position else re.sub(r"[^\w+.-]", "_", name)
    path = folder / f"{stem.lstrip('.+-')[:100]}.fits"
    if not path.exists():
        if failures >= MAX_FAILURES:
            raise _UnreachableError("not tried, as the server does not answer. Run again later.")
        sky = SkyCoord(*position, unit="deg") if position else politely(lambda: _resolve(name))
        write_file(path, politely(lambda: _download(sky, server)))
    return path.name


def _resolve(name: str) -> SkyCoord:
    try:
        return SkyCoord.from_name(name)
    except NameResolveError as error:
        if "Unable to find" in str(error):
            raise RadiomorphError(f"Sesame does not know {name!r}. Give its position.") from error
        raise _UnreachableError("Sesame does not answer. Check the network.") from error
    except (OSError, HTTPException) as error:  # a dropped connection, which astropy lets through
        raise _UnreachableError(f"Sesame broke off ({error!r}). Run again later.") from error


def _download(sky: SkyCoord, server: str | None) -> bytes:
    import requests
    from astroquery import cache_conf
    from astroquery.image_cutouts.first import FirstClass, conf

    first = FirstClass()
    first.URL = server or conf.server
    try:
        with cache_conf.set_temp("cache_active", False):  # which would keep error pages too
            reply = first.get_images_async(sky, image_size=SIZE_ARCMIN * units.arcmin)
    except requests.RequestException as error:
        cause = type(error).__name__
        raise _UnreachableError(
            f"{first.URL} does not answer ({cause}). Check the network."
        ) from error
    if reply.status_code >= 500 or reply.status_code == 429:
        raise _UnreachableError(f"the server answers {reply.status_code}. Run again later.")
    if not reply.content.startswith(b"SIMPLE"):
        words = " ".join(re.sub(r"<[^<>]*>", " ", reply.text[:4000]).split())[:120]
        raise RadiomorphError(f"the server sent no image ({words!r}). Check that FIRST covers it.")
    try:
        read_image(io.BytesIO(reply.content), "reply.fits")
    except RadiomorphError as error:
        raise _UnreachableError(f"the server's image {error}") from error
    return reply.content
