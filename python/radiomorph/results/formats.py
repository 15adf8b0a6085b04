"""Writing a table in any format, part by part, so that a long one is never whole in memory."""

import io
import re
import tempfile
import warnings
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from radiomorph.core.errors import needing_extra
from radiomorph.results.guard import Guard
from radiomorph.results.schema import is_icrs
from radiomorph.results.seals import UNSEALED
from radiomorph.results.spreadsheet import csv_rows
from radiomorph.results.storage import Parts, storable

_FITS_BLOCK, _FRAME_ID = 2880, "radiomorph_icrs"
_PRECISION = re.compile(r"\.(\d+)([ef])")


def check_table_output(path: Path, guard: Guard) -> None:
    guard.check(path, _WRITERS)
    if path.suffix.lower() == ".parquet":
        with needing_extra("parquet"):
            import pyarrow  # noqa: F401


def write_table(table: Table, path: Path, guard: Guard) -> None:
    with guard.writing(path) as [draft]:
        write_parts(lambda: [table], draft, path.suffix)


def write_parts(parts: Parts, draft: Path, suffix: str) -> None:
    """In the format that the suffix gives, with the metadata and a place for the seal."""
    # The warnings are of units and names that a format frowns on.
    with draft.open("wb") as stream, warnings.catch_warnings(action="ignore"):
        _WRITERS[suffix.lower()](parts, stream)


def _csv(parts: Parts, stream: IO[bytes]) -> None:
    """The metadata goes in the last columns, as CSV has nowhere else for it."""
    seals = chain([UNSEALED], repeat(""))
    for number, table in enumerate(parts()):
        seal = "seal" if len(table) else UNSEALED  # with no row, the heading must hold it
        header = [] if number else [[*table.colnames, seal, *table.meta]]
        columns = [column.tolist() for column in table.itercols()]
        rows = zip(*columns, seals, *map(repeat, table.meta.values()), strict=False)
        stream.write(csv_rows(chain(header, rows)).encode(errors="surrogateescape"))


def _ecsv(parts: Parts, stream: IO[bytes]) -> None:
    for number, table in enumerate(storable(parts, "utf-8")):
        table.write(text := io.StringIO(), format="ascii.ecsv")
        lines = text.getvalue().encode().splitlines(keepends=True)
        names = next(place for place, line in enumerate(lines) if not line.startswith(b"#"))
        stream.writelines(lines[names + 1 :] if number else lines)


def _votable(parts: Parts, stream: IO[bytes]) -> None:
    ending = b""
    for number, table in enumerate(storable(parts, "utf-8")):
        _document(table).to_xml(content := io.BytesIO())
        start, closing, rest = content.getvalue().partition(b"</TABLEDATA>")
        stream.write(start.partition(b"<TABLEDATA>")[2] if number else start)
        ending = ending or closing + rest
    stream.write(ending)


def _document(table: Table) -> Any:
    """A VOTable whose positions name their frame. Editors keep the description, and so the id."""
    from astropy.io.votable import from_table, tree

    document = from_table(table)
    for name, value in table.meta.items():
        document.infos.append(tree.Info(name=name, value=str(value)))
    document.resources[0].coordinate_systems.append(tree.CooSys(_FRAME_ID, system="ICRS"))
    stored = document.get_first_table()
    stored.description = table.meta.get("resultid")
    for field, column in zip(stored.fields, table.itercols(), strict=True):
        if is_icrs(column):
            field.ref = _FRAME_ID
        if match := _PRECISION.fullmatch(str(column.format)):
            figures = int(match[1]) + (match[2] == "e")
            field.precision = f"{match[2].upper()}{figures}"
    return document


def _fits(parts: Parts, stream: IO[bytes]) -> None:
    stream.write(fits.PrimaryHDU().header.tostring().encode())
    header = None
    for table in storable(parts, "ascii", has_nulls=False):
        for name in table.colnames:
            table.rename_column(name, name.encode("ascii", "backslashreplace").decode())
        table.meta = {key: _printable(value) for key, value in table.meta.items()}
        table.meta |= _column_cards(table)
        hdu = fits.table_to_hdu(table)
        hdu.writeto(content := io.BytesIO())
        start = _FITS_BLOCK + len(hdu.header.tostring())
        if header is None:
            header = hdu.header.copy()
            stream.seek(start)
        else:
            header["NAXIS2"] += len(table)
        stream.write(content.getbuffer()[start : start + len(table) * header["NAXIS1"]])
    stream.write(bytes(-stream.tell() % _FITS_BLOCK))
    stream.seek(_FITS_BLOCK)
    assert header
    stream.write(header.tostring().encode())


def _column_cards(table: Table) -> dict[str, str]:
    """Descriptions and UCDs, as TOPCAT reads them, and each precision. Modifies the table."""
    cards = {}
    for number, column in enumerate(table.itercols(), start=1):
        if column.description:
            cards[f"TCOMM{number}"] = _printable(column.description)
        if ucd := column.meta.get("ucd"):
            cards[f"TUCD{number}"] = _printable(ucd)
        if match := _PRECISION.fullmatch(str(column.format)):
            cards[f"TDISP{number}"] = f"{match[2].upper()}{int(match[1]) + 7}.{match[1]}"
            column.format = None
    return cards


def _printable(text: str) -> str:
    return text.encode("unicode_escape").decode()


def _parquet(parts: Parts, stream: IO[bytes]) -> None:
    import pyarrow
    from pyarrow import parquet

    writer = None
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
        for table in storable(parts, "utf-8"):
            masks = {n: c.mask for n, c in table.columns.items() if np.ma.isMaskedArray(c)}
            for name in masks:  # other programs do not read astropy's masks
                table[name] = table[name].filled(np.nan if table[name].dtype.kind == "f" else None)
            table.write(path := Path(scratch, "part.parquet"), overwrite=True)
            part = parquet.read_table(path)
            for name in (name for name in masks if table[name].dtype.kind in "iub"):
                with_nulls = pyarrow.array(
                    np.array(table[name].tolist()), part[name].type, masks[name]
                )
                part = part.set_column(table.colnames.index(name), name, with_nulls)
            writer = writer or parquet.ParquetWriter(stream, part.schema)
            writer.write_table(part)
        assert writer
        writer.close()


_WRITERS = {
    ".csv": _csv,
    ".ecsv": _ecsv,
    ".fits": _fits,
    ".fit": _fits,
    ".vot": _votable,
    ".xml": _votable,
    ".parquet": _parquet,
}
