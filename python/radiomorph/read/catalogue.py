"""Source finders' catalogues and plain lists of positions, with all their columns kept."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.io.fits import VerifyError
from astropy.table import Column, MaskedColumn, Table

from radiomorph.core.errors import RadiomorphError, blaming, needing_extra
from radiomorph.read.coordinates import transformed
from radiomorph.read.images import FITS_SUFFIX
from radiomorph.read.redshifts import Redshifts, read_redshifts
from radiomorph.read.tables import (
    MissingColumnsError,
    Text,
    column_keys,
    degrees,
    is_ipac,
    number_in,
    numbers_in,
    read_text,
)

FORMATS = dict.fromkeys((".vot", ".vo", ".votable", ".xml"), "votable")
FORMATS |= {".ecsv": "ascii.ecsv", ".parquet": "parquet"}
SAME_POSITION_DEGREES = 0.002  # ours: two columns of one position, one of them rounded
_NAMES = ("name", "sourcename", "componentname", "objectname", "object", "iauname", "first", "id")
_ONLY_LOOKS_A_NUMBER = re.compile(r"(?m)^(?:0\d+|\d{16,})$|_")  # an identifier, such as 007
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?(\d+|[1-9]\d{0,2},\d{3})")  # 1,200 could be either, so it stays text


@dataclass(frozen=True)
class Columns:
    """The names of a catalogue's columns, where the user gives them."""

    ra: str | None = None
    dec: str | None = None
    redshift: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class Catalogue:
    table: Table
    positions: np.ndarray  # ICRS (ra, dec) in degrees, NaN where they cannot be read
    redshifts: Redshifts | None = None
    groups: np.ndarray | None = None  # a number that the rows of one galaxy share
    names: Any = None  # a column


def read_catalogue(given: Any, columns: Columns = Columns()) -> Catalogue:
    """From a file, a Table, a DataFrame or a SkyCoord."""
    is_file = isinstance(given, str | os.PathLike)
    with blaming(given if is_file else "the catalogue"):
        required = column_keys([columns.ra or "ra", columns.dec or "dec"])
        table = read_table(Path(given), required) if is_file else _as_table(given)
        positions = _positions(table, columns)
        if len(table) and np.isnan(positions).any(axis=1).all():
            raise RadiomorphError("has no valid position. Give J2000 degrees or sexagesimal.")
        [redshift] = _named(table, columns.redshift, "")[:1] or [None]
        [groups] = _named(table, columns.group, "")[:1] or [None]
        names = [column for key in _NAMES for column in _named(table, None, key)]
        return Catalogue(
            table,
            positions,
            read_redshifts(table, None if redshift is None else redshift.name),
            None if groups is None else _group_numbers(groups),
            names[0] if names else None,
        )


