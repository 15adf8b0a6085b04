"""A simulated mosaic with its catalogue and its truth, for the tutorial and the benchmarks."""

import io
from pathlib import Path

import numpy as np
from astropy.table import Table

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import CLASS_OF_KIND
from radiomorph.data.simulator.fields import Field, draw_kind
from radiomorph.read.beams import Beam
from radiomorph.read.coordinates import Coordinates, sky_cards
from radiomorph.results.images import fits_bytes, sky_header
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.islands import PEAK_SIGMA

NOISE_JY, POSITION, DYNAMIC_RANGE = 8e-5, (180.0, 45.0), 300  # about LoTSS's
SIDES, MAX_DENSITY = (100, 12_000), 0.05  # pixels; and sources in a square beam
EXTENDED_SHARE = 0.05
FILES = MOSAIC, SOURCES, TRUTH = ("mosaic.fits", "sources.csv", "truth.csv")


def write_mosaic(folder: Path, side: int, beam: Beam, density: float, seed: int) -> None:
    """``density`` is of sources above 5σ in a square degree. No file is replaced."""
    per_beam = density * (beam.major / 3600) ** 2
    if not (SIDES[0] <= side <= SIDES[1] and 0 < per_beam <= MAX_DENSITY):
        raise RadiomorphError(
            f"give a side of {SIDES[0]} to {SIDES[1]:,} pixels, and a density above 0 and up to "
            f"{MAX_DENSITY * (3600 / beam.major) ** 2:.0f}, where this beam is confused."
        )
    if taken := [folder / name for name in FILES if (folder / name).exists()]:
        raise RadiomorphError(f"{taken[0]}: already exists. Name another folder.")
    random = np.random.default_rng(seed)
    field = Field((side, side), random)
    for _ in range(round(EXTENDED_SHARE * per_beam * (side / PIXELS_A_BEAM) ** 2)):
        beams, snr = min(10 * random.lognormal(0, 0.5), 60), 10 + random.lognormal(3.7, 1)
        field.add_galaxy(draw_kind(random), field.anywhere(), beams, snr)
    field.add_compact((1 - EXTENDED_SHARE) * per_beam)
    field.add_sidelobes(DYNAMIC_RANGE)
    pixel = beam.major / PIXELS_A_BEAM
    header = sky_header(field.shape, POSITION, pixel, beam.major)
    header["OBJECT"] = "simulated"
    write_file(folder / MOSAIC, fits_bytes(field.observed() * np.float32(NOISE_JY), header))

    seen = [source for source in field.sources if source.snr >= PEAK_SIGMA]
    places = np.array([(source.place.real, source.place.imag) for source in seen])
    truth = Table(
        Coordinates(sky_cards(header, (1, 2))).to_sky(places).round(6), names=("ra", "dec")
    )
    truth["label"] = [CLASS_OF_KIND.get(source.kind, source.kind) for source in seen]
    truth["size"] = [round(source.shape.size * pixel, 1) for source in seen if source.shape]
    truth["flux"] = [round(source.flux * NOISE_JY, 7) for source in seen]
    for name, table in ((SOURCES, truth["ra", "dec"]), (TRUTH, truth)):
        table.write(text := io.StringIO(), format="csv")
        write_file(folder / name, text.getvalue())
