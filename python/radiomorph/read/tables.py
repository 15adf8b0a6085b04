"""Lists of positions and of labelled files, as typed, or saved by a spreadsheet or VizieR."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import class_named
from radiomorph.read.coordinates import Position

# Column names are compared in lower case, with all but letters and digits removed.
_COLUMN_NAMES = {
    "ra": (
        *("ra", "raj2000", "radeg", "rahms", "raicrs", "rightascension"),
        *("radegcont", "colradegcont"),  # Selavy's, and the same from CASDA
    ),
    "dec": (
        *("dec", "dej2000", "decj2000", "decdeg", "dedeg", "de", "decdms", "deicrs", "declination"),
        *("decdegcont", "coldecdegcont"),
    ),
    "file": ("file", "filename", "path", "image"),
    "label": ("label", "class", "true"),
}
MAX_PREAMBLE = 2000  # ours: lines above a header; VizieR writes one for each column
_SEPARATORS = ",;\t| "
_SEXAGESIMAL = re.compile(r"([+-]?)(\d+)([\s:hd°]+)(\d+)[\s:m'′]+(\d+\.?\d*)[s\"″]?")

_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_EQUINOX = re.compile(r"(?i)#.*\bequinox\W+[BJ]?(\d{4})")
_UNIT = re.compile(r"\[.*\]|h:m:s|d:m:s|deg")
# A line with no header above it: perhaps a name, then both coordinates in one style.
_NUMBER = r"\d+(?:\.\d*)?"
_PARTS = rf"\d+[\s:hd°]+\d+[\s:m'′]+{_NUMBER}[s\"″]?"
_GAP = r"\s*[\s,;|]\s*"
_BARE_LINES = [
    re.compile(rf"(?:(.*[^\W\d].*?){_GAP})??({ra}){_GAP}([+−-]?{dec})")
    for ra, dec in ((_PARTS, _PARTS), (_NUMBER, _NUMBER))
]


class MissingColumnsError(RadiomorphError):
    """The table lacks a column that was asked for, though it may serve with others."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]

    def position(self) -> Position:
        with blaming(f"line {self.line}"):
            return degrees(self.cells["ra"], "ra"), degrees(self.cells["dec"], "dec")

    def label(self) -> str:
        label = class_named(self.cells["label"])
        if label is None:
            raise RadiomorphError(
                f"line {self.line}: {self.cells['label']!r} is not a class. "
                "Use FRI, FRII, Bent-tail or Compact."
            )
        return label


@dataclass(frozen=True)
class Text:
    """A table as it was typed: its headings, and the number and cells of each line of data."""

    headings: list[str]
    lines: list[int]
    cells: list[list[str]]
    equinox: float = 2000  # from a comment above the header, as PyBDSF writes one


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names every required column."""
    text = read_text(path, required)
    columns = column_keys(text.headings)
    require_once(columns, required)
    if text.equinox != 2000:
        raise RadiomorphError(f"is for the equinox {text.equinox:g}. Give J2000 positions.")
    pairs = zip(text.lines, text.cells, strict=True)
    return [Row(line, dict(zip(columns, cells, strict=True))) for line, cells in pairs]


def read_positions(path: Path) -> list[Position]:
    with blaming(path):
        return [row.position() for row in read_rows(path, ("ra", "dec"))]


def read_position_lists(paths: Iterable[Path]) -> list[Position]:
    """All the positions in some lists, or folders of lists."""
    positions = []
    for path in paths:
        in_folder = sorted(path.glob("[!.]*")) if path.is_dir() else []
        for table in in_folder or [path]:
            positions += read_positions(table)
    return positions


def read_lines(path: Path, most: int | None = None) -> list[str]:
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            return list(islice(stream, most))
    except (UnicodeDecodeError, EOFError, zlib.error) as error:
        raise RadiomorphError("is not UTF-8 text. Save it as CSV in UTF-8.") from error


def read_text(path: Path, required: Sequence[str]) -> Text:
    lines = read_lines(path)
    try:
        header = _find_header(lines, required)
        text = _below(lines, *header) if header else None
    except csv.Error as error:
        raise RadiomorphError(f"is not a table ({error}). Save it as CSV.") from error
    if text is None and tuple(required) == ("ra", "dec"):
        text = _bare_positions(lines)
    if text is None:
        raise MissingColumnsError(
            f"has no header with the columns {' and '.join(required)}. Add one."
        )
    if not text.cells:
        raise RadiomorphError("has no rows below its header. Add some.")
    return text


def is_ipac(path: Path) -> bool:
    """IRSA's format: keywords after backslashes, headings between bars, and rows with none."""
    lines = [line for line in read_lines(path, MAX_PREAMBLE) if line.strip() and line[0] != "\\"]
    return bool(lines) and lines[0].startswith("|") and any("|" not in row for row in lines[1:5])


def column_keys(headings: Sequence[str]) -> list[str]:
    """Our name for each column. VizieR's computed ``_RAJ2000`` gives way to a catalogue's own."""
    plain = [re.sub(r"[^a-z0-9]", "", heading.lower()) for heading in headings]
    keys = [next((k for k, names in _COLUMN_NAMES.items() if p in names), p) for p in plain]
    pairs = zip(headings, keys, strict=True)
    return [f"_{key}" if name[:1] == "_" and keys.count(key) > 1 else key for name, key in pairs]


def require_once(keys: Sequence[str], required: Sequence[str]) -> None:
    if twice := [name for name in required if keys.count(name) > 1]:
        raise RadiomorphError(f"has two columns for {twice[0]}. Remove or rename one.")


