"""The files of one result, of ``classify`` or of ``survey``, and writing them together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from radiomorph.core.records import Look
from radiomorph.results.formats import Parts, check_table_output, write_parts
from radiomorph.results.guard import Guard
from radiomorph.results.looks import write_looks
from radiomorph.results.regions import Links, ds9_regions


@dataclass(frozen=True)
class ResultFiles:
    """They are named after the first table. Only a survey has a second, of its galaxies."""

    table: Path
    is_survey: bool

    @classmethod
    def of_survey(cls, either: Path) -> ResultFiles:
        """From the path of either table."""
        return cls(either.with_name(either.stem.removesuffix(".galaxies") + either.suffix), True)

    @property
    def galaxies(self) -> Path:
        return self._beside(f".galaxies{self.table.suffix}") if self.is_survey else self.table

    @property
    def tables(self) -> list[Path]:
        return [self.table, self.galaxies] if self.is_survey else [self.table]

    @property
    def looks(self) -> Path:
        return self._beside(f"{self.table.suffix}.looks")

    @property
    def paths(self) -> list[Path]:
        """The tables, the regions, the gallery and the looks."""
        return [*self.tables, self._beside(".reg"), self._beside(".html"), self.looks]

    def check(self, guard: Guard) -> None:
        for path in self.paths:
            check_table_output(path, guard) if path in self.tables else guard.check(path)

    def _beside(self, ending: str) -> Path:
        return self.table.with_name(self.table.stem + ending)


@dataclass(frozen=True)
class Contents:
    """Each part is made only as it is written, so that a large result is never whole in memory."""

    result_id: str
    tables: Sequence[Parts]  # one for each file
    galaxies: Parts  # each galaxy once
    links: Links
    gallery: Callable[[], str]
    looks: Iterable[tuple[object, Look]]  # each after its galaxy's number, or its cutout's source
    likeness_model: str


def write_result(files: ResultFiles, contents: Contents, guard: Guard) -> None:
    with guard.writing(*files.paths) as (*tables, regions, gallery, looks):
        for parts, draft in zip(contents.tables, tables, strict=True):
            write_parts(parts, draft, files.table.suffix)
        with regions.open("w", encoding="utf-8") as stream:
            stream.writelines(ds9_regions(contents.galaxies(), contents.links, contents.result_id))
        gallery.write_bytes(contents.gallery().encode(errors="replace"))
        write_looks(looks, contents.looks, contents.likeness_model, contents.result_id)
