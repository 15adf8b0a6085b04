"""Galaxies drawn from physical parameters, as sums of round Gaussian blobs.

Places are complex numbers, x + iy, with the core at 0. A galaxy is one unit from end to end. Every
range is ours, set by eye beside real FIRST, LoTSS and EMU sources.
"""

from dataclasses import dataclass, replace

import numpy as np

from radiomorph.core.labels import BENT_I, BENT_II, COMPACT, FRI, FRII
from radiomorph.sky.beam import FWHM_IN_SIGMAS

ODD_KINDS = X_SHAPE, RING, HYBRID = ("X shape", "ring", "hybrid")  # never trained on
STEPS = 28  # blobs along an arm
ALONG = np.linspace(0, 1, STEPS + 1)[1:]


@dataclass(frozen=True)
class Shape:
    kind: str
    places: np.ndarray
    widths: np.ndarray  # standard deviations
    fluxes: np.ndarray  # they sum to 1
    ends: tuple[complex, complex] = (0j, 0j)

    @property
    def size(self) -> float:
        """From end to end, or from the core to the farther end where the arms are swept back."""
        first, second = self.ends
        return max(abs(first - second), abs(first), abs(second))

    @property
    def bending_angle(self) -> float:
        return float(np.degrees(abs(np.angle(-self.ends[0] * np.conj(self.ends[1])))))

    def scaled(self, factor: complex) -> Shape:
        """Enlarged by the factor's length, and turned by its angle."""
        ends = (self.ends[0] * factor, self.ends[1] * factor)
        return replace(
            self, places=self.places * factor, widths=self.widths * abs(factor), ends=ends
        )

    def with_core(self, share: float) -> Shape:
        """With a point at its host, of this share of the flux that it had."""
        places, widths, fluxes = _joined(
            [(self.places, self.widths, self.fluxes), _blob(0j, 0, share)]
        )
        return replace(self, places=places, widths=widths, fluxes=fluxes / fluxes.sum())

    def render(self, xs: np.ndarray, ys: np.ndarray, beam: float) -> np.ndarray:
        """Flux a beam on a grid of offsets from the core, seen with a beam of this FWHM."""
        beam_variance = (beam / FWHM_IN_SIGMAS) ** 2
        variances = (self.widths**2 + beam_variance)[:, None]
        columns = np.exp(-((xs - self.places.real[:, None]) ** 2) / (2 * variances))
        rows = np.exp(-((ys - self.places.imag[:, None]) ** 2) / (2 * variances))
        peaks = self.fluxes[:, None] * beam_variance / variances
        return ((rows * peaks).T @ columns).astype(np.float32)


POINT = Shape(COMPACT, np.zeros(1, complex), np.zeros(1), np.ones(1))


def draw_shape(kind: str, random: np.random.Generator, textbook: bool = False) -> Shape:
    """A galaxy of one kind, at a random angle. A ``textbook`` one is plainly of its kind."""
    if kind == COMPACT:
        shape = _disc(random)
    elif kind == RING:
        shape = _ring(random)
    else:
        shape = _two_arms(kind, random, textbook)
    shape = replace(shape, fluxes=shape.fluxes / shape.fluxes.sum())
    return shape.scaled(np.exp(2j * np.pi * random.random()) / shape.size)


Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # places, widths and fluxes


def _blob(place: complex, width: float, flux: float) -> Part:
    return np.array([place]), np.array([width]), np.array([flux])


def _joined(parts: list[Part]) -> Part:
    places, widths, fluxes = map(np.concatenate, zip(*parts, strict=True))
    return places, widths, fluxes


