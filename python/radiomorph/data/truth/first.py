"""FIRST cutouts, with the chance that its catalogue gives each row of being a sidelobe."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from radiomorph.data.simulator.truths import FALSE, STRANGER, UNKNOWN, Scene
from radiomorph.data.sources import Source
from radiomorph.read.catalogue import read_catalogue
from radiomorph.sky.regrid import central_cut

# Of the catalogue's p(S) (Helfand, White & Becker 2015). The limits are ours.
SIDELOBE_ABOVE, REAL_BELOW = 0.5, 0.1
ROW_RADIUS, REACH = 2, 150  # pixels


def first_scenes(sources: list[Source], components: Path) -> Iterator[Scene]:
    """``components`` has the catalogue's rows, each with the ``file`` that it falls in."""
    listed = read_catalogue(components)
    files, chances = np.array(listed.table["file"]), np.array(listed.table["p(S)"])
    of_rows = np.select(
        [chances > SIDELOBE_ABOVE, chances < REAL_BELOW], [FALSE, STRANGER], UNKNOWN
    )
    for source in sources:
        cut, is_own = central_cut(source.image(), REACH), files == source.name
        assert cut.grid.coordinates
        places = cut.from_image(cut.grid.coordinates.to_pixels(listed.positions[is_own]))
        owners = np.full(cut.size[::-1], UNKNOWN, np.int16)
        for place, owner in zip(places.round().astype(int), of_rows[is_own], strict=True):
            cv2.circle(owners, place.tolist(), ROW_RADIUS, int(owner), cv2.FILLED)
        yield Scene(cut.read(), places @ [1, 1j], owners)
