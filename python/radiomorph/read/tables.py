"""Lists of positions and of labelled files, as typed, or saved by a spreadsheet or VizieR."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from radiomorph.errors import RadiomorphError, blaming
from radiomorph.labels import class_named

# Column names are compared in lower case, with all but letters and digits removed.
_COLUMN_NAMES = {
    "ra": ("ra", "raj2000", "radeg", "rightascension"),
    "dec": ("dec", "dej2000", "decj2000", "decdeg", "dedeg", "de", "declination"),
    "file": ("file", "filename", "path", "image"),
    "label": ("label", "class", "true"),
}
_SEPARATORS = ",;\t| "
_SEXAGESIMAL = re.compile(r"([+-]?)(\d+)([\s:hd°]+)(\d+)[\s:m'′]+(\d+\.?\d*)[s\"″]?")

Position = tuple[float, float]  # right ascension and declination in degrees


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]

    def position(self) -> Position:
        with blaming(f"line {self.line}"):
            return _degrees(self.cells["ra"], "ra"), _degrees(self.cells["dec"], "dec")

    def label(self) -> str:
        label = class_named(self.cells["label"])
        if label is None:
            raise RadiomorphError(
                f"line {self.line}: {self.cells['label']!r} is not a class. "
                "Use FRI, FRII, Bent-tail or Compact."
            )
        return label


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names every required column."""
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError as error:
        raise RadiomorphError("is not UTF-8 text. Save it as CSV in UTF-8.") from error
    try:
        start, separator, columns = _find_header(lines, required)
        reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
        rows = []
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            if not _is_data(cells, columns):
                continue
            line = start + 1 + reader.line_num
            if any(cells[len(columns) :]):
                raise RadiomorphError(
                    f"line {line} has more cells than the header. Quote cells that hold "
                    f"{separator!r}."
                )
            cells += [""] * (len(columns) - len(cells))
            rows.append(Row(line, dict(zip(columns, cells, strict=False))))
    except csv.Error as error:
        raise RadiomorphError(f"is not a table ({error}). Save it as CSV.") from error
    if not rows:
        raise RadiomorphError("has no rows below its header. Add some.")
    return rows


def read_positions(path: Path) -> list[Position]:
    with blaming(path):
        return [row.position() for row in read_rows(path, ("ra", "dec"))]


def _column(heading: str) -> str:
    plain = re.sub(r"[^a-z0-9]", "", heading.lower())
    return next((key for key, names in _COLUMN_NAMES.items() if plain in names), plain)


def _find_header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            [headings] = csv.reader([line.lstrip("# ")], delimiter=separator, skipinitialspace=True)
            columns = [_column(heading) for heading in headings]
            is_prose = separator == " " and line.startswith("#") and columns != list(required)
            if set(required) <= set(columns) and not is_prose:
                if twice := [name for name in required if columns.count(name) > 1]:
                    raise RadiomorphError(f"has two columns for {twice[0]}. Remove one.")
                return number, separator, columns
    raise RadiomorphError(f"has no header with the columns {' and '.join(required)}. Add one.")


def _is_data(cells: list[str], columns: list[str]) -> bool:
    """False for empty rows, comments, repeated headers, and VizieR's lines of units and dashes."""
    filled = [cell for cell in cells if cell.strip("-")]
    if not filled or cells[0].startswith("#") or [_column(cell) for cell in cells] == columns:
        return False
    return not set(filled) <= {"h:m:s", "d:m:s", "deg"}


def _degrees(text: str, axis: str) -> float:
    """Decimal degrees, or sexagesimal with right ascension in hours unless marked as degrees."""
    plain = text.replace("−", "-").replace(",", ".")
    if match := _SEXAGESIMAL.fullmatch(plain):
        sign, whole, mark, minutes, seconds = match.groups()
        value = int(whole) + int(minutes) / 60 + float(seconds) / 3600
        value *= 15 if axis == "ra" and mark.strip() not in ("d", "°") else 1
        value *= -1 if sign == "-" else 1
    else:
        try:
            value = float(plain.removesuffix("°"))
        except ValueError:
            value = float("nan")
    low, high = (0, 360) if axis == "ra" else (-90, 90)
    if not low <= value <= high:
        raise RadiomorphError(
            f"{text!r} is not a valid {axis}. Give degrees ({low} to {high}) or sexagesimal."
        )
    return value
