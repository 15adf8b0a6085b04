"""How many VLASS galaxies are `ok` though the other epoch shows nothing there, and the reverse."""

from collections import defaultdict

import cv2
import numpy as np
from real_sources import data_folder, positions

from radiomorph import survey
from radiomorph.data.truth.vlass import is_for_testing, read_epochs
from radiomorph.scoring.metrics import share_of
from radiomorph.sky.islands import pixels_at

WITHIN_A_BEAM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


def heights_in_other(epoch, highest, result):
    """For each galaxy, the other epoch's highest σ within a beam of any of its pieces."""
    places = epoch.cut.from_image(epoch.cut.grid.coordinates.to_pixels(positions(result.rows)))
    heights = np.zeros(len(result.galaxies))
    np.maximum.at(
        heights, np.array(result.rows["galaxy"]) - 1, pixels_at(highest, places @ [1, 1j])
    )
    return heights


def report(epochs):
    hits = defaultdict(list)
    for epoch in epochs:
        highest = cv2.dilate(np.nan_to_num(epoch.heights_in_other()), WITHIN_A_BEAM)
        for how in ("fitted", "islands alone"):
            result = survey(epoch.path, grouping=how == "fitted")
            heights, statuses = heights_in_other(epoch, highest, result), result.galaxies["status"]
            is_real = (heights > 5) & (result.galaxies["snr"] > 7)
            is_named = statuses == "sidelobe"
            hits[how, "ok, with nothing over 3σ"] += list(heights[statuses == "ok"] < 3)
            hits[how, "over 7σ, and 5σ in the other: ok"] += list(statuses[is_real] == "ok")
            hits[how, "over 7σ, and 5σ in the other: sidelobe"] += list(is_named[is_real])
            hits[how, "nothing over 3σ: sidelobe"] += list(is_named[heights < 3])
    for key, values in sorted(hits.items()):
        print(*key, share_of(values), sep=", ")


if __name__ == "__main__":
    report(filter(is_for_testing, read_epochs(data_folder() / "vlass")))
