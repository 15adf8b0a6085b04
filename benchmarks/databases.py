"""PNGs to an LMDB beside Caffe's convert_imageset, and the paper's whole set of both."""

import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from measure import timed

from radiomorph.data.sample import load_cutouts
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.data.sources import list_sources
from radiomorph.models.caffe.locate import find_caffe
from radiomorph.training.databases import write_lmdb
from radiomorph.training.image_set import ImageSet
from radiomorph.training.recipes import PAPER
from radiomorph.training.stages import stages_of


def beside_caffe(scratch: Path, pngs: list[Path]) -> None:
    (scratch / "list.txt").write_text("".join(f"{path} 0\n" for path in pngs))
    converter = find_caffe().program.with_name("convert_imageset")
    theirs = timed(converter, "--gray", "/", "list.txt", "theirs.lmdb", cwd=scratch)[0]
    started = time.perf_counter()
    write_lmdb(scratch / "ours.lmdb", pngs, [0] * len(pngs))
    ours = time.perf_counter() - started
    print(
        f"{len(pngs):,} PNGs to an LMDB: {ours:.1f} s; Caffe {theirs:.1f} s, {theirs / ours:.1f}x"
    )


def main(scratch: Path) -> None:
    write_simulated(scratch / "sources", 100)
    sample = load_cutouts(list_sources(scratch / "sources"), PAPER.preparation, print)
    for per_class in (PAPER.images_per_class // 10, PAPER.images_per_class):
        recipe = replace(PAPER, images_per_class=per_class)
        started = time.perf_counter()
        images = ImageSet.augmented(sample, recipe, scratch)
        for stage in stages_of(recipe):
            images.lmdb(stage, images.numbers(stage), lambda _: None)
        seconds = time.perf_counter() - started
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{len(images.views):7,} PNGs and three LMDBs {seconds:6.1f} s {megabytes:5.0f} MB")
    beside_caffe(scratch, sorted(images.folder.glob("png/*/*.png"))[::3])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
