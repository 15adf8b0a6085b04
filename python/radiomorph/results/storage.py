"""Giving each column a type that holds all its cells, the empty ones too, in every part."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from astropy.table import Table

from radiomorph.results.seals import UNSEALED

MIN_WIDTH = 2  # VOTable deprecates an array of one character
# Each call gives the parts again, in order. There is at least one, and all have the same columns.
Parts = Callable[[], Iterable[Table]]


def storable(parts: Parts, encoding: str, has_nulls: bool = True) -> Iterator[Table]:
    """With text that the encoding can hold, in columns that are as wide in every part.

    A format with no nulls marks an empty cell by a value, so its integers may need a wider type.
    """
    widths: dict[str, int] = {}
    with_gaps: set[str] = set()
    for table in parts():
        for name, texts in _texts(table, encoding):
            widths[name] = max(
                widths.get(name, MIN_WIDTH), int(np.char.str_len(texts).max(initial=1))
            )
        with_gaps |= {name for name in table.colnames if np.ma.is_masked(table[name])}
    for table in parts():
        table = table.copy(copy_data=False)
        table.meta = {**table.meta, "seal": UNSEALED}
        for name, texts in list(_texts(table, encoding)):
            _replace(table, name, texts.astype(f"U{widths[name]}"))
        for name in () if has_nulls else table.colnames:
            if table[name].dtype.kind in "biu":
                _replace(table, name, _with_null(table[name], name in with_gaps))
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


def _with_null(column: Any, has_gaps: bool) -> np.ndarray:
    """Booleans or integers, with the least value of a wider type for their empty cells."""
    values = np.asarray(column)
    if not has_gaps:
        return values
    is_widest = values.dtype.itemsize == 8
    wider = values.dtype if is_widest else np.dtype(f"i{2 * values.dtype.itemsize}")
    null = np.iinfo(wider).min if wider.kind == "i" else np.iinfo(wider).max
    return np.ma.array(values.astype(wider), mask=np.ma.getmaskarray(column), fill_value=null)


def _replace(table: Table, name: str, values: np.ndarray) -> None:
    """Keeps what describes the column."""
    old = table[name]
    table.replace_column(name, values, copy=False)
    for attribute in ("unit", "description", "meta"):
        setattr(table[name], attribute, getattr(old, attribute))
