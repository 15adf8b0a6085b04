"""Association in crowds, of giants and in raw FIRST, beside leaving each island alone."""

from collections import defaultdict

import numpy as np
from astropy.table import vstack
from real_sources import (
    HOLDOUT,
    as_hdu,
    catalogue_of,
    dataset,
    first_with_catalogue,
    positions,
)

from radiomorph import survey
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.scenes import add_real, resized
from radiomorph.data.simulator.shapes import POINT
from radiomorph.data.truth.material import paintable
from radiomorph.read.coordinates import separations
from radiomorph.scoring.metrics import share_of

PER_BEAM = (5.4 / 3600) ** 2  # square degrees
HOWS = {"fitted": {}, "islands alone": {"grouping": False}}
UNSAFE = ["sidelobe", "faint", "no source", "artefact"]


def galaxies_of_rows(result):
    """For each row of the catalogue, its galaxy, or None."""
    return [result.galaxies[n - 1] if n else None for n in result.rows["galaxy"]]


def sizes_at(hdu, places, **options):
    """For each host's position, its galaxy's row; from a list of hosts, or with no catalogue."""
    listed = catalogue_of(hdu, places)
    if options.pop("listed", True):
        return galaxies_of_rows(survey(hdu, listed, **options))
    galaxies = survey(hdu, **options).galaxies
    reach = np.array(galaxies["size"]) / 2 + 10
    inside = [separations(positions(galaxies), place) < reach for place in positions(listed)]
    return [
        galaxies[(np.array(galaxies["flux"]) * near).argmax()] if near.any() else None
        for near in inside
    ]


def crowded(real):
    random, hits = np.random.default_rng(1), defaultdict(list)
    places = [x + 1j * y for x in range(120, 2400, 240) for y in range(120, 2400, 240)]
    extended = [galaxy for galaxy in real if galaxy.label != "Compact"]
    for start in range(0, 400, 100):
        field = Field((2400, 2400), random)
        for galaxy, place in zip(extended[start::][:100], places, strict=True):
            add_real(field, galaxy, place, float(np.clip(galaxy.pixels.max(), 20, 300)))
        noise, added = field.observed() - field.sky, 0
        before = sizes_at(as_hdu(field.sky + noise), places)
        for density in (1000, 4000):
            field.add_compact((density - added) * PER_BEAM)
            hdu, added = as_hdu(field.sky + noise), density
            for how, options in (HOWS | {"no catalogue": {"listed": False}}).items():
                hits[density, how, "keep their size"] += [
                    bool(now) and abs(now["size"] - then["size"]) <= 0.25 * then["size"] + 1
                    for then, now in zip(before, sizes_at(hdu, places, **options), strict=True)
                    if then
                ]
            every = np.array([source.place for source in field.sources])
            points = [
                source.place
                for source in field.sources
                if source.shape is POINT and source.snr > 8
                and np.sort(np.abs(every - source.place))[1] > 12
                and np.abs(every[:100] - source.place).min() > 45
            ]  # fmt: skip
            found = sizes_at(hdu, points, listed=False)
            hits[density, "no catalogue", "isolated points stay single"] += [
                row is not None and row["components"] == 1 for row in found
            ]
    for key, values in hits.items():
        print(*key, share_of(values), sep=", ")


def at_centres(images, **options):
    """The galaxy of a host at each image's centre, or None."""
    hdus = [as_hdu(pixels, number) for number, pixels in enumerate(images)]
    centre = complex(*np.subtract(images[0].shape, 1)) / 2
    hosts = vstack([catalogue_of(hdu, [centre]) for hdu in hdus])
    return galaxies_of_rows(survey(hdus, hosts, **options))


def giants(real):
    """Real FRIIs enlarged to 8′ among 1,000 sources a square degree, and simulated ones to 15′."""
    random, hits = np.random.default_rng(2), defaultdict(list)
    doubles, small = [galaxy for galaxy in real if galaxy.label == "FRII"][:230], []
    snrs = [float(np.clip(galaxy.pixels.max(), 20, 100)) for galaxy in doubles]
    for galaxy, snr in zip(doubles, snrs, strict=True):
        field = Field((171, 171), random)
        add_real(field, galaxy, field.centre, snr)
        small.append(field.observed())
    sizes = [0 if row is None else row["size"] for row in at_centres(small)]
    for name, arcsec in (("real FRIIs at 8′", 480), ("simulated FRIIs at 15′", 900)):
        images = []
        for galaxy, snr, size in zip(doubles, snrs, sizes, strict=True):
            if size < 30:
                continue
            field = Field((900, 900), random)
            if arcsec == 480:
                add_real(field, resized(galaxy, arcsec / size), field.centre, snr)
            else:
                field.add_galaxy("FRII", field.centre, arcsec / 5.4, snr)
            field.add_compact(1000 * PER_BEAM)
            images.append(field.observed())
        for how, options in HOWS.items():
            hits[name, how] = [
                bool(row) and row["label"] == "FRII" and abs(row["size"] / arcsec - 1) < 0.3
                for row in at_centres(images, **options)
            ]
    for key, values in hits.items():
        print(*key, "stay one FRII", share_of(values), sep=", ")


def first_catalogue():
    paths, sources, tables, places = zip(*first_with_catalogue(), strict=True)
    rows, hits = vstack(list(tables)), defaultdict(list)
    starts = np.cumsum(list(map(len, tables)))[:-1]
    for how, options in HOWS.items():
        result = survey(list(paths), rows, **options)
        numbers = np.split(np.array(result.rows["galaxy"]), starts)
        for source, table, own_places, own in zip(sources, tables, places, numbers, strict=True):
            offsets = separations(own_places, [source["ra"], source["dec"]])
            near = (offsets < 60) & (table["p(S)"] < 0.1)
            if source["label"] == "FRII" and near.sum() == 2:
                hits["catalogued doubles stay whole", how].append(len(set(own[near])) == 1)
        for name, chosen in (("over 0.5", rows["p(S)"] > 0.5), ("under 0.1", rows["p(S)"] < 0.1)):
            statuses = result.rows["status"][chosen]
            hits[f"p(S) {name}", how, "named a sidelobe"] = statuses == "sidelobe"
            hits[f"p(S) {name}", how, "no safe source"] = np.isin(statuses, UNSAFE)
    for key, values in hits.items():
        print(*key, share_of(values), sep=", ")


if __name__ == "__main__":
    _, unseen = paintable(dataset(), HOLDOUT)
    np.random.default_rng(0).shuffle(unseen)
    crowded(unseen)
    giants(unseen)
    first_catalogue()
