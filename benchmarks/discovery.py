"""Likeness, oddness and added classes, on sources and kinds that were never trained on."""

import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.table import Table
from real_sources import as_hdu, data_folder, folds

from radiomorph import classify, finetune
from radiomorph.core.labels import KINDS
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.lessons import simulated_cutout
from radiomorph.data.simulator.scenes import log_uniform
from radiomorph.data.simulator.shapes import ODD_KINDS, X_SHAPE
from radiomorph.predict.likeness import embed, most_alike
from radiomorph.predict.predictor import Predictor
from radiomorph.scoring.metrics import share_of

RANDOM = np.random.default_rng(5)


def resolved(kind):
    field = Field((160, 160), RANDOM)
    field.add_galaxy(kind, field.centre, log_uniform(RANDOM, 8, 25), log_uniform(RANDOM, 20, 300))
    field.add_compact(0.002)
    return as_hdu(field.observed())


def likeness():
    shares = []
    for model, fold in folds():
        with Predictor(model) as predictor:
            embeddings = embed(predictor, model.nets[0], np.array(fold.fields))
        pixels = np.sqrt(np.array(fold.fields, np.float32)).reshape(len(embeddings), -1)
        both = embeddings, pixels / np.linalg.norm(pixels, axis=1, keepdims=True)
        for number, label in enumerate(fold.labels):
            shares.append(
                [(fold.labels[most_alike(e, e[number], 11)[0][1:]] == label).mean() for e in both]
            )
    mean, error = np.mean(shares, axis=0), 1.96 * np.std(shares, axis=0) / len(shares) ** 0.5
    print(
        f"ten nearest of the same class, {len(shares)} sources: net, pixels",
        mean.round(3),
        "±",
        error.round(3),
    )
    million = RANDOM.random((1_000_000, embeddings.shape[1]), np.float32)
    started = time.perf_counter()
    most_alike(million, million[0], 10)
    print(f"a query among a million: {time.perf_counter() - started:.3f} s")


def oddness():
    """With 1% of odd sources, the top 5% begins at about the ordinary ones' 96th percentile."""
    more = Table.read(data_folder() / "first-more/labels.csv")
    emu = classify(sorted((data_folder() / "emu").glob("*.fz")))
    ordinary = classify([simulated_cutout(KINDS[n % 5], RANDOM) for n in range(2000)])
    for column in ("oddness", "beams"):  # the size alone is the baseline
        limit = np.percentile(ordinary[column].compressed(), 96)
        for kind in ODD_KINDS:
            found = classify([resolved(kind) for _ in range(200)])[column].filled(0)
            print(f"{column}: simulated {kind} in the top 5%:", share_of(np.array(found > limit)))
        hybrids = classify(
            [data_folder() / "first-more" / f for f in more["file"][more["fr_type"] == "hybrid"]]
        )
        print(f"{column}: real hybrids:", share_of(np.array(hybrids[column].filled(0) > limit)))
        print(
            f"{column}: ordinary EMU galaxies:", share_of(np.array(emu[column].filled(0) > limit))
        )
        residue = classify([sidelobes() for _ in range(100)])[column].compressed()
        print(f"{column}: simulated sidelobe patterns:", share_of(residue > limit))


def sidelobes():
    field = Field((160, 160), RANDOM)
    field.add_galaxy("Compact", field.centre, 0.1, 1000)
    field.add_sidelobes(12)
    return as_hdu(field.observed())


def added_class(scratch):
    """X shapes, from a few simulated examples alone."""
    labels = Table.read(data_folder() / "lotss/labels.csv")
    real = sorted((data_folder() / "emu").glob("*.fz")) + [
        data_folder() / "lotss" / f for f in labels["file"]
    ]
    before, fresh = classify(real)["label"], [resolved(X_SHAPE) for _ in range(200)]
    for count in (10, 20):
        (folder := scratch / f"{count}" / X_SHAPE).mkdir(parents=True)
        for number in range(count):
            hdu = resolved(X_SHAPE)
            hdu.header["CRVAL1"] = number
            hdu.writeto(folder / f"{number}.fits")
        finetune("classifier", folder.parent, model := scratch / f"model{count}")
        after = classify(real, model)["label"]
        print(
            f"{count} examples: found",
            share_of(np.array(classify(fresh, model)["label"] == X_SHAPE)),
        )
        print(
            "  real galaxies that keep their label",
            share_of(np.array(after == before)),
            "that take the new one",
            share_of(np.array(after == X_SHAPE)),
        )


if __name__ == "__main__":
    likeness()
    oddness()
    with tempfile.TemporaryDirectory() as work:
        added_class(Path(work))
