"""Reviewers' labels as sources to train on, and sources to judge by."""

from functools import partial
from pathlib import Path

import numpy as np

from radiomorph.core.progress import Log
from radiomorph.data.sample import Sample, joined, load_galaxies
from radiomorph.data.sources import Source, list_sources
from radiomorph.data.split import apart, ranks
from radiomorph.models.model import Model
from radiomorph.service.images import Images
from radiomorph.service.store import Record, Store, file_name
from radiomorph.training.finetune import HELD_OUT_SHARE, checked_classes, stand_ins
from radiomorph.training.recipes import Recipe

MIN_LABELS = 6  # ours: of a class, so that one is held out and each fold has one


class Feedback:
    """A held-out source stays so for good, and one that was trained on is never held out."""

    def __init__(self, store: Store, images: Images, first: Model, held_out: Path | None) -> None:
        self._store, self._images, self._first = store, images, first
        self._given = list_sources(held_out, None) if held_out else []
        self._simulated: dict[tuple[str, ...], list[Source]] = {}

    def shortage(self) -> str:
        """Why there is too little to retrain on, if there is."""
        if self._scarce() and not self._new_classes():
            return (
                f"too few labels of {', '.join(self._scarce())}. Review {MIN_LABELS} or more of "
                "each, or of a class that you add."
            )
        return ""

    def learnable(self) -> tuple[str, ...]:
        return checked_classes({*self._first.labels, *self._new_classes()})

    def held_out_key(self) -> object:
        """It changes whenever ``held_out`` does."""
        labels = [(r["id"], r["reviewed_label"]) for r in self._store.labelled() if r["held_out"]]
        return tuple(labels), tuple(self._scarce()), bool(self._new_classes())

    def held_out(self) -> list[Source]:
        own = [self._source(record) for record in self._store.labelled() if record["held_out"]]
        return self._given + own + (self._stand_ins(True) if self._given or own else [])

    def divided(self, recipe: Recipe, log: Log) -> tuple[Sample, Sample]:
        """What to train on, and what to hold out. New labels keep the latter at a quarter."""
        records = self._store.labelled()
        for label in {record["reviewed_label"] for record in records} - {*recipe.labels}:
            log(f"Left out the class {label}: it has under {MIN_LABELS} labels.")
        sources = [self._source(r) for r in records if r["reviewed_label"] in recipe.labels]
        sample = load_galaxies(sources, recipe.preparation, log)
        by_number = {record["id"]: record for record in records}
        is_held, is_used = (
            np.array([by_number[number][side] for number in numbers_of(sample)], bool)
            for side in ("held_out", "trained_on")
        )
        given = [source for source in self._given if source.label in recipe.labels]
        fresh = numbers_of(apart(sample, sample.subset(np.flatnonzero(is_used))))
        order = ranks(sample, recipe.seed).argsort(kind="stable")
        for label in {*recipe.labels} - {source.label for source in given}:
            members = order[sample.labels[order] == label]
            lacking = round(HELD_OUT_SHARE * len(members)) - is_held[members].sum()
            free = members[~is_held[members] & np.isin(numbers_of(sample), fresh)[members]]
            is_held[free[: max(lacking, 0)]] = True

        def with_others(part: Sample, others: list[Source]) -> Sample:
            more = [load_galaxies(others, sample.preparation, lambda _: None)] if others else []
            return joined([part, *more], sample.preparation)

        held_out = with_others(
            sample.subset(np.flatnonzero(is_held)), given + self._stand_ins(True)
        )
        return with_others(apart(sample, held_out), self._stand_ins(False)), held_out

    def _scarce(self) -> list[str]:
        counts = self._store.label_counts()
        return [label for label in self._first.labels if counts[label] < MIN_LABELS]

    def _new_classes(self) -> set[str]:
        enough = {
            label for label, count in self._store.label_counts().items() if count >= MIN_LABELS
        }
        return enough - {*self._first.labels}

    def _stand_ins(self, held_out: bool) -> list[Source]:
        """For the first model's classes with too few labels, to keep them beside a new one."""
        if not (scarce := tuple(self._scarce())) or not self._new_classes():
            return []
        if scarce not in self._simulated:
            self._simulated[scarce] = stand_ins(self._first, scarce)
        step = round(1 / HELD_OUT_SHARE)
        given = {source.label for source in self._given if held_out}
        own = (s for n, s in enumerate(self._simulated[scarce]) if (n % step == 0) == held_out)
        return [source for source in own if source.label not in given]

    def _source(self, record: Record) -> Source:
        position = None if record["ra"] is None else (record["ra"], record["dec"])
        name = f"#{record['id']}/{file_name(record)}"
        content = partial(self._images.content, record["id"])
        return Source(name, record["reviewed_label"], content, position)


def numbers_of(sample: Sample) -> list[int]:
    """The store's ids of those of a sample's sources that are in it."""
    folders = (source.name.partition("/")[0] for source in sample.sources)
    return [int(name[1:]) for name in folders if name[0] == "#" and name[1:].isdecimal()]
