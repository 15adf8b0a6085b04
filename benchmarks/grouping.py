"""Whether doubles stay whole, and compact neighbours stay compact, among real sources."""

import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from astropy.coordinates import SkyCoord
from real_sources import TUNING_FOLDS, data_folder, folds, paint, share, write_mosaic

from radiomorph import classify, survey
from radiomorph.core.labels import COMPACT, FRII
from radiomorph.data.sample import Sample
from radiomorph.galaxies.prepare import centre
from radiomorph.models.model import Model
from radiomorph.read.catalogue import read_catalogue

SIDE, PIXEL, BEAM = 260, 1.8, 5.4

Tally = defaultdict[str, list]


def lobes(offsets: np.ndarray, brightness: np.ndarray) -> list[int]:
    """The brightest place off the centre, and the brightest opposite. Offsets are in arcsec."""
    brightness = brightness * ((np.abs(offsets) > BEAM) & (np.abs(offsets) < 135))
    first = brightness.argmax()
    turn = offsets * offsets[first].conjugate()
    opposite = (
        brightness
        * (turn.real < -0.85 * np.abs(turn))
        * (np.abs(offsets) < 3 * np.abs(offsets[first]))
    )
    return [first, opposite.argmax()] if opposite.max() > 0.05 * brightness[first] else []


def painted(model: Model, sample: Sample, path: Path, tally: Tally) -> None:
    """Each extended source at S/N 100, with a compact one at S/N 10 to 300, 20″ to 120″ away."""
    random = np.random.default_rng(0)
    points = [
        centre(f, 20)
        for f, label in zip(sample.fields, sample.labels, strict=True)
        if label == COMPACT
    ]
    offsets = (np.dstack(np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2) @ [1j, 1]).ravel()
    stamps, rows = [], []
    for field, label in zip(sample.fields, sample.labels, strict=True):
        if label == COMPACT:
            continue
        stamp, point = (
            centre(field, SIDE) / centre(field, 150).max() * 100,
            points[len(stamps) % len(points)],
        )
        ends = lobes(offsets * PIXEL, stamp.ravel()) if label == FRII else []
        islands = cv2.connectedComponents((stamp > 3).view(np.uint8))[1].ravel()
        kind = "double" if len(set(islands[ends])) < 2 else "parted double"
        rows += [(len(stamps), offsets[end], kind) for end in ends] or [(len(stamps), 0, "host")]
        away = np.round(random.uniform(20, 120) / PIXEL * np.exp(2j * np.pi * random.random()))
        left, bottom = int(away.real) + SIDE // 2 - 10, int(away.imag) + SIDE // 2 - 10
        under = stamp[bottom : bottom + 20, left : left + 20]
        rows.append((len(stamps), away, "touching" if centre(under, 12).max() > 3 else "neighbour"))
        under += point / point.max() * 10 * 30 ** random.random()
        stamps.append(stamp)
    pixels, middles = paint(stamps, random)
    owners, shifts, kinds = map(np.array, zip(*rows, strict=True))
    places = middles[owners] + np.c_[shifts.real, shifts.imag]
    found = survey(path, write_mosaic(path, pixels, places, PIXEL, BEAM), model=model).rows
    is_compact = found["label"] == COMPACT
    tally["painted neighbours that stay Compact"] += list(
        is_compact[np.isin(kinds, ["neighbour", "touching"])]
    )
    tally["  those clear of the galaxy's emission"] += list(is_compact[kinds == "neighbour"])
    for title, wanted in (
        ("painted doubles that stay whole", ["double", "parted double"]),
        ("  those with no bridge", ["parted double"]),
    ):
        first, second = np.reshape(found["galaxy"][np.isin(kinds, wanted)], (-1, 2)).T
        tally[title] += list((first == second) & (first > 0))


def observed(model: Model, sample: Sample, tally: Tally, answers: Tally) -> None:
    """The raw FIRST cutouts, with the FIRST catalogue's rows."""
    folder = data_folder() / "first-raw"
    names = {source.name.rpartition("/")[2] for source in sample.sources}
    targets = read_catalogue(folder / "labels.csv").table
    targets = targets[np.isin(targets["png"], list(names))]
    paths, components = (
        [folder / file for file in targets["file"]],
        read_catalogue(folder / "components.csv"),
    )
    found = survey(paths, components.table, model=model, prior="equal").rows
    answers["truth"] += list(targets["label"])
    answers["as cutouts"] += list(classify(paths, model)["label"])
    sky = SkyCoord(*components.positions.T, unit="deg")
    for target in targets:
        rows = np.flatnonzero(found["file"] == target["file"])
        east, north = SkyCoord(target["ra"], target["dec"], unit="deg").spherical_offsets_to(
            sky[rows]
        )
        offsets, here = east.arcsec + 1j * north.arcsec, found[rows]
        ends = lobes(offsets, np.array(here["Fint"])) if len(rows) else []
        if ends and target["label"] == FRII:
            first, second = here["galaxy"][ends]
            tally["catalogued doubles that stay whole"].append(first == second > 0)
        is_point = (
            (here["Maj"] < 3)
            & (here["p(S)"] < 0.1)
            & (np.abs(offsets) > 20)
            & (np.abs(offsets) < 120)
        )
        is_point[ends] = False
        tally["catalogued points 20″ to 120″ away that are Compact"] += list(
            here["label"][is_point] == COMPACT
        )
        answers["by the nearest row"].append(
            here["label"][np.abs(offsets).argmin()] if len(rows) else ""
        )


def main(chosen: slice = slice(TUNING_FOLDS, None)) -> None:
    tally: Tally = defaultdict(list)
    answers: Tally = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for model, sample in folds()[chosen]:
            painted(model, sample, Path(scratch, "mosaic.fits"), tally)
            observed(model, sample, tally, answers)
    for title, hits in tally.items():
        print(f"{title}: {share(hits)}")
    truths = answers.pop("truth")
    for title, labels in answers.items():
        right = np.equal(labels, ["Bent-tail" if t == "Bent" else t for t in truths])
        print(f"raw galaxies right {title}: {share(right)}")


if __name__ == "__main__":
    main()
