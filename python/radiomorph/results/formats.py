"""Writing a table in any format, part by part, so that a long one is never whole in memory."""

import io
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from radiomorph.core.atomic import new_file
from radiomorph.core.errors import needing_extra
from radiomorph.results.guard import UNSEALED, check_output, seal
from radiomorph.results.spreadsheet import csv_rows

# Each call gives the parts again, in order. There is at least one, and all have the same columns.
Parts = Callable[[], Iterable[Table]]
_FITS_BLOCK = 2880


def check_table_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    check_output(path, _WRITERS, inputs)
    if path.suffix.lower() == ".parquet":
        with needing_extra("parquet"):
            import pyarrow  # noqa: F401


def write_table(table: Table, path: Path) -> None:
    with new_file(path) as draft:
        write_parts(lambda: [table], draft, path.suffix)


def write_parts(parts: Parts, draft: Path, suffix: str) -> None:
    """In the format that the suffix gives, with the metadata and a seal."""
    # The warnings are of units and names that a format frowns on.
    with draft.open("wb") as stream, warnings.catch_warnings(action="ignore"):
        _WRITERS[suffix.lower()](parts, stream)
    seal(draft)


def _csv(parts: Parts, stream: IO[bytes]) -> None:
    """The metadata goes in the last columns, as CSV has nowhere else for it."""
    seals = chain([UNSEALED], repeat(""))
    for number, table in enumerate(parts()):
        header = [] if number else [[*table.colnames, "seal", *table.meta]]
        columns = [column.tolist() for column in table.itercols()]
        rows = zip(*columns, seals, *map(repeat, table.meta.values()), strict=False)
        stream.write(csv_rows(chain(header, rows)).encode(errors="surrogateescape"))


def _ecsv(parts: Parts, stream: IO[bytes]) -> None:
    for number, table in enumerate(_encoded(parts, "utf-8")):
        table.write(text := io.StringIO(), format="ascii.ecsv")
        lines = text.getvalue().encode().splitlines(keepends=True)
        names = next(place for place, line in enumerate(lines) if not line.startswith(b"#"))
        stream.writelines(lines[names + 1 :] if number else lines)


def _votable(parts: Parts, stream: IO[bytes]) -> None:
    from astropy.io import votable

    ending = b""
    for number, table in enumerate(_encoded(parts, "utf-8")):
        document = votable.from_table(table)
        for name, value in table.meta.items():
            document.infos.append(votable.tree.Info(name=name, value=str(value)))
        document.to_xml(content := io.BytesIO())
        start, closing, rest = content.getvalue().partition(b"</TABLEDATA>")
        stream.write(start.partition(b"<TABLEDATA>")[2] if number else start)
        ending = ending or closing + rest
    stream.write(ending)


def _fits(parts: Parts, stream: IO[bytes]) -> None:
    stream.write(fits.PrimaryHDU().header.tostring().encode())
    header = None
    for table in _encoded(parts, "ascii"):
        for name in table.colnames:
            table.rename_column(name, name.encode("ascii", "backslashreplace").decode())
        table.meta = {k: v.encode("unicode_escape").decode() for k, v in table.meta.items()}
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


def _parquet(parts: Parts, stream: IO[bytes]) -> None:
    import pyarrow
    from pyarrow import parquet

    writer = None
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
        for table in _encoded(parts, "utf-8"):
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


def _encoded(parts: Parts, encoding: str) -> Iterator[Table]:
    """With text that the encoding can hold, in columns that are as wide in every part."""
    widths: dict[str, int] = {}
    for table in parts():
        for name, texts in _texts(table, encoding):
            widths[name] = max(widths.get(name, 1), int(np.char.str_len(texts).max(initial=1)))
    for table in parts():
        table = table.copy(copy_data=False)
        table.meta = {**table.meta, "seal": UNSEALED}
        for name, texts in list(_texts(table, encoding)):
            table[name] = texts.astype(f"U{widths[name]}")
        yield table


def _texts(table: Table, encoding: str) -> Iterator[tuple[str, Any]]:
    for name in table.colnames:
        if table[name].dtype.kind == "U":
            texts = np.ascontiguousarray(np.ma.filled(table[name], ""))
            if texts.view(np.uint32).max(initial=0) > 127:
                texts = np.char.decode(
                    np.char.encode(texts, encoding, "backslashreplace"), encoding
                )
            yield name, texts


_WRITERS = {
    ".csv": _csv,
    ".ecsv": _ecsv,
    ".fits": _fits,
    ".fit": _fits,
    ".vot": _votable,
    ".xml": _votable,
    ".parquet": _parquet,
}
