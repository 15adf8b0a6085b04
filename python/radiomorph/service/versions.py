"""The service's models: retraining from feedback, promotion and rollback."""

import shutil
import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.data.sample import Sample, Source, list_sources, load_sample
from radiomorph.data.split import NEIGHBOUR_ARCSEC, close_pairs, split
from radiomorph.models.model import CLASSIFIER, Model, load_model, save_model
from radiomorph.predict.cascade import open_predictor
from radiomorph.service.store import NotFoundError, Record, Store
from radiomorph.training.finetune import HELD_OUT_SHARE, compare, recipe_for
from radiomorph.training.pipeline import train_on
from radiomorph.training.run import Workshop

LEAST_LABELS = 6  # ours: of each class, so that one is held out and each fold has one


class RefusedError(RadiomorphError):
    """The request is sound, but cannot be granted as things stand."""


class Versions:
    """Version 1 is the model that the store began with. ``lock`` guards ``predict``."""

    def __init__(
        self, store: Store, folder: Path, first: str | None, held_out: Path | None, engine: str
    ) -> None:
        self.store, self.folder, self.engine = store, folder, engine
        self.lock, self._operating, self._engines = threading.Lock(), threading.Lock(), ExitStack()
        self.job: Record = {"state": "idle", "progress": ""}
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        if not store.versions():
            self._keep(load_model(first or CLASSIFIER), "The first model.")
        elif first and load_model(first).checksum != store.versions()[0]["checksum"]:
            raise RadiomorphError(f"{folder}: began with another model. Give a new --store.")
        self._activate()
        self._given = list_sources(held_out, self.model.labels) if held_out else []

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()
        self._engines.close()

    def start_retraining(self) -> None:
        with self._operating:
            if self.job["state"] == "running":
                raise RefusedError("a retraining is already running. Wait for it.")
            labels = [record["reviewed_label"] for record in self.store.labelled()]
            if scarce := [name for name in self.model.labels if labels.count(name) < LEAST_LABELS]:
                raise RefusedError(
                    f"too few labels of {', '.join(scarce)}. Review {LEAST_LABELS} or more of each."
                )
            self.job, self._stop = {"state": "running", "progress": "Starting"}, threading.Event()
            self._thread = threading.Thread(target=self._retrain)
            self._thread.start()

    def promote(self, version: int) -> None:
        with self._operating:
            if version not in (record["id"] for record in self.store.versions()):
                raise NotFoundError(f"there is no version {version}.")
            if version == self.store.promotions()[-1]:
                raise RefusedError(f"version {version} is already active.")
            candidate = self._load(version)
            held_out = self._held_out(candidate)
            comparison = compare(self.model, candidate, held_out.sources)
            if comparison.after < comparison.before:
                raise RefusedError(f"version {version} is worse than the active one. {comparison}")
            self.store.promote(version)
            self._activate()

    def roll_back(self) -> None:
        with self._operating:
            if len(self.store.promotions()) == 1:
                raise RefusedError("there is no promotion to undo.")
            self.store.roll_back()
            self._activate()

    def _retrain(self) -> None:
        outcome = {"state": "failed", "progress": "It stopped unexpectedly. See the server's log."}
        try:
            outcome = {"state": "done", "progress": self._train_version()}
        except (RadiomorphError, OSError) as error:
            outcome["progress"] = str(error)
        except KeyboardInterrupt:  # the server is closing
            pass
        finally:
            self.job = outcome

    def _train_version(self) -> str:
        """Always from version 1, which has seen no feedback, so that the calibration is fair."""
        first, work = self._load(1), self.folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        recipe = recipe_for(first, first.labels)
        records = self.store.labelled()
        sample = load_sample(list(map(self._source, records)), recipe.preparation, self._say)
        if not (self._given or any(record["held_out"] for record in records)):
            chosen = split(sample, 0, HELD_OUT_SHARE, recipe.seed)[1]
            self.store.hold_out([int(source.name.partition("/")[0]) for source in chosen.sources])
        held_out = self._held_out(replace(first, preparation=sample.preparation))
        workshop = Workshop(work, self.engine, say=self._say, stop=self._stop)
        model = load_model(
            train_on(recipe, _apart(sample, held_out), held_out, workshop, first).model
        )
        shutil.rmtree(work)
        comparison = compare(self.model, model, held_out.sources)
        note = f"Against version {self.store.promotions()[-1]}: {comparison}"
        return f"Version {self._keep(model, note)} is ready. {note}"

    def _held_out(self, model: Model) -> Sample:
        sources = self._given or [self._source(r) for r in self.store.labelled() if r["held_out"]]
        sample = load_sample(sources, model.preparation, lambda _: None)
        if missing := [label for label, count in sample.counts(model.labels).items() if not count]:
            raise RefusedError(f"no {missing[0]} source is held out. Serve with --held-out.")
        return sample

    def _source(self, record: Record) -> Source:
        position = None if record["ra"] is None else (record["ra"], record["dec"])
        content = partial(self.store.file, record["id"], "content")
        return Source(
            f"{record['id']}/{record['name']}", record["reviewed_label"], content, position
        )

    def _say(self, line: str) -> None:
        if str(self.folder) not in line:
            self.job = {"state": "running", "progress": line}

    def _load(self, version: int) -> Model:
        return load_model(self.folder / "models" / str(version))

    def _keep(self, model: Model, note: str) -> int:
        number = len(self.store.versions()) + 1
        folder = self.folder / "models" / str(number)
        shutil.rmtree(
            folder, ignore_errors=True
        )  # only a crash before the next two lines leaves one
        save_model(model, folder)
        self.store.add_version(number, model.checksum, note)
        return number

    def _activate(self) -> None:
        model, engines = self._load(self.store.promotions()[-1]), ExitStack()
        predict = engines.enter_context(open_predictor(model, warm=True))
        with self.lock:
            self._engines.close()
            self.model, self.predict, self._engines = model, predict, engines


def _apart(sample: Sample, held_out: Sample) -> Sample:
    """The sources that are neither a held-out image nor a neighbour of one."""
    images = {field.tobytes() for field in held_out.fields}
    is_kept = np.array([field.tobytes() not in images for field in sample.fields])
    located = {n: source.position for n, source in enumerate(sample.sources) if source.position}
    numbers, others = list(located), [s.position for s in held_out.sources if s.position]
    for place, _, _ in close_pairs(list(located.values()), others, NEIGHBOUR_ARCSEC):
        is_kept[numbers[place]] = False
    return sample.subset(np.flatnonzero(is_kept))
