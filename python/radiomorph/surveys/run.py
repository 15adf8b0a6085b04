"""A survey from end to end: mosaics and a catalogue in, a classified catalogue out."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph import __version__
from radiomorph.core.atomic import locked
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.progress import Log
from radiomorph.core.workers import check_cores
from radiomorph.models.judges import judges_checksum
from radiomorph.models.model import CLASSIFIER, ModelLike, load_model, save_model
from radiomorph.predict.prior import given_mix
from radiomorph.read.beams import given_beam
from radiomorph.read.catalogue import Catalogue, Columns, read_catalogue
from radiomorph.read.inputs import paths_among, singles
from radiomorph.results.files import ResultFiles, write_result
from radiomorph.results.guard import Guard
from radiomorph.surveys.checkpoints import Workers, finish_jobs
from radiomorph.surveys.choice import Choice, choose_among_found, choose_for_rows
from radiomorph.surveys.entries import Entries
from radiomorph.surveys.hosts import Hosts
from radiomorph.surveys.jobs import Grouping, Job
from radiomorph.surveys.merge import merge
from radiomorph.surveys.mosaics import Mosaic, mosaic_items, open_mosaics
from radiomorph.surveys.outputs import contents_of
from radiomorph.surveys.result import Survey
from radiomorph.surveys.seams import second_looks
from radiomorph.surveys.tiles import Planner

StrPath = str | os.PathLike[str]
# Ours: under both, a catalogue is of another sky or frame. A whole survey's, on one field, is not.
MIN_ROWS_ON_IMAGES, MIN_SHARE_ON_IMAGES = 10, 0.02


def survey(
    mosaics: Any,
    catalogue: Any = None,
    output: StrPath | None = None,
    *,
    model: ModelLike = CLASSIFIER,
    beam: Any = None,
    prior: str | Mapping[str, float] | None = None,
    hosts: Any = None,
    grouping: bool = True,
    ra_column: str | None = None,
    dec_column: str | None = None,
    redshift_column: str | None = None,
    group_column: str | None = None,
    cores: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    say: Log = lambda _: None,
) -> Survey:
    """Group, measure and classify a catalogue's rows, or the sources found in the mosaics.

    Parameters
    ----------
    mosaics : path, HDU, Cutout2D or CCDData, or several
        Images with sky coordinates. A path may be a folder.
    catalogue : path, Table, DataFrame or SkyCoord, optional
        Components or hosts. Without it, the sources are found.
    output : path, optional
        The table of rows, beside which four more files are written. A killed run then resumes.
    model : str, path or Model
        ``"classifier"``, ``"fused"``, or a model's folder.
    beam : float, str, Quantity or radio_beam.Beam, optional
        The FWHM in arcsec, or a survey's name. It replaces the headers'.
    prior : str or mapping, optional
        ``"equal"``, or shares such as ``{"Compact": 0.95}``. By default, the share of compact
        sources among the barely resolved is estimated.
    hosts : path, Table, DataFrame or SkyCoord, optional
        An optical or infrared list, in which each galaxy's host is sought.
    grouping : bool
        If false, each island is a galaxy.
    ra_column, dec_column, redshift_column : str, optional
        The catalogue's own names for these.
    group_column : str, optional
        A column whose equal values mark one galaxy's rows, in place of the fitted grouping.
    cores : int, optional
        The default is all.
    scheduler : str, optional
        The address of a Dask cluster.
    overwrite : bool
        Replace outputs that were edited, or that radiomorph did not write.
    say : callable
        Takes each line of progress.

    Returns
    -------
    Survey
        With the tables ``rows`` and ``galaxies``.

    Examples
    --------
    >>> galaxies = radiomorph.survey("mosaic.fits", "sources.csv").galaxies
    >>> large = galaxies[(galaxies["status"] == "ok") & (galaxies["size"] > 60)]
    """
    check_cores(cores)
    mosaics = list(singles(mosaics))
    items, beam = mosaic_items(mosaics), given_beam(beam)
    guard = Guard(paths_among([*mosaics, catalogue, hosts]), overwrite)
    files = ResultFiles(Path(output), is_survey=True) if output else None
    if files:
        files.check(guard)
    model = load_model(model)
    if model.preparation.view == "shrink":
        raise RadiomorphError("a model in the published layout takes cutouts only. Use another.")
    mix = None if prior is None else given_mix(prior, model.labels)
    columns = Columns(ra_column, dec_column, redshift_column, group_column)
    if catalogue is None and columns != Columns():
        raise RadiomorphError("a column is named, but no catalogue is given. Add --catalogue.")
    listed = None if catalogue is None else read_catalogue(catalogue, columns)
    known_hosts = None if hosts is None else Hosts.read(hosts)
    how: Grouping = "given" if group_column else "fitted" if grouping else "off"
    with _work_folder(Path(output) if output else None) as work:
        opened = open_mosaics(items, beam, work, say)
        folder = work / _key(opened, listed, f"{model.checksum} {how}")
        if not (folder / "model").exists():
            save_model(model, folder / "model")
        planner = Planner(opened, listed, folder / "model", how)
        entries = Entries(len(model.outputs), work.parent)
        homes, choice = _look(planner, entries, Workers(cores, scheduler, say), folder)
        merged, checkpoints = merge(listed, entries, choice), entries.checkpoints
        del planner, entries, choice
        names = np.array([mosaic.name for mosaic in homes], dtype=str)
        result = Survey(merged, model, mix, known_hosts, names)
        if files:
            write_result(files, contents_of(result, homes, checkpoints), guard)
    return result


def _look(
    planner: Planner, entries: Entries, workers: Workers, folder: Path
) -> tuple[list[Mosaic], Choice]:
    """Run the tiles, and then the seams, into ``entries``. Returns each job's mosaic."""
    tiles = _run_tiles(planner, entries, workers, folder)

    def choose() -> Choice:
        if planner.catalogue:
            return choose_for_rows(entries, planner.catalogue, len(tiles))
        return choose_among_found(entries, len(tiles))

    choice = choose()
    looks = list(second_looks(planner, tiles, entries, choice))
    if looks:
        workers.say(f"Looking again at {len(looks):,} places where a border may cut a galaxy")
        entries.summaries["is_seen_again"][np.concatenate([look.entries for look in looks])] = True
        entries.add(finish_jobs([look.job for look in looks], folder / "seams", workers))
        choice = choose()
    return [mosaic for mosaic, _ in tiles] + [look.mosaic for look in looks], choice