def read_table(path: Path, required: Sequence[str] = ("ra", "dec")) -> Table:
    """A table in the format that its extension gives. Any other is text, with these columns."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    kind = "fits" if FITS_SUFFIX.search(path.name) else FORMATS.get(suffix)
    if kind is None and is_ipac(path):
        kind = "ascii.ipac"
    if kind is None:
        return _typed(read_text(path, required))
    if kind == "parquet":
        with needing_extra("parquet"):
            import pandas  # noqa: F401  (astropy reads Parquet through both)
            import pyarrow  # noqa: F401
    path.open("rb").close()
    try:
        with warnings.catch_warnings(action="ignore"):
            table = _read_votable(path) if kind == "votable" else Table.read(path, format=kind)
    except (OSError, ValueError, TypeError, LookupError, EOFError, VerifyError) as error:
        raise RadiomorphError(f"is not a table, or is damaged ({error}). Save it again.") from error
    for name in table.colnames:
        if table[name].dtype.kind in "OS" and table[name].ndim == 1:
            texts = ["" if cell is None else cell for cell in table[name].tolist()]
            texts = [c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in texts]
            old = table[name]
            table[name] = Column(texts, dtype=str, description=old.description, meta=old.meta)
    for number, column in enumerate(table.itercols(), start=1):  # as TOPCAT and we write FITS
        column.info.description = table.meta.pop(f"TCOMM{number}", column.info.description)
        if ucd := table.meta.pop(f"TUCD{number}", None):
            column.info.meta = {"ucd": ucd}
    return table


def _read_votable(path: Path) -> Table:
    """The document's INFOs join the table's metadata."""
    from astropy.io import votable

    document = votable.parse(path)
    table = Table.read(document, format="votable", use_names_over_ids=True)
    table.meta |= {str(info.name).lower(): info.value for info in document.infos}
    return table


def _typed(text: Text) -> Table:
    table = Table(meta={"EQUINOX": text.equinox})
    for number, (heading, cells) in enumerate(
        zip(text.headings, zip(*text.cells, strict=True), strict=True)
    ):
        if heading or any(cells):
            table.add_column(
                _column(cells), name=heading or f"column{number + 1}", rename_duplicate=True
            )
    return table


def _column(cells: tuple[str, ...]) -> Any:
    has_commas = all(not cell or _DECIMAL_COMMA.fullmatch(cell) for cell in cells)
    if has_commas and not all(map(_THOUSANDS.fullmatch, filter(None, cells))):
        cells = tuple(cell.replace(",", ".") for cell in cells)
    if any(cells) and not _ONLY_LOOKS_A_NUMBER.search("\n".join(cells)):
        for kind, blank in ((int, 0), (float, np.nan)):
            try:
                values = [kind(cell) if cell else blank for cell in cells]
            except ValueError:
                continue
            return (
                np.array(values)
                if all(cells)
                else MaskedColumn(values, mask=[not c for c in cells])
            )
    return np.array(cells, dtype=str)


def _as_table(given: Any) -> Table:
    if hasattr(given, "transform_to"):
        given = Table({"position": given.reshape(-1)})
    elif not isinstance(given, Table) and hasattr(given, "iloc"):
        given = Table.from_pandas(given)
    elif not isinstance(given, Table):
        raise RadiomorphError("is not a table. Give a path, a Table, a DataFrame or a SkyCoord.")
    table = Table(given, copy=False)
    for name in [name for name in table.colnames if hasattr(table[name], "transform_to")]:
        sky = table[name].icrs
        del table[name]
        if "ra" not in column_keys(table.colnames):
            table.add_columns(
                [sky.ra.deg * units.deg, sky.dec.deg * units.deg], names=("ra", "dec")
            )
    return table


def _named(table: Table, name: str | None, key: str) -> list[Any]:
    """The column with the user's name, or else those that are known to mean ``key``."""
    if name is None:
        pairs = zip(column_keys(table.colnames), table.itercols(), strict=True)
        return [column for own, column in pairs if key and own == key]
    found = [own for own in table.colnames if own.casefold() == name.strip().casefold()]
    if not found:
        raise MissingColumnsError(f"has no column {name!r}. It has {', '.join(table.colnames)}.")
    return [table[name if name in found else found[0]]]


def _positions(table: Table, columns: Columns) -> np.ndarray:
    axes, names = [], ""
    for axis, name in (("ra", columns.ra), ("dec", columns.dec)):
        found = _named(table, name, axis)
        if not found:
            raise MissingColumnsError(
                "has no columns ra and dec. Name its own with --ra-column and --dec-column."
            )
        first, *others = (_angles(column, axis) for column in found)
        if any((np.abs(other - first) > SAME_POSITION_DEGREES).any() for other in others):
            raise RadiomorphError(
                f"has two columns for {axis}, which differ. Choose one with --{axis}-column."
            )
        axes.append(first)
        names += found[0].name.lower()
    positions = np.transpose(axes)
    equinox = str(table.meta.get("EQUINOX", 2000)).lstrip("BJ")
    if "glon" in names:
        return transformed(positions, "galactic", "icrs")
    if "1950" in names or number_in(equinox) == 1950:
        return transformed(positions, "fk4", "icrs")
    if number_in(equinox) != 2000:
        raise RadiomorphError(f"is for the equinox {equinox}. Give J2000 or B1950 positions.")
    return positions


def _group_numbers(column: Any) -> np.ndarray:
    """A row with an empty cell is a group of its own."""
    texts = np.char.strip(np.asarray(column).astype(str))
    is_empty = np.ma.getmaskarray(column) | np.isin(texts, ["", "nan"])
    numbers = np.unique(texts, return_inverse=True)[1]
    return np.where(is_empty, len(texts) + np.arange(len(texts)), numbers)


def _angles(column: Any, axis: str) -> np.ndarray:
    if column.dtype.kind in "fiu":
        unit = units.hourangle if column.unit == units.hour else column.unit
        scale = unit.to(units.deg) if unit and unit.is_equivalent(units.deg) else 1
        values = numbers_in(column) * scale
        return np.where(np.abs(values) <= (360 if axis == "ra" else 90), values, np.nan)

    def parsed(cell: object) -> float:
        try:
            return degrees(str(cell).strip(), axis)
        except RadiomorphError:
            return np.nan

    return np.array(list(map(parsed, column.tolist())), dtype=float)
