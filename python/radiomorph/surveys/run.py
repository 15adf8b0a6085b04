"""A survey from end to end: mosaics and a catalogue in, a classified catalogue out."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy.spatial import KDTree

from radiomorph import __version__
from radiomorph.core.atomic import locked, write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.progress import Say
from radiomorph.models.model import CLASSIFIER, ModelLike, load_model, save_model
from radiomorph.predict.prior import given_mix
from radiomorph.read.catalogue import Catalogue, read_catalogue
from radiomorph.read.images import FITS_SUFFIX, expand
from radiomorph.read.sky import unit_vectors
from radiomorph.surveys.checkpoints import Runner
from radiomorph.surveys.galaxies import classify_cut, search_cut
from radiomorph.surveys.merge import Survey, merge
from radiomorph.surveys.mosaic import Cut, Mosaic, open_mosaic, positions_on
from radiomorph.surveys.tiles import classify_jobs, search_jobs
from radiomorph.write.guard import check_output
from radiomorph.write.page import gallery_page
from radiomorph.write.regions import ds9_regions
from radiomorph.write.tables import check_table_output, measured, write_table

StrPath = str | os.PathLike[str]


def survey(
    mosaics: StrPath | Iterable[StrPath],
    catalogue: StrPath | Table | None = None,
    output: StrPath | None = None,
    *,
    model: ModelLike = CLASSIFIER,
    beam: float | str | None = None,
    prior: str | Mapping[str, float] | None = None,
    cores: int | None = None,
    scheduler: str | None = None,
    say: Say = lambda _: None,
) -> Survey:
    """Group and classify a catalogue's rows, or the sources found in the mosaics.

    With an ``output``, the files of ``outputs_of`` are written, and a killed run resumes.
    """
    given = [mosaics] if isinstance(mosaics, str | os.PathLike) else mosaics
    paths = [
        p
        for each in given
        for p in expand(Path(each))
        if p == Path(each) or FITS_SUFFIX.search(p.name)
    ]
    if not paths:
        raise RadiomorphError("no mosaic was given. Name a FITS image, or a folder of them.")
    targets = outputs_of(Path(output)) if output else []
    inputs = [*paths, *([Path(catalogue)] if isinstance(catalogue, str | os.PathLike) else [])]
    for target in targets[:2]:
        check_table_output(target, inputs)
    for target in targets[2:]:
        check_output(target, [target.suffix], inputs)
    model = load_model(model)
    if model.preparation.view == "shrink":
        raise RadiomorphError("a model in the published layout takes cutouts only. Use another.")
    mix = None if prior is None else given_mix(prior, model.labels)
    listed = None if catalogue is None else read_catalogue(catalogue)

    with _work_folder(targets[0] if targets else None) as work:
        opened = [
            open_mosaic(p, model.preparation, beam, work / f"{n}") for n, p in enumerate(paths)
        ]
        runner = Runner(work / _key(opened, listed, model.checksum), cores, scheduler, say)
        if not (saved := runner.folder / "model").exists():
            save_model(model, saved)
        listed = listed or _search(opened, runner)
        jobs = [
            (n, job)
            for n, each in enumerate(opened)
            for job in classify_jobs(each, listed.positions, saved)
        ]
        say(f"Classifying {len(listed.table):,} rows in {len(jobs):,} tiles")
        outputs = runner.run(
            "classify", classify_cut, [job for _, job in jobs], _pixels(job.cut for _, job in jobs)
        )
        result = merge(
            listed, opened, [(n, o) for (n, _), o in zip(jobs, outputs, strict=True)], model, mix
        )
        if targets:
            rows, galaxies, regions, page = targets
            write_file(page, gallery_page(result.galaxies, opened))
            write_file(regions, ds9_regions(result.galaxies))
            write_table(result.galaxies, galaxies)
            write_table(result.rows, rows)
    return result


def outputs_of(output: Path) -> list[Path]:
    """The classified catalogue, the table of galaxies, the regions and the gallery."""
    endings = (f".galaxies{output.suffix}", ".reg", ".html")
    return [output, *(output.with_name(output.stem + ending) for ending in endings)]


@contextmanager
def _work_folder(output: Path | None) -> Iterator[Path]:
    """Beside the output, where a cluster's workers see it. It stays only to be resumed."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
            yield Path(scratch)
        return
    folder, is_done = output.absolute().with_name(f".{output.name}.work"), False
    with locked(folder):
        try:
            yield folder
            is_done = True
        finally:
            if is_done or not any(folder.glob("*/*.npz")):
                shutil.rmtree(folder, ignore_errors=True)


def _key(mosaics: Sequence[Mosaic], catalogue: Catalogue | None, checksum: str) -> str:
    digest = hashlib.sha256(f"{__version__} {checksum}".encode())
    for mosaic in mosaics:
        path = Path(mosaic.name).resolve()
        digest.update(
            ascii((path, path.stat().st_size, path.stat().st_mtime_ns, mosaic.beam)).encode()
        )
    digest.update(catalogue.positions.tobytes() if catalogue else b"search")
    return digest.hexdigest()[:16]


def _pixels(cuts: Iterable[Cut]) -> int:
    return sum(cut.size[0] * cut.size[1] for cut in cuts)


def _search(mosaics: Sequence[Mosaic], runner: Runner) -> Catalogue:
    """The sources of all mosaics. One in two mosaics is listed from the sharper."""
    jobs = [(n, job) for n, mosaic in enumerate(mosaics) for job in search_jobs(mosaic)]
    runner.say(f"Searching {len(jobs):,} tiles for sources")
    outputs = runner.run(
        "search", search_cut, [job for _, job in jobs], _pixels(job[0] for _, job in jobs)
    )
    homes = np.repeat([n for n, _ in jobs], [len(output["sources"]) for output in outputs])
    found = np.concatenate([output["sources"] for output in outputs])
    positions = positions_on(mosaics, homes, found[:, :2])
    beams = np.array([mosaic.beam_arcsec for mosaic in mosaics])[homes]
    vectors, radii = unit_vectors(positions), np.radians(beams / 3600)
    pairs = KDTree(vectors).query_pairs(radii.max(initial=0), output_type="ndarray")
    is_near = np.linalg.norm(np.subtract(*vectors[pairs.T]), axis=1) < radii[pairs].max(
        axis=1, initial=0
    )
    first, second = pairs[is_near & (homes[pairs[:, 0]] != homes[pairs[:, 1]])].T
    kept = np.setdiff1d(
        np.arange(len(found)), np.where(beams[first] > beams[second], first, second)
    )
    ra, dec = positions[kept].round(7).T
    columns = {
        "ra": measured(ra, "deg"),
        "dec": measured(dec, "deg"),
        "peak": measured(found[kept, 2].round(9), "Jy/beam"),
    }
    return Catalogue(Table(columns), positions[kept], np.full(len(kept), np.nan))
