"""The shipped classifier on real sources that it never saw, beside the FR ratio alone."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from astropy.table import Table, vstack
from real_sources import as_hdu, balanced, catalogue_of, data_folder, folds, unseen, with_pixels

from radiomorph import assess, classify, survey
from radiomorph.core.atomic import write_file
from radiomorph.core.labels import FOUR_CLASSES, probability_column
from radiomorph.data.simulator.fields import Field, beam_noise
from radiomorph.data.simulator.real import real_galaxy
from radiomorph.data.simulator.scenes import add_real, resized
from radiomorph.read.catalogue import read_catalogue
from radiomorph.read.coordinates import separations
from radiomorph.scoring.calibration import Reliability, class_weights
from radiomorph.scoring.metrics import score, share_of

RANDOM = np.random.default_rng(0)


def run(parts, make=lambda source: source.image()):
    tables = [classify([make(source) for source in sources], model) for model, sources in parts]
    return vstack(tables, metadata_conflicts="silent")


def report_type(title, table, truths):
    """A source too small for an FR ratio counts as type II, the commoner guess there."""
    is_typed = np.isin(truths, ["FRI", "FRII"])
    for name, values in (("net", table["p_type_ii"]), ("FR ratio", table["fr_ratio"].filled(1))):
        said = np.where(
            np.ma.filled(values, np.nan) > 0.5,
            "FRII",
            np.where(np.ma.getmaskarray(values), "", "FRI"),
        )
        print(f"type, {title}, {name}:", balanced(truths[is_typed], said[is_typed].tolist()))


def dimmed(pixels):
    """To a peak of 15σ, by adding noise."""
    clean = np.nan_to_num(pixels)
    lacking = (clean[110:190, 110:190].max() / 15) ** 2 - np.square(clean[clean < 0]).mean()
    return pixels + np.sqrt(max(lacking, 0)) * beam_noise(pixels.shape, RANDOM)


def regridded(source, arcsec):
    image, factor = source.image(), 1.8 / arcsec
    pixels = cv2.resize(
        np.nan_to_num(image.pixels), None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC
    )
    return replace(
        image, pixels=pixels, scale=image.scale / factor, coordinates=None, beam=image.local_beam
    )


def enlarged(source):
    field, galaxy = Field((520, 520), RANDOM), real_galaxy(source.image(), source.label)
    if galaxy:
        add_real(field, resized(galaxy, 3), field.centre, float(galaxy.pixels.max()))
    return as_hdu(field.observed())


def lotss():
    labels = Table.read(data_folder() / "lotss/labels.csv")
    table = classify([data_folder() / "lotss" / name for name in labels["file"]])
    for kind in ("raw", "clipped"):
        chosen = np.array(labels["pixels"] == kind)
        report_type(f"LoTSS {kind}", table[chosen], np.array(labels["label"])[chosen])


def raw_first():
    parts = unseen("first-raw")
    table, truths = run(parts), np.array([s.label for _, sources in parts for s in sources])
    report_type("raw FIRST", table, truths)
    report_type("raw FIRST at 15σ", run(parts, lambda s: with_pixels(s, dimmed)), truths)
    changes = {
        "a 40″ offset": lambda s: with_pixels(s, lambda p: np.roll(p, (13, 18), (0, 1))),
        "three times the size": enlarged,
        "a quarter turn": lambda s: with_pixels(s, np.rot90, 90),
        **{f"{a}″ pixels": lambda s, a=a: regridded(s, a) for a in (1.0, 1.5, 2.2)},
    }
    for name, make in changes.items():
        print(
            f"label kept after {name}:",
            share_of(np.array(run(parts, make)["label"] == table["label"])),
        )
    listed, surveyed = read_catalogue(data_folder() / "first-raw/components.csv"), []
    for model, sources in parts:  # one run a fold, so that the mix is estimated from a real field's
        paths = [data_folder() / "first-raw" / source.name for source in sources]
        rows = listed.table[np.isin(listed.table["file"], [source.name for source in sources])]
        galaxies = survey(paths, rows, model=model).galaxies
        places = np.c_[np.array(galaxies["ra"]), np.array(galaxies["dec"])]
        nearest = [
            (separations(places, s.position) - np.array(galaxies["size"]) / 3).argmin()
            for s in sources
        ]
        surveyed += galaxies["label"][nearest].tolist()
    is_bent = truths == "Bent-tail"
    for name, said in (("classify", np.array(table["label"])), ("survey", np.array(surveyed))):
        print(
            f"raw FIRST, {name}:",
            balanced(truths, said.tolist()),
            "bent found:",
            (said[is_bent] == "Bent-tail").sum(),
            "of",
            is_bent.sum(),
        )


def dataset_pngs():
    parts = [(model, fold.sources) for model, fold in folds()]
    table, labels = run(parts), [s.label for _, sources in parts for s in sources]
    chances = np.transpose([table[probability_column(c)].filled(0.25) for c in FOUR_CLASSES])
    print(score(labels, table["label"].tolist(), FOUR_CLASSES))
    print(Reliability(chances, np.array(list(map(FOUR_CLASSES.index, labels)))))
    is_right, weights = (
        np.array(table["label"] == labels),
        class_weights(np.unique(labels, return_inverse=True)[1]),
    )
    chance = np.array(table["probability"].filled(0.25))
    for column, edges in (("beams", (0, 3, 6, 12, 999)), ("snr", (0, 30, 100, 300, 1e9))):
        places = np.digitize(table[column].filled(0), edges)
        for place in range(1, len(edges)):
            inside = places == place
            gaps = np.bincount(
                (5 * chance[inside]).astype(int).clip(0, 4), (weights * (chance - is_right))[inside]
            )
            error = np.abs(gaps).sum() / weights[inside].sum()
            print(f"calibration, {column} from {edges[place - 1]}: {error:.3f} of {inside.sum()}")
    for status in np.unique(table["status"]):
        print(f"right with the status {status}:", share_of(is_right[table["status"] == status]))


def painted():
    """Real galaxies at their own depth, among 1,000 sources a square degree."""
    truths, said = [], []
    places = [x + 1j * y for x in range(100, 3800, 200) for y in range(100, 3800, 200)]
    for model, fold in folds():
        field, real = (
            Field((3800, 3800), RANDOM),
            filter(None, (real_galaxy(s.image(), s.label) for s in fold.sources)),
        )
        own = [
            add_real(field, g, place, min(float(g.pixels.max()), 1000))
            for g, place in zip(real, places, strict=False)
        ]
        field.add_compact(1000 * (5.4 / 3600) ** 2)
        hdu = as_hdu(field.observed())
        said += (
            survey(hdu, catalogue_of(hdu, places[: len(own)]), model=model).rows["label"].tolist()
        )
        truths += [each.kind for each in own]
    print("survey, real galaxies painted in a crowd:", balanced(truths, said))


def flattery():
    """``assess`` on the same FIRST images, with simulated galaxies and with unseen real ones."""
    mosaics, found = sorted((data_folder() / "first-raw").glob("*.fz"))[:60], defaultdict(list)
    for seed, (model, fold) in enumerate(folds()):
        with tempfile.TemporaryDirectory() as folder:
            for source in fold.sources:
                write_file(Path(folder, source.name), source.content())
            for name, data in (("simulated", None), ("real", folder)):
                found[name].append(
                    assess(mosaics, data, galaxies=200, model=model, seed=seed).painted
                )
    for name, parts in found.items():
        table = vstack(parts)
        print(f"assess on FIRST, {name}:", balanced(table["truth"], table["label"].tolist()))


if __name__ == "__main__":
    lotss()
    dataset_pngs()
    raw_first()
    painted()
    flattery()
