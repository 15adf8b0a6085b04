"""Draws 100 random `ok` extended galaxies from LoTSS, VLASS and EMU, with their outlines.

None is of a part that the judges learned from. The sheet is written to contact-sheet.png.
"""

import zipfile

import numpy as np
from matplotlib.figure import Figure
from real_sources import data_folder

from radiomorph import load_model
from radiomorph.data.truth.vlass import is_for_testing, read_epochs
from radiomorph.galaxies.association import associate
from radiomorph.galaxies.galaxy import galaxy_of
from radiomorph.predict.answers import answer, final_statuses, sightings_of
from radiomorph.predict.predictor import Predictor
from radiomorph.read.images import read_image
from radiomorph.sky.regrid import central_cut

MOST = {"VLASS": 20, "EMU": 40, "LoTSS": 100}  # the last makes up what the others lack
MIN_BEAMS, REACH, SEED = 4, 400, 0


def cuts_of(survey, random):
    """In a random order."""
    if survey == "VLASS":
        epochs = filter(is_for_testing, read_epochs(data_folder() / "vlass"))
        yield from random.permutation([epoch.cut for epoch in epochs])
    elif survey == "EMU":
        for path in random.permutation(sorted(data_folder().glob("emu/emu??[13579].fits.fz"))):
            with path.open("rb") as stream:
                yield central_cut(read_image(stream, path.name), REACH)
    else:
        archive = zipfile.ZipFile(data_folder() / "lotss/unlabelled.zip")
        for name in random.permutation(archive.namelist()):
            image = read_image(archive.open(name), name)
            if int(image.position[0]) % 2:
                yield central_cut(image, REACH)


def ok_extended(cut, predictor):
    patch, model = cut.read(), predictor.model
    found = associate(patch, np.empty((0, 2)))
    members = (np.flatnonzero(found.groups == number) for number in np.unique(found.groups))
    galaxies = [galaxy_of(cut, patch, found, own, model.preparation) for own in members]
    answers = answer(sightings_of(galaxies, model), predictor)
    is_ok = final_statuses(answers.records, answers.prediction, model) == "ok"
    is_extended = answers.records["beams"] > MIN_BEAMS
    return [galaxies[number] for number in np.flatnonzero(is_ok & is_extended)]


def draw(axes, galaxy, title):
    stamp = galaxy.stamp
    middle, radius = stamp.circle[0] + stamp.corner, 1.5 * stamp.circle[1] + 10
    heights = stamp.patch.pixels / stamp.patch.noise
    axes.imshow(np.arcsinh(heights / 2), vmin=-1, vmax=4, cmap="gray", origin="lower")
    axes.contour(np.isin(stamp.pieces.numbers, stamp.members), [0.5], colors="c", linewidths=1)
    axes.set_xlim(middle.real - radius, middle.real + radius)
    axes.set_ylim(middle.imag - radius, middle.imag + radius)
    axes.text(0.03, 0.03, title, color="yellow", transform=axes.transAxes)
    axes.set_axis_off()


if __name__ == "__main__":
    random, predictor = np.random.default_rng(SEED), Predictor(load_model())
    figure = Figure((20, 20))
    grid = {"left": 0, "bottom": 0, "right": 1, "top": 1, "wspace": 0.02, "hspace": 0.02}
    panels = enumerate(figure.subplots(10, 10, gridspec_kw=grid).flat, start=1)
    for survey, count in MOST.items():
        galaxies = (each for cut in cuts_of(survey, random) for each in ok_extended(cut, predictor))
        for _, galaxy, (number, axes) in zip(range(count), galaxies, panels, strict=False):
            draw(axes, galaxy, f"{number} {survey}")
    figure.savefig("contact-sheet.png")
