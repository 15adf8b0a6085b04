"""Painting galaxies, points, sidelobes and noise. Pixels are in units of the noise."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from radiomorph.core.labels import BENT_I, BENT_II, COMPACT, FRI, FRII
from radiomorph.data.simulator.shapes import POINT, Shape, draw_shape
from radiomorph.sky.beam import FWHM_IN_SIGMAS, PIXELS_A_BEAM, beam_area

# All ours.
COUNT_SLOPE = 0.9  # the number of sources above a flux falls as this power of it
FAINTEST_SNR, BRIGHTEST_SNR = 2.5, 3000
RESOLVED_SHARE = 0.3  # of compact sources, which are discs of up to two beams
SIDELOBE_SNR = 150  # only a brighter source leaves sidelobes that matter
KIND_SHARES = {FRII: 0.52, FRI: 0.26, BENT_I: 0.16, BENT_II: 0.06}


@dataclass(frozen=True)
class Painted:
    """The truth of one source. Lengths are in pixels."""

    kind: str
    place: complex  # of its host, x + iy
    snr: float  # its peak over the noise
    flux: float
    shape: Shape | None = None  # None for a real image


def beam_noise(
    shape: tuple[int, ...], random: np.random.Generator, beam: float = PIXELS_A_BEAM
) -> np.ndarray:
    """Noise of unit deviation, smoothed by a beam of this FWHM in pixels."""
    noise = cv2.GaussianBlur(
        random.standard_normal(shape, np.float32), (0, 0), beam / FWHM_IN_SIGMAS
    )
    return noise / noise.std()


def draw_kind(random: np.random.Generator) -> str:
    return str(random.choice(list(KIND_SHARES), p=list(KIND_SHARES.values())))


@dataclass
class Field:
    """A patch of sky. ``owners`` numbers the brightest source at each pixel, or is −1."""

    shape: tuple[int, int]
    random: np.random.Generator
    beam: float = PIXELS_A_BEAM
    sources: list[Painted] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sky = np.zeros(self.shape, np.float32)
        self.owners = np.full(self.shape, -1, np.int32)
        self._brightest = np.full(self.shape, 0.5, np.float32)

    @property
    def centre(self) -> complex:
        return complex(self.shape[1] - 1, self.shape[0] - 1) / 2

    def anywhere(self) -> complex:
        return complex(*self.random.uniform(0, np.subtract(self.shape[::-1], 1)))

    def add_shape(self, shape: Shape, place: complex, snr: float) -> Painted:
        """``shape`` is in pixels."""
        reach = 4 * np.hypot(shape.widths, self.beam / FWHM_IN_SIGMAS)
        xs, ys = (
            np.arange(math.floor((at - reach).min()), math.ceil((at + reach).max()) + 1)
            for at in ((shape.places + place).real, (shape.places + place).imag)
        )
        stamp = shape.render(xs - place.real, ys - place.imag, self.beam)
        flux = snr / float(stamp.max())
        return self.add_stamp(
            stamp * flux, xs[0], ys[0], Painted(shape.kind, place, snr, flux, shape)
        )

    def add_galaxy(
        self, kind: str, place: complex, beams: float, snr: float, textbook: bool = False
    ) -> Painted:
        shape = draw_shape(kind, self.random, textbook)
        return self.add_shape(shape.scaled(beams * self.beam), place, snr)

    def add_image(self, image: np.ndarray, kind: str, place: complex, snr: float) -> Painted:
        """Paint a real galaxy, given without noise at this field's beam, about its centre."""
        middle = complex(image.shape[1] - 1, image.shape[0] - 1) / 2
        left, bottom = round((place - middle).real), round((place - middle).imag)
        stamp = image.astype(np.float32) * (snr / float(image.max()))
        flux = float(stamp.sum()) / beam_area(self.beam)
        return self.add_stamp(
            stamp, left, bottom, Painted(kind, middle + left + 1j * bottom, snr, flux)
        )

    def add_compact(self, density: float, resolved_share: float = RESOLVED_SHARE) -> None:
        """``density`` is the number of sources above 5σ in a square one beam on a side."""
        expected = density * self.sky.size / self.beam**2 * (5 / FAINTEST_SNR) ** COUNT_SLOPE
        for draw in 1 - self.random.random(self.random.poisson(expected)):
            snr = min(FAINTEST_SNR * draw ** (-1 / COUNT_SLOPE), BRIGHTEST_SNR)
            if self.random.random() < resolved_share:
                beams = min(self.random.lognormal(-0.5, 0.5), 2)
                self.add_galaxy(COMPACT, self.anywhere(), beams, snr)
            else:
                self.add_shape(POINT, self.anywhere(), snr)

    def add_sidelobes(self, dynamic_range: float) -> None:
        """Spokes and ripples around each bright source, up to its peak over ``dynamic_range``."""
        half = round(25 * self.beam)
        ys, xs = np.mgrid[-half : half + 1, -half : half + 1] / self.beam
        radii, angles = np.hypot(xs, ys), np.arctan2(ys, xs)
        envelope = (1 - np.exp(-((radii / 2) ** 2))) * np.exp(-radii / 7)
        for source in (each for each in self.sources if each.snr > SIDELOBE_SNR):
            spokes = self.random.integers(2, 12, (5, 1, 1)) * 2
            phases = self.random.uniform(0, 2 * np.pi, (5, 1, 1))
            ripples = self.random.uniform(0, 2.5, (5, 1, 1))
            pattern = (np.cos(spokes * angles + phases) * np.cos(ripples * radii)).sum(axis=0)
            pattern = cv2.GaussianBlur(pattern * envelope, (0, 0), 0.3 * self.beam)
            left, bottom = round(source.place.real) - half, round(source.place.imag) - half
            there, part = self._overlap(pattern, left, bottom)
            self.sky[there] += part * (source.snr / dynamic_range / pattern.max())

    def observed(self) -> np.ndarray:
        """The sky with fresh noise, which follows a dirty beam: often narrower, and rippled."""
        noise = beam_noise(self.shape, self.random, self.beam * self.random.uniform(0.75, 1))
        wave = 2 * np.pi / (1.8 * self.beam) * np.exp(2j * np.pi * self.random.random())
        rows, columns = (np.arange(length, dtype=np.float32) for length in self.shape)
        ripples = np.cos(float(wave.imag) * rows[:, None] + float(wave.real) * columns)
        share = self.random.uniform(0, 0.4)
        ripples *= beam_noise(self.shape, self.random, 3 * self.beam) * math.sqrt(2 * share)
        return self.sky + math.sqrt(1 - share) * noise + ripples

    def add_stamp(self, stamp: np.ndarray, left: int, bottom: int, source: Painted) -> Painted:
        there, part = self._overlap(stamp, left, bottom)
        self.sky[there] += part
        self.owners[there][part > self._brightest[there]] = len(self.sources)
        np.maximum(self._brightest[there], part, out=self._brightest[there])
        self.sources.append(source)
        return source

    def _overlap(
        self, stamp: np.ndarray, left: int, bottom: int
    ) -> tuple[tuple[slice, slice], np.ndarray]:
        part = stamp[max(-bottom, 0) :, max(-left, 0) :]
        left, bottom = max(left, 0), max(bottom, 0)
        there = np.s_[bottom : bottom + part.shape[0], left : left + part.shape[1]]
        height, width = self.sky[there].shape
        return there, part[:height, :width]
