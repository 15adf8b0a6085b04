"""Whether ``classify`` holds still when an image changes, and what else its answers follow."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np
from real_sources import data_folder, folds, share

from radiomorph import classify
from radiomorph.data.simulate import beam_noise
from radiomorph.galaxies.prepare import background
from radiomorph.read.catalogue import read_catalogue
from radiomorph.read.images import read_file

RANDOM = np.random.default_rng(0)
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a quarter turn": np.rot90,
    "a flip": np.fliplr,
    "a shift of 3 and 2 pixels": lambda pixels: np.roll(pixels, (3, -2), (0, 1)),
    "a thousand times the flux": lambda pixels: 1000 * pixels,
    "as much noise again": lambda p: p + background(p)[1] * beam_noise(p.shape, RANDOM),
}


def main() -> None:
    folder = data_folder() / "first-raw"
    targets = read_catalogue(folder / "labels.csv").table
    tally: defaultdict[str, list] = defaultdict(list)
    statuses: Counter[str] = Counter()
    for model, sample in folds():
        names = [source.name.rpartition("/")[2] for source in sample.sources]
        pngs = classify(sample.fields, model)
        statuses.update(pngs["status"].tolist())
        right = pngs["label"] == sample.labels
        tally["right where the status is ok"] += list(right[pngs["status"] == "ok"])
        for name, label, hit in zip(names, sample.labels, right, strict=True):
            tally[f"right: {label} of {name.rpartition('_')[2][:-4]}"].append(hit)
        held = targets[np.isin(targets["png"], names)]
        places = [names.index(name) for name in held["png"]]
        raws = [read_file(folder / file).pixels for file in held["file"]]
        plain = classify(raws, model)
        tally["right from the PNG"] += list(right[places])
        tally["right from raw FITS"] += list(plain["label"] == sample.labels[places])
        tally["same class from both"] += list(plain["label"] == pngs["label"][places])
        for pixels, said, label in zip(raws, plain["label"], sample.labels[places], strict=True):
            snr = np.nanmax(pixels[75:225, 75:225]) / background(pixels)[1]
            band = "under 30" if snr < 30 else "30 to 100" if snr < 100 else "over 100"
            tally[f"right: raw {label} at S/N {band}"].append(said == label)
        for title, change in CHANGES.items():
            same = classify(list(map(change, raws)), model)["label"] == plain["label"]
            tally[f"same class after {title}"] += list(same)
            tally[f"same class after {title}, where ok"] += list(same[plain["status"] == "ok"])
    for title, hits in sorted(tally.items()):
        print(f"{title}: {share(hits)}")
    print("statuses of the PNGs:", dict(statuses))


if __name__ == "__main__":
    main()
