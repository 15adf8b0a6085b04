"""DS9 regions of classified galaxies. CARTA needs the header line, and a unit on each size."""

import re

from astropy.table import Table

from radiomorph.core.labels import BENT, COMPACT, FRI, FRII
from radiomorph.galaxies.screening import OK

_COLOURS = {FRI: "cyan", FRII: "red", BENT: "yellow", COMPACT: "white"}


def ds9_regions(galaxies: Table) -> str:
    """A circle around each galaxy, coloured by class, and dashed unless its status is ok."""
    lines = ["# Region file format: DS9 version 4.1", f"# {galaxies.meta['creator']}", "icrs"]
    names = ("galaxy", "ra", "dec", "size", "beam", "label", "probability", "status")
    for number, ra, dec, size, beam, label, probability, status in zip(
        *(galaxies[name].tolist() for name in names), strict=True
    ):
        text = re.sub(r"[^\w .+-]", "_", f"{number} {label} {probability:.2f}")
        lines.append(
            f'circle({ra:.6f},{dec:.6f},{size / 2 + beam:.1f}") # color='
            f"{_COLOURS.get(label, 'green')} dash={int(status != OK)} text={{{text}}}"
        )
    return "\n".join(lines) + "\n"
