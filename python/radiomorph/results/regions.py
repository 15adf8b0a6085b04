"""DS9 regions of classified galaxies. CARTA needs the header line, and a unit on each size."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from astropy.table import Table

from radiomorph.core.labels import BENT, COMPACT, FRI, FRII
from radiomorph.core.statuses import OK
from radiomorph.results.seals import CREATOR, UNSEALED

Links = Iterable[np.ndarray]  # in parts; each row is a galaxy's number, its position and a member's
_COLOURS = {FRI: "cyan", FRII: "red", BENT: "yellow", COMPACT: "white"}


def ds9_regions(parts: Iterable[Table], links: Links, result_id: str) -> Iterator[str]:
    """A circle around each galaxy, coloured by class, and dashed unless its status is ok.

    Then a line to each of its members.
    """
    yield f"# Region file format: DS9 version 4.1\n# {CREATOR} {UNSEALED} {result_id}\nicrs\n"
    names = ("galaxy", "ra", "dec", "size", "beam", "label", "probability", "status")
    for galaxies in parts:
        for number, ra, dec, size, beam, label, probability, status in zip(
            *(galaxies[name].tolist() for name in names), strict=True
        ):
            if ra is None or size is None:  # a cutout with no WCS
                continue
            text = re.sub(r"[^\w .+-]", "_", f"{number} {label} {probability:.2f}")
            yield (
                f'circle({ra:.6f},{dec:.6f},{size / 2 + beam:.1f}") # color='
                f"{_COLOURS.get(label, 'green')} dash={int(status != OK)} text={{{text}}}\n"
            )
    for part in links:
        for number, *ends in part.tolist():
            corners = ",".join(f"{degrees:.6f}" for degrees in ends)
            yield f"line({corners}) # color=green tag={{galaxy {number:.0f}}}\n"
