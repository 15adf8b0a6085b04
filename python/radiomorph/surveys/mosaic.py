"""A mosaic on disk, and cuts of it brought to a model's pixels, orientation and beam."""

import bz2
import gzip
import math
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.io import fits

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.galaxies.prepare import Preparation, observed
from radiomorph.read.images import first_image, reading_fits, sky_axes
from radiomorph.read.sky import beam_ellipse, given_beam, sky_wcs

FWHM_IN_SIGMAS = 2.3548
MARGIN = 170  # ours: model pixels around a cut's sources, so that their galaxies are whole
ROUND_ENOUGH = 0.8  # ours: of the wanted beam; FIRST's own is 6.4″ by 5.4″ in the south
SAME_GRID = 0.02  # ours: a smaller change of scale or angle is not worth resampling
MOST_PIXELS_A_BEAM = 48  # ours: images have 3 to 10, and a cut's memory grows as the square
_PACKED = {".gz": gzip.open, ".bz2": bz2.open}

Box = tuple[int, int, int, int]  # left, bottom, right and top; the last two are past the end


@dataclass(frozen=True)
class Cut:
    """All that a worker needs to read one part of a mosaic. Its pixels are the model's."""

    path: Path
    box: Box  # of the mosaic's pixels that are read
    matrix: np.ndarray  # from the mosaic's (x, y, 1) to the cut's
    size: tuple[int, int]  # width and height
    blur: np.ndarray | None  # the covariance of the smoothing, in the mosaic's pixels
    gain: float  # to Jy in the smoothed beam

    def from_mosaic(self, places: np.ndarray) -> np.ndarray:
        return places @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_mosaic(self, places: np.ndarray) -> np.ndarray:
        return (places - self.matrix[:, 2]) @ np.linalg.inv(self.matrix[:, :2]).T

    def read(self) -> np.ndarray:
        """North up and east to the left, with NaN where the sky was not observed."""
        pixels = _read_box(self.path, self.box)
        blank = ~observed(pixels)
        pixels[blank] = 0
        if self.blur is not None:
            pixels = cv2.filter2D(pixels, -1, _gaussian(self.blur))
        matrix = np.c_[self.matrix[:, :2], self.from_mosaic(np.array(self.box[:2]))]
        is_same_grid = (matrix[:, :2] == np.eye(2)).all()
        how = cv2.INTER_NEAREST if is_same_grid else cv2.INTER_CUBIC
        pixels = cv2.warpAffine(pixels, matrix, self.size, flags=how)
        seen = cv2.warpAffine((~blank).view(np.uint8), matrix, self.size, flags=cv2.INTER_NEAREST)
        pixels = pixels * np.float32(self.gain)
        pixels[seen == 0] = np.nan
        return pixels


