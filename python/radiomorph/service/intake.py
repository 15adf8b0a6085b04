"""Taking sources into the store: uploaded files, and the doubtful galaxies of a survey."""

import bz2
import gzip
import io
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import probability_column
from radiomorph.data.simulate import sky_header
from radiomorph.galaxies.prepare import Preparation, prepare
from radiomorph.predict.cascade import probabilities_for
from radiomorph.read.catalogue import read_table
from radiomorph.read.images import Image, image_of, read_image
from radiomorph.service.store import Record
from radiomorph.service.versions import Versions
from radiomorph.surveys.classification import inspect, table_of
from radiomorph.surveys.mosaic import open_mosaic
from radiomorph.surveys.run import outputs_of
from radiomorph.write.thumbnails import as_png, stretched, window_of

MOST_UNPACKED_BYTES = 160 << 20  # ours: the largest cutout in float64, and its headers
MOST_NAME = 255
MOST_QUEUED_GALAXIES = 500


def add_upload(versions: Versions, name: str, content: bytes) -> Record:
    """The stored source, or its name and error if the file cannot be classified."""
    name = name.encode(errors="replace").decode()[-MOST_NAME:]
    with versions.lock:
        model = versions.model
        try:
            with blaming(name):
                image = read_image(io.BytesIO(_unpacked(content)), name)
        except RadiomorphError as error:
            return {"name": name, "status": "error", "error": str(error)}
        found = inspect(name, image, model.preparation)
        if found.error:
            return {"name": name, "status": "error", "error": found.error}
        table = table_of(
            model, [name], [found], probabilities_for([found.view], model, versions.predict)
        )
    answer = _answer(table[0], name, model.labels, model.checksum)
    return versions.store.add_source(
        answer, content, *_pictures(image, found.view, model.preparation)
    )


def add_survey(versions: Versions, path: Path) -> int:
    """Cut a survey's most doubtful galaxies from its mosaics, and queue them with its answers."""
    with blaming(path):
        galaxies = read_table(path)
        if "mosaic" not in galaxies.colnames and outputs_of(path)[1].exists():
            galaxies = read_table(outputs_of(path)[1])
        model = versions.model
        if not {"mosaic", "beam", *map(probability_column, model.labels)} <= set(galaxies.colnames):
            raise RadiomorphError("is not a survey's output for this model's classes. Give one.")
    galaxies = galaxies[np.argsort(galaxies["probability"], kind="stable")[:MOST_QUEUED_GALAXIES]]
    meta = {key.lower(): value for key, value in galaxies.meta.items()}
    for name in np.unique(galaxies["mosaic"]):
        here = galaxies[galaxies["mosaic"] == name]
        checksum = str(here["model"][0] if "model" in here.colnames else meta.get("model", ""))
        with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
            mosaic = open_mosaic(Path(name), model.preparation, here["beam"][0], Path(scratch))
            preparation = replace(model.preparation, pixel_arcsec=mosaic.pixel_arcsec)
            positions = np.c_[np.array(here["ra"]), np.array(here["dec"])]
            cuts = mosaic.cutouts(positions, [preparation.field // 2] * len(here))
            for row, cut in zip(here, cuts, strict=True):
                pixels = cut.read()
                header = sky_header(pixels.shape, (row["ra"], row["dec"]), mosaic.pixel_arcsec)
                header["BMAJ"] = mosaic.beam_arcsec / 3600
                hdu = fits.PrimaryHDU(pixels, header)
                hdu.writeto(content := io.BytesIO())
                image, file = image_of(hdu), f"J{row['ra']:09.5f}{row['dec']:+09.5f}.fits"
                pictures = _pictures(image, prepare(image, preparation), preparation)
                answer = _answer(row, file, model.labels, checksum)
                versions.store.add_source(answer, content.getvalue(), *pictures)
    return len(galaxies)


def _unpacked(content: bytes) -> bytes:
    """Unpack within a limit what astropy would unpack without one."""
    if content.startswith((b"PK", b"\xfd7z", b"\x1f\x9d")):
        raise RadiomorphError("is an archive. Upload the images that it holds.")
    if content.startswith((b"\x1f\x8b", b"BZh")):
        unpack = bz2.open if content.startswith(b"B") else gzip.open
        try:
            with unpack(io.BytesIO(content)) as stream:
                content = stream.read(MOST_UNPACKED_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise RadiomorphError("is damaged or cut short. Copy it again.") from error
        if len(content) > MOST_UNPACKED_BYTES or not content.startswith(b"SIMPLE"):
            raise RadiomorphError(
                f"is not FITS of at most {MOST_UNPACKED_BYTES >> 20} MiB. Give a cutout."
            )
    return content


def _answer(row: Table.Row, name: str, labels: Sequence[str], checksum: str) -> Record:
    def number(column: str) -> float | None:
        return None if np.ma.is_masked(row[column]) else float(row[column])

    probabilities = {label: number(probability_column(label)) for label in labels if row["label"]}
    return {column: number(column) for column in ("ra", "dec", "probability")} | {
        "name": name,
        "model": checksum,
        "status": str(row["status"]),
        "label": str(row["label"]) or None,
        "probabilities": probabilities,
    }


def _pictures(
    image: Image, view: np.ndarray | None, preparation: Preparation
) -> tuple[bytes, bytes | None]:
    return as_png(window_of(image, preparation)), None if view is None else as_png(stretched(view))
