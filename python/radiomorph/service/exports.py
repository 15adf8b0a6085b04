"""What the service gives back as files: its results, and its labels for ``finetune``."""

import re
import zipfile
from collections.abc import Sequence
from typing import IO

from radiomorph.core.labels import probability_column
from radiomorph.service.store import Store
from radiomorph.write.guard import CREATOR
from radiomorph.write.spreadsheet import as_csv


def results_csv(store: Store, labels: Sequence[str]) -> str:
    first, last = (
        ["label", "probability"],
        ["status", "ra", "dec", "reviewed_label", "comment", "model"],
    )
    rows = (
        [
            record["name"],
            *(record[key] for key in first),
            *map(record["probabilities"].get, labels),
            *(record[key] for key in last),
            CREATOR,
        ]
        for record in store.sources()
    )
    return as_csv(["source", *first, *map(probability_column, labels), *last, "creator"], rows)


def write_labels(store: Store, stream: IO[bytes]) -> None:
    """A zip with a folder for each class, and ``labels.csv``, which adds positions and comments."""
    rows = []
    with zipfile.ZipFile(stream, "w") as archive:
        for record in store.labelled():
            label = record["reviewed_label"]
            file = f"{_plain(label)}/{record['id']}-{_plain(record['name'])}"
            archive.writestr(file, store.file(record["id"], "content"))
            rows.append([file, label, *(record[key] for key in ("ra", "dec", "name", "comment"))])
        archive.writestr(
            "labels.csv", as_csv(["file", "label", "ra", "dec", "name", "comment"], rows)
        )


def _plain(name: str) -> str:
    return re.sub(r"[^\w .+-]", "_", name[-60:]).lstrip(".") or "_"
