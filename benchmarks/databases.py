"""Time and peak memory of building the paper's PNGs and LMDBs, at a tenth and at full size."""

import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from radiomorph.simulate import write_simulated
from radiomorph.training.image_set import ImageSet
from radiomorph.training.recipes import PAPER
from radiomorph.training.sample import list_sources, load_sample
from radiomorph.training.stages import stages_of


def main(scratch: Path) -> None:
    write_simulated(scratch / "sources", 100)
    sample = load_sample(list_sources(scratch / "sources"), PAPER.preparation, print)
    for per_class in (PAPER.images_per_class // 10, PAPER.images_per_class):
        recipe = replace(PAPER, images_per_class=per_class)
        started = time.perf_counter()
        images = ImageSet.augmented(sample, recipe, scratch)
        for stage in stages_of(recipe):
            images.lmdb(stage, images.numbers(stage), lambda _: None)
        seconds = time.perf_counter() - started
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{len(images.views):7,} PNGs and three LMDBs {seconds:6.1f} s {megabytes:5.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
