"""Accuracy of ``survey`` on real sources painted into mosaics, by pixel size, beam and noise."""

import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from astropy.table import Table, vstack
from real_sources import TUNING_FOLDS, balanced, folds, paint, share, write_mosaic

from radiomorph import classify, survey
from radiomorph.core.labels import COMPACT, FOUR_CLASSES
from radiomorph.galaxies.prepare import centre

PIXEL, BEAM, SIDE = 1.8, 5.4, 200
FIELD_MIX = {label: 0.95 if label == COMPACT else 0.05 / 3 for label in FOUR_CLASSES}
SIZES_IN_BEAMS = [0, 1, 2, 3, 4, 5, 6, 8, 12, np.inf]


def stamp_of(field: np.ndarray, beam: float, snr: float) -> np.ndarray:
    """The source as a coarser beam sees it, at three pixels a beam."""
    pixels = centre(field, SIDE).astype(np.float32)
    if beam > BEAM:
        pixels = cv2.GaussianBlur(pixels, (0, 0), np.sqrt(beam**2 - BEAM**2) / PIXEL / 2.355)
        pixels = cv2.resize(pixels, (2 * round(SIDE * BEAM / beam / 2),) * 2)
    return centre(
        pixels / centre(pixels, len(pixels) * 3 // 4).max() * snr, SIDE if beam < 10 else 120
    )


def surveyed(path: Path, beam: float, snr: float, zoom: float, prior: object) -> Table:
    """A row for each source, from the net that never saw it."""
    tables = []
    for number, (model, sample) in enumerate(folds()[TUNING_FOLDS:]):
        stamps = [stamp_of(field, beam, snr) for field in sample.fields]
        pixels, places = paint(stamps, np.random.default_rng(number))
        if zoom != 1:
            pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        catalogue = write_mosaic(path, pixels, (places + 0.5) * zoom - 0.5, beam / 3 / zoom, beam)
        catalogue["truth"] = sample.labels
        if zoom == 1 and beam == BEAM:
            corners = (places - (SIDE - 1) / 2).astype(int)
            cutouts = [pixels[y : y + SIDE, x : x + SIDE] for x, y in corners]
            catalogue["as_png"] = classify(sample.fields, model)["label"]
            catalogue["as_cutout"] = classify(cutouts, model)["label"]
        result = survey(path, catalogue, model=model, prior=prior)
        result.rows["beams"] = np.array([0, *result.galaxies["size"] / beam])[result.rows["galaxy"]]
        tables.append(result.rows)
    return vstack(tables, metadata_conflicts="silent")


def purity_and_completeness(rows: Table) -> str:
    """Each source is weighed so that the field is 95% compact."""
    weights = np.array(
        [FIELD_MIX[truth] / (rows["truth"] == truth).sum() for truth in rows["truth"]]
    )
    cells = []
    for label in FOUR_CLASSES:
        said, true = np.array(rows["label"] == label), np.array(rows["truth"] == label)
        purity = f"{100 * (weights @ (said & true)) / (weights @ said):.0f}" if said.any() else "–"
        cells.append(f"{purity} / {100 * said[true].mean():.0f}")
    return " | ".join(cells)


def main(path: Path) -> None:
    for pixel in (1.8, 1.2, 2.4):
        rows = surveyed(path, BEAM, 100, PIXEL / pixel, "equal")
        if "as_cutout" in rows.colnames:
            print("as the data set's PNGs:", balanced(rows["truth"], rows["as_png"]))
            print("as cutouts of the mosaic:", balanced(rows["truth"], rows["as_cutout"]))
        print(f"in a mosaic of {pixel}″ pixels:", balanced(rows["truth"], rows["label"]))
    print("| Beam | S/N |", " | ".join(FOUR_CLASSES), "| purity / completeness")
    by_size = defaultdict(list)
    for beam in (6, 15, 45):
        for snr in (100, 30, 10):
            rows = surveyed(path, beam, snr, 1, FIELD_MIX)
            print(f"| {beam}″ | {snr} | {purity_and_completeness(rows)} |", flush=True)
            for row in rows[rows["truth"] != COMPACT] if snr > 10 else ():
                by_size[np.digitize(row["beams"], SIZES_IN_BEAMS)].append(
                    row["label"] == row["truth"]
                )
    for place, hits in sorted(by_size.items()):
        print(
            f"extended, {SIZES_IN_BEAMS[place - 1]} to {SIZES_IN_BEAMS[place]} beams: {share(hits)}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "mosaic.fits"))
