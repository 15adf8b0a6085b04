"""Prediction from end to end: read, prepare, run the nets, vote."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.statuses import ERROR, NO_SOURCE, OK
from radiomorph.core.workers import in_order, usable_cores
from radiomorph.galaxies.paper import needs_resizing, screened_view
from radiomorph.models.model import FUSED, ModelLike, load_model, require_vote
from radiomorph.models.preparation import Preparation
from radiomorph.predict.predictor import Pairs, Predictor
from radiomorph.predict.vote import vote
from radiomorph.read.images import expand, read_file

BATCH = 16  # ours: larger batches leave the processor's cache and run no faster
MAX_LANES = 4  # ours: one reader keeps no more busy

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """The outcome for one image. ``label`` and ``confidence`` are None unless status is ``ok``."""

    path: Path
    status: str  # "ok", "no source" or "error"
    label: str | None = None  # FRI, FRII or Bent-tail, perhaps with "?"; or Strange
    confidence: float | None = None  # percent
    probabilities: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # net, label
    error: str | None = None
    is_resized: bool = False  # a picture of another size than the model's


def fuse(
    images: StrPath | Iterable[StrPath],
    models: ModelLike = FUSED,
    engine: str = "openvino",
    every_net: bool = True,
) -> list[Result]:
    """Classify cutouts by the vote of the paper's three nets.

    Parameters
    ----------
    images : path, or several
        FITS, PNG or JPEG files, and folders of them.
    models : str, path or Model
        ``"fused"``, or a folder in our layout or the published one.
    engine : {"openvino", "caffe"}
        What runs the nets.
    every_net : bool
        If false, a net that cannot change the vote is not run, and has no probabilities.

    Returns
    -------
    list of Result
        In the order given. A bad image gives one with the status ``error``.

    Examples
    --------
    >>> labels = [result.label for result in radiomorph.fuse("cutouts/")]
    """
    return list(fuse_lazily(images, models, engine, every_net))


def fuse_lazily(
    images: StrPath | Iterable[StrPath], models: ModelLike, engine: str, every_net: bool = False
) -> Iterator[Result]:
    """As ``fuse``, but each result comes as soon as it is known, in bounded memory."""
    given = [images] if isinstance(images, str | os.PathLike) else images
    paths = [path for each in given for path in expand(Path(each))]
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
    model = load_model(models)
    require_vote(model)
    # Batches side by side, each on one core, run faster than one at a time on all.
    is_shared = engine == "openvino" and len(batches) > 1
    lanes = min(usable_cores(), len(batches), MAX_LANES) if is_shared else 1
    threads = usable_cores() // lanes if lanes > 1 else 0

    def load(batch: list[Path]) -> list[tuple[np.ndarray | None, Result]]:
        return [_load(path, model.preparation) for path in batch]

    def answer(reading: Future, predictor: Predictor) -> list[Result]:
        loaded = reading.result()
        outputs = iter(predictor.pairs([view for view, _ in loaded if view is not None], every_net))
        return [r if view is None else _voted(r, next(outputs)) for view, r in loaded]

    with ExitStack() as stack:
        predictors = [stack.enter_context(Predictor(model, engine, threads)) for _ in range(lanes)]
        reader, *runners = (stack.enter_context(ThreadPoolExecutor(1)) for _ in range(1 + lanes))
        jobs = (
            runner.submit(answer, reader.submit(load, batch), predictor)
            for batch, runner, predictor in zip(batches, cycle(runners), cycle(predictors))
        )
        for results in in_order(jobs, 2 * lanes):
            yield from results


def _voted(result: Result, outputs: Pairs) -> Result:
    verdict = vote(outputs.values())
    return replace(
        result, label=verdict.label, confidence=verdict.confidence, probabilities=outputs
    )


def _load(path: Path, preparation: Preparation) -> tuple[np.ndarray | None, Result]:
    try:
        with blaming(path):
            view = screened_view(image := read_file(path), preparation)
    except RadiomorphError as error:
        return None, Result(path, ERROR, error=str(error))
    is_resized = needs_resizing(image, preparation)
    return view, Result(path, NO_SOURCE if view is None else OK, is_resized=is_resized)
