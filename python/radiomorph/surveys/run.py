"""A survey from end to end: mosaics and a catalogue in, a classified catalogue out."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph import __version__
from radiomorph.core.atomic import locked
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.progress import Log
from radiomorph.core.workers import check_cores
from radiomorph.models.judges import judges_checksum
from radiomorph.models.model import CLASSIFIER, ModelLike, load_model, save_model
from radiomorph.predict.prior import given_mix
from radiomorph.read.beams import given_beam
from radiomorph.read.by_products import by_products
from radiomorph.read.catalogue import Catalogue, Columns, read_catalogue
from radiomorph.read.fits_files import NotSkyError, open_mosaic
from radiomorph.read.images import FITS_SUFFIX, expand
from radiomorph.read.inputs import as_image, singles
from radiomorph.sky.regrid import grid_of
from radiomorph.surveys.checkpoints import finish_jobs
from radiomorph.surveys.hosts import Hosts
from radiomorph.surveys.jobs import Grouping, Job
from radiomorph.surveys.merge import merge
from radiomorph.surveys.outputs import check_outputs, write_outputs
from radiomorph.surveys.result import Survey
from radiomorph.surveys.tiles import Mosaic, plan_jobs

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
    items, beam = mosaic_items(mosaics), given_beam(beam)
    if output:
        tables = [Path(each) for each in (catalogue, hosts) if isinstance(each, str | os.PathLike)]
        check_outputs(Path(output), [*tables, *(i for i, is_named in items if is_named)])
    model = load_model(model)
    if model.preparation.view == "shrink":
        raise RadiomorphError("a model in the published layout takes cutouts only. Use another.")
    mix = None if prior is None else given_mix(prior, model.labels)
    columns = Columns(ra_column, dec_column, redshift_column, group_column)
    if catalogue is None and columns != Columns():
        raise RadiomorphError("a column is named, but no catalogue is given. Add --catalogue.")
    listed = None if catalogue is None else read_catalogue(catalogue, columns)
    known_hosts = None if hosts is None else Hosts(read_catalogue(hosts))
    how: Grouping = "given" if group_column else "fitted" if grouping else "off"
    with _work_folder(Path(output) if output else None) as work:
        opened = open_mosaics(items, beam, work, say)
        folder = work / _key(opened, listed, f"{model.checksum} {how}")
        if not (folder / "model").exists():
            save_model(model, folder / "model")
        planned = plan_jobs(opened, listed, folder / "model", how)
        homes, jobs = [opened[number] for number, _ in planned], [job for _, job in planned]
        if listed:
            _require_rows_on_images(jobs, len(listed.table))
        say(f"Classifying {len(jobs):,} tiles of {len(opened):,} images")
        checkpoints = finish_jobs(jobs, folder, cores, scheduler, say)
        del planned, jobs
        beams = np.array([mosaic.grid.beam_arcsec for mosaic in homes])
        merged = merge(listed, checkpoints, beams, len(model.outputs), work.parent)
        names = np.array([mosaic.name for mosaic in homes], dtype=str)
        result = Survey(merged, model, mix, known_hosts, names)
        if output:
            write_outputs(result, Path(output), homes, checkpoints)
    return result


def open_mosaics(
    items: Sequence[tuple[Any, bool]], beam: Any, scratch: Path, log: Log
) -> list[Mosaic]:
    """Each item comes with whether the user named it. Only such a one must be of the sky."""
    opened = []
    replaced = by_products([item for item, _ in items if isinstance(item, Path)])
    for number, (item, is_named) in enumerate(items):
        name = str(item) if isinstance(item, Path) else f"image {number}"
        if isinstance(item, Path) and item in replaced:
            log(f"Passed over {name}, which by its name only accompanies {replaced[item].name}.")
            continue
        with blaming(name):
            try:
                is_file = isinstance(item, Path)
                image = (
                    open_mosaic(item, scratch / f"{number}") if is_file else as_image(item, False)
                )
                if (coordinates := image.coordinates) is None or image.scale is None:
                    raise RadiomorphError(
                        "has no usable sky coordinates. Give an image with a WCS."
                    )
                image = image.described(beam)
                mosaic = Mosaic(name, image, grid := grid_of(image), coordinates)
            except NotSkyError as error:
                if is_named or not is_file:
                    raise
                log(f"Passed over {name}, which {str(error).partition('. ')[0]}.")
                continue
        if grid.is_beam_guessed:
            log(f"{name} does not state its beam. Guessing {grid.beam_arcsec:.1f}″: give --beam.")
        opened.append(mosaic)
    if not opened:
        raise RadiomorphError("no mosaic was given. Name a FITS image, or a folder of them.")
    return opened


def mosaic_items(mosaics: Any) -> list[tuple[Any, bool]]:
    """Each image, and whether it is a file that was named and not only found in a folder."""
    items = []
    for given in singles(mosaics):
        found = expand(given) if isinstance(given, Path) and given.is_dir() else None
        if found is None:
            items.append((given, isinstance(given, Path)))
        else:
            items += [(path, False) for path in found if FITS_SUFFIX.search(path.name)]
    return items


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
