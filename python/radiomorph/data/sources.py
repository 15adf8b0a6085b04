"""Labelled sources, from the public data set, class folders, a zip of them, or a CSV."""

import hashlib
import io
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPException
from pathlib import Path, PurePath, PurePosixPath

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import BENT, CLASSES, FRI, FRII, class_named
from radiomorph.core.progress import Log
from radiomorph.data.class_folders import Naming, in_class_folders
from radiomorph.data.statements import ONLY_TYPE, TYPE_I_BENT
from radiomorph.read.beams import Beam
from radiomorph.read.coordinates import Position, position_in_name
from radiomorph.read.images import images_under, is_image_name, read_image
from radiomorph.read.sky_image import SkyImage
from radiomorph.read.tables import MissingColumnsError, Row, read_rows

# RadioGalaxyDataset (Griese et al. 2023), pinned to one commit of its authors' repository.
DATASET_URL = (
    "https://raw.githubusercontent.com/floriangriese/RadioGalaxyDataset/"
    "d647d93045c1dca504dc969f2e271fc35f1ab606/firstgalaxydata/galaxy_data.zip"
)
DATASET_SHA256 = "d04a5d45a7a84989e9aed31da8a0adb0a9cce3252bce92ed7585efbc8c24f42a"
MAX_FILE_BYTES = 256 << 20  # ours: twice the largest cutout that can be read, in float64


@dataclass(frozen=True)
class Source:
    """A labelled image that can be read again on demand."""

    name: str
    label: str
    content: Callable[[], bytes]
    position: Position | None = None
    statement: str = ""  # what its catalogue says of its kind, if that is not just the label
    beam: Beam | None = None  # from the user

    def image(self) -> SkyImage:
        return read_image(io.BytesIO(self.content()), self.name).described(self.beam)


def download_dataset(folder: Path, say: Log) -> Path:
    """The public data set, fetched once and checked every time."""
    target = folder / "galaxy_data.zip"
    if target.exists():
        content = target.read_bytes()
    else:
        say(f"Downloading RadioGalaxyDataset from {DATASET_URL}")
        try:
            with urllib.request.urlopen(DATASET_URL, timeout=60) as reply:
                content = reply.read(MAX_FILE_BYTES)
        except (OSError, HTTPException) as error:
            raise RadiomorphError(
                f"could not download the data set ({error}). Fetch it yourself and give it as DATA."
            ) from error
    if hashlib.sha256(content).hexdigest() != DATASET_SHA256:
        raise RadiomorphError(
            f"{target if target.exists() else DATASET_URL}: is not the published data set "
            "(its checksum differs). Fetch it again, or give your own copy as DATA."
        )
    if not target.exists():
        write_file(target, content)
    return target


def list_sources(data: Path, labels: Sequence[str] | None = CLASSES) -> list[Source]:
    """The sources of some classes under a path, sorted by name. No image is read yet.

    With ``labels`` of None, any name is a class, whatever its letter case.
    """
    spellings = {label.casefold(): label for label in labels or ()}

    def named(text: str) -> str | None:
        if labels is None and text:
            spellings.setdefault(text.casefold(), text)
        return class_named(text) or spellings.get(text.casefold())

    with blaming(data):
        if data.is_dir():
            files = ((path.relative_to(data), path.read_bytes) for path in images_under(data))
            found = list(_in_folders(files, named, labels is None))
        elif data.suffix.lower() == ".zip":
            found = list(_in_folders(_zip_members(data), named, labels is None))
        else:
            found = list(_in_table(data, named))
        sources = [source for source in found if labels is None or source.label in labels]
        if not sources:
            raise RadiomorphError(
                f"holds no labelled images. Give folders named {', '.join(labels or CLASSES)}, "
                "a zip of them, or a CSV with the columns file and label."
            )
    # The data set's folder "all" repeats its other three, so there the file's name is the source.
    distinct = {
        (_file_name(source) if position_in_name(source.name) else source.name, source.label): source
        for source in sorted(sources, key=lambda source: source.name, reverse=True)
    }
    return [distinct[key] for key in sorted(distinct)]


def located(source: Source, image: SkyImage | None = None) -> Source:
    """The source with its position filled in, where its file gives one."""
    if source.position:
        return source
    with blaming(source.name):
        return replace(source, position=(image or source.image()).position)


def _file_name(source: Source) -> str:
    return PurePosixPath(source.name).name


def _zip_members(path: Path) -> Iterator[tuple[PurePath, Callable[[], bytes]]]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise RadiomorphError("is not a zip file, or is cut short. Download it again.") from error

    def read(member: zipfile.ZipInfo) -> bytes:
        if member.file_size > MAX_FILE_BYTES:
            raise RadiomorphError(f"unpacks to over {MAX_FILE_BYTES >> 20} MiB. Give a cutout.")
        try:
            return archive.read(member)
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise RadiomorphError(f"cannot be unpacked ({error}). Zip it again.") from error

    for member in archive.infolist():
        name = PurePosixPath(member.filename)
        if is_image_name(name.name) and not name.name.startswith("."):
            yield name, partial(read, member)


def _in_folders(
    files: Iterable[tuple[PurePath, Callable[[], bytes]]], named: Naming, is_any_name: bool
) -> Iterator[Source]:
    contents = dict(files)
    for name, label in in_class_folders(list(contents), named, is_any_name):
        # MiraBest's bent sources are its wide-angle tails and head-tails, which are of type I.
        is_type_i = label == BENT and name.name.endswith("_MiraBest.png")
        yield Source(name.as_posix(), label, contents[name], None, TYPE_I_BENT if is_type_i else "")


def _in_table(path: Path, named: Naming) -> Iterator[Source]:
    try:
        rows = read_rows(path, ("file", "label"))
    except MissingColumnsError as error:
        try:
            rows = read_rows(path, ("file", "frtype"))
        except MissingColumnsError:
            raise error from None
    for row in rows:
        name = row.cells["file"].replace("\\", "/")
        position = row.position() if row.cells.get("ra") and row.cells.get("dec") else None
        if "label" in row.cells:
            label, statement = named(row.cells["label"]) or row.label(), ""
        elif row.cells["frtype"].lower() == "hybrid":
            continue
        else:
            label, statement = _by_type(row)
        yield Source(name, label, (path.parent / name).read_bytes, position, statement)


def _by_type(row: Row) -> tuple[str, str]:
    """A list may give ``fr_type`` in place of a label, with ``shape`` and ``sure``."""
    kind = row.cells["frtype"].upper()
    if kind not in ("I", "II"):
        raise RadiomorphError(f"line {row.line}: {kind!r} is not a type. Use I, II or hybrid.")
    is_sure = row.cells.get("sure", "").lower() not in ("0", "no", "false")
    if kind == "I" and "tail" in row.cells.get("shape", "").lower():
        return BENT, TYPE_I_BENT
    return FRI if kind == "I" else FRII, ONLY_TYPE[kind, is_sure]
