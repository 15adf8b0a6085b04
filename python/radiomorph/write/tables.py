"""Tables of results, and the files that they are written to."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from radiomorph.core.atomic import new_file, write_file
from radiomorph.core.errors import needing_extra
from radiomorph.core.labels import probability_column
from radiomorph.galaxies.screening import OK, UNCERTAIN
from radiomorph.models.model import Model
from radiomorph.write.guard import CREATOR, check_output
from radiomorph.write.spreadsheet import as_csv

FORMATS = {
    ".csv": "csv",
    ".ecsv": "ascii.ecsv",
    ".fits": "fits",
    ".fit": "fits",
    ".vot": "votable",
    ".xml": "votable",
    ".parquet": "parquet",
}
_LEAST_VOTE = 0.7  # ours: below this, the uncalibrated pairs' likeliest class is uncertain


def answers_table(model: Model, probabilities: np.ndarray, statuses: Sequence[str]) -> Table:
    """The columns that every result has. A row of NaN is a source that was not classified."""
    missing, best = np.isnan(probabilities).any(axis=1), probabilities.max(axis=1)
    threshold = model.calibration.uncertain_below if model.calibration else _LEAST_VOTE
    status = np.array(statuses, dtype=str)
    table = Table(meta={"creator": CREATOR, "model": model.checksum})
    table["label"] = np.where(missing, "", np.array(model.labels)[probabilities.argmax(axis=1)])
    columns = dict(zip(map(probability_column, model.labels), probabilities.T, strict=True))
    for name, values in {"probability": best, **columns}.items():
        table[name] = measured(values.round(6))
    table["status"] = np.where((status == OK) & (best < threshold), UNCERTAIN, status)
    return table


def measured(values: Any, unit: str | None = None) -> MaskedColumn:
    """A column that is empty where a value is NaN."""
    return MaskedColumn(values, mask=np.isnan(values), unit=unit, fill_value=np.nan)


def check_table_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    check_output(path, FORMATS, inputs)
    if path.suffix.lower() == ".parquet":
        with needing_extra("parquet"):
            import pyarrow  # noqa: F401


def write_table(table: Table, path: Path) -> None:
    """Write in the format that the extension gives, with the table's metadata."""
    kind = FORMATS[path.suffix.lower()]
    if kind == "csv":
        return write_file(path, csv_text(table))
    table = table.copy(copy_data=False)
    for name in table.colnames:
        if table[name].dtype.kind == "U":
            table[name] = _encodable(table[name], "ascii" if kind == "fits" else "utf-8")
        if kind == "parquet" and np.ma.isMaskedArray(table[name]) and table[name].dtype.kind == "f":
            table[name] = table[name].filled(np.nan)  # other programs do not read astropy's masks
        if kind == "fits":
            table.rename_column(name, name.encode("ascii", "backslashreplace").decode())
    if kind == "fits":
        table.meta = {
            key: value.encode("unicode_escape").decode() for key, value in table.meta.items()
        }
    # The warnings are of units and names that a format frowns on.
    with new_file(path) as draft, warnings.catch_warnings(action="ignore"):
        if kind == "votable":
            _votable(table).to_xml(str(draft))
        elif kind == "ascii.ecsv":
            with draft.open("w", encoding="utf-8") as stream:
                table.write(stream, format=kind)
        else:
            table.write(str(draft), format=kind)


def csv_text(table: Table) -> str:
    """The metadata goes in the last columns, as CSV has nowhere else for it."""
    columns = [column.tolist() for column in table.itercols()]
    columns += [[value] * len(table) for value in table.meta.values()]
    return as_csv([*table.colnames, *table.meta], zip(*columns, strict=True))


def _encodable(column: Any, encoding: str) -> Any:
    texts = np.ma.filled(column, "").tolist()
    if all(map(str.isascii, texts)):
        return column
    return [text.encode(encoding, "backslashreplace").decode() for text in texts]


def _votable(table: Table) -> Any:
    from astropy.io import votable

    document = votable.from_table(table)
    for name, value in table.meta.items():
        document.infos.append(votable.tree.Info(name=name, value=str(value)))
    return document
