"""From records and predictions to a result's columns."""

import numpy as np
from astropy.table import Column, Table

from radiomorph.core.labels import COMPACT, probability_column
from radiomorph.core.records import MEASURED
from radiomorph.models.judges import judges_checksum
from radiomorph.models.model import Model
from radiomorph.predict.answers import final_statuses
from radiomorph.predict.predictor import Prediction
from radiomorph.results.schema import class_kind, column, columns
from radiomorph.results.seals import CREATOR

METADATA = ("grouping", "creator", "model", "prior", "resultid")


def class_columns(records: np.ndarray, prediction: Prediction, model: Model) -> Table:
    """The label, its probability, each class's probability and the status."""
    meta = {"grouping": judges_checksum(), "creator": CREATOR, "model": model.checksum}
    probabilities = prediction.probabilities
    found = columns({"label": prediction.likeliest, "probability": probabilities.max(axis=1)})
    for label, values in zip(model.labels, probabilities.T, strict=True):
        name = probability_column(label)
        found[name] = column(name, values, class_kind(label))
    found["status"] = column("status", final_statuses(records, prediction, model))
    return Table(found, meta=meta, copy=False)


def type_columns(prediction: Prediction) -> dict[str, Column]:
    chances = prediction.type_ii
    has_none = np.isnan(chances) | (prediction.likeliest == COMPACT)
    types = np.where(has_none, "", np.where(chances > 0.5, "II", "I"))
    return columns({"fr_type": types, "p_type_ii": chances})


def measured_columns(records: np.ndarray) -> dict[str, Column]:
    return columns({name: records[name] for name in MEASURED})


def beside(given: Table, ours: Table) -> Table:
    """A user's columns and then ours. One of theirs with a name of ours gets ``_input``."""
    table = Table(given.columns, meta=ours.meta, copy=False)
    taken = {*ours.colnames, *ours.meta, "seal", "resultid"}
    for name in given.colnames:
        renamed = name
        while renamed.lower() in taken or (renamed != name and renamed in table.colnames):
            renamed += "_input"
        table.rename_column(name, renamed)
    table.add_columns(list(ours.itercols()), copy=False)
    return table
