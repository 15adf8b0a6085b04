"""Time and memory of ``radiomorph survey``, file to file: beside PyBDSF, and on a whole survey."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from measure import RADIOMORPH, timed

from radiomorph.core.workers import usable_cores
from radiomorph.data.simulator.fields import Field
from radiomorph.read.coordinates import Coordinates, sky_cards
from radiomorph.results.images import sky_header

MOSAICS, ROWS_EACH, SIDE, SOURCES_EACH = 1000, 10_000, 300, 100
FIRST_SIDES = 1550, 1150  # of one of its mosaics, in pixels
PYBDSF = """
import sys, numpy
# PyBDSF 1.14 crosses 2-D vectors, which NumPy 2.5 refuses.
numpy.cross = lambda a, b: a[0] * b[1] - a[1] * b[0]
import bdsf
image = bdsf.process_image("mosaic.fits", frequency=1.44e8, ncores=int(sys.argv[1]), quiet=True)
image.write_catalog(outfile="pybdsf.fits", format="fits", clobber=True)
"""


def crowded(scratch: Path) -> None:
    """1,000 sources a square degree at LoTSS's beam, 30% slightly resolved and 5% extended."""
    for side in (3_600, 11_400):
        timed(*RADIOMORPH, "simulate", folder := scratch / str(side), "--side", side, cwd=scratch)
        seconds, megabytes, said = timed(
            *RADIOMORPH, "survey", "mosaic.fits", "-o", "out.fits", cwd=folder
        )
        count = int(re.search(r"([\d,]+) galaxies", said)[1].replace(",", ""))
        print(
            f"{side:,} pixels, {count:,} galaxies: {seconds:.1f} s, "
            f"{count / seconds:.0f}/s, {megabytes:.0f} MB",
            flush=True,
        )
        if side < 10_000:
            theirs, megabytes, _ = timed(sys.executable, "-c", PYBDSF, usable_cores(), cwd=folder)
            print(
                f"PyBDSF finding them: {theirs:.1f} s, {megabytes:.0f} MB, {theirs / seconds:.1f}x",
                flush=True,
            )


def adjoining(scratch: Path) -> None:
    """A sky as sparse as FIRST's: whole, and as 16 mosaics that each have their own projection."""
    width, height = FIRST_SIDES
    field = Field((4 * height, 4 * width), np.random.default_rng(0))
    field.add_compact(100 * (5.4 / 3600) ** 2)
    pixels, header = field.observed(), sky_header(field.shape, (150, 20), 1.8, 5.4)
    fits.writeto(scratch / "whole.fits", pixels, header)
    (scratch / "parts").mkdir()
    for row, column in np.ndindex(4, 4):
        part = pixels[row * height :, column * width :][:height, :width]
        middle = np.array([[(column + 0.5) * width, (row + 0.5) * height]]) - 0.5
        [position] = Coordinates(sky_cards(header, (1, 2))).to_sky(middle)
        its_header = sky_header(part.shape, tuple(position), 1.8, 5.4)
        fits.writeto(scratch / f"parts/{row}{column}.fits", part, its_header)
    for name in ("whole.fits", "parts"):
        seconds, megabytes, _ = timed(*RADIOMORPH, "survey", name, "-o", "out.fits", cwd=scratch)
        print(f"A sparse sky, {name}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


def write_survey(folder: Path, count: int) -> None:
    """Small mosaics with a dense list of hosts, most of which lie on empty sky."""
    random, positions = np.random.default_rng(0), []
    (folder / "mosaics").mkdir(parents=True)
    field = Field((SIDE, SIDE), random)
    field.add_compact(SOURCES_EACH * (3 / SIDE) ** 2)
    for number in range(count):
        header = sky_header(field.shape, (3.6 * (number % 100), 5.0 * (number // 100)), 5, 15)
        fits.writeto(folder / f"mosaics/{number}.fits", field.observed(), header)
        places = random.uniform(0, SIDE - 1, (ROWS_EACH, 2))
        positions.append(Coordinates(sky_cards(header, (1, 2))).to_sky(places))
    Table(np.concatenate(positions), names=("ra", "dec")).write(folder / "rows.fits")


def whole(scratch: Path) -> None:
    command = (*RADIOMORPH, "survey", "mosaics", "--catalogue", "rows.fits", "-o", "out.fits")
    for count in (MOSAICS // 10, MOSAICS):
        write_survey(folder := scratch / f"survey{count}", count)
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as first:
            while (
                first.poll() is None
                and len(list(folder.glob(".out.fits.work/*/*.npz"))) < count / 3
            ):
                time.sleep(0.5)
            first.kill()
        killed = time.perf_counter() - started
        seconds, megabytes, said = timed(*command, cwd=folder)
        print(
            f"{count:,} mosaics: killed after {killed:.0f} s, "
            f"resumed in {seconds:.0f} s, {megabytes:.0f} MB\n{said}",
            flush=True,
        )


if __name__ == "__main__":
    for part in (crowded, adjoining, whole):
        with tempfile.TemporaryDirectory() as work:
            part(Path(work))
