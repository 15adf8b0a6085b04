"""Taking sources into the store: uploaded files, and the galaxies of a result."""

import bz2
import gzip
import hashlib
import io
import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from astropy.table import Table

from radiomorph.core import statuses
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import probability_column
from radiomorph.core.records import MEASURED, Look
from radiomorph.models.model import Model
from radiomorph.predict.answers import answer
from radiomorph.predict.likeness import likeness_model
from radiomorph.read.catalogue import read_catalogue
from radiomorph.read.images import FITS_SUFFIX, read_image
from radiomorph.results.saved import Saved, read_result, require_together
from radiomorph.service.store import Entry, Record
from radiomorph.service.versions import Versions
from radiomorph.surveys.classification import table_of
from radiomorph.surveys.cutouts import sight

MAX_UNPACKED_BYTES = 160 << 20  # ours: the largest cutout in float64, and its headers
MAX_NAME = 255
_MEASURED = (
    *(name for name in MEASURED if not name.endswith(("_ra", "_dec"))),
    "fr_type",
    "p_type_ii",
)


def add_upload(versions: Versions, name: str, content: bytes) -> Record:
    """The stored source, or its name and error if the file cannot be classified."""
    name = name.encode(errors="replace").decode()[-MAX_NAME:]
    try:
        with blaming(name):
            entry = _classified(versions, name, content)
    except RadiomorphError as error:
        versions.store.add_failure(name, str(error))
        return {"name": name, "status": statuses.ERROR, "error": str(error)}
    return versions.store.add_source(entry)


def complete_old_sources(versions: Versions) -> None:
    """Measure the sources of a store of schema 1. Their answers and views stay as they were."""
    for source in versions.store.lacking_details():
        content = versions.store.files(source["id"])["content"]
        try:
            entry = _classified(versions, source["name"], content)
        except RadiomorphError:
            entry = Entry(dict.fromkeys(("size", "flux", "oddness")), {}, {"measurements": "{}"})
        versions.store.add_details(source["id"], entry)


def add_survey(versions: Versions, path: Path) -> int:
    """List each galaxy of a result with its own answer, and keep the tables to give them back."""
    saved = read_result(path)
    galaxies, tables = saved.galaxies, saved.files.tables
    require_together(tables[0], tables[-1])
    if not {*map(probability_column, versions.model.labels)} <= {*galaxies.colnames}:
        raise RadiomorphError(f"{path}: is not a result for this model's classes. Give one.")
    with blaming(path):
        digest = hashlib.sha256(b"".join(table.read_bytes() for table in tables)).hexdigest()
        (folder := versions.folder / "surveys" / digest).mkdir(parents=True, exist_ok=True)
        for table in tables:
            shutil.copyfile(table, folder / table.name)
    versions.store.add_survey(tables[0].name, digest, _galaxies(saved, digest, versions))
    return len({*galaxies["galaxy"].tolist()} - {0})


def _classified(versions: Versions, name: str, content: bytes) -> Entry:
    with versions.lock:
        model = versions.model
        sighting, cutout = sight(read_image(io.BytesIO(_unpacked(content)), name), model)
        answers = answer([sighting], versions.predictor)
    [row], [look] = _records(table_of([name], answers, [cutout], model)), answers.looks
    if look:
        place = {"place": [sighting.place.real, sighting.place.imag]}
        look = look._replace(sketch=json.dumps(json.loads(look.sketch) | place))
    known = {"name": name, "digest": hashlib.sha256(content).hexdigest(), "model": model.checksum}
    return _entry(row, known, model, content, look, likeness_model(model).checksum)


def _galaxies(saved: Saved, digest: str, versions: Versions) -> Iterator[Entry]:
    names, listed = _listed_names(saved), {0}
    shared = {"digest": digest, "model": saved.galaxies.meta.get("model", "")}
    with ExitStack() as stack:
        looks = stack.enter_context(saved.looks()) if saved.files.looks.exists() else None
        for key, row in zip(saved.keys, _records(saved.galaxies), strict=True):
            if (number := row["galaxy"]) in listed:  # it has none, or an earlier cutout's
                continue
            listed.add(number)
            image = Path(row.get("mosaic") or row["source"]).absolute()
            is_placed = row["ra"] is not None and row["beam"] and FITS_SUFFIX.search(image.name)
            if is_mosaic := saved.files.is_survey or is_placed:
                versions.images.mosaic(str(image), row["beam"])  # so a missing one is found now
                name = names.get(number) or f"J{row['ra']:09.5f}{row['dec']:+09.5f}"
                name, content = f"{name} (no. {number})", b""
            else:  # a picture, or a cutout with no WCS, is kept as an upload is
                with blaming(image):
                    name, content = row["source"], image.read_bytes()
            look, likeness = (looks.get(key), looks.model) if looks else (None, None)
            known = shared | {"name": name, "galaxy": number}
            entry = _entry(row, known, versions.model, content, look, likeness)
            entry.details["mosaic"] = str(image) if is_mosaic else None
            yield entry


def _listed_names(saved: Saved) -> dict[int, str]:
    """Each galaxy's name, from the first of its rows or cutouts."""
    if saved.files.is_survey:
        listed = read_catalogue(saved.files.table)
        numbers, names = listed.table["galaxy"], listed.names
    else:
        numbers, names = saved.galaxies["galaxy"], saved.galaxies["source"]
    if names is None:
        return {}
    return dict(zip(numbers.tolist()[::-1], names.tolist()[::-1], strict=True))


def _records(table: Table) -> Iterator[Record]:
    """Each row, with None where a cell is empty."""
    for start in range(0, len(table), 10_000):
        for cells in zip(
            *(c[start : start + 10_000].tolist() for c in table.itercols()), strict=True
        ):
            plain = (None if cell == "" or cell != cell else cell for cell in cells)
            yield dict(zip(table.colnames, plain, strict=True))


def _entry(
    row: Record,
    known: Record,
    model: Model,
    content: bytes,
    look: Look | None,
    likeness: str | None,
) -> Entry:
    chances = {label: row[probability_column(label)] for label in model.labels if row["label"]}
    listed = ("ra", "dec", "status", "label", "probability", "size", "flux", "oddness")
    source = {key: row.get(key) for key in listed} | known | {"probabilities": json.dumps(chances)}
    details: Record = {
        "measurements": json.dumps({k: row[k] for k in _MEASURED if row.get(k) is not None})
    }
    if look and likeness:
        details |= {"sketch": look.sketch, "embedding": look.embedding, "likeness_model": likeness}
    return Entry(source, {"picture": None, "view": look and look.view, "content": content}, details)


def _unpacked(content: bytes) -> bytes:
    """Unpack within a limit what astropy would unpack without one."""
    if content.startswith((b"PK", b"\xfd7z", b"\x1f\x9d")):
        raise RadiomorphError("is an archive. Upload the images that it holds.")
    if content.startswith((b"\x1f\x8b", b"BZh")):
        unpack = bz2.open if content.startswith(b"B") else gzip.open
        try:
            with unpack(io.BytesIO(content)) as stream:
                content = stream.read(MAX_UNPACKED_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise RadiomorphError("is damaged or cut short. Copy it again.") from error
        if len(content) > MAX_UNPACKED_BYTES or not content.startswith(b"SIMPLE"):
            raise RadiomorphError(
                f"is not FITS of at most {MAX_UNPACKED_BYTES >> 20} MiB. Give a cutout."
            )
    return content
