"""Prediction from end to end: read, prepare, run the nets, vote."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.workers import in_order, usable_cores
from radiomorph.galaxies.prepare import Preparation, prepare
from radiomorph.models.engines import Forward, open_engine
from radiomorph.models.model import FUSED, Model, ModelLike, Net, load_model, require_vote
from radiomorph.predict.vote import vote
from radiomorph.read.images import expand, read_file

BATCH = 16  # ours: larger batches leave the processor's cache and run no faster
MOST_LANES = 4  # ours: one reader keeps no more busy

Outputs = dict[str, dict[str, float]]  # for one image: probabilities by net and by label
Voter = Callable[[list[np.ndarray]], list[Outputs]]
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
    every_net: bool = True,
) -> list[Result]:
    """Classify files and folders of FITS, PNG or JPEG cutouts, in the order given.

    A bad image gives a result with the status ``error``. A bad model raises RadiomorphError.
    Without ``every_net``, a net that cannot change the vote is not run, and has no probabilities.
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
    lanes = min(usable_cores(), len(batches), MOST_LANES) if is_shared else 1
    threads = usable_cores() // lanes if lanes > 1 else 0

    def load(batch: list[Path]) -> list[np.ndarray | Result]:
        return [_load(path, model.preparation) for path in batch]

    def answer(batch: list[Path], reading: Future, voter: Voter) -> list[Result]:
        loaded = reading.result()
        outputs = iter(voter([item for item in loaded if isinstance(item, np.ndarray)]))
        pairs = zip(batch, loaded, strict=True)
        return [
            item if isinstance(item, Result) else _result(p, next(outputs)) for p, item in pairs
        ]

    with ExitStack() as stack:
        voters = [
            stack.enter_context(open_voter(model, engine, every_net, threads)) for _ in range(lanes)
        ]
        reader, *runners = (stack.enter_context(ThreadPoolExecutor(1)) for _ in range(1 + lanes))
        jobs = (
            runner.submit(answer, batch, reader.submit(load, batch), voter)
            for batch, runner, voter in zip(batches, cycle(runners), cycle(voters))
        )
        for results in in_order(jobs, 2 * lanes):
            yield from results


@contextmanager
def open_voter(
    model: Model, engine: str = "openvino", every_net: bool = False, threads: int = 0
) -> Iterator[Voter]:
    """Once a class has won both its pairs, the third changes neither label nor confidence."""
    with ExitStack() as stack:

        @cache
        def forward(net: Net) -> Forward:
            return stack.enter_context(open_engine(engine, [net], threads))

        def voter(views: list[np.ndarray]) -> list[Outputs]:
            found: list[Outputs] = [{} for _ in views]
            for is_last_round in (False, True):
                for net in model.nets:
                    wanted = [
                        n
                        for n, so_far in enumerate(found)
                        if net.name not in so_far
                        and (every_net or _is_next(net, so_far, is_last_round))
                    ]
                    rows = forward(net)(np.stack([views[n] for n in wanted]))[0] if wanted else ()
                    for number, row in zip(wanted, rows, strict=True):
                        found[number][net.name] = dict(zip(net.labels, row.tolist(), strict=True))
            return found

        yield voter


def _is_next(net: Net, so_far: Outputs, is_last_round: bool) -> bool:
    winners = [max(pair, key=pair.__getitem__) for pair in so_far.values()]
    if len(set(winners)) < len(winners):
        return False
    return is_last_round or len(winners) != 1 or winners[0] in net.labels


def _result(path: Path, outputs: Outputs) -> Result:
    verdict = vote(outputs.values())
    return Result(path, "ok", verdict.label, verdict.confidence, outputs)


def _load(path: Path, preparation: Preparation) -> np.ndarray | Result:
    try:
        with blaming(path):
            pixels = prepare(read_file(path), preparation)
    except RadiomorphError as error:
        return Result(path, "error", error=str(error))
    return Result(path, "no source") if pixels is None else pixels
