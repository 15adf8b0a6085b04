"""From prepared views to class probabilities, spending more only on those in doubt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np

from radiomorph.models.engines import Forward, open_engine
from radiomorph.models.model import Model

BATCH_PIXELS = 150_000  # ours: a larger batch leaves the processor's cache
LEAST = 1e-7  # of a probability whose logarithm is taken

# From views (view, row, column) to probabilities (view, label), for equally common classes.
Predict = Callable[[np.ndarray], np.ndarray]


@contextmanager
def open_predictor(
    model: Model, engine: str = "openvino", threads: int = 0, warm: bool = False
) -> Iterator[Predict]:
    """The first net sees each view once. If it is unsure, all nets see all turns and flips.

    An engine starts when it is first needed, or at once if ``warm``.
    """
    with ExitStack() as stack:

        @cache
        def nets(count: int) -> Forward:
            return stack.enter_context(open_engine(engine, model.nets[:count], threads))

        def predict(views: np.ndarray) -> np.ndarray:
            if not len(views):
                return np.empty((0, len(model.labels)))
            if not model.calibration:
                return _coupled(model, log_outputs(nets(len(model.nets)), views))
            probabilities = model.calibration(log_outputs(nets(1), views)[0])
            unsure = probabilities.max(axis=1) < model.calibration.sure_above
            if unsure.any():
                logs = averaged_logs(nets(len(model.nets)), views[unsure])
                probabilities[unsure] = model.calibration(logs)
            return probabilities

        for count in (1, len(model.nets)) if warm else ():
            nets(count)
        yield predict


def probabilities_for(
    views: Sequence[np.ndarray | None], model: Model, predict: Predict
) -> np.ndarray:
    """By view and label, with NaN where there was nothing to classify."""
    probabilities = np.full((len(views), len(model.labels)), np.nan)
    rows = [row for row, view in enumerate(views) if view is not None]
    probabilities[rows] = predict(np.array([views[row] for row in rows]))
    return probabilities


def log_outputs(forward: Forward, views: np.ndarray) -> np.ndarray:
    """Log probabilities by net, view and label."""
    batch = max(BATCH_PIXELS // views[0].size, 16)
    parts = [forward(views[start : start + batch]) for start in range(0, len(views), batch)]
    return np.log(np.maximum(np.concatenate(parts, axis=1, dtype=float), LEAST))


def averaged_logs(forward: Forward, views: np.ndarray) -> np.ndarray:
    """The mean over the nets, and over the four quarter turns with and without a flip."""
    turned = [np.rot90(side, n, (1, 2)) for side in (views, views[:, ::-1]) for n in range(4)]
    logs = log_outputs(forward, np.concatenate(turned))
    return logs.reshape(-1, len(views), logs.shape[-1]).mean(axis=0)


def _coupled(model: Model, logs: np.ndarray) -> np.ndarray:
    """Pairs to classes as Price et al. (1995): pᵢ ∝ 1 / (1 + Σⱼ odds of j against i)."""
    against = np.ones((logs.shape[1], len(model.labels)))
    for net, pair in zip(model.nets, logs, strict=True):
        against[:, [model.labels.index(label) for label in net.labels]] += np.exp(
            pair[:, ::-1] - pair
        )
    return 1 / against / (1 / against).sum(axis=1, keepdims=True)