def _run_tiles(
    planner: Planner, entries: Entries, workers: Workers, folder: Path
) -> list[tuple[Mosaic, np.ndarray]]:
    """Returns each tile's mosaic and the box that it showed."""
    planned = list(replace(planner).tile_jobs())  # a copy, whose tree of the rows is then freed
    tiles = [(mosaic, job.cut.box) for mosaic, job in planned]
    jobs = [job for _, job in planned]
    if planner.catalogue:
        _require_rows_on_images(jobs, len(planner.catalogue.table))
    workers.say(f"Classifying {len(jobs):,} tiles of {len(planner.mosaics):,} images")
    checkpoints = finish_jobs(jobs, folder, workers)
    del planned, jobs  # whose rows are as large as the catalogue
    entries.add(checkpoints)
    return tiles


def _require_rows_on_images(jobs: Sequence[Job], total: int) -> None:
    landed = sum(int(job.rows["is_own"].sum()) for job in jobs if job.rows is not None)
    if landed < min(MIN_ROWS_ON_IMAGES, MIN_SHARE_ON_IMAGES * total):
        raise RadiomorphError(
            f"only {landed} of the catalogue's {total:,} rows lie on an image. Check that it is "
            "for this field, and that its positions are J2000 degrees."
        )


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
            if is_done or not any(folder.glob("*/[0-9]*.npz")):
                shutil.rmtree(folder, ignore_errors=True)


def _key(mosaics: Sequence[Mosaic], catalogue: Catalogue | None, settings: str) -> str:
    digest = hashlib.sha256(f"{__version__} {judges_checksum()} {settings}".encode())
    for mosaic in mosaics:
        if isinstance(mosaic.image.pixels, np.ndarray):
            digest.update(np.ascontiguousarray(mosaic.image.pixels).data)
        else:
            path = Path(mosaic.name).resolve()
            digest.update(ascii((path, path.stat().st_size, path.stat().st_mtime_ns)).encode())
        digest.update(ascii(mosaic.grid).encode())
    for array in (catalogue.positions, catalogue.groups) if catalogue else ():
        digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()[:16]
