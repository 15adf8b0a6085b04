"""The service's SQLite file. A change is on disk before its method returns."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from radiomorph.core.errors import RadiomorphError

SCHEMA_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE versions (
    id INTEGER PRIMARY KEY, checksum TEXT NOT NULL, note TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
-- A stack, whose top is the active version.
CREATE TABLE promotions (id INTEGER PRIMARY KEY, version INTEGER NOT NULL REFERENCES versions);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, digest TEXT NOT NULL, ra REAL, dec REAL,
    model TEXT NOT NULL, status TEXT NOT NULL, label TEXT, probability REAL,
    probabilities TEXT NOT NULL, held_out INTEGER NOT NULL DEFAULT 0, UNIQUE (digest, name)
);
CREATE INDEX by_doubt ON sources (probability);
CREATE TABLE files (
    source INTEGER PRIMARY KEY REFERENCES sources, picture BLOB, view BLOB, content BLOB NOT NULL
);
-- Only ever added to. A source's last row counts.
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES sources, label TEXT NOT NULL,
    comment TEXT NOT NULL, created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX by_source ON feedback (source);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
_SOURCES = """
SELECT sources.*, feedback.label AS reviewed_label, feedback.comment FROM sources
LEFT JOIN feedback ON feedback.id = (SELECT max(id) FROM feedback WHERE source = sources.id)
"""

Record = dict[str, Any]


class NotFoundError(RadiomorphError):
    pass


class Store:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._connection = sqlite3.connect(path, check_same_thread=False)
            [version] = self._connection.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                self.close()
                raise RadiomorphError(f"{path}: has schema {version}. Upgrade radiomorph.")
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                + ("" if version else _SCHEMA)
            )
        except sqlite3.Error as error:
            raise RadiomorphError(f"{path}: {error}. Give another --store.") from error
        self._connection.row_factory = sqlite3.Row

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def add_source(
        self, answer: Record, content: bytes, picture: bytes, view: bytes | None
    ) -> Record:
        """A file that comes again under the same name keeps its id and its labels."""
        values = answer | {
            "digest": hashlib.sha256(content).hexdigest(),
            "probabilities": json.dumps(answer["probabilities"]),
        }
        updates = ", ".join(f"{key} = :{key}" for key in values)
        with self._transaction() as database:
            database.execute(
                f"INSERT INTO sources ({', '.join(values)}) VALUES (:{', :'.join(values)}) "
                f"ON CONFLICT (digest, name) DO UPDATE SET {updates}",
                values,
            )
            query = "SELECT id FROM sources WHERE digest = :digest AND name = :name"
            [number] = database.execute(query, values).fetchone()
            database.execute(
                "REPLACE INTO files VALUES (?, ?, ?, ?)", (number, picture, view, content)
            )
        return self.source(number)

    def source(self, number: int) -> Record:
        if found := self._sources("WHERE sources.id = ?", number):
            return found[0]
        raise NotFoundError(f"there is no source {number}.")

    def sources(self, limit: int = -1, offset: int = 0) -> list[Record]:
        return self._sources("ORDER BY sources.id LIMIT ? OFFSET ?", limit, offset)

    def labelled(self) -> list[Record]:
        return self._sources("WHERE reviewed_label NOT NULL ORDER BY sources.id")

    def queue(self, limit: int) -> list[Record]:
        """Unreviewed sources, the most doubtful first."""
        waiting = "WHERE reviewed_label IS NULL AND probability NOT NULL"
        return self._sources(f"{waiting} ORDER BY probability LIMIT ?", limit)

    def counts(self) -> Record:
        waiting = "sum(reviewed_label IS NULL AND probability NOT NULL)"
        return self._rows(
            f"SELECT count(*) AS sources, count(reviewed_label) AS reviewed, "
            f"coalesce({waiting}, 0) AS waiting FROM ({_SOURCES})"
        )[0]

    def file(self, number: int, column: str) -> bytes:
        """``column`` is content, picture or view."""
        found = self._rows(f"SELECT {column} FROM files WHERE source = ?", number)
        if not (found and found[0][column]):
            raise NotFoundError(f"source {number} has no {column}.")
        return found[0][column]

    def add_feedback(self, number: int, label: str, comment: str) -> Record:
        self.source(number)
        self._rows(
            "INSERT INTO feedback (source, label, comment) VALUES (?, ?, ?)", number, label, comment
        )
        return self.source(number)

    def hold_out(self, numbers: Sequence[int]) -> None:
        with self._transaction() as database:
            database.executemany("UPDATE sources SET held_out = 1 WHERE id = ?", zip(numbers))

    def versions(self) -> list[Record]:
        return self._rows("SELECT * FROM versions ORDER BY id")

    def add_version(self, number: int, checksum: str, note: str) -> None:
        self._rows(
            "INSERT INTO versions (id, checksum, note) VALUES (?, ?, ?)", number, checksum, note
        )

    def promotions(self) -> list[int]:
        """The versions that have been active, ending in the one that is. The first is always 1."""
        return [1, *(row["version"] for row in self._rows("SELECT * FROM promotions ORDER BY id"))]

    def promote(self, version: int) -> None:
        self._rows("INSERT INTO promotions (version) VALUES (?)", version)

    def roll_back(self) -> None:
        self._rows("DELETE FROM promotions WHERE id = (SELECT max(id) FROM promotions)")

    def _sources(self, clause: str, *values: object) -> list[Record]:
        rows = self._rows(f"{_SOURCES} {clause}", *values)
        return [row | {"probabilities": json.loads(row["probabilities"])} for row in rows]

    def _rows(self, statement: str, *values: object) -> list[Record]:
        with self._transaction() as database:
            return list(map(dict, database.execute(statement, values)))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                with self._connection:
                    yield self._connection
            except sqlite3.OperationalError as error:
                raise OSError(f"the store failed ({error}). Check its disk.") from error
