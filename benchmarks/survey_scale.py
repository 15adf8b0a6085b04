"""Time and memory of ``radiomorph survey``, file to file, on simulated mosaics of up to 4 GB."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from measure import RADIOMORPH, timed

from radiomorph import load_model
from radiomorph.core.labels import CLASSES, COMPACT
from radiomorph.core.workers import usable_cores
from radiomorph.data.simulate import BEAM_ARCSEC, NOISE_JY, beam_noise, draw_galaxy, sky_header
from radiomorph.galaxies.prepare import centre
from radiomorph.models.engines import open_engine
from radiomorph.models.low_rank import expanded

STRIP, HALF = 1000, 45  # pixels: the mosaic is written in strips, and a stamp's half-width
EMU_SOURCES = 70e6


def write_survey(folder: Path, strips: int, width: int, count: int) -> None:
    """95% points from 6σ up, in numbers that fall as the flux, and 5% extended galaxies."""
    random = np.random.default_rng(0)
    shapes = [centre(draw_galaxy(label, random), 2 * HALF) for label in (COMPACT, *CLASSES * 10)]
    noise, places = beam_noise((STRIP, width), random), []
    header = fits.PrimaryHDU(noise).header + sky_header((strips * STRIP, width), (180.0, 30.0))
    header["NAXIS2"], header["BMAJ"] = strips * STRIP, BEAM_ARCSEC / 3600
    with fits.StreamingHDU(str(folder / "mosaic.fits"), header) as stream:
        for strip in range(strips):
            pixels = np.roll(noise, random.integers(width), axis=1)
            for x, y in random.integers(HALF, [width - HALF, STRIP - HALF], (count // strips, 2)):
                is_point = random.random() < 0.95
                shape = shapes[0 if is_point else random.integers(1, len(shapes))]
                snr = 6 / random.uniform(0.003, 1) if is_point else random.uniform(30, 200)
                pixels[y - HALF : y + HALF, x - HALF : x + HALF] += snr / shape.max() * shape
                places.append((x - 0.5, strip * STRIP + y - 0.5))
            stream.write(pixels * np.float32(NOISE_JY))
    catalogue = Table(WCS(header).pixel_to_world_values(*np.transpose(places)), names=("RA", "DEC"))
    catalogue.write(folder / "all.fits")
    catalogue[::10].write(folder / "tenth.fits")


def paper_net_rate() -> float:
    net = load_model("fused").nets[0]
    definition, weights = expanded(net.definition, net.weights)
    with open_engine("openvino", [replace(net, definition=definition, weights=weights)]) as forward:
        forward(images := np.random.default_rng(0).integers(0, 255, (32, 150, 150), np.uint8))
        started = time.perf_counter()
        for _ in range(30):
            forward(images)
        return 30 * len(images) / (time.perf_counter() - started)


def main() -> None:
    reference = paper_net_rate()
    print(f"One full paper net on OpenVINO in float32: {reference:.0f} images/s")
    for strips, width, count in ((10, 10_000, 10_000), (32, 31_250, 100_000)):
        with tempfile.TemporaryDirectory() as scratch:
            write_survey(folder := Path(scratch), strips, width, count)
            cases = [("all.fits", count), ("tenth.fits", count // 10), (None, count)]
            for catalogue, sources in cases[: 1 if count < 100_000 else 3]:
                given = ("--catalogue", catalogue) if catalogue else ()
                command = (*RADIOMORPH, "survey", "mosaic.fits", *given, "--output", "out.fits")
                seconds, megabytes, said = timed(*command, cwd=folder)
                rate = sources / seconds
                print(
                    f"{strips * STRIP * width * 4e-9:.1f} GB, {sources:,} sources"
                    f"{'' if catalogue else ' to find'}: {seconds:.1f} s, {megabytes:.0f} MB, "
                    f"{rate:.0f}/s, {rate / reference:.1f}x the paper net; 70 million would take "
                    f"{EMU_SOURCES / rate * usable_cores() / 3600:.0f} core-hours\n{said}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
