"""Labelled sources as the 8-bit fields that nets learn from."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from radiomorph.core import statuses
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import CLASSES
from radiomorph.core.progress import Log
from radiomorph.data.sources import Source, located
from radiomorph.galaxies.galaxy import central_galaxy
from radiomorph.galaxies.paper import PIXEL_TOLERANCE, prepare_field
from radiomorph.models.preparation import Preparation
from radiomorph.read.images import PICTURE_SUFFIX
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.regrid import grid_of

SURVEYED = 100  # ours: images from which a sample's clipping or beam is judged


@dataclass(frozen=True)
class Sample:
    """Sources, their fields, and the preparation that reproduces those fields."""

    sources: tuple[Source, ...]
    fields: tuple[np.ndarray, ...]
    preparation: Preparation
    beams: tuple[float, ...]  # across each galaxy; NaN for a whole cutout

    def subset(self, indices: np.ndarray) -> Sample:
        sources, fields = (
            tuple(self.sources[i] for i in indices),
            [self.fields[i] for i in indices],
        )
        return Sample(
            sources, tuple(fields), self.preparation, tuple(self.beams[i] for i in indices)
        )

    @property
    def labels(self) -> np.ndarray:
        return np.array([source.label for source in self.sources], dtype=str)

    def counts(self, labels: Sequence[str] = CLASSES) -> dict[str, int]:
        return {label: int((self.labels == label).sum()) for label in labels}


def joined(samples: Sequence[Sample], preparation: Preparation) -> Sample:
    return Sample(
        tuple(source for sample in samples for source in sample.sources),
        tuple(field for sample in samples for field in sample.fields),
        preparation,
        tuple(beams for sample in samples for beams in sample.beams),
    )


def load_galaxies(sources: Sequence[Source], preparation: Preparation, log: Log) -> Sample:
    """Each source's galaxy, as ``classify`` finds it, whatever its pixels, beam and clipping.

    A view of fixed scale comes back for the sources' typical beam.
    """
    if preparation.view != "scaled" and (
        beams := _surveyed(sources, lambda i: grid_of(i).beam_arcsec)
    ):
        beam = float(f"{np.median(beams):.4g}")
        pixel = float(f"{beam * preparation.pixel_arcsec / preparation.beam_arcsec:.4g}")
        preparation = replace(preparation, pixel_arcsec=pixel, beam_arcsec=beam)

    def read(image: SkyImage) -> tuple[np.ndarray | None, float]:
        galaxy = central_galaxy(image, preparation)
        if galaxy is None or galaxy.status in statuses.UNCLASSIFIED:
            return None, 0
        return galaxy.field(preparation), galaxy.measurement.size / PIXELS_A_BEAM

    usable, fields, sizes = zip(*_distinct(sources, read, log), strict=True)
    return Sample(usable, fields, preparation, sizes)


def load_cutouts(sources: Sequence[Source], preparation: Preparation, log: Log) -> Sample:
    """Each whole cutout, as the paper prepares it and ``fuse`` does.

    The preparation that comes back describes what was found, since a model must get at prediction
    what it got in training: the images' own pixel size and beam, and the floor of any clipped
    pictures. A beam that no header gives is taken to span as many pixels as before.
    """
    if floor := _floor_of_pictures(sources):
        preparation = replace(preparation, floor=floor)

    def read(image: SkyImage) -> tuple[np.ndarray | None, float]:
        arcsec = float(f"{(image.pixel_arcsec or [preparation.pixel_arcsec])[0]:.4g}")
        return prepare_field(image, replace(preparation, pixel_arcsec=arcsec or 1.0)), arcsec

    usable, kept = _distinct(sources, read, log), []
    [(common, _)] = Counter(arcsec for _, _, arcsec in usable).most_common(1)
    for source, field, arcsec in usable:
        if abs(arcsec / common - 1) <= PIXEL_TOLERANCE:
            kept.append((source, field))
        else:
            log(f"Left out {source.name}: its pixels are {arcsec:g}″, and most are {common:g}″.")
    kept_sources, fields = zip(*kept, strict=True)
    stated = _surveyed(kept_sources, lambda image: image.beam.major if image.beam else None)
    beam = np.median(stated or common * preparation.beam_arcsec / preparation.pixel_arcsec)
    found_as = replace(preparation, pixel_arcsec=common, beam_arcsec=float(f"{beam:.4g}"))
    return Sample(kept_sources, fields, found_as, (np.nan,) * len(fields))


def _distinct(
    sources: Sequence[Source], read: Callable[[SkyImage], tuple[np.ndarray | None, float]], log: Log
) -> list[tuple[Source, np.ndarray, float]]:
    """Copies are dropped, and unusable files named and left out."""
    found: dict[bytes, tuple[Source, np.ndarray, float]] = {}
    disputed = set()
    for source in sources:
        try:
            with blaming(source.name):
                field, figure = read(image := source.image())
                if field is None:
                    raise RadiomorphError("holds no source.")
            source = located(source, image)
        except RadiomorphError as error:
            log(f"Left out {error}")
            continue
        digest = hashlib.sha256(field.tobytes()).digest()
        first = found.setdefault(digest, (source, field, figure))[0]
        if first.label != source.label:
            log(f"Left out {first.name} and {source.name}: one image with two labels.")
            disputed.add(digest)
    usable = [entry for digest, entry in found.items() if digest not in disputed]
    if not usable:
        raise RadiomorphError("none of the labelled images can be used, for the reasons above.")
    return usable


def _surveyed(sources: Sequence[Source], figure: Callable[[SkyImage], float | None]) -> list[float]:
    found = []
    for source in sources[:: len(sources) // SURVEYED + 1]:
        with suppress(RadiomorphError, OSError):  # reported when the source is loaded
            found.append(figure(source.image()))
    return [value for value in found if value is not None]


def _floor_of_pictures(sources: Sequence[Source]) -> Literal["zero", "subtract"] | None:
    """Subtracting a floor leaves pixels that fade to 1, where zeroing one leaves a gap above 0."""
    pictures = [source for source in sources if PICTURE_SUFFIX.search(source.name)]
    faintest = _surveyed(pictures, lambda i: i.pixels.min(where=i.pixels > 0, initial=255))
    if not faintest:
        return None
    return "subtract" if np.median(faintest) <= 1 else "zero"
