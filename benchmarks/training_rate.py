"""Images a second of each training engine on the paper's net and solver, side by side."""

import itertools
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from radiomorph.core.atomic import write_file
from radiomorph.data.sample import load_cutouts
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.data.sources import list_sources
from radiomorph.models.caffe.log import Reading
from radiomorph.models.schema import as_text
from radiomorph.training import stages
from radiomorph.training.image_set import ImageSet
from radiomorph.training.recipes import PAPER
from radiomorph.training.solve import SOLVER, solve
from radiomorph.training.solvers import solver_program

RECIPE = replace(PAPER, images_per_class=1050, epochs=1)  # 21 iterations
WARM_UP = 5


def rate(folder: Path, source: Path, engine: str, precision: str) -> float:
    """From the median time between iterations, so start-up and snapshots are left out."""
    stage = stages.stages_of(RECIPE)[0]
    solver = stages.solver_settings(RECIPE, stage, 0, on_gpu=False)
    solver.snapshot, solver.display = 0, 1
    net = stages.training_net(RECIPE, stage, {"TRAIN": (str(source), RECIPE.batch)})
    write_file(folder / SOLVER, as_text(solver))
    write_file(folder / stages.TRAIN_NET, as_text(net))
    times = []

    def note(reading: Reading) -> None:
        if WARM_UP <= reading.iteration < stage.iterations:
            times.append(time.perf_counter())

    solve(solver_program(engine, None, RECIPE.batch, precision), folder, stage.iterations, note)
    return RECIPE.batch / statistics.median(b - a for a, b in itertools.pairwise(times))


def main(scratch: Path) -> None:
    write_simulated(scratch / "sources", 20)
    sample = load_cutouts(list_sources(scratch / "sources"), RECIPE.preparation, print)
    images, stage = ImageSet.augmented(sample, RECIPE, scratch), stages.stages_of(RECIPE)[0]
    lmdb = images.lmdb(stage, images.numbers(stage), print)
    on_device = images.unrendered(stage, images.numbers(stage))
    cases = {
        "caffe train": (lmdb, "caffe", "auto"),
        "torch, float32, LMDB": (lmdb, "torch", "float32"),
        "torch, auto, on the device": (on_device, "torch", "auto"),
    }
    rates = {}
    for name, case in cases.items():
        rates[name] = rate(scratch / name, *case)
        print(f"{name:32}{rates[name]:5.0f} images/s {rates[name] / rates['caffe train']:5.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
