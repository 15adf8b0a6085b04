"""Scoring a finished result against a list of labelled positions."""

from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.labels import class_named, in_output_order
from radiomorph.data.split import SAME_SOURCE_ARCSEC, close_pairs
from radiomorph.read.tables import read_rows
from radiomorph.results.saved import read_result
from radiomorph.scoring.metrics import Scores, score


def score_result(result: Path, labelled: Path) -> tuple[Scores, int]:
    """The scores, and how many listed sources have no galaxy within 30″. Those count as wrong.

    A source takes a galaxy within half a beam of it; or else the nearest, counting from each one's
    middle third.
    """
    galaxies = read_result(result).galaxies
    galaxies = galaxies[np.ma.filled(galaxies["label"].astype(str), "") != ""]
    with blaming(labelled):
        rows = read_rows(labelled, ("ra", "dec", "label"))
        positions = [row.position() for row in rows]
    truths = [class_named(row.cells["label"]) or row.cells["label"] for row in rows]
    places = np.ma.filled(np.ma.column_stack([galaxies["ra"], galaxies["dec"]]), np.nan)
    sizes = np.ma.filled(galaxies["size"], 0)
    pairs = close_pairs(positions, places.tolist(), SAME_SOURCE_ARCSEC)
    if not pairs:
        raise RadiomorphError(
            f"{labelled}: no galaxy of {result} lies within {SAME_SOURCE_ARCSEC:g}″ of its "
            "positions. Check that they are J2000 degrees."
        )
    beams = np.ma.filled(galaxies["beam"], 0)

    def remoteness(pair: tuple[int, int, float]) -> tuple[bool, float]:
        _, galaxy, arcsec = pair
        is_on_it = arcsec <= max(beams[galaxy] / 2, 1)
        return (False, arcsec) if is_on_it else (True, arcsec - sizes[galaxy] / 3)

    nearest = {i: j for i, j, _ in sorted(pairs, key=remoteness, reverse=True)}
    said = [str(galaxies["label"][nearest[i]]) if i in nearest else None for i in range(len(rows))]
    labels = in_output_order({*truths, *filter(None, said)})
    return score(truths, said, labels), len(rows) - len(nearest)
