"""The columns of a result."""

from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from radiomorph.core.labels import COMPACT, probability_column
from radiomorph.core.records import COLUMNS
from radiomorph.models.judges import judges_checksum
from radiomorph.models.model import Model
from radiomorph.predict.answers import final_statuses
from radiomorph.predict.predictor import Prediction
from radiomorph.results.guard import CREATOR


def class_columns(records: np.ndarray, prediction: Prediction, model: Model) -> Table:
    """The label, its probability, each class's probability and the status."""
    meta = {"grouping": judges_checksum(), "creator": CREATOR, "model": model.checksum}
    probabilities = prediction.probabilities
    columns = {"label": prediction.likeliest, "probability": measured(probabilities.max(axis=1), 6)}
    for label, values in zip(model.labels, probabilities.T, strict=True):
        columns[probability_column(label)] = measured(values, 6)
    columns["status"] = final_statuses(records, prediction, model)
    return Table(columns, meta=meta, copy=False)


def type_columns(prediction: Prediction) -> dict[str, Any]:
    chances = prediction.type_ii
    has_none = np.isnan(chances) | (prediction.likeliest == COMPACT)
    types = np.where(has_none, "", np.where(chances > 0.5, "II", "I"))
    return {"fr_type": types, "p_type_ii": measured(chances, 6)}


def measured_columns(records: np.ndarray) -> dict[str, MaskedColumn]:
    return {name: measured(records[name], kind.digits, kind.unit) for name, kind in COLUMNS.items()}


def measured(values: np.ndarray, digits: int, unit: str | None = None) -> MaskedColumn:
    """A column that is empty where a value is NaN."""
    return MaskedColumn(values.round(digits), mask=np.isnan(values), unit=unit, fill_value=np.nan)


def beside(given: Table, ours: Table) -> Table:
    """A user's columns and then ours. One of theirs with a name of ours gets ``_input``."""
    table = Table(given.columns, meta=ours.meta, copy=False)
    taken = {*ours.colnames, *ours.meta, "seal"}
    for name in given.colnames:
        renamed = name
        while renamed.lower() in taken or (renamed != name and renamed in table.colnames):
            renamed += "_input"
        table.rename_column(name, renamed)
    table.add_columns(list(ours.itercols()), copy=False)
    return table
