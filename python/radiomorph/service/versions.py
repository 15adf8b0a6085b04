"""The service's models: retraining from feedback, promotion and rollback."""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.model import CLASSIFIER, Model, load_model, save_model
from radiomorph.predict.predictor import Predictor
from radiomorph.scoring.comparison import Comparison, compare
from radiomorph.service.feedback import Feedback, numbers_of
from radiomorph.service.images import Images
from radiomorph.service.store import NotFoundError, Record, RefusedError, Store
from radiomorph.training.finetune import recipe_for
from radiomorph.training.pipeline import train_on
from radiomorph.training.run import TrainingOptions


class Versions:
    """Version 1 is the model that the store began with. ``lock`` guards ``predictor``."""

    def __init__(
        self, store: Store, folder: Path, first: str | None, held_out: Path | None, engine: str
    ) -> None:
        self.store, self.folder, self.engine = store, folder, engine
        self.lock, self._operating = threading.Lock(), threading.RLock()
        self.images = Images(store, folder / "unpacked")
        self.job: Record = {"state": "idle", "progress": ""}
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._comparisons: dict[object, Comparison] = {}
        if not store.versions():
            self._keep(load_model(first or CLASSIFIER), "The first model.")
        elif first and load_model(first).checksum != store.versions()[0]["checksum"]:
            raise RadiomorphError(f"{folder}: began with another model. Give a new --store.")
        self._first = self._load(1)
        self.predictor = Predictor(self._load(store.promotions()[-1]))
        self.feedback = Feedback(store, self.images, self._first, held_out)

    @property
    def model(self) -> Model:
        return self.predictor.model

    def classes(self) -> list[str]:
        return list(dict.fromkeys([*self._first.labels, *self.store.classes()]))

    def obstacles(self) -> Record:
        """Why retraining, and promoting each version, would be refused now, if it would."""
        with self._operating:
            numbers = [version["id"] for version in self.store.versions()]
            return {"retrain": self._why_not_retrain()} | {
                n: self._why_not_promote(n) for n in numbers
            }

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()
        self.predictor.close()

    def start_retraining(self) -> None:
        with self._operating:
            if reason := self._why_not_retrain():
                raise RefusedError(reason)
            self.job, self._stop = {"state": "running", "progress": "Starting"}, threading.Event()
            self._thread = threading.Thread(target=self._retrain)
            self._thread.start()

    def promote(self, version: int) -> None:
        with self._operating:
            if version not in (record["id"] for record in self.store.versions()):
                raise NotFoundError(f"there is no version {version}.")
            if reason := self._why_not_promote(version):
                raise RefusedError(reason)
            self.store.promote(version)
            self._activate()

    def roll_back(self, active: int = 0) -> None:
        with self._operating:
            if len(self.store.promotions()) == 1:
                raise RefusedError("there is no promotion to undo.")
            if active not in (0, self.store.promotions()[-1]):
                raise RefusedError(f"version {active} is no longer active, so nothing was undone.")
            self.store.roll_back()
            self._activate()

    def _why_not_retrain(self) -> str:
        if self.job["state"] == "running":
            return "a retraining is already running. Wait for it."
        return self.feedback.shortage()

    def _why_not_promote(self, version: int) -> str:
        active = self.store.promotions()[-1]
        if version == active:
            return f"version {version} is already active."
        if (key := (active, version, self.feedback.held_out_key())) not in self._comparisons:
            try:
                sources = self.feedback.held_out()
            except RadiomorphError as error:
                return str(error)
            if not sources:
                return "no source is held out, so versions cannot be compared. Retrain first."
            self._comparisons[key] = compare(self.model, self._load(version), sources)
        found = self._comparisons[key]
        is_worse = found.after < found.before
        return f"version {version} is worse than the active one. {found}" if is_worse else ""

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
        work, left_out = self.folder / "work", list[str]()
        shutil.rmtree(work, ignore_errors=True)
        recipe = recipe_for(self._first, self.feedback.learnable())
        training, held_out = self.feedback.divided(recipe, left_out.append)
        options = TrainingOptions(work, self.engine, say=self._say, stop=self._stop)
        model = load_model(train_on(recipe, training, held_out, options, self._first).model)
        shutil.rmtree(work)
        comparison = compare(self.model, model, held_out.sources)
        note = " ".join([f"Against version {self.store.promotions()[-1]}: {comparison}", *left_out])
        number = self._keep(model, note, numbers_of(training), numbers_of(held_out))
        return f"Version {number} is ready. {note}"

    def _say(self, line: str) -> None:
        if str(self.folder) not in line:
            self.job = {"state": "running", "progress": line}

    def _load(self, version: int) -> Model:
        return load_model(self.folder / "models" / str(version))

    def _keep(
        self, model: Model, note: str, trained_on: Sequence[int] = (), held_out: Sequence[int] = ()
    ) -> int:
        number = len(self.store.versions()) + 1
        folder = self.folder / "models" / str(number)
        shutil.rmtree(folder, ignore_errors=True)  # a crash before the next lines leaves one
        save_model(model, folder)
        self.store.add_version(number, model.checksum, note, trained_on, held_out)
        return number

    def _activate(self) -> None:
        predictor = Predictor(self._load(self.store.promotions()[-1]))
        with self.lock:
            self.predictor.close()
            self.predictor = predictor
