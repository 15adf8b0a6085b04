"""CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain

# A sign before nothing but a number or a declination starts no formula.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.][\d.,: ]*$)")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return csv_rows(chain([header], rows))


def csv_rows(rows: Iterable[Sequence[object]]) -> str:
    """Text that would be run as a formula, as a file's name might, gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row
        )
    return text.getvalue()
