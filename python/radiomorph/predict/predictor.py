"""From views to probabilities, for any model, spending more only on those in doubt."""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radiomorph.core.labels import CLASS_OF_KIND, CLASSES, COMPACT, TYPE_I, TYPE_II, classes_of
from radiomorph.models.engines import Forward, open_engine
from radiomorph.models.model import Calibration, Model, Net, load_model

BATCH_PIXELS = 150_000  # ours: a larger batch leaves the processor's cache
MIN_PROBABILITY = 1e-7  # of one whose logarithm is taken
MAX_COMPACT_BEAMS = 3.5  # ours: a larger source is never Compact
MIN_RESOLVED_BEAMS = 1.0  # ours
_LOADED = threading.local()

Pairs = dict[str, dict[str, float]]  # for one view of a vote: probabilities by net and by label


@dataclass(frozen=True)
class Prediction:
    """Probabilities by source and output, for equally common classes. NaN is no answer."""

    names: tuple[str, ...]
    outputs: np.ndarray

    @property
    def labels(self) -> tuple[str, ...]:
        return classes_of(self.names)

    @property
    def probabilities(self) -> np.ndarray:
        """By source and label."""
        return self.outputs @ class_members(self.names)

    @property
    def likeliest(self) -> np.ndarray:
        """Each source's label, which is empty where there is no answer."""
        best = np.array(self.labels)[self.probabilities.argmax(axis=1)]
        return np.where(np.isnan(self.outputs[:, 0]), "", best)

    @property
    def type_ii(self) -> np.ndarray:
        """The chance of type II and not type I. It is NaN for a class that has no type."""
        one, two = (np.isin(self.names, kinds) for kinds in (TYPE_I, TYPE_II))
        if not (one.any() and two.any()):
            return np.full(len(self.outputs), np.nan)
        typed = classes_of(np.array(self.names)[one | two].tolist())
        chances = self.outputs @ two / (self.outputs @ (one | two) + 1e-30)
        return np.where(np.isin(self.likeliest, [*typed, COMPACT]), chances, np.nan)

    def weighed(self, weights: np.ndarray) -> Prediction:
        """With each label's probability multiplied by a weight, for all sources or for each."""
        outputs = self.outputs * (weights @ class_members(self.names).T)
        return replace(self, outputs=outputs / outputs.sum(axis=1, keepdims=True))

    def given_sizes(self, beams: np.ndarray) -> Prediction:
        is_ruled_out = (beams > MAX_COMPACT_BEAMS)[:, None] & (np.array(self.labels) == COMPACT)
        return self.weighed(1.0 - is_ruled_out)


class Predictor(ExitStack):
    """A model's nets on an engine. Each starts when it is first needed, and serves one thread."""

    def __init__(self, model: Model, engine: str = "openvino", threads: int = 0) -> None:
        super().__init__()
        self.model, self.engine, self.threads = model, engine, threads
        self._started: dict[tuple[Net, ...], Forward] = {}

    def forward(self, *nets: Net) -> Forward:
        if nets not in self._started:
            self._started[nets] = self.enter_context(open_engine(self.engine, nets, self.threads))
        return self._started[nets]

    def __call__(
        self, views: Sequence[np.ndarray | None] | np.ndarray, beams: np.ndarray | None = None
    ) -> Prediction:
        """A view of None gets no answer. ``beams`` is each galaxy's size, where that is known."""
        sizes = np.full(len(views), np.nan) if beams is None else beams
        outputs = np.full((len(views), len(self.model.outputs)), np.nan)
        if rows := [row for row, view in enumerate(views) if view is not None]:
            stack = np.array([views[row] for row in rows])
            is_vote = self.model.combine == "vote"
            outputs[rows] = (
                couple(self.pairs(list(stack), True))
                if is_vote
                else self._cascade(stack, sizes[rows])
            )
        return Prediction(self.model.outputs, outputs).given_sizes(sizes)

    def pairs(self, views: Sequence[np.ndarray], every_net: bool = False) -> list[Pairs]:
        """For a vote. Once a class has won both its pairs, the third net changes nothing."""
        found: list[Pairs] = [{} for _ in views]
        for is_last_round in (False, True):
            for net in self.model.nets:
                wanted = [
                    number
                    for number, so_far in enumerate(found)
                    if net.name not in so_far
                    and (every_net or _is_next(net, so_far, is_last_round))
                ]
                if wanted:
                    [rows] = in_batches(self.forward(net), np.stack([views[n] for n in wanted]))
                    for number, row in zip(wanted, rows, strict=True):
                        found[number][net.name] = dict(zip(net.labels, row.tolist(), strict=True))
        return found

    def _cascade(self, views: np.ndarray, beams: np.ndarray) -> np.ndarray:
        model = self.model
        first = log_outputs(self.forward(model.nets[0]), views)[0]
        outputs = model.calibration(first)
        if (unsure := is_unsure(outputs, model.outputs, model.calibration, beams)).any():
            logs = averaged_logs(self.forward(*model.nets), views[unsure], model)
            outputs[unsure] = model.calibration(logs)
        return outputs


