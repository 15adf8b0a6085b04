"""Which pieces make one galaxy, and which are no real emission."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from radiomorph.galaxies import artefacts
from radiomorph.galaxies.evidence import Evidence
from radiomorph.galaxies.groups import Groups
from radiomorph.galaxies.growth import Growth, grow
from radiomorph.galaxies.pictures import Painter, both_ways_up
from radiomorph.models.judges import Judge, shipped_judges
from radiomorph.sky.deblending import find_basins, merged_pieces
from radiomorph.sky.islands import (
    Pieces,
    find_islands,
    measured_pieces,
    plain_islands,
    shared_out,
    under,
)
from radiomorph.sky.regrid import Patch

# Ours, chosen on the sources that are kept for design.
CUT_ABOVE = 0.6  # a basin that is this likely to be false is parted from those that are not
LOOK_ABOVE = 0.02  # the sieve's verdict stands under this, and above it the pair is pictured
SIEVE_SHARE = 0.3  # of the verdict on a pictured pair: the two nets err on different ones


@dataclass(frozen=True)
class Association:
    """Each array has an entry a piece."""

    pieces: Pieces
    groups: np.ndarray
    confidences: np.ndarray  # that the piece's group is whole; NaN where nothing was judged
    spurious: np.ndarray  # the probability that the piece is a sidelobe or a stripe


def associate(patch: Patch, listed: np.ndarray) -> Association:
    """``listed`` is a catalogue's (x, y)."""
    judges = shipped_judges()
    evidence = gather_evidence(patch, listed, judges.artefact)
    growth = judged_growth(evidence, judges.sieve, judges.pair)
    numbers, places = np.unique(growth.groups.of_pieces, return_inverse=True)
    confidences = judges.whole(evidence.group_rows(growth, numbers))[places]
    return Association(evidence.pieces, growth.groups.of_pieces, confidences, evidence.spurious)


def gather_evidence(patch: Patch, listed: np.ndarray, artefact: Judge) -> Evidence:
    painter, basins = Painter(patch), find_basins(patch, listed)
    chances = artefacts.false_chances(patch, painter, basins, artefact)
    pieces = merged_pieces(patch, basins, chances > CUT_ABOVE)
    spurious = artefacts.of_pieces(pieces, basins, chances)
    return Evidence.of(patch, painter, pieces, spurious, listed)


def judged_growth(evidence: Evidence, sieve: Judge, pair: Judge) -> Growth:
    return grow(evidence.pieces, evidence.links, partial(_pair_chances, evidence, sieve, pair))


def _pair_chances(
    evidence: Evidence, sieve: Judge, pair: Judge, groups: Groups, chosen: np.ndarray
) -> np.ndarray:
    """That the groups at the ends of each chosen link are one galaxy."""
    ends = evidence.ends(groups, chosen)
    rows = evidence.pair_rows(groups, chosen, ends)
    chances = sieve(rows)
    chances[evidence.surround_hosts(groups, ends).all(axis=1)] = 0  # a galaxy has one host
    likely = np.flatnonzero(chances > LOOK_ABOVE)
    seen = both_ways_up(
        pair, lambda some: evidence.pair_pictures(groups, ends[likely[some]]), rows[likely]
    )
    chances[likely] = blended(chances[likely], seen)
    return chances


def blended(sifted: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """One verdict from the sieve's and from that on the picture."""
    return SIEVE_SHARE * sifted + (1 - SIEVE_SHARE) * seen


def islands_alone(patch: Patch, listed: np.ndarray) -> Association:
    pieces = plain_islands(patch, listed)
    return _unjudged(patch, listed, pieces, np.arange(len(pieces)))


def as_given(patch: Patch, listed: np.ndarray, given: np.ndarray) -> Association:
    """Rows with the same number in ``given`` are one galaxy. They share out their islands."""
    islands, glow = find_islands(patch, listed)
    pixels, rows = shared_out(islands, listed, under(islands, listed @ [1, 1j]))
    numbers, first_row = islands.copy(), islands.max() + 1
    numbers.ravel()[pixels] = first_row + rows
    used, numbers[numbers >= 0] = np.unique(numbers[numbers >= 0], return_inverse=True)
    pieces = measured_pieces(patch, islands, glow, numbers, np.empty((0, 2), int), np.empty(0))
    names = np.concatenate([-1 - np.arange(first_row), given])[used]
    _, firsts, same = np.unique(names, return_index=True, return_inverse=True)
    return _unjudged(patch, listed, pieces, firsts[same])


def _unjudged(patch: Patch, listed: np.ndarray, pieces: Pieces, groups: np.ndarray) -> Association:
    basins = find_basins(patch, listed)
    chances = artefacts.false_chances(patch, Painter(patch), basins, shipped_judges().artefact)
    spurious = artefacts.of_pieces(pieces, basins, chances)
    return Association(pieces, groups, np.full(len(pieces), np.nan), spurious)