@dataclass(frozen=True)
class Mosaic:
    name: str  # the path as it was given
    path: Path  # the same, or an unpacked copy
    size: tuple[int, int]  # width and height
    wcs: Any
    beam: tuple[float, float, float]  # major and minor FWHM in arcsec, and degrees east of north
    jansky: float  # in one unit of its pixels
    preparation: Preparation

    @property
    def beam_arcsec(self) -> float:
        """Of its cuts: the model's, or its own major axis if that is coarser."""
        major, minor, _ = self.beam
        wanted = max(major, self.preparation.beam_arcsec)
        return math.sqrt(major * minor) if minor >= ROUND_ENOUGH * wanted else wanted

    @property
    def pixel_arcsec(self) -> float:
        """Of its cuts. A coarser beam gets coarser pixels, so that a point still looks like one."""
        coarser = self.beam_arcsec / self.preparation.beam_arcsec
        return self.preparation.pixel_arcsec * (coarser if coarser * ROUND_ENOUGH > 1 else 1)

    @property
    def zoom(self) -> float:
        """Its own pixels across one of a cut's."""
        own = math.sqrt(abs(np.linalg.det(self.wcs.pixel_scale_matrix))) * 3600
        return self.pixel_arcsec / own

    def places_of(self, positions: np.ndarray) -> np.ndarray:
        """Pixel (x, y) of each ICRS (ra, dec). It is NaN beyond the projection's horizon."""
        with warnings.catch_warnings(action="ignore"):
            return np.transpose(self.wcs.world_to_pixel(SkyCoord(*positions.T, unit="deg")))

    def positions_of(self, places: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            sky = self.wcs.pixel_to_world(*places.T).icrs
        return np.transpose([sky.ra.deg, sky.dec.deg])

    def cuts(self, spans: np.ndarray, margins: Sequence[int] = ()) -> list[Cut]:
        """One for each span of pixels (left, bottom, right, top), with a margin around it."""
        middles = (spans[:, :2] + spans[:, 2:]) / 2
        steps = self._steps(middles)
        steps[np.isnan(steps).any(axis=(1, 2))] = self._steps(self.wcs.wcs.crpix[None] - 1)
        return list(map(self._cut, spans, steps, margins or repeat(MARGIN)))

    def cutouts(self, positions: np.ndarray, halves: Sequence[int]) -> list[Cut]:
        """For each (ra, dec), a square of about twice its ``half`` pixels a side."""
        places = self.places_of(positions)
        slack = MARGIN * self.zoom
        if not ((places >= -slack) & (places < np.add(self.size, slack))).all():
            raise RadiomorphError(
                f"{self.name}: does not cover its galaxies. Give the same mosaic."
            )
        return self.cuts(np.c_[places, places], halves)

    def _steps(self, places: np.ndarray) -> np.ndarray:
        """At each place, the matrix from a step in (x, y) to arcsec (west, north)."""
        points = (places[:, None] + [[0, 0], [1, 0], [0, 1]]).reshape(-1, 2)
        ra, dec = np.radians(self.positions_of(points)).reshape(-1, 3, 2).transpose(2, 0, 1)
        turn, here, there = ra[:, 1:] - ra[:, :1], dec[:, :1], dec[:, 1:]
        west = -np.cos(there) * np.sin(turn)
        north = np.sin(there) * np.cos(here) - np.cos(there) * np.sin(here) * np.cos(turn)
        return 3600 * np.degrees(np.stack([west, north], axis=1))

    def _cut(self, span: np.ndarray, step: np.ndarray, margin: int) -> Cut:
        linear = step / self.pixel_arcsec
        if np.abs(linear - np.eye(2)).max() < SAME_GRID:
            linear = np.eye(2)
        corners = span[[[0, 1], [0, 3], [2, 1], [2, 3]]] @ linear.T
        low, high = np.floor(corners.min(axis=0)) - margin, np.ceil(corners.max(axis=0)) + margin
        reach = np.abs(np.linalg.inv(linear)).sum(axis=1) * margin + 2
        left, bottom = np.clip(span[:2] - reach, 0, np.subtract(self.size, 1)).astype(int).tolist()
        right, top = np.clip(span[2:] + reach, 1, self.size).astype(int).tolist()
        major, minor, angle = self.beam
        blur, widening = None, self.beam_arcsec**2 / (major * minor)
        if widening > 1.001:
            sin, cos = math.sin(math.radians(angle)), math.cos(math.radians(angle))
            axes = np.linalg.inv(step) @ [[-sin, cos], [cos, sin]]
            lacking = (self.beam_arcsec**2 - np.square([major, minor])) / FWHM_IN_SIGMAS**2
            blur = axes @ np.diag(lacking) @ axes.T
        width, height = (high - low).astype(int).tolist()
        matrix, box = np.c_[linear, -low], (left, bottom, right, top)
        return Cut(self.path, box, matrix, (width, height), blur, self.jansky * widening)


def positions_on(mosaics: Sequence[Mosaic], homes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The (ra, dec) of each place, on the mosaic whose number ``homes`` gives."""
    positions = np.zeros((len(places), 2))
    for number in np.unique(homes):
        positions[homes == number] = mosaics[number].positions_of(places[homes == number])
    return positions


def open_mosaic(
    path: Path, preparation: Preparation, beam: float | str | None, scratch: Path
) -> Mosaic:
    """Read a mosaic's header. A gzipped one is unpacked in ``scratch``, to allow seeking."""
    with blaming(path):
        path.open("rb").close()
        with reading_fits():
            stored = _unpacked(path, scratch).absolute()
            with fits.open(stored) as hdus:
                hdu = first_image(hdus)
                header, axes = hdu.header, sky_axes(hdu.header, hdu.shape)
                width, height = (hdu.shape[-axis] for axis in axes)
            ellipse = given_beam(beam) or beam_ellipse(header)
            unit = str(header.get("BUNIT", "")).strip()
        _read_box(stored, (width - 1, height - 1, width, height))  # fails if the file is cut short
        wcs = sky_wcs(header, axes)
        if ellipse is None:
            raise RadiomorphError(
                "does not state its beam. Give --beam, in arcsec or as a survey's name."
            )
        jansky = {"mjy": 1e-3, "ujy": 1e-6}.get(unit[:3].lower(), 1.0)
        mosaic = Mosaic(str(path), stored, (width, height), wcs, ellipse, jansky, preparation)
        across = mosaic.beam_arcsec / mosaic.pixel_arcsec * mosaic.zoom
        if not 1 <= across <= MOST_PIXELS_A_BEAM:
            raise RadiomorphError(
                f"has {across:.3g} pixels across a beam of {mosaic.beam_arcsec:.3g}″, and 1 to "
                f"{MOST_PIXELS_A_BEAM} are needed. Check the beam, or regrid the image."
            )
        return mosaic


def _unpacked(path: Path, scratch: Path) -> Path:
    unpack: Any = _PACKED.get(path.suffix.lower())
    if unpack is None:
        return path
    scratch.mkdir(parents=True, exist_ok=True)
    with unpack(path) as packed, (scratch / path.stem).open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return scratch / path.stem


def _read_box(path: Path, box: Box) -> np.ndarray:
    """The file is opened for each box, so that no more of it than one box stays in memory."""
    left, bottom, right, top = box
    with reading_fits(), fits.open(path) as hdus:
        hdu = first_image(hdus)
        spans = iter([slice(bottom, top), slice(left, right)])
        index = tuple(next(spans) if length > 1 else 0 for length in hdu.shape)
        is_scaled = (hdu.header.get("BSCALE", 1), hdu.header.get("BZERO", 0)) != (1, 0)
        is_mappable = not (is_scaled or "BLANK" in hdu.header or isinstance(hdu, fits.CompImageHDU))
        return np.array((hdu.data if is_mappable else hdu.section)[index], dtype=np.float32)


def _gaussian(covariance: np.ndarray) -> np.ndarray:
    covariance = covariance + 0.05 * np.eye(2)  # one axis may need no smoothing at all
    half = math.ceil(3.5 * math.sqrt(covariance.diagonal().max()))
    offsets = np.mgrid[-half : half + 1, -half : half + 1].T
    kernel = np.exp(-0.5 * (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=-1))
    return (kernel / kernel.sum()).astype(np.float32)
