"""The service's SQLite file. A change is on disk before its method returns."""

import json
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from radiomorph.core.errors import RadiomorphError
from radiomorph.read.images import is_image_name
from radiomorph.service.schema import SCHEMA_VERSION, STEPS

NOT_CLASSES = ("cannot tell", "not a galaxy")
Order = Literal["oldest", "doubtful", "surest", "oddest", "largest", "brightest", "latest", "name"]
_ORDERS = {
    "oldest": "id",
    "doubtful": "probability NULLS LAST, id",
    "surest": "probability DESC, id",
    "oddest": "oddness DESC, id",
    "largest": "size DESC, id",
    "brightest": "flux DESC, id",
    "latest": "revision DESC, id",
    "name": "name, id",
}
_WAITING = "(reviewed_label IS NULL AND probability NOT NULL)"

Record = dict[str, Any]


class NotFoundError(RadiomorphError):
    pass


class RefusedError(RadiomorphError):
    """The request is sound, but cannot be granted as things stand."""


@dataclass(frozen=True)
class Entry:
    """A new source's rows in three tables, by their columns."""

    source: Record
    files: Record
    details: Record


@dataclass(frozen=True)
class Filter:
    search: str = ""  # in the name or the comment
    label: str = ""  # the reviewed one, else the model's
    status: str = ""
    review: Literal["", "waiting", "reviewed", "corrected"] = ""

    def clause(self) -> tuple[str, list[str]]:
        texts = {
            "instr(lower(name || ' ' || coalesce(comment, '')), lower(?))": self.search,
            "coalesce(reviewed_label, label) = ?": self.label,
            "status = ?": self.status,
        }
        review = {
            "": "1",
            "waiting": _WAITING,
            "reviewed": "reviewed_label NOT NULL",
            "corrected": "reviewed_label NOT NULL AND reviewed_label IS NOT label",
        }[self.review]
        used = {test: value for test, value in texts.items() if value}
        return f"WHERE {' AND '.join([review, *used])}", list(used.values())


def file_name(source: Record) -> str:
    """A galaxy that is cut from a mosaic is named for itself, and not for a file."""
    return source["name"] if is_image_name(source["name"]) else f"{source['name']}.fits"