def _split(line: str, separator: str) -> list[str]:
    [cells] = csv.reader([_spaced(line, separator)], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _spaced(line: str, separator: str) -> str:
    return line.replace("\t", " ").strip() if separator == " " else line


def _find_header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """A title or a comment can name the columns too, so the last such line above the data wins."""
    found = None
    for number, line in enumerate(lines[:MAX_PREAMBLE]):
        splits = ((separator, _split(line.lstrip("# "), separator)) for separator in _SEPARATORS)
        header = next((s for s in splits if set(required) <= set(column_keys(s[1]))), None)
        is_comment = line.lstrip().startswith("#")
        if found and header and found[1] != " " and _is_row(line, *found[1:], required):
            break  # a row whose notes happen to name the columns
        if header and not (is_comment and found and not lines[found[0]].lstrip().startswith("#")):
            found = number, *header
        elif found and not is_comment and any(map(str.isalnum, line)):
            # Data, unless what was found is a sentence above a list with no header.
            _, separator, headings = found
            least = min(len(headings) - 1, len(required) + 1)
            if separator != " " or len(_split(line, " ")) >= least:
                break
            found = None
    return found


def _is_row(line: str, separator: str, headings: list[str], required: Sequence[str]) -> bool:
    cells = dict(zip(column_keys(headings), _split(line, separator), strict=False))
    return any(re.search(r"\d", cells.get(key, "")) for key in required) and len(cells) > 1


def _below(lines: list[str], start: int, separator: str, headings: list[str]) -> Text:
    equinoxes = [float(match[1]) for line in lines[:start] if (match := _EQUINOX.match(line))]
    text, keys = Text(headings, [], [], *equinoxes[:1]), column_keys(headings)
    spaced = (_spaced(line, separator) for line in lines[start + 1 :])
    reader = csv.reader(spaced, delimiter=separator, skipinitialspace=True)
    for raw_cells in reader:
        cells = list(map(str.strip, raw_cells))
        line = start + 1 + reader.line_num
        for first, *others in (cell.splitlines() for cell in raw_cells if "\n" in cell):
            if len(cells) < len(keys) or any(o.count(separator) >= len(keys) - 1 for o in others):
                raise RadiomorphError(
                    f"the quote before {first[:30]!r} is not closed, and so takes in the rows "
                    f"down to line {line}. Close or remove it."
                )
        if not _is_data(cells, headings):
            continue
        if separator == " " and len(cells) == len(keys) + 4 and "ra" in keys and "dec" in keys:
            for place in sorted(map(keys.index, ("ra", "dec"))):  # sexagesimal, with spaces
                cells[place : place + 3] = [" ".join(cells[place : place + 3])]
        if separator == " " and len(cells) < len(keys) - 1:  # only a last comment may be missing
            raise RadiomorphError(
                f"line {line} has {len(cells)} cells under {len(keys)} headings, so its columns "
                "cannot be told apart. Save the table as CSV or FITS."
            )
        if any(cells[len(keys) :]):
            raise RadiomorphError(
                f"line {line} has more cells than the header. Quote cells that hold {separator!r}."
            )
        text.lines.append(line)
        text.cells.append(cells[: len(keys)] + [""] * (len(keys) - len(cells)))
    return text


def _bare_positions(lines: list[str]) -> Text | None:
    """A list with no header, if every line of it is a position."""
    numbers, cells = [], []
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line.strip(",; \t") and not line.startswith("#"):
            match = next(filter(None, (form.fullmatch(line[:500]) for form in _BARE_LINES)), None)
            if not match:
                return None
            numbers.append(number)
            cells.append([match[1] or "", match[2], match[3]])
    first = 0 if any(name for name, _, _ in cells) else 1
    text = Text(["name", "ra", "dec"][first:], numbers, [row[first:] for row in cells])
    return text if cells else None


def _is_data(cells: list[str], headings: list[str]) -> bool:
    """False for empty rows, comments, repeated headers, and lines of units or of dashes."""
    if not cells or cells[0].startswith("```") or _is_comment(cells, headings):
        return False
    if cells[0].lower() == headings[0].lower() and column_keys(cells) == column_keys(headings):
        return False
    if any(cell[-1:].isdigit() for cell in cells):
        return True
    filled = [cell for cell in cells if cell.strip("-")]
    units = list(filter(_UNIT.fullmatch, filled))  # both coordinates have one
    return bool(filled) and len(units) < 2


def _is_comment(cells: list[str], headings: list[str]) -> bool:
    """A full row may begin with # too: in a spreadsheet's #N/A, or in a name such as #1."""
    if not cells[0].startswith("#") or _SPREADSHEET_ERROR.fullmatch(cells[0]):
        return False
    is_name = re.match(r"#\w", cells[0]) and column_keys(headings)[0] not in ("ra", "dec", "file")
    return not (is_name and len(cells) == len(headings) and re.search(r"\d", "".join(cells[1:])))


def degrees(text: str, axis: str) -> float:
    """Decimal degrees, or sexagesimal with right ascension in hours unless marked as degrees."""
    plain = (
        unicodedata.normalize("NFKC", text.replace("″", "s")).replace("−", "-").replace(",", ".")
    )
    if match := _SEXAGESIMAL.fullmatch(plain):
        sign, whole, mark, minutes, seconds = match.groups()
        value = int(whole) + int(minutes) / 60 + float(seconds) / 3600
        value *= 15 if axis == "ra" and mark.strip() not in ("d", "°") else 1
        value *= -1 if sign == "-" else 1
        value = value if int(minutes) < 60 and float(seconds) <= 60 else float("nan")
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


def numbers_in(column: Any) -> np.ndarray:
    """NaN where a cell is empty or is not a number."""
    if column.dtype.kind in "fiu":
        return np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, dtype=float))
    return np.array(list(map(number_in, column.tolist())), dtype=float)


def number_in(cell: Any) -> float:
    try:
        return float(cell)
    except TypeError, ValueError:
        return np.nan
