"""Source finders' catalogues and plain lists of positions, with all their columns kept."""

import os
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.io.fits import VerifyError
from astropy.table import MaskedColumn, Table

from radiomorph.core.errors import RadiomorphError, blaming, needing_extra
from radiomorph.read.images import FITS_SUFFIX
from radiomorph.read.tables import (
    MissingColumnsError,
    Text,
    column_keys,
    degrees,
    read_text,
    require_once,
)

_FORMATS = {".vot": "votable", ".xml": "votable", ".ecsv": "ascii.ecsv", ".parquet": "parquet"}
# Each maker's column of integrated flux, and its unit where the file gives none.
_FLUXES = {
    "totalflux": "Jy",  # PyBDSF
    "intflux": "Jy",  # Aegean
    "fluxint": "mJy",  # Selavy
    "colfluxint": "mJy",  # Selavy, from CASDA
    "fint": "mJy",  # FIRST
}
_ONLY_LOOKS_A_NUMBER = re.compile(r"(?m)^(?:0\d+|\d{16,})$|_")  # an identifier, such as 007
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?(\d+|[1-9]\d{0,2},\d{3})")  # 1,200 could be either, so it stays text


@dataclass(frozen=True)
class Catalogue:
    table: Table
    positions: np.ndarray  # (ra, dec) in degrees, NaN where they cannot be read
    fluxes: np.ndarray  # in Jy, NaN where the catalogue gives none


def read_catalogue(given: str | os.PathLike[str] | Table) -> Catalogue:
    with blaming("the catalogue" if isinstance(given, Table) else given):
        table = Table(given) if isinstance(given, Table) else read_table(Path(given))
        keys = column_keys(table.colnames)
        if not {"ra", "dec"} <= set(keys):
            raise MissingColumnsError("has no columns ra and dec. Add them, or rename its own.")
        require_once(keys, ("ra", "dec"))
        columns = dict(zip(keys, table.itercols(), strict=True))
        positions = np.transpose([_angles(columns[axis], axis) for axis in ("ra", "dec")])
        if len(table) and np.isnan(positions).any(axis=1).all():
            raise RadiomorphError("has no valid position. Give J2000 degrees or sexagesimal.")
        fluxes = np.full(len(table), np.nan)
        for key in _FLUXES.keys() & columns.keys():
            fluxes = _numbers(columns[key], _FLUXES[key], units.Jy)
        return Catalogue(table, positions, fluxes)


def read_table(path: Path) -> Table:
    """A table with positions, in the format that its extension gives. Any other is text."""
    kind = "fits" if FITS_SUFFIX.search(path.name) else _FORMATS.get(path.suffix.lower())
    if kind is None:
        return _typed(read_text(path, ("ra", "dec")))
    if kind == "parquet":
        with needing_extra("parquet"):
            import pandas  # noqa: F401  (astropy reads Parquet through both)
            import pyarrow  # noqa: F401
    path.open("rb").close()
    try:
        with warnings.catch_warnings(action="ignore"):
            options = {"use_names_over_ids": True} if kind == "votable" else {}
            table = Table.read(path, format=kind, **options)
    except (OSError, ValueError, TypeError, LookupError, EOFError, VerifyError) as error:
        raise RadiomorphError(f"is not a table, or is damaged ({error}). Save it again.") from error
    for name in table.colnames:
        if table[name].dtype.kind in "OS" and table[name].ndim == 1:
            texts = ["" if cell is None else cell for cell in table[name].tolist()]
            table[name] = [
                c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in texts
            ]
    return table


def _typed(text: Text) -> Table:
    table = Table()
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


def _numbers(column: Any, default: str, wanted: Any) -> np.ndarray:
    """NaN where a cell is empty or is not a number."""
    unit = column.unit if column.unit and column.unit.is_equivalent(wanted) else units.Unit(default)
    return np.array(list(map(_number, column.tolist())), dtype=float) * unit.to(wanted)


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _angles(column: Any, axis: str) -> np.ndarray:
    if column.dtype.kind in "fiu":
        values = _numbers(column, "hourangle" if column.unit == units.hour else "deg", units.deg)
        return np.where(np.abs(values) <= (360 if axis == "ra" else 90), values, np.nan)

    def parsed(cell: object) -> float:
        try:
            return degrees(str(cell).strip(), axis)
        except RadiomorphError:
            return np.nan

    return np.array(list(map(parsed, column.tolist())), dtype=float)
