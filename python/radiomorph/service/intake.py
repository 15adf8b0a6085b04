"""Taking sources into the store: uploaded files, and the galaxies of a survey."""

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
from radiomorph.core.records import COLUMNS, Look
from radiomorph.models.model import Model
from radiomorph.predict.answers import answer
from radiomorph.predict.likeness import likeness_model
from radiomorph.read.catalogue import read_catalogue
from radiomorph.read.images import read_image
from radiomorph.results.looks import looks_path, open_looks
from radiomorph.service.store import Entry, Record
from radiomorph.service.versions import Versions
from radiomorph.surveys.classification import sight, table_of
from radiomorph.surveys.outputs import outputs_of
from radiomorph.surveys.saved import first_file, read_result

MAX_UNPACKED_BYTES = 160 << 20  # ours: the largest cutout in float64, and its headers
MAX_NAME = 255
_MEASURED = (
    *(name for name in COLUMNS if not name.endswith(("_ra", "_dec"))),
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
    """List every galaxy with the survey's own answer, and keep its tables to give them back."""
    galaxies, tables = read_result(path), outputs_of(first_file(path))[:2]
    if not {"mosaic", "beam", *map(probability_column, versions.model.labels)} <= {
        *galaxies.colnames
    }:
        raise RadiomorphError(
            f"{path}: is not a survey's output for this model's classes. Give one."
        )
    for name, beam in set(zip(galaxies["mosaic"].tolist(), galaxies["beam"].tolist(), strict=True)):
        versions.images.mosaic(
            str(Path(name).absolute()), beam
        )  # so that a missing one is found now
    with blaming(path):
        digest = hashlib.sha256(b"".join(table.read_bytes() for table in tables)).hexdigest()
        (folder := versions.folder / "surveys" / digest).mkdir(parents=True, exist_ok=True)
        for table in tables:
            shutil.copyfile(table, folder / table.name)
    entries = _galaxies(galaxies, tables[0], digest, versions.model)
    versions.store.add_survey(tables[0].name, digest, entries)
    return len(galaxies)


def _classified(versions: Versions, name: str, content: bytes) -> Entry:
    with versions.lock:
        model = versions.model
        sighting = sight(read_image(io.BytesIO(_unpacked(content)), name), model)
        answers = answer([sighting], versions.predictor)
    [row], [look] = _records(table_of([name], answers, [""], model)), answers.looks
    if look:
        place = {"place": [sighting.place.real, sighting.place.imag]}
        look = look._replace(sketch=json.dumps(json.loads(look.sketch) | place))
    known = {"name": name, "digest": hashlib.sha256(content).hexdigest(), "model": model.checksum}
    return _entry(row, known, model, content, look, likeness_model(model).checksum)


def _galaxies(galaxies: Table, rows: Path, digest: str, model: Model) -> Iterator[Entry]:
    listed, names = read_catalogue(rows), {}
    if listed.names is not None:
        names = dict(
            zip(listed.table["galaxy"].tolist()[::-1], listed.names.tolist()[::-1], strict=True)
        )
    with ExitStack() as stack:
        looks = stack.enter_context(open_looks(rows)) if looks_path(rows).exists() else None
        for row in _records(galaxies):
            number = row["galaxy"]
            name = names.get(number) or f"J{row['ra']:09.5f}{row['dec']:+09.5f}"
            known = {"name": f"{name} (no. {number})", "digest": digest, "galaxy": number}
            known["model"] = galaxies.meta.get("model", "")
            entry = _entry(
                row, known, model, b"", *(looks.get(number), looks.model) if looks else (None, None)
            )
            entry.details["mosaic"] = str(Path(row["mosaic"]).absolute())
            yield entry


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