def _two_arms(kind: str, random: np.random.Generator, textbook: bool) -> Shape:
    spread = 0.3 if textbook else 1.0  # of the differences between the two sides
    is_bent = kind in (BENT_I, BENT_II)
    if is_bent:
        low, high = (80, 120) if textbook else (50, 170 if kind == BENT_I else 110)
        bend = np.radians(random.uniform(low, high))
    else:
        bend = np.radians(random.normal(0, 11 * spread))
    turning = random.uniform(0.15, 0.9)  # small where the jets turn soon after the core
    foreshortening = 1 if textbook else np.sqrt(1 - random.uniform(0, 0.85) ** 2)
    style = random.random(5) * spread + (1 - spread) / 2  # shared, since the sides look alike
    parts, ends = [], []
    for side in (1, -1):
        wiggle = random.normal(0, (0.08 if kind == FRI else 0.045) * spread, STEPS).cumsum()
        headings = side * bend / 2 * (1 + turning) * ALONG**turning + wiggle - wiggle.mean()
        steps = side * np.exp(1j * headings) * random.lognormal(0, 0.17 * spread) / STEPS
        path = steps.cumsum() * foreshortening
        own = np.clip(style + random.normal(0, 0.13 * spread, 5), 0, 1)
        is_edge_bright = kind in (FRII, BENT_II, X_SHAPE) or (kind == HYBRID and side == 1)
        (places, widths, fluxes), tip = (_lobe if is_edge_bright else _plume)(path, own, random)
        parts.append((places, widths, fluxes / fluxes.sum() * random.lognormal(0, 0.35 * spread)))
        ends.append(path[-1] * (1 + tip / abs(path[-1])))
    if kind == X_SHAPE:
        wing = np.exp(1j * random.uniform(1, 2.1)) * random.uniform(0.7, 1.2) * foreshortening
        fluxes = np.full(STEPS, random.uniform(0.5, 1) / STEPS)
        parts += [(side * wing * ALONG, np.full(STEPS, 0.1), fluxes) for side in (1, -1)]
    typical_core = 0.16 if kind in (FRI, BENT_I) else 0.025
    if kind in (FRI, BENT_I) or random.random() < 0.75:
        parts.append(_blob(0j, 0, typical_core * min(random.lognormal(0, 1.1 * spread), 8)))
    return Shape(kind, *_joined(parts), (ends[0], ends[1]))


def _lobe(path: np.ndarray, style: np.ndarray, random: np.random.Generator) -> tuple[Part, float]:
    """A lobe that fades from its hot spot back towards the core; and its reach past the path."""
    fatness, fading, start, spot, recess = style
    width = 0.05 + 0.23 * fatness**1.3
    widths = width * (1 - 0.45 * ALONG**4)
    fluxes = np.exp((0.8 + 6 * fading**1.5) * (ALONG - 1)) * (max(1.3 * start - 0.6, 0) < ALONG)
    parts = [_clumpy(path, widths, fluxes, random)]
    if spot > 0.15:
        place = path[round((STEPS - 1) * (1 - 0.3 * recess**3))]
        parts.append(_blob(place, random.uniform(0.01, 0.05), 0.02 * 50 ** (spot - 0.05)))
    if random.random() < 0.12:
        parts.append(_clumpy(path, np.full(STEPS, 0.01), np.ones(STEPS), random, 0.1))
    return _joined(parts), 0.7 * widths[-1]


def _plume(path: np.ndarray, style: np.ndarray, random: np.random.Generator) -> tuple[Part, float]:
    """A jet that flares near the core, then widens and fades; and its reach past the path."""
    opening, fading, flare, cocoon, _ = style
    widths = 0.02 + (0.05 + 0.2 * opening**1.5) * ALONG
    fluxes = np.exp(-(0.2 + 2.8 * fading) * ALONG) / (1 + (0.3 * flare**2 / ALONG) ** 4)
    parts = [_clumpy(path, widths, fluxes, random)]
    if cocoon > 0.7:  # a lobed FRI, whose jets end inside diffuse lobes
        lobe = np.full(STEPS, random.uniform(0.14, 0.28))
        parts.append(_clumpy(0.85 * path, lobe, np.ones(STEPS), random, random.uniform(0.5, 2)))
    return _joined(parts), 0.7 * widths[-1]


def _clumpy(
    path: np.ndarray,
    widths: np.ndarray,
    fluxes: np.ndarray,
    random: np.random.Generator,
    total: float = 1,
) -> Part:
    places = path + widths * (random.normal(0, 0.45, (STEPS, 2)) @ [1, 1j])
    fluxes = fluxes * random.lognormal(0, 0.55, STEPS)
    return places, 0.85 * widths, total * fluxes / fluxes.sum()


def _disc(random: np.random.Generator) -> Shape:
    """A star-forming galaxy at a random inclination. Its size is its FWHM."""
    flatness = random.uniform(0.3, 1)
    offsets = np.linspace(-2, 2, 9)
    places = (offsets * np.sqrt(1 - flatness**2) / FWHM_IN_SIGMAS).astype(complex)
    widths = np.full(9, flatness / FWHM_IN_SIGMAS)
    return Shape(COMPACT, places, widths, np.exp(-(offsets**2) / 2), (0.5, -0.5))


def _ring(random: np.random.Generator) -> Shape:
    circle = 0.5 * np.exp(2j * np.pi * ALONG)
    rim = _clumpy(circle, np.full(STEPS, random.uniform(0.04, 0.09)), np.ones(STEPS), random)
    return Shape(RING, *rim, (0.55, -0.55))