class Store:
    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        try:
            self._connection = sqlite3.connect(path, check_same_thread=False)
            [version] = self._connection.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                self.close()
                raise RadiomorphError(f"{path}: has schema {version}. Upgrade radiomorph.")
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                f"BEGIN; {''.join(STEPS[version:])} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;"
            )
        except sqlite3.Error as error:
            raise RadiomorphError(f"{path}: {error}. Give another --store.") from error
        self._connection.row_factory = sqlite3.Row
        self.intake_count = 0  # rises whenever embeddings may have changed

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def add_source(self, entry: Entry) -> Record:
        """A file that comes again under the same name keeps its id and its labels."""
        with self._transaction() as database:
            number = self._put(database, entry)
            database.execute("DELETE FROM failures WHERE name = ?", [entry.source["name"]])
        return self.source(number)

    def add_survey(self, name: str, digest: str, entries: Iterable[Entry]) -> None:
        """Whole or not at all. One that is already here is left as it is."""
        with self._transaction() as database:
            query = "INSERT OR IGNORE INTO surveys (name, digest) VALUES (?, ?)"
            if (added := database.execute(query, (name, digest))).rowcount:
                survey = {"survey": added.lastrowid}
                for entry in entries:
                    self._put(database, Entry(entry.source | survey, entry.files, entry.details))

    def add_failure(self, name: str, error: str) -> None:
        self._rows("REPLACE INTO failures VALUES (?, ?)", name, error)

    def failures(self) -> list[Record]:
        return self._rows("SELECT * FROM failures ORDER BY rowid")

    def surveys(self) -> list[Record]:
        return self._rows("SELECT * FROM surveys ORDER BY id")

    def source(self, number: int) -> Record:
        if found := self._sources("WHERE id = ?", number):
            return found[0]
        raise NotFoundError(f"there is no source {number}.")

    def sources(
        self, limit: int = -1, offset: int = 0, which: Filter | None = None, order: Order = "oldest"
    ) -> list[Record]:
        clause, values = (which or Filter()).clause()
        ending = f"ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"
        return self._sources(f"{clause} {ending}", *values, limit, offset)

    def numbers(self, which: Filter) -> list[int]:
        clause, values = which.clause()
        with self._transaction() as database:
            return [row[0] for row in database.execute(f"SELECT id FROM sources {clause}", values)]

    def count(self, which: Filter) -> int:
        clause, values = which.clause()
        return self._rows(f"SELECT count(*) AS n FROM sources {clause}", *values)[0]["n"]

    def labelled(self) -> list[Record]:
        """The sources that were given a class."""
        return self._sources("WHERE reviewed_label NOT IN (?, ?) ORDER BY id", *NOT_CLASSES)

    def label_counts(self) -> Counter[str]:
        """How many sources were given each class."""
        rows = self._rows(
            "SELECT reviewed_label, count(*) AS n FROM sources "
            "WHERE reviewed_label NOT IN (?, ?) GROUP BY reviewed_label",
            *NOT_CLASSES,
        )
        return Counter({row["reviewed_label"]: row["n"] for row in rows})

    def reviews(self, survey: int) -> list[Record]:
        return self._sources("WHERE survey = ? AND revision", survey)

    def counts(self) -> Record:
        return self._rows(
            "SELECT count(*) AS sources, count(reviewed_label) AS reviewed, "
            f"coalesce(sum({_WAITING}), 0) AS waiting FROM sources"
        )[0]

    def files(self, number: int) -> Record:
        return self._rows("SELECT * FROM files WHERE source = ?", self.source(number)["id"])[0]

    def keep_content(self, number: int, content: bytes) -> None:
        self._rows("UPDATE files SET content = ? WHERE source = ?", content, number)

    def details(self, number: int) -> Record:
        [found] = self._rows("SELECT * FROM details WHERE source = ?", self.source(number)["id"])
        return found | {"measurements": json.loads(found["measurements"])}

    def lacking_details(self) -> list[Record]:
        """The sources of a store of schema 1."""
        return self._sources("WHERE id NOT IN (SELECT source FROM details)")

    def add_details(self, number: int, entry: Entry) -> None:
        with self._transaction() as database:
            _upsert(database, "details", entry.details | {"source": number}, "source")
            query = (
                "UPDATE sources SET size = :size, flux = :flux, oddness = :oddness WHERE id = :id"
            )
            database.execute(query, entry.source | {"id": number})

    def embeddings(self, likeness_model: str) -> list[tuple[int, bytes]]:
        query = "SELECT source, embedding FROM details WHERE likeness_model = ?"
        with self._transaction() as database:
            return list(map(tuple, database.execute(query, [likeness_model])))

    def history(self, number: int) -> list[Record]:
        return self._rows("SELECT * FROM feedback WHERE source = ? ORDER BY id", number)

    def add_feedback(
        self,
        number: int,
        label: str | None,
        comment: str | None,
        reviewer: str = "",
        revision: int | None = None,
    ) -> Record:
        """None leaves a label or a comment as it is. A ``revision`` must be the latest."""
        with self._lock:
            source = self.source(number)
            if revision not in (None, source["revision"]):
                raise RefusedError(
                    "someone else has just reviewed this source. See its history, and try again."
                )
            label = source["reviewed_label"] or "" if label is None else label
            comment = source["comment"] or "" if comment is None else comment
            with self._transaction() as database:
                latest = database.execute(
                    "INSERT INTO feedback (source, label, comment, reviewer) VALUES (?, ?, ?, ?)",
                    (number, label, comment, reviewer),
                ).lastrowid
                database.execute(
                    "UPDATE sources SET revision = ?, reviewed_label = ?, comment = ? WHERE id = ?",
                    (latest, label or None, comment, number),
                )
            return self.source(number)

    def classes(self) -> list[str]:
        return [row["name"] for row in self._rows("SELECT name FROM classes ORDER BY rowid")]

    def add_class(self, name: str) -> None:
        self._rows("INSERT OR IGNORE INTO classes VALUES (?)", name)

    def versions(self) -> list[Record]:
        return self._rows("SELECT * FROM versions ORDER BY id")

    def add_version(
        self,
        number: int,
        checksum: str,
        note: str,
        trained_on: Sequence[int],
        held_out: Sequence[int],
    ) -> None:
        with self._transaction() as database:
            query = "INSERT INTO versions (id, checksum, note) VALUES (?, ?, ?)"
            database.execute(query, (number, checksum, note))
            database.executemany("UPDATE sources SET trained_on = 1 WHERE id = ?", zip(trained_on))
            database.executemany("UPDATE sources SET held_out = 1 WHERE id = ?", zip(held_out))

    def promotions(self) -> list[int]:
        """The versions that have been active, ending in the one that is. The first is always 1."""
        return [1, *(row["version"] for row in self._rows("SELECT * FROM promotions ORDER BY id"))]

    def promote(self, version: int) -> None:
        self._rows("INSERT INTO promotions (version) VALUES (?)", version)

    def roll_back(self) -> None:
        self._rows("DELETE FROM promotions WHERE id = (SELECT max(id) FROM promotions)")

    def _put(self, database: sqlite3.Connection, entry: Entry) -> int:
        _upsert(database, "sources", entry.source, "digest, name")
        query = "SELECT id FROM sources WHERE digest = :digest AND name = :name"
        [number] = database.execute(query, entry.source).fetchone()
        _upsert(database, "files", entry.files | {"source": number}, "source")
        _upsert(database, "details", entry.details | {"source": number}, "source")
        self.intake_count += 1
        return number

    def _sources(self, clause: str, *values: object) -> list[Record]:
        rows = self._rows(f"SELECT * FROM sources {clause}", *values)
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


def _upsert(database: sqlite3.Connection, table: str, values: Record, key: str) -> None:
    updates = ", ".join(f"{name} = :{name}" for name in values)
    database.execute(
        f"INSERT INTO {table} ({', '.join(values)}) VALUES (:{', :'.join(values)}) "
        f"ON CONFLICT ({key}) DO UPDATE SET {updates}",
        values,
    )
