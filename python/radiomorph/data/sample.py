"""Labelled sources, from the public data set, class folders, a zip of them, or a CSV."""

import hashlib
import io
import urllib.request
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPException
from itertools import chain
from pathlib import Path, PurePath, PurePosixPath
from typing import Literal

import numpy as np

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import CLASSES, class_named
from radiomorph.core.progress import Say
from radiomorph.galaxies.prepare import PIXEL_TOLERANCE, Preparation, prepare_field
from radiomorph.read.images import PICTURE_SUFFIX, Image, images_under, is_image_name, read_image
from radiomorph.read.sky import beam_arcsec, position_in_name, position_of
from radiomorph.read.tables import Position, read_rows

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

    def image(self) -> Image:
        return read_image(io.BytesIO(self.content()), self.name)


@dataclass(frozen=True)
class Sample:
    """Sources, their clipped 8-bit fields, and the preparation that reproduces those fields."""

    sources: tuple[Source, ...]
    fields: tuple[np.ndarray, ...]
    preparation: Preparation

    def subset(self, indices: np.ndarray) -> "Sample":
        sources = tuple(self.sources[i] for i in indices)
        fields = tuple(self.fields[i] for i in indices)
        return Sample(sources, fields, self.preparation)

    @property
    def labels(self) -> np.ndarray:
        return np.array([source.label for source in self.sources], dtype=str)

    def counts(self, labels: Sequence[str] = CLASSES) -> dict[str, int]:
        return {label: int((self.labels == label).sum()) for label in labels}


def download_dataset(folder: Path, say: Say) -> Path:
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
            found = list(_in_class_folders(files, named))
        elif data.suffix.lower() == ".zip":
            found = list(_in_class_folders(_zip_members(data), named))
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


def load_sample(sources: Sequence[Source], preparation: Preparation, say: Say) -> Sample:
    """Read and clip every source. Copies are dropped, and unusable files named and left out.

    The preparation that comes back describes what was found, since a model must get at prediction
    what it got in training: the images' own pixel size and beam, and the floor of any clipped
    pictures. A beam that no header gives is taken to span as many pixels as before.
    """
    if floor := _floor_of_pictures(sources):
        preparation = replace(preparation, floor=floor)
    found: dict[bytes, tuple[Source, np.ndarray, float]] = {}
    disputed, beams = set(), []
    for source in sources:
        try:
            with blaming(source.name):
                image = source.image()
                arcsec = float(f"{(image.pixel_arcsec or [preparation.pixel_arcsec])[0]:.4g}")
                field = prepare_field(image, replace(preparation, pixel_arcsec=arcsec or 1.0))
                if field is None:
                    raise RadiomorphError("holds no source.")
        except RadiomorphError as error:
            say(f"Left out {error}")
            continue
        source = located(source, image)
        beams += [beam] if image.is_raw and (beam := beam_arcsec(image.header)) else []
        digest = hashlib.sha256(field.tobytes()).digest()
        first = found.setdefault(digest, (source, field, arcsec))[0]
        if first.label != source.label:
            say(f"Left out {first.name} and {source.name}: one image with two labels.")
            disputed.add(digest)
    usable = [entry for digest, entry in found.items() if digest not in disputed]
    if not usable:
        raise RadiomorphError("none of the labelled images can be used, for the reasons above.")
    [(common, _)] = Counter(arcsec for _, _, arcsec in usable).most_common(1)
    kept = []
    for source, field, arcsec in usable:
        if abs(arcsec / common - 1) <= PIXEL_TOLERANCE:
            kept.append((source, field))
        else:
            say(f"Left out {source.name}: its pixels are {arcsec:g}″, and most are {common:g}″.")
    kept_sources, fields = zip(*kept, strict=True)
    beam = np.median(beams or common * preparation.beam_arcsec / preparation.pixel_arcsec)
    found_as = replace(preparation, pixel_arcsec=common, beam_arcsec=float(f"{beam:.4g}"))
    return Sample(kept_sources, fields, found_as)


def located(source: Source, image: Image | None = None) -> Source:
    """The source with its position filled in, where its file gives one."""
    if source.position:
        return source
    with blaming(source.name):
        return replace(source, position=position_of(image or source.image(), source.name))


def _floor_of_pictures(sources: Sequence[Source]) -> Literal["zero", "subtract"] | None:
    """Subtracting a floor leaves pixels that fade to 1, where zeroing one leaves a gap above 0."""
    pictures = [source for source in sources if PICTURE_SUFFIX.search(source.name)]
    faintest = []
    for source in pictures[:: len(pictures) // 100 + 1]:
        with suppress(RadiomorphError, OSError):  # reported when the source is loaded
            pixels = source.image().pixels
            faintest.append(pixels.min(where=pixels > 0, initial=255))
    if not faintest:
        return None
    return "subtract" if np.median(faintest) <= 1 else "zero"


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


def _in_class_folders(
    files: Iterator[tuple[PurePath, Callable[[], bytes]]], named: Callable[[str], str | None]
) -> Iterator[Source]:
    """Each file takes the class of the nearest folder above it that is named for one."""
    strays = []
    for name, content in files:
        folders = name.parent.parts[::-1]
        if label := next(filter(None, chain(map(class_named, folders), map(named, folders))), None):
            yield Source(name.as_posix(), label, content)
        elif name.parent.parts:
            strays.append(name)
    if strays:
        raise RadiomorphError(
            f"{strays[0]} is in no class's folder. Move it, or name its folder "
            "FRI, FRII, Bent-tail or Compact."
        )


def _in_table(path: Path, named: Callable[[str], str | None]) -> Iterator[Source]:
    for row in read_rows(path, ("file", "label")):
        name = row.cells["file"].replace("\\", "/")
        position = row.position() if row.cells.get("ra") and row.cells.get("dec") else None
        yield Source(
            name,
            named(row.cells["label"]) or row.label(),
            (path.parent / name).read_bytes,
            position,
        )
