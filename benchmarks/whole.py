"""How often a galaxy is whole, by the EMU team's outlines and by Radio Galaxy Zoo's groups.

A galaxy is whole if one group holds 85% of it, and at most 15% of that group is strangers. EMU's
components count by their area, and the Zoo's by the fourth root of their flux.
After the folder of data, the word ``design`` scores the sources on which choices are made.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from astropy.io import fits
from astropy.table import Table, vstack
from astropy.wcs import WCS
from real_sources import as_hdu, catalogue_of, data_folder, positions
from scipy.spatial import KDTree

from radiomorph import survey
from radiomorph.data.simulator.fields import Field
from radiomorph.data.truth.emu import areas_of_components
from radiomorph.data.truth.zoo import SIDE, part_of_zoo, read_zoo
from radiomorph.galaxies.association import associate
from radiomorph.read.coordinates import unit_vectors
from radiomorph.read.inputs import as_image
from radiomorph.scoring.metrics import share_of
from radiomorph.sky.islands import under
from radiomorph.sky.regrid import central_cut

WHOLE_SHARE = 0.85
PROBABILITY_BINS = (0, 0.5, 0.8, 0.9, 0.97, 1.001)


@dataclass(frozen=True)
class Case:
    """One galaxy's field. Each array has an entry for each component in it."""

    image: object
    rows: Table
    weights: np.ndarray
    is_member: np.ndarray
    has_several_islands: bool
    samples: tuple[str, ...] = ("all",)  # that it is counted in


def emu_cases(part):
    """The odd-numbered fields are the test. Each is moved to where no other adjoins it."""
    folder = data_folder() / "emu"
    components, masks = Table.read(folder / "components.csv"), np.load(folder / "masks.npz")
    for number, name in enumerate(sorted(set(components["file"]))):
        if int(name[3:6]) % 2 == (part == "test"):
            rows = components[components["file"] == name]
            pixels, header = fits.getdata(folder / name, header=True)
            x, y = WCS(header).world_to_pixel_values(rows["ra"], rows["dec"])
            noise = np.sqrt(np.mean(np.square(pixels[pixels < 0])))
            areas, islands = areas_of_components((pixels > 3 * noise) | masks[name], np.c_[x, y])
            is_member = np.array(rows["member"], bool)
            several = len(set(islands[is_member])) > 1
            hdu = as_hdu(pixels, number, pixel_arcsec=2.0, beam_arcsec=14.0)
            yield Case(hdu, catalogue_of(hdu, x + 1j * y), areas, is_member, several)


def zoo_cases(part):
    """Each is painted with FIRST's noise, and put at a place of its own.

    Two sources of one field are often two lobes that the volunteers listed apart.
    """
    random = np.random.default_rng(0)
    folder = data_folder() / "zoo"
    names = list(Table.read(folder / "sources.csv")["field"])
    counts = Counter(names)
    named = zip(read_zoo(folder), names, strict=True)
    for number, (source, name) in enumerate(each for each in named if part_of_zoo(each[0]) == part):
        field = Field((SIDE, SIDE), random)
        source.paint(field, field.centre)
        hdu = as_hdu(field.observed(), number)
        rows = catalogue_of(hdu, field.centre + source.places)
        samples = ("all", "alone in its field") if counts[name] == 1 else ("all",)
        yield Case(hdu, rows, source.fluxes**0.25, source.is_member, source.islands > 1, samples)


def centres_of_pieces(case):
    """For each component, the position of the piece that it is on with no catalogue, or NaN."""
    cut = central_cut(as_image(case.image), SIDE)
    pieces = associate(cut.read(), np.empty((0, 2))).pieces
    places = cut.from_image(cut.grid.coordinates.to_pixels(positions(case.rows))) @ [1, 1j]
    centres = np.append(pieces.centres, np.nan)[under(pieces.numbers, places)]
    return cut.to_sky(np.c_[centres.real, centres.imag])


def numbered(cases, how):
    """The table of galaxies, and the number of each case's components' galaxies, or 0."""
    images, rows = [case.image for case in cases], vstack([case.rows for case in cases])
    if how == "no catalogue":
        result = survey(images)
        centres = np.concatenate([centres_of_pieces(case) for case in cases])
        is_on_piece = np.isfinite(centres[:, 0])
        found = KDTree(unit_vectors(positions(result.rows)))
        nearest = found.query(unit_vectors(centres[is_on_piece]))[1]
        numbers = np.zeros(len(rows), int)
        numbers[is_on_piece] = result.rows["galaxy"][nearest]
    else:
        result = survey(images, rows, grouping=how == "fitted")
        numbers = np.array(result.rows["galaxy"])
    return result.galaxies, np.split(numbers, np.cumsum([len(case.rows) for case in cases])[:-1])


def main_galaxy(case, numbers):
    """The number of the galaxy with most of the case's members, and whether that is whole."""
    held = np.bincount(numbers, case.weights * case.is_member)
    number = int((held * (np.arange(len(held)) > 0)).argmax())
    most = max(held.sum(), case.weights[numbers == number].sum())
    return number, bool(number and held[number] >= WHOLE_SHARE * most)


def report(name, cases):
    for how in ("fitted", "islands alone", "no catalogue"):
        galaxies, numbers = numbered(cases, how)
        hits, stated = defaultdict(list), defaultdict(list)
        for case, own in zip(cases, numbers, strict=True):
            number, is_whole = main_galaxy(case, own)
            is_ok = bool(number) and galaxies["status"][number - 1] == "ok"
            kind = "several islands" if case.has_several_islands else "one island"
            for sample in case.samples:
                hits[f"{sample}, whole, of {kind}"].append(is_whole)
                hits[f"{sample}, ok"].append(is_ok)
                if is_ok:
                    hits[f"{sample}, whole among ok"].append(is_whole)
                if number and how == "fitted":
                    stated[sample].append((galaxies["group_probability"][number - 1], is_whole))
        for key, values in sorted(hits.items()):
            print(name, how, key, share_of(values), sep=", ")
        for sample, pairs in stated.items():
            report_reliability(f"{name}, {sample}", *np.transpose(pairs))


def report_reliability(name, chances, is_whole):
    bins = np.digitize(chances, PROBABILITY_BINS)
    for is_inside in np.unique(bins)[:, None] == bins:
        mean = chances[is_inside].mean()
        print(f"{name}, stated {mean:.1%} on average, whole", share_of(is_whole[is_inside]))


if __name__ == "__main__":
    part = "design" if "design" in sys.argv[2:] else "test"
    report("EMU", list(emu_cases(part)))
    report("Zoo", list(zoo_cases(part)))
