"""Reading a result back, from any release, and only with the files that belong to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.read.catalogue import read_table
from radiomorph.results.files import ResultFiles
from radiomorph.results.looks import Looks, open_looks
from radiomorph.results.schema import column, restore
from radiomorph.results.seals import UNSEALED, result_ids
from radiomorph.results.tables import METADATA

_ALWAYS = ("ra", "dec", "size", "flux", "beam", "probability")  # empty where a release had none


@dataclass(frozen=True)
class Saved:
    """``galaxies`` is a survey's second table, or the only one of ``classify``."""

    files: ResultFiles
    galaxies: Table

    @property
    def keys(self) -> list[object]:
        """What each row is known by in the looks."""
        return self.galaxies["galaxy" if self.files.is_survey else "source"].tolist()

    @contextmanager
    def looks(self) -> Iterator[Looks]:
        with open_looks(self.files.looks) as looks:
            require_together(self.files.galaxies, self.files.looks)
            yield looks


def read_result(path: Path) -> Saved:
    """From the output of ``classify``, or from either table of a survey."""
    second = ResultFiles(path, is_survey=True).galaxies
    with blaming(path):
        is_first = second.is_file() and bool(result_ids(path) & result_ids(second))
    named = read_saved_table(second if is_first else path)
    if not (is_first or _is_of_cutouts(named) or _is_of_galaxies(named)):
        named, is_first = _galaxies_of(named, path, second), True
    if not {"label", "status", "ra", "dec"} <= set(named.colnames):
        raise RadiomorphError(f"{path}: is not a result of classify or survey. Give one.")
    for name in _ALWAYS:
        if name not in named.colnames or named[name].dtype.kind != "f":
            named[name] = column(name, np.full(len(named), np.nan))
    if _is_of_cutouts(named):
        return Saved(ResultFiles(path, is_survey=False), named)
    files = ResultFiles(path, is_survey=True) if is_first else ResultFiles.of_survey(path)
    return Saved(files, named)


def read_saved_table(path: Path) -> Table:
    """As it was before it was written, with its metadata in lower case."""
    with blaming(path):
        table = read_table(path, ("label", "status"))
    meta = {key.lower(): str(value) for key, value in table.meta.items()}
    for name in table.colnames:  # a CSV has its metadata as columns
        if name in ("seal", *METADATA) or name.startswith(UNSEALED[:15]):
            meta[name] = str(table[name][0]) if len(table) else ""
            del table[name]
    table.meta = {name: meta[name] for name in METADATA if name in meta}
    names = table.colnames
    if _is_of_cutouts(table) and "galaxy" not in names:  # from before cutouts were compared
        is_classified = np.ma.filled(table["label"].astype(str), "") != ""
        table["galaxy"] = column("galaxy", is_classified.cumsum() * is_classified)
    is_all_ours = _is_of_cutouts(table) or _is_of_galaxies(table)
    restore(table, names if is_all_ours else [*_ours(table), *{"galaxy"} & {*names}])
    return table


def require_together(first: Path, second: Path) -> None:
    """Files from before there were ids have none, and are taken on trust."""
    with blaming(first):
        ours, theirs = result_ids(first), result_ids(second)
    if (ours or theirs) and not ours & theirs:
        raise _stale(second, first)


def _galaxies_of(rows: Table, path: Path, second: Path) -> Table:
    """The table that goes with a survey's rows, where no id shows that it does."""
    if not {"galaxy", "label", "status"} <= set(rows.colnames):
        raise RadiomorphError(f"{path}: is not a result of classify or survey. Give one.")
    galaxies = read_saved_table(second)
    require_together(path, second)
    if galaxies.meta != rows.meta:
        raise _stale(second, path)
    return galaxies


def _stale(stale: Path, other: Path) -> RadiomorphError:
    return RadiomorphError(
        f"{stale}: does not belong to {other}, as their resultid is not the same. "
        "Keep one run's files together, with that id in them, or make the result again."
    )


def _is_of_galaxies(table: Table) -> bool:
    return "mosaic" in _ours(table) and "galaxy" in table.colnames


def _is_of_cutouts(table: Table) -> bool:
    return "source" in table.colnames and "ra" in _ours(table) and "mosaic" not in _ours(table)


def _ours(table: Table) -> list[str]:
    """The columns from ``label`` on. In a survey's rows, a user's own come before it."""
    names = table.colnames
    return names[names.index("label") :] if "label" in names else []
