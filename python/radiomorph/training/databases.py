"""Rendering views to PNGs, and PNGs to the LMDBs that Caffe reads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import lmdb
import numpy as np

from radiomorph.core.atomic import new_folder
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.workers import in_order, usable_cores
from radiomorph.data.augment import render
from radiomorph.data.sample import Sample
from radiomorph.models.schema import message

CHUNK = 512  # ours: images in one job, and records in one LMDB transaction
RECORD_BYTES = 24_576  # a Datum of 150×150 bytes fills six of LMDB's pages
_UNFILTERED = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]  # mostly zeros need none


def png_path(folder: Path, label: str, number: int) -> Path:
    return folder / label / f"{number:07}.png"


def write_pngs(folder: Path, sample: Sample, views: np.ndarray) -> None:
    """One PNG for each view, in a folder for each class."""
    with new_folder(folder) as draft:
        for label in set(sample.labels):
            (draft / label).mkdir()

        def write(number: int) -> None:
            source = views[number]["source"]
            pixels = render(sample.fields[source], views[number], sample.preparation)
            path = png_path(draft, sample.sources[source].label, number)
            path.write_bytes(cv2.imencode(".png", pixels, _UNFILTERED)[1].tobytes())

        for _ in _on_all_cores(write, len(views)):
            pass


def write_lmdb(folder: Path, pngs: Sequence[Path], labels: Sequence[int]) -> None:
    """Caffe reads records in key order and never shuffles, so the order given is the order read."""

    def record(number: int) -> tuple[bytes, bytes]:
        pixels = cv2.imdecode(
            np.frombuffer(pngs[number].read_bytes(), np.uint8), cv2.IMREAD_GRAYSCALE
        )
        if pixels is None:
            raise RadiomorphError(f"{pngs[number]}: is damaged. Delete its set, and run again.")
        height, width = pixels.shape
        datum = message("Datum", channels=1, height=height, width=width, data=pixels.tobytes())
        datum.label = labels[number]
        return b"%08d" % number, datum.SerializeToString()

    room = 2 * RECORD_BYTES * len(pngs) + (64 << 20)
    try:
        with (
            new_folder(folder) as draft,
            lmdb.open(str(draft), map_size=room) as database,
        ):
            for records in _on_all_cores(record, len(pngs)):
                with database.begin(write=True) as transaction:
                    transaction.cursor().putmulti(records, append=True)
    except lmdb.Error as error:
        raise RadiomorphError(f"{folder}: {error}. Check that the disk has room.") from error


def _on_all_cores[Output](job: Callable[[int], Output], count: int) -> Iterator[list[Output]]:
    """Run a job on every number below ``count``, and yield the outputs in order, in chunks."""
    cores = usable_cores()
    with ThreadPoolExecutor(cores) as pool:
        chunks = (range(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK))
        jobs = (pool.submit(lambda share: list(map(job, share)), chunk) for chunk in chunks)
        yield from in_order(jobs, 2 * cores)  # work goes on while the caller writes a chunk
