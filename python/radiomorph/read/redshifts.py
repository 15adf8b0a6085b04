"""Finding each row's best redshift among a catalogue's columns."""

import re
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from radiomorph.read.tables import column_keys, numbers_in

# Names, in lower case and with only their letters and digits. The best kind is first.
KINDS = (
    ("zspec", "zsp", "specz", "specredshift", "redshiftspec"),
    ("zbest", "bestz"),
    ("redshift",),
    ("z",),
    ("zphot", "zph", "photoz", "photz", "zphoto", "zphotmedian", "redshiftphot"),
    ("zphotmean",),
)
NAMED, NO_REDSHIFT = -1, len(KINDS)  # the ranks of a column that the user names, and of no value
MAX_REDSHIFT = 9.0  # ours: beyond any radio galaxy's, and under the 9.99 that stands for none
_STAND_IN = re.compile(r"9[9.]*|10{2,}")  # 9.99, 99, 999.9, 100 and the like
REDSHIFT = np.dtype([("value", "f8"), ("rank", "i1"), ("column", "i2")])  # a lower rank is better


@dataclass(frozen=True)
class Redshifts:
    rows: np.ndarray  # of REDSHIFT, whose ``column`` is a place in ``names``, or −1
    names: tuple[str, ...]


def no_redshifts(count: int) -> np.ndarray:
    return np.full(count, np.array((np.nan, NO_REDSHIFT, -1), REDSHIFT))


def read_redshifts(table: Table, named: str | None = None) -> Redshifts | None:
    """From the ``named`` column, or else from all that are known. None if there is no such one."""
    keys = dict(zip(table.colnames, column_keys(table.colnames), strict=True))
    plain = [name for name in table.colnames if table[name].ndim == 1]
    ranked = [(n, name) for n, kind in enumerate(KINDS) for name in plain if keys[name] in kind]
    ranked = [(NAMED, named)] if named else ranked
    if not ranked:
        return None
    rows = no_redshifts(len(table))
    for number, (rank, name) in enumerate(ranked):
        values = numbers_in(table[name])
        if keys[name] == "z" and not named and _is_something_else(table, name, values):
            continue
        is_taken = (rows["rank"] == NO_REDSHIFT) & _is_plausible(values)
        rows["value"][is_taken] = values[is_taken]
        rows["rank"][is_taken], rows["column"][is_taken] = rank, number
    return Redshifts(rows, tuple(name for _, name in ranked))


def _is_plausible(values: np.ndarray) -> np.ndarray:
    """Catalogues write 0, −1, −99, 9.99 or 99 for none."""
    return (values > 0) & (values < MAX_REDSHIFT)


def _is_something_else(table: Table, name: str, values: np.ndarray) -> bool:
    """A plain ``z`` may be a magnitude, a flux or a Cartesian coordinate."""
    ucd = str(table[name].meta.get("ucd") or "").lower()
    has_unit = str(table[name].unit or "").strip("-") != ""
    if has_unit or ucd.startswith(("phot", "pos")):
        return True
    return _has_many_too_large(values) or _is_of_unit_vectors(table, values)


def _has_many_too_large(values: np.ndarray) -> bool:
    large, counts = np.unique(values[values >= MAX_REDSHIFT], return_counts=True)
    commonest = counts.argsort()[-3:]
    stand_ins = sum(counts[n] for n in commonest if _STAND_IN.fullmatch(f"{large[n]:.6g}"))
    return bool(counts.sum() - stand_ins > _is_plausible(values).sum() / 2)


def _is_of_unit_vectors(table: Table, values: np.ndarray) -> bool:
    names = {name.lower(): name for name in table.colnames}
    if not {"x", "y"} <= set(names):
        return False
    x, y = numbers_in(table[names["x"]]), numbers_in(table[names["y"]])
    is_unit = np.isclose(x**2 + y**2 + values**2, 1, atol=0.02)
    return bool(is_unit.sum() > len(values) / 2)
