"""From the jobs' overlapping answers to one for each row. Only their numbers are held in memory."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

from radiomorph.core import statuses
from radiomorph.core.records import GALAXY, no_galaxy
from radiomorph.galaxies.association import connected
from radiomorph.read.catalogue import Catalogue
from radiomorph.read.coordinates import unit_vectors
from radiomorph.surveys.checkpoints import load
from radiomorph.surveys.jobs import SOURCE
from radiomorph.write.tables import measured

_EDGE, _UNCLASSIFIED = map(statuses.STATUSES.index, (statuses.EDGE, statuses.UNCLASSIFIED[0]))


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


@dataclass(frozen=True)
class Merged:
    """An entry is one job's record. The last two are for rows that no job had."""

    catalogue: Catalogue
    records: Spool
    outputs: Spool
    job_starts: np.ndarray  # each job's first entry
    row_entries: np.ndarray
    galaxy_entries: np.ndarray  # of the classified ones, in the order of their first rows
    row_galaxies: np.ndarray  # from 1, or 0 for none
    has_damage: bool


def merge(
    catalogue: Catalogue | None,
    paths: Sequence[Path],
    beams: np.ndarray,
    output_count: int,
    folder: Path,
) -> Merged:
    """``paths`` are the jobs' checkpoints, and ``beams`` their beams in arcsec."""
    records, outputs = Spool(GALAXY, folder), Spool(np.dtype((float, output_count)), folder)
    links, codes, snrs = [np.empty((0, 2), int)], [np.empty(0, "i1")], [np.empty(0, "f4")]
    sources, starts, source_count = [], [], 0
    for path in paths:
        output = load(path, "records", "outputs", "links", "sources")
        starts.append(records.count)
        links.append(output["links"] + [source_count, records.count])
        codes.append(output["records"]["status"].copy())
        snrs.append(output["records"]["snr"].astype("f4"))
        sources.append(output["sources"])
        source_count += len(output["sources"])
        records.append(output["records"])
        outputs.append(output["outputs"])
    pairs, status = np.concatenate(links), np.concatenate(codes)
    del links
    if catalogue is None:
        catalogue, rows = _found_catalogue(sources, beams)
        pairs[:, 0] = rows[pairs[:, 0]]
        pairs = pairs[pairs[:, 0] >= 0]

    # The best view of a galaxy is whole, then sharpest, then of the most rows, then deepest.
    trouble = np.where(status >= _UNCLASSIFIED, status, status == _EDGE)
    sharpness = np.repeat(beams.round(1).astype("f4"), np.diff([*starts, records.count]))
    sizes = np.bincount(pairs[:, 1], minlength=records.count)
    order = np.lexsort((-np.concatenate(snrs), -sizes, sharpness, trouble))
    entries = _best_for_rows(pairs, order, status < _UNCLASSIFIED, len(catalogue.table))
    entries[np.isnan(catalogue.positions).any(axis=1)] = records.count + 1
    for reason in (statuses.OFF_IMAGE, statuses.BAD_POSITION):
        records.append(no_galaxy(reason))
        outputs.append(np.full((1, output_count), np.nan))

    chosen, first_rows = np.unique(entries, return_index=True)
    chosen = chosen[first_rows.argsort()]
    chosen = chosen[np.append(status < _UNCLASSIFIED, [False, False])[chosen]]
    numbers = np.zeros(records.count, int)
    numbers[chosen] = 1 + np.arange(len(chosen))
    has_damage = bool((status == statuses.STATUSES.index(statuses.ERROR)).any())
    return Merged(
        catalogue, records, outputs, np.array(starts), entries, chosen, numbers[entries], has_damage
    )


def _best_for_rows(
    links: np.ndarray, order: np.ndarray, is_galaxy: np.ndarray, rows: int
) -> np.ndarray:
    """Each row's entry, or one past the last. Rows that a chosen galaxy joins get the same."""
    none = len(order)
    ranks = order.argsort()[links[:, 1]]
    best = np.full(rows, none)
    np.minimum.at(best, links[:, 0], ranks)
    is_used = np.zeros(none + 1, bool)
    is_used[best] = True
    is_rival = is_used[ranks] & is_galaxy[links[:, 1]] & (best[links[:, 0]] != ranks)
    joined = connected(np.c_[best[links[is_rival, 0]], ranks[is_rival]], none + 1)
    return np.append(order, none)[joined[best]]


def _found_catalogue(
    of_jobs: Sequence[np.ndarray], beams: np.ndarray
) -> tuple[Catalogue, np.ndarray]:
    """The sources that the jobs found, each once; and each finding's row there, or −1."""
    sources = np.concatenate([np.empty(0, SOURCE), *of_jobs])
    jobs = np.repeat(np.arange(len(of_jobs)), list(map(len, of_jobs)))
    positions, same = np.c_[sources["ra"], sources["dec"]], np.arange(len(sources))
    order = np.lexsort((beams[jobs], ~sources["is_own"]))
    if len(of_jobs) > 1:
        from scipy.spatial import KDTree

        vectors, radii = unit_vectors(positions), np.radians(0.7 * beams[jobs] / 3600)
        pairs = KDTree(vectors).query_pairs(radii.max(initial=0), output_type="ndarray")
        gaps = np.linalg.norm(np.subtract(*vectors[pairs.T]), axis=1)
        is_same = (gaps < radii[pairs].min(axis=1)) & np.not_equal(*jobs[pairs.T])
        ranks = order.argsort()
        same = order[connected(ranks[pairs[is_same]], len(sources))][ranks]
    kept = np.flatnonzero((same == np.arange(len(sources))) & sources["is_own"])
    rows = np.full(len(sources), -1)
    rows[kept] = np.arange(len(kept))
    columns = {axis: measured(sources[axis][kept], 7, "deg") for axis in ("ra", "dec")}
    table = Table(columns | {"peak": measured(sources["peak"][kept], 9, "Jy/beam")})
    return Catalogue(table, positions[kept]), rows[same]
