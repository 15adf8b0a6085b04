"""What the service gives back as files: results, labels for ``finetune``, and reviewed surveys."""

import re
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from astropy.table import Table

from radiomorph.core.labels import probability_column
from radiomorph.core.statuses import ERROR
from radiomorph.results.files import ResultFiles
from radiomorph.results.formats import write_table
from radiomorph.results.guard import Guard
from radiomorph.results.saved import read_saved_table
from radiomorph.results.schema import columns
from radiomorph.results.seals import CREATOR
from radiomorph.results.spreadsheet import as_csv
from radiomorph.results.tables import beside
from radiomorph.service.store import NotFoundError, Store, file_name
from radiomorph.service.versions import Versions


def results_csv(store: Store, labels: Sequence[str]) -> str:
    first = ["label", "probability"]
    last = ["status", "ra", "dec", "reviewed_label", "comment", "model"]
    failed = [failure | {"status": ERROR, "probabilities": {}} for failure in store.failures()]
    rows = (
        [
            record["name"],
            *map(record.get, first),
            *map(record["probabilities"].get, labels),
            *map(record.get, last),
            CREATOR,
            record.get("error"),
        ]
        for record in store.sources() + failed
    )
    header = ["source", *first, *map(probability_column, labels), *last, "creator", "error"]
    return as_csv(header, rows)


def write_labels(versions: Versions, stream: IO[bytes]) -> None:
    """A zip with a folder for each class, and ``labels.csv``, which adds positions and comments."""
    rows = []
    with zipfile.ZipFile(stream, "w") as archive:
        for record in versions.store.labelled():
            label = record["reviewed_label"]
            file = f"{_plain(label)}/{record['id']}-{_plain(file_name(record))}"
            archive.writestr(file, versions.images.content(record["id"]))
            rows.append([file, label, *(record[key] for key in ("ra", "dec", "name", "comment"))])
        archive.writestr(
            "labels.csv", as_csv(["file", "label", "ra", "dec", "name", "comment"], rows)
        )


def write_survey(versions: Versions, number: int, stream: IO[bytes]) -> None:
    """A zip of the result's tables, with the review of each galaxy and of each of its rows."""
    survey = next((each for each in versions.store.surveys() if each["id"] == number), None)
    if survey is None:
        raise NotFoundError(f"there is no survey {number}.")
    reviews = {record["galaxy"]: record for record in versions.store.reviews(number)}
    first = versions.folder / "surveys" / survey["digest"] / survey["name"]
    paths = [path for path in ResultFiles(first, is_survey=True).tables if path.exists()]
    with zipfile.ZipFile(stream, "w") as archive, tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            table = read_saved_table(path)
            own = [reviews.get(galaxy, {}) for galaxy in table["galaxy"].tolist()]
            notes = {
                k: [review.get(k) or "" for review in own] for k in ("reviewed_label", "comment")
            }
            reviewed = beside(table, Table(columns(notes), meta=table.meta))
            write_table(reviewed, written := Path(scratch, f"reviewed-{path.name}"), Guard())
            archive.write(written, written.name)


def _plain(name: str) -> str:
    return re.sub(r"[^\w .+-]", "_", name[-60:]).lstrip(".") or "_"