def couple(votes: Sequence[Pairs]) -> np.ndarray:
    """Pairs to classes as Price et al. (1995): pᵢ ∝ 1 / (1 + Σⱼ odds of j against i)."""
    against = np.ones((len(votes), len(CLASSES)))
    for row, nets in zip(against, votes, strict=True):
        for pair in nets.values():
            chances = np.maximum(list(pair.values()), MIN_PROBABILITY)
            row[list(map(CLASSES.index, pair))] += chances[::-1] / chances
    return 1 / against / (1 / against).sum(axis=1, keepdims=True)


def worker_predictor(folder: Path, files: Mapping[str, bytes] | None = None) -> Predictor:
    """For a saved model, made once in each worker's thread. ``files`` stand in for its folder."""
    if getattr(_LOADED, "folder", None) != folder:
        model = load_model(folder) if files is None else _model_in(files)
        _LOADED.predictor, _LOADED.folder = Predictor(model, threads=1), folder
    return _LOADED.predictor


def _model_in(files: Mapping[str, bytes]) -> Model:
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        return load_model(scratch)


def class_members(outputs: Sequence[str]) -> np.ndarray:
    """By output and label: 1 where the output is of that class."""
    classes = np.array([CLASS_OF_KIND.get(output, output) for output in outputs])
    return (classes[:, None] == np.array(classes_of(outputs))).astype(float)


def is_unsure(
    outputs: np.ndarray, names: Sequence[str], calibration: Calibration, beams: np.ndarray
) -> np.ndarray:
    """Whether more nets should look. They would see no more in a source that is unresolved."""
    best = (outputs @ class_members(names)).max(axis=1)
    return (best < calibration.sure_above) & ~(beams < MIN_RESOLVED_BEAMS)


def in_batches(forward: Forward, views: np.ndarray) -> np.ndarray:
    """Outputs by net and view."""
    batch = max(BATCH_PIXELS // views[0].size, 16)
    parts = [forward(views[start : start + batch]) for start in range(0, len(views), batch)]
    return np.concatenate(parts, axis=1, dtype=float)


def log_outputs(forward: Forward, views: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(in_batches(forward, views), MIN_PROBABILITY))


def averaged_logs(forward: Forward, views: np.ndarray, model: Model) -> np.ndarray:
    """The mean over the nets, and over the quarter turns with and without a flip.

    A scaled view already lies level, so it is only flipped and turned by a half.
    """
    turns = (0, 2) if model.preparation.view == "scaled" else range(4)
    turned = [np.rot90(side, n, (1, 2)) for side in (views, views[:, ::-1]) for n in turns]
    logs = log_outputs(forward, np.concatenate(turned))
    return logs.reshape(-1, len(views), logs.shape[-1]).mean(axis=0)


def _is_next(net: Net, so_far: Pairs, is_last_round: bool) -> bool:
    winners = [max(pair, key=pair.__getitem__) for pair in so_far.values()]
    if len(set(winners)) < len(winners):
        return False
    return is_last_round or len(winners) != 1 or winners[0] in net.labels
