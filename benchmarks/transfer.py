"""Accuracy on the EMU team's classes by the number of labels: fine-tuned, and from scratch.

Labels are drawn from the even-numbered fields, and the odd ones are scored. For speed, each run
trains one net and no calibration.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from astropy.table import Table
from real_sources import balanced, data_folder

from radiomorph.core.labels import class_named
from radiomorph.core.workers import usable_cores
from radiomorph.data.sample import Sample, load_galaxies
from radiomorph.data.sources import Source
from radiomorph.models.model import load_model
from radiomorph.predict.predictor import Predictor
from radiomorph.training.finetune import classes_in, recipe_for
from radiomorph.training.recipes import RESNET
from radiomorph.training.run import TrainingOptions, fit
from radiomorph.training.transfer import starting_point

PER_CLASS, DRAWS = (5, 10, 20, 200), 3  # the last is all that there are


def trial(pool: Sample, test: Sample, work: Path, count: int, way: str, seed: int) -> list[str]:
    parent, labels, random = load_model(), classes_in(pool.sources), np.random.default_rng(seed)
    chosen = [random.permutation(np.flatnonzero(pool.labels == label))[:count] for label in labels]
    recipe, start = replace(recipe_for(parent, labels), seed=seed), None
    if way == "fine-tuned":
        recipe, start = starting_point(recipe, parent, 0, work)
    else:
        recipe = replace(recipe, net=RESNET.net, solver=RESNET.solver, batch_norm=True)
    options = TrainingOptions(work, "torch", threads=1, say=lambda _: None)
    folder = fit(
        recipe, pool.subset(np.concatenate(chosen)), pool.subset(np.arange(0)), options, start
    )
    with Predictor(load_model(folder / "model"), threads=1) as predictor:
        return predictor(test.fields).likeliest.tolist()


def main(work: Path) -> None:
    halves, folder = ([], []), data_folder() / "emu"
    for name, label in Table.read(folder / "galaxies.csv")["file", "team_label"].iterrows():
        source = Source(name, class_named(label) or str(label), (folder / name).read_bytes)
        halves[int(name[3:6]) % 2].append(source)
    pool, test = (load_galaxies(half, RESNET.preparation, print) for half in halves)
    print(len(pool.sources), "to draw from")
    with ThreadPoolExecutor(usable_cores()) as threads:
        cases = list(product(PER_CLASS, ("fine-tuned", "from scratch")))
        jobs = [
            [threads.submit(trial, pool, test, work, *case, n) for n in range(DRAWS)]
            for case in cases
        ]
        for (count, way), draws in zip(cases, jobs, strict=True):
            print(
                f"{count:4} a class, {way:13}",
                *(balanced(test.labels, d.result()) for d in draws),
                sep="; ",
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
