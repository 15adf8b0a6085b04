"""All that the jobs saw. An entry is one job's record, and only its summary is held in memory."""

import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radiomorph.core.records import GALAXY
from radiomorph.surveys.checkpoints import load
from radiomorph.surveys.jobs import EXTENT, SOURCE

SUMMARY = np.dtype(
    [
        ("job", "i4"),
        ("status", "i1"),
        ("size", "f4"),
        ("beam", "f4"),
        ("is_seen_again", "?"),
        *EXTENT.descr,
    ]
)


class Spool:
    """Rows that are appended to a nameless file, and read back by their numbers."""

    def __init__(self, dtype: np.dtype, folder: Path) -> None:
        self.dtype, self.count = dtype, 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        self._file.write(rows.tobytes())
        self._file.flush()
        self.count += len(rows)

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        """The file is mapped in windows, so that little of it is ever resident."""
        rows, window = np.empty(len(numbers), self.dtype), 200_000
        for start in np.unique(numbers // window) * window:
            count, offset = min(window, self.count - start), int(start) * self.dtype.itemsize
            inside = (numbers >= start) & (numbers < start + count)
            rows[inside] = np.memmap(self._file, self.dtype, "r", offset, count)[
                numbers[inside] - start
            ]
        return rows


class Entries:
    """``links`` are of (row, entry). In ``sources`` too, entries are numbered over all jobs."""

    def __init__(self, output_count: int, folder: Path) -> None:
        self.records = Spool(GALAXY, folder)
        self.outputs = Spool(np.dtype((float, output_count)), folder)
        self.checkpoints: list[Path] = []
        self.job_starts: list[int] = []  # each job's first entry
        self.summaries = np.empty(0, SUMMARY)
        self.links = np.empty((0, 2), int)
        self.sources, self.source_jobs = np.empty(0, SOURCE), np.empty(0, int)

    def add(self, checkpoints: Sequence[Path]) -> None:
        summaries, links = [self.summaries], [self.links]
        sources, source_jobs = [self.sources], [self.source_jobs]
        for job, path in enumerate(checkpoints, start=len(self.checkpoints)):
            output = load(path, "records", "outputs", "extents", "links", "sources")
            start = self.records.count
            summaries.append(_summaries(job, output["records"], output["extents"]))
            links.append(output["links"] + [0, start])
            sources.append(found := output["sources"])
            found["entry"] += np.where(found["entry"] < 0, 0, start)
            source_jobs.append(np.full(len(found), job))
            self.records.append(output["records"])
            self.outputs.append(output["outputs"])
            self.checkpoints.append(path)
            self.job_starts.append(start)
        self.summaries, self.links = np.concatenate(summaries), np.concatenate(links)
        self.sources, self.source_jobs = np.concatenate(sources), np.concatenate(source_jobs)


def _summaries(job: int, records: np.ndarray, extents: np.ndarray) -> np.ndarray:
    summaries = np.zeros(len(records), SUMMARY)
    summaries["job"] = job
    for table, names in ((records, ("status", "size", "beam")), (extents, EXTENT.names or ())):
        for name in names:
            summaries[name] = table[name]
    return summaries
