"""Prediction from end to end: read, prepare, run the nets, vote."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radiomorph.engines import Forward, open_engine
from radiomorph.errors import RadiomorphError, blaming
from radiomorph.nets.model import FUSED, Model, ModelLike, load_model, require_vote
from radiomorph.prepare import Preparation, prepare
from radiomorph.read.images import expand, read_file
from radiomorph.vote import vote

BATCH = 16  # ours: larger batches leave the processor's cache and run no faster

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


def fuse(
    images: StrPath | Iterable[StrPath],
    models: ModelLike = FUSED,
    engine: str = "openvino",
) -> list[Result]:
    """Classify files and folders of FITS, PNG or JPEG cutouts, in the order given.

    A bad image gives a result with the status ``error``. A bad model raises RadiomorphError.
    """
    return list(fuse_lazily(images, models, engine))


def fuse_lazily(
    images: StrPath | Iterable[StrPath], models: ModelLike, engine: str
) -> Iterator[Result]:
    """As ``fuse``, but each result comes as soon as it is known, in bounded memory."""
    model = load_model(models)
    require_vote(model)
    given = [images] if isinstance(images, str | os.PathLike) else images
    paths = [path for each in given for path in expand(Path(each))]
    batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]

    def load(batch: list[Path]) -> list[np.ndarray | Result]:
        return [_load(path, model.preparation) for path in batch]

    with ExitStack() as stack:
        reader = stack.enter_context(ThreadPoolExecutor(1))
        coming = reader.submit(load, batches[0] if batches else [])
        forward = stack.enter_context(open_engine(engine, model.nets))
        for batch, following in zip(batches, [*batches[1:], []], strict=False):
            loaded, coming = coming.result(), reader.submit(load, following)
            pixels = [item for item in loaded if isinstance(item, np.ndarray)]
            outputs = net_probabilities(model, forward, pixels)
            for path, item in zip(batch, loaded, strict=True):
                if isinstance(item, Result):
                    yield item
                else:
                    nets = next(outputs)
                    verdict = vote(nets.values())
                    yield Result(path, "ok", verdict.label, verdict.confidence, nets)


def net_probabilities(
    model: Model, forward: Forward, pixels: list[np.ndarray]
) -> Iterator[dict[str, dict[str, float]]]:
    """For each prepared image, the probabilities by net and by label."""
    for start in range(0, len(pixels), BATCH):
        outputs = forward(np.stack(pixels[start : start + BATCH]))
        for rows in zip(*outputs, strict=True):
            yield {
                net.name: dict(zip(net.labels, row.tolist(), strict=True))
                for net, row in zip(model.nets, rows, strict=True)
            }


def _load(path: Path, preparation: Preparation) -> np.ndarray | Result:
    try:
        with blaming(path):
            pixels = prepare(read_file(path), preparation)
    except RadiomorphError as error:
        return Result(path, "error", error=str(error))
    return Result(path, "no source") if pixels is None else pixels
