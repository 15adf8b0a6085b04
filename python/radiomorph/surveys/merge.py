"""From the chosen entries to a survey's rows and galaxies."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from radiomorph.core import statuses
from radiomorph.core.records import no_galaxy
from radiomorph.read.catalogue import Catalogue
from radiomorph.results.schema import PIECE, column
from radiomorph.surveys.choice import UNCLASSIFIED, Choice
from radiomorph.surveys.entries import Entries, Spool


@dataclass(frozen=True)
class Merged:
    """The last two entries are for rows that no job had."""

    catalogue: Catalogue
    records: Spool
    outputs: Spool
    job_starts: np.ndarray  # each job's first entry
    row_entries: np.ndarray
    galaxy_entries: np.ndarray  # of the classified ones, in the order of their first rows
    row_galaxies: np.ndarray  # from 1, or 0 for none
    has_damage: bool


def merge(catalogue: Catalogue | None, entries: Entries, choice: Choice) -> Merged:
    catalogue = catalogue or _found_catalogue(entries.sources[choice.sources])
    records, outputs, status = entries.records, entries.outputs, entries.summaries["status"]
    row_entries = np.where(choice.row_entries < 0, records.count, choice.row_entries)
    row_entries[np.isnan(catalogue.positions).any(axis=1)] = records.count + 1
    for reason in (statuses.OFF_IMAGE, statuses.BAD_POSITION):
        records.append(no_galaxy(reason))
        outputs.append(np.full((1, *outputs.dtype.shape), np.nan))

    chosen, first_rows = np.unique(row_entries, return_index=True)
    chosen = chosen[first_rows.argsort()]
    chosen = chosen[np.append(status < UNCLASSIFIED, [False, False])[chosen]]
    numbers = np.zeros(records.count, int)
    numbers[chosen] = 1 + np.arange(len(chosen))
    has_damage = bool((status == statuses.STATUSES.index(statuses.ERROR)).any())
    starts = np.array(entries.job_starts)
    return Merged(
        catalogue, records, outputs, starts, row_entries, chosen, numbers[row_entries], has_damage
    )


def _found_catalogue(sources: np.ndarray) -> Catalogue:
    table = Table([column(name, sources[name], kind) for name, kind in PIECE.items()])
    return Catalogue(table, np.c_[sources["ra"], sources["dec"]])
