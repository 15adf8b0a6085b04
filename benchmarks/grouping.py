"""How often association gives a galaxy its own pieces, beside leaving each island alone."""

from collections import defaultdict

import numpy as np
from astropy.table import Table
from real_sources import (
    HOLDOUT,
    as_hdu,
    catalogue_of,
    data_folder,
    dataset,
    first_with_catalogue,
    positions,
)

from radiomorph import survey
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.scenes import add_real, resized
from radiomorph.data.simulator.shapes import POINT
from radiomorph.read.coordinates import separations
from radiomorph.scoring.metrics import share_of
from radiomorph.training.association import paintable

PER_BEAM = (5.4 / 3600) ** 2  # square degrees
HOWS = {"fitted": {}, "islands alone": {"grouping": False}}


def emu():
    """The odd-numbered fields, on which nothing was chosen."""
    components, hits, chances = (
        Table.read(data_folder() / "emu/components.csv"),
        defaultdict(list),
        [],
    )
    for name in sorted({name for name in components["file"] if int(name[3:6]) % 2}):
        own, path = components[components["file"] == name], data_folder() / "emu" / name
        is_member = np.array(own["member"], bool)
        results = {how: survey(path, own, **options) for how, options in HOWS.items()}
        groups = {how: np.array(result.rows["galaxy"]) for how, result in results.items()}
        # A member takes the nearest found source's galaxy. Another row counts only if it was found.
        found = survey(path).rows
        gaps = np.array([separations(positions(found), place) for place in positions(own)])
        is_counted = is_member | (gaps.min(axis=1) < 14)
        groups["no catalogue"] = np.array(found["galaxy"])[gaps.argmin(axis=1)] * is_counted
        several = len(set(groups["islands alone"][is_member])) > 1
        for how, numbers in groups.items():
            main = np.bincount(numbers[is_member]).argmax()
            is_right = main > 0 and np.array_equal(numbers == main, is_member)
            hits[how, "all"].append(is_right)
            hits[how, "several islands" if several else "one island"].append(is_right)
            hits[how, "takes in a stranger"].append(bool((numbers[~is_member] == main).any()))
            if how == "fitted" and main:
                chances.append((results[how].galaxies["group_probability"][main - 1], is_right))
    for key, values in sorted(hits.items()):
        print("EMU", *key, share_of(values), sep=", ")
    chance, is_right = np.transpose(chances)
    for low, high in ((0, 0.5), (0.5, 0.9), (0.9, 1.01)):
        print(
            f"EMU right where stated {low} to {high}:",
            share_of(is_right[(chance >= low) & (chance < high)]),
        )


def sizes_at(hdu, places, **options):
    """For each host's position, its galaxy's row; from a list of hosts, or with no catalogue."""
    listed = catalogue_of(hdu, places)
    if options.pop("listed", True):
        result = survey(hdu, listed, **options)
        return [result.galaxies[n - 1] if n else None for n in result.rows["galaxy"]]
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


def giants(real):
    """Real FRIIs enlarged to 8′ among 1,000 sources a square degree, and simulated ones to 15′."""
    random, hits = np.random.default_rng(2), defaultdict(list)
    for galaxy in [galaxy for galaxy in real if galaxy.label == "FRII"][:230]:
        small = Field((171, 171), random)
        add_real(small, galaxy, small.centre, snr := float(np.clip(galaxy.pixels.max(), 20, 100)))
        [own] = sizes_at(as_hdu(small.observed()), [small.centre])
        if own is None or own["size"] < 30:
            continue
        for name, arcsec in (("real FRIIs at 8′", 480), ("simulated FRIIs at 15′", 900)):
            field = Field((900, 900), random)
            if arcsec == 480:
                add_real(field, resized(galaxy, arcsec / own["size"]), field.centre, snr)
            else:
                field.add_galaxy("FRII", field.centre, arcsec / 5.4, snr)
            field.add_compact(1000 * PER_BEAM)
            hdu = as_hdu(field.observed())
            for how, options in HOWS.items():
                [row] = sizes_at(hdu, [field.centre], **options)
                hits[name, how].append(
                    bool(row) and row["label"] == "FRII" and abs(row["size"] / arcsec - 1) < 0.3
                )
    for key, values in hits.items():
        print(*key, "stay one FRII", share_of(values), sep=", ")


def first_catalogue():
    hits = defaultdict(list)
    for path, source, rows, places in first_with_catalogue():
        offsets = separations(places, [source["ra"], source["dec"]])
        for how, options in HOWS.items():
            result = survey(path, rows, **options)
            near = (offsets < 60) & (rows["p(S)"] < 0.1)
            if source["label"] == "FRII" and near.sum() == 2:
                hits["catalogued doubles stay whole", how].append(
                    len(set(result.rows["galaxy"][near])) == 1
                )
            if how != "fitted":
                continue
            for name, chosen in (
                ("p(S) over 0.5", rows["p(S)"] > 0.5),
                ("p(S) under 0.1", rows["p(S)"] < 0.1),
            ):
                statuses = result.rows["status"][chosen]
                hits["flagged as no safe source", name] += np.isin(
                    statuses, ["sidelobe", "faint", "no source", "artefact"]
                ).tolist()
    for key, values in hits.items():
        print(*key, share_of(values), sep=", ")


if __name__ == "__main__":
    emu()
    _, unseen = paintable(dataset(), HOLDOUT)
    np.random.default_rng(0).shuffle(unseen)
    crowded(unseen)
    giants(unseen)
    first_catalogue()
