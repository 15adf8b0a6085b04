"""A finished survey's two tables, whole or in parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from astropy.table import Table

from radiomorph.models.model import Model
from radiomorph.predict.answers import final_statuses
from radiomorph.predict.predictor import Prediction
from radiomorph.predict.prior import BARELY_RESOLVED_BEAMS, describe_mix, field_mix, for_field
from radiomorph.read.redshifts import Redshifts
from radiomorph.results.page import brightness
from radiomorph.results.schema import column
from radiomorph.results.seals import result_id
from radiomorph.results.tables import beside, class_columns, measured_columns, type_columns
from radiomorph.surveys.distances import best_of_rows, host_columns
from radiomorph.surveys.hosts import Hosts
from radiomorph.surveys.merge import Merged

PART_ROWS = 100_000  # ours: rows that are held at once
MAX_MIX_SOURCES = 500_000  # ours: more do not change the estimate
_LEADING = ("ra", "dec", "components", "flux", "size", "snr", "noise", "beam")


@dataclass(frozen=True, repr=False)
class Survey:
    """What ``survey`` returns. Each table is built when it is first used.

    Attributes
    ----------
    rows : astropy.table.Table
        The catalogue, with each row's galaxy and class.
    galaxies : astropy.table.Table
        One row a galaxy, with its measurements.
    """

    merged: Merged
    model: Model
    given_mix: np.ndarray | None
    hosts: Hosts | None
    mosaic_names: np.ndarray  # of each job

    @cached_property
    def rows(self) -> Table:
        return self._rows(slice(None))

    @cached_property
    def galaxies(self) -> Table:
        return self.galaxies_at(np.arange(len(self.merged.galaxy_entries)))

    def row_parts(self) -> Iterator[Table]:
        return map(self._rows, parts_of(len(self.merged.row_entries)))

    def galaxy_parts(self) -> Iterator[Table]:
        places = np.arange(len(self.merged.galaxy_entries))
        return (self.galaxies_at(places[part]) for part in parts_of(len(places)))

    def census(self) -> tuple[Counter[str], Counter[str]]:
        """The rows of each status, and the galaxies of each class."""
        statuses: Counter[str] = Counter()
        for part in parts_of(len(self.merged.row_entries)):
            records, prediction = self.answers(self.merged.row_entries[part])
            statuses.update(final_statuses(records, prediction, self.model).tolist())
        return statuses, +Counter(self.class_counts())

    def class_counts(self) -> dict[str, int]:
        counts = np.bincount(self.summary["label"], minlength=len(self.model.labels)).tolist()
        return dict(zip(self.model.labels, counts, strict=True))

    @cached_property
    def summary(self) -> np.ndarray:
        """Of every galaxy: its label's number, its probability, and how bright it is."""
        entries = self.merged.galaxy_entries
        found = np.empty(len(entries), [("label", "i2"), ("probability", "f4"), ("flux", "f4")])
        for part in parts_of(len(entries)):
            records, prediction = self.answers(entries[part])
            chances = prediction.probabilities
            found["label"][part], found["probability"][part] = chances.argmax(1), chances.max(1)
            found["flux"][part] = brightness(records)
        return found

    @cached_property
    def mix(self) -> np.ndarray:
        if self.given_mix is not None:
            return self.given_mix
        entries = self.merged.galaxy_entries
        entries = entries[:: len(entries) // MAX_MIX_SOURCES + 1]
        prediction = Prediction(self.model.outputs, self.merged.outputs[entries])
        return field_mix(prediction, self.merged.records[entries]["beams"])

    @cached_property
    def prior(self) -> str:
        scope = f" under {BARELY_RESOLVED_BEAMS} beams" if self.given_mix is None else ""
        return describe_mix(self.mix, self.model.labels) + scope

    @cached_property
    def result_id(self) -> str:
        return result_id(self._contents())

    @cached_property
    def components(self) -> np.ndarray:
        """The number of rows in each galaxy."""
        return np.bincount(self.merged.row_galaxies, minlength=1)[1:]

    def answers(self, entries: np.ndarray) -> tuple[np.ndarray, Prediction]:
        records = self.merged.records[entries]
        prediction = Prediction(self.model.outputs, self.merged.outputs[entries])
        if self.given_mix is None:
            return records, for_field(prediction, records["beams"], self.mix)
        return records, prediction.weighed(self.mix)

    def galaxies_at(self, places: np.ndarray) -> Table:
        """Some galaxies, by their numbers less one."""
        entries = self.merged.galaxy_entries[places]
        records, prediction = self.answers(entries)
        table = self._classes(places + 1, records, prediction)
        columns = measured_columns(records) | {
            "components": column("components", self.components[places])
        }
        table.add_columns([columns.pop(name) for name in _LEADING], [1] * len(_LEADING), _LEADING)
        table["mosaic"] = column("mosaic", self.mosaic_names[self.jobs_of(entries)])
        listed = self._redshifts and replace(self._redshifts, rows=self._redshifts.rows[places])
        columns = type_columns(prediction) | columns | host_columns(records, self.hosts, listed)
        table.add_columns(list(columns.values()), names=list(columns), copy=False)
        return table

    def jobs_of(self, entries: np.ndarray) -> np.ndarray:
        return self.merged.job_starts.searchsorted(entries, "right") - 1

    def _rows(self, part: slice) -> Table:
        records, prediction = self.answers(self.merged.row_entries[part])
        table = self._classes(self.merged.row_galaxies[part], records, prediction)
        table.update(type_columns(prediction))
        return beside(self.merged.catalogue.table[part], table)

    def _classes(self, numbers: np.ndarray, records: np.ndarray, prediction: Prediction) -> Table:
        table = class_columns(records, prediction, self.model)
        table.add_column(column("galaxy", numbers), 0)
        table.meta |= {"prior": self.prior, "resultid": self.result_id}
        return table

    @cached_property
    def _redshifts(self) -> Redshifts | None:
        """Of each galaxy."""
        listed = self.merged.catalogue.redshifts
        return listed and best_of_rows(listed, self.merged.row_galaxies, len(self.components))

    def _contents(self) -> Iterator[bytes]:
        """All that the result's files must agree on."""
        yield f"{self.model.checksum} {self.prior}".encode()
        yield self.merged.row_galaxies.tobytes()
        for part in parts_of(len(entries := self.merged.galaxy_entries)):
            yield self.merged.records[entries[part]].tobytes()
        for catalogue in (self.merged.catalogue, self.hosts and self.hosts.catalogue):
            if catalogue:
                yield np.ascontiguousarray(catalogue.positions).tobytes()
                yield catalogue.redshifts.rows.tobytes() if catalogue.redshifts else b""


def parts_of(count: int) -> list[slice]:
    return [slice(start, start + PART_ROWS) for start in range(0, max(count, 1), PART_ROWS)]
