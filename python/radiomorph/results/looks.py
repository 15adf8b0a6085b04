"""The file beside a result that holds each galaxy's embedding, view and outline. It is SQLite."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.records import Look
from radiomorph.results.seals import UNSEALED

LOOKS_FORMAT = 1
# A key is a survey's galaxy number, or a cutout's source.
_SCHEMA = f"""
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA user_version = {LOOKS_FORMAT};
CREATE TABLE about (seal TEXT, model TEXT, result TEXT);
CREATE TABLE embeddings (key TEXT, embedding BLOB);
CREATE TABLE pictures (view BLOB, sketch TEXT);  -- in the same order
"""


def write_looks(
    draft: Path, looks: Iterable[tuple[object, Look]], likeness_model: str, result_id: str
) -> None:
    try:
        # Nobody else sees a draft, and some cluster file systems have no locks.
        with closing(sqlite3.connect(f"{draft.absolute().as_uri()}?nolock=1", uri=True)) as file:
            file.executescript(_SCHEMA)
            file.execute(
                "INSERT INTO about VALUES (?, ?, ?)", (UNSEALED, likeness_model, result_id)
            )
            for key, look in looks:
                file.execute("INSERT INTO embeddings VALUES (?, ?)", (as_key(key), look.embedding))
                file.execute("INSERT INTO pictures VALUES (?, ?)", (look.view, look.sketch))
            file.execute("CREATE INDEX by_key ON embeddings (key)")
            file.commit()
    except sqlite3.Error as error:
        raise OSError(str(error)) from error


def as_key(key: object) -> str:
    """The same whichever format the result was read back from."""
    return str(key).encode("ascii", "backslashreplace").decode().removeprefix("'").strip()


class Looks:
    def __init__(self, file: sqlite3.Connection) -> None:
        self._file = file
        [self.model] = file.execute("SELECT model FROM about").fetchone()

    def embeddings(self) -> tuple[list[str], np.ndarray]:
        rows = self._file.execute("SELECT key, embedding FROM embeddings").fetchall()
        values = np.frombuffer(b"".join(row[1] for row in rows), "<f2").astype(np.float32)
        return [row[0] for row in rows], values.reshape(len(rows), -1 if rows else 0)

    def get(self, key: object) -> Look | None:
        query = (
            "SELECT embedding, view, sketch FROM embeddings "
            "JOIN pictures ON pictures.rowid = embeddings.rowid WHERE key = ?"
        )
        found = self._file.execute(query, [as_key(key)]).fetchone()
        return found and Look(*found)


@contextmanager
def open_looks(path: Path) -> Iterator[Looks]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1&mode=ro", uri=True)
        ) as file:
            if file.execute("PRAGMA user_version").fetchone()[0] > LOOKS_FORMAT:
                raise RadiomorphError(f"{path}: is from a later release. Upgrade radiomorph.")
            yield Looks(file)
    except sqlite3.Error as error:
        raise RadiomorphError(
            f"{path}: cannot be read ({error}). Keep it beside its result, or make that again."
        ) from error
