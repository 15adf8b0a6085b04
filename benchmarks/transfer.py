"""Accuracy on NVSS against the number of labels, for fine-tuning and for training from scratch.

Each fold's net starts the fine-tuning, and is scored on the NVSS images of its own fold, which it
never saw in any survey. For speed, each run trains one net and no calibration.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from real_sources import balanced, data_folder, folds

from radiomorph.core.labels import FRI, FRII
from radiomorph.core.workers import usable_cores
from radiomorph.data.sample import Sample, list_sources, load_sample
from radiomorph.data.split import SAME_SOURCE_ARCSEC, close_pairs, positions_of, without_holdout
from radiomorph.galaxies.prepare import view_of
from radiomorph.models.engines import open_engine
from radiomorph.models.model import Model, load_model
from radiomorph.predict.cascade import averaged_logs
from radiomorph.training.finetune import recipe_for
from radiomorph.training.recipes import RESNET
from radiomorph.training.run import Workshop, fit
from radiomorph.training.transfer import starting_point

LABELS, COUNTS = (FRI, FRII), (16, 64, 256)
SCRATCH = replace(
    RESNET, labels=LABELS, images_per_class=6_000, jitter=replace(RESNET.jitter, shift=2, astray=0)
)


def answers(model: Model, test: Sample) -> list[str]:
    views = np.array([view_of(field, model.preparation) for field in test.fields])
    with open_engine("openvino", model.nets, 1) as forward:
        logs = averaged_logs(forward, views)[:, [model.labels.index(label) for label in LABELS]]
    return [LABELS[place] for place in logs.argmax(axis=1)]


def trial(nvss: Sample, work: Path, fold: int, count: int, way: str) -> list[tuple[str, str]]:
    parent, unseen = folds()[fold]
    pairs = close_pairs(
        positions_of(nvss.sources), positions_of(unseen.sources), SAME_SOURCE_ARCSEC
    )
    test = nvss.subset(np.unique([i for i, _, _ in pairs]))
    rest, random = without_holdout(nvss, positions_of(test.sources)), np.random.default_rng(fold)
    chosen = [random.permutation(np.flatnonzero(rest.labels == c))[: count // 2] for c in LABELS]
    model = parent
    if count:
        recipe, start = SCRATCH, None
        if way == "fine-tuned":
            recipe, start = starting_point(recipe_for(parent, LABELS), parent, fold, work)
        workshop = Workshop(work, "torch", threads=1, say=lambda _: None)
        training, nothing = rest.subset(np.concatenate(chosen)), rest.subset(np.arange(0))
        model = load_model(fit(recipe, training, nothing, workshop, start) / "model")
    return list(zip(test.labels, answers(model, test), strict=True))


def main(work: Path) -> None:
    sources = list_sources(data_folder() / "nvss-raw/labels.csv")
    nvss = load_sample(sources, folds()[0][0].preparation, print)
    with ThreadPoolExecutor(usable_cores()) as pool:
        cases = [(0, "as shipped"), *product(COUNTS, ("fine-tuned", "from scratch"))]
        jobs = [
            [pool.submit(trial, nvss, work, n, *case) for n in range(len(folds()))]
            for case in cases
        ]
        for (count, way), trials in zip(cases, jobs, strict=True):
            pairs = [pair for job in trials for pair in job.result()]
            print(f"{count:4} labels, {way:13}{balanced(*zip(*pairs, strict=True))}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
