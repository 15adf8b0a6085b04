"""Radio Galaxy Zoo's groups of FIRST components (Wong et al. 2025), painted as Gaussians."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radiomorph.core.labels import COMPACT
from radiomorph.data.simulator.backgrounds import Background
from radiomorph.data.simulator.fields import Field, Painted
from radiomorph.data.simulator.scenes import log_uniform
from radiomorph.data.simulator.truths import FALSE, STRANGER, Marks, Scene, observed_scene
from radiomorph.data.truth.first import SIDELOBE_ABOVE
from radiomorph.read.catalogue import read_table
from radiomorph.read.coordinates import Position, offsets
from radiomorph.read.images import FIRST_PIXEL_ARCSEC
from radiomorph.sky.beam import BEAM_SIGMA, FWHM_IN_SIGMAS

FIRST_NOISE = 0.15  # mJy a beam
SIDE = 201  # pixels: the 6′ in which the rows are complete
ROW_COLUMNS = ("source", "ra", "dec", "flux", "major", "minor", "angle", "p_sidelobe", "member")
# Ours: the shares of scenes on real noise, among added sources, and with a host given.
ON_BACKGROUND_SHARE, CROWDED_SHARE, HOSTED_SHARE = 0.35, 0.12, 0.2
CROWDED_DENSITIES = 5e-4, 4e-3
SHARPER_SHARE, SHARPER_ZOOMS = 0.12, (1.3, 2.2)  # ours: as surveys up to VLASS would see them
CHECKED_ARCSEC = 110.0  # ours: volunteers saw 90″ each way, so they seldom joined wider pairs


@dataclass(frozen=True)
class ZooSource:
    """Each array has an entry for each of FIRST's rows around the source."""

    position: Position
    islands: int  # that the source itself has
    places: np.ndarray  # x + iy, in pixels from the position
    fluxes: np.ndarray  # mJy
    axes: np.ndarray  # the major and the minor σ in pixels, with the beam
    angles: np.ndarray  # radians east of north
    is_member: np.ndarray
    is_sidelobe: np.ndarray  # by the catalogue's own judgement

    def paint(self, field: Field, place: complex, noise: float = FIRST_NOISE) -> None:
        """Add one source to the field for each row. A Gaussian's peak is flux × σ_beam² / σ₁σ₂."""
        for offset, flux, (major, minor), angle in zip(
            self.places, self.fluxes / noise, self.axes, self.angles, strict=True
        ):
            centre, reach = place + offset, math.ceil(4.5 * major)
            left, bottom = round(centre.real) - reach, round(centre.imag) - reach
            y, x = np.mgrid[: 2 * reach + 1, : 2 * reach + 1]
            turned = (left + x + 1j * (bottom + y) - centre) * np.exp(-1j * angle)
            exponents = np.square(turned.imag / major) + np.square(turned.real / minor)
            peak = flux * BEAM_SIGMA**2 / (major * minor)
            stamp = (peak * np.exp(-exponents / 2)).astype(np.float32)
            field.add_stamp(stamp, left, bottom, Painted(COMPACT, centre, peak, flux))

    def varied(self, zoom: float, random: np.random.Generator) -> ZooSource:
        """Enlarged before the beam, with each row a little changed, so none is learned by heart."""
        count, turn = len(self.places), random.uniform(0, 2 * np.pi)
        widths = np.sqrt(np.square(self.axes) - BEAM_SIGMA**2 + 1e-9)
        widths *= zoom * random.lognormal(0, 0.1, (count, 2))
        return replace(
            self,
            places=zoom * np.exp(1j * turn) * self.places,
            fluxes=self.fluxes * zoom * random.lognormal(0, 0.18, count),
            axes=np.hypot(widths, BEAM_SIGMA),
            angles=self.angles + turn + random.normal(0, 0.1, count),
        )


def read_zoo(folder: Path) -> list[ZooSource]:
    listed = read_table(folder / "sources.csv", ("source", "ra", "dec", "islands"))
    table = read_table(folder / "components.csv", [key.replace("_", "") for key in ROW_COLUMNS])
    rows = {name: np.array(table[name], float) for name in ROW_COLUMNS}
    widths = np.c_[rows["major"], rows["minor"]] / FIRST_PIXEL_ARCSEC / FWHM_IN_SIGMAS
    axes, positions = np.hypot(widths, BEAM_SIGMA), np.c_[rows["ra"], rows["dec"]]
    sources = []
    for number, ra, dec, islands in listed.iterrows("source", "ra", "dec", "islands"):
        own = np.flatnonzero(rows["source"] == number)
        west, north = offsets(np.array([ra, dec]), positions[own])
        source = ZooSource(
            position=(float(ra), float(dec)),
            islands=int(islands),
            places=(west + 1j * north) / FIRST_PIXEL_ARCSEC,
            fluxes=rows["flux"][own],
            axes=axes[own],
            angles=np.radians(rows["angle"][own]),
            is_member=rows["member"][own] > 0,
            is_sidelobe=rows["p_sidelobe"][own] > SIDELOBE_ABOVE,
        )
        sources.append(source)
    return sources


def zoo_scene(source: ZooSource, background: Background, random: np.random.Generator) -> Scene:
    """As a user may give it: with its rows, with a host between its ends, or with no list."""
    is_sharper = random.random() < SHARPER_SHARE
    zoom = random.uniform(*SHARPER_ZOOMS) if is_sharper else random.lognormal(0, 0.08)
    source, side = source.varied(zoom, random), round(SIDE * zoom) if is_sharper else SIDE
    field = Field((side, side), random)
    place = field.centre + complex(*random.normal(0, 1, 2))
    source.paint(field, place, FIRST_NOISE * random.lognormal(0, 0.15))
    if random.random() < CROWDED_SHARE:
        field.add_compact(log_uniform(random, *CROWDED_DENSITIES))
    owners = STRANGER - np.arange(len(field.sources))
    owners[: len(source.places)] = np.select(
        [source.is_member, source.is_sidelobe], [0, FALSE], STRANGER
    )
    places = np.array([painted.place for painted in field.sources])
    from_centre = places - field.centre
    is_inside = np.maximum(np.abs(from_centre.real), np.abs(from_centre.imag)) < side / 2
    is_row = np.arange(len(places)) < len(source.places)
    listed = places[is_inside & is_row & (random.random() < 0.6)]
    if random.random() < HOSTED_SHARE and len(members := source.places[source.is_member]):
        first = members[np.abs(members - members.mean()).argmax()]
        second = members[np.abs(members - first).argmax()]
        between = first + (second - first) * complex(*random.normal([0.5, 0], [0.08, 0.05]))
        listed = np.array([place + between])
    is_on_background = not is_sharper and random.random() < ON_BACKGROUND_SHARE
    noise = background.part(SIDE, random) if is_on_background else None
    fluxes = np.array([painted.flux for painted in field.sources])
    marks = Marks(places[is_inside], owners[is_inside], fluxes[is_inside] ** 0.25)
    scene = observed_scene(field, owners, listed, noise)
    return replace(scene, marks=marks, checked_within=zoom * CHECKED_ARCSEC / FIRST_PIXEL_ARCSEC)


def part_of_zoo(source: ZooSource) -> str:
    """Whether a source is for ``training``, for ``design`` or for the reported ``test``."""
    last_digit = int(source.position[0]) % 10
    return {1: "test", 3: "design"}.get(last_digit, "training")
