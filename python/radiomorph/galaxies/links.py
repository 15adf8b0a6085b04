"""The pairs of pieces that might belong together. All lengths are in pixels."""

from dataclasses import dataclass

import numpy as np

from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.islands import Pieces, pixels_at
from radiomorph.sky.neighbours import nearest

# All ours.
MAX_LINK = 190 * PIXELS_A_BEAM  # 17′ at FIRST's beam
NEIGHBOURS = 5  # that are tried as a piece's partner, among all and among each kind below
BRIGHT_FLUXES = (40.0, 200.0)  # in σ × beams; in the simulator, about 25% and 7% are brighter
RESOLVED_EXTENTS = (2.0, 8.0)  # flux over peak
_ALONG_LINK = np.linspace(0, 1, 18)[1:-1]


@dataclass(frozen=True)
class Links:
    """Each array has an entry a pair."""

    pairs: np.ndarray
    gaps: np.ndarray  # the length of the line between them that lies in neither
    bridges: np.ndarray  # the mean glow along that length
    saddles: np.ndarray  # over the fainter peak; 0 unless they touch


def find_links(pieces: Pieces) -> Links:
    count = len(pieces)
    keys = np.unique(np.sort(_candidate_pairs(pieces), axis=1) @ [count, 1])
    first, second = np.divmod(keys, max(count, 1))
    steps = pieces.summits[second] - pieces.summits[first]
    line = pieces.summits[first, None] + steps[:, None] * _ALONG_LINK
    under = pixels_at(pieces.numbers, line)
    is_gap = (under != first[:, None]) & (under != second[:, None])
    glows = (pixels_at(pieces.glow, line) * is_gap).sum(axis=1)
    saddles = np.zeros(len(keys))
    lower_peaks = pieces.peaks[pieces.touching].min(axis=1)
    saddles[keys.searchsorted(pieces.touching @ [count, 1])] = pieces.saddles / lower_peaks
    return Links(
        pairs=np.c_[first, second],
        gaps=np.abs(steps) * is_gap.mean(axis=1),
        bridges=(glows + 0.3) / (is_gap.sum(axis=1) + 0.1),
        saddles=saddles,
    )


def _candidate_pairs(pieces: Pieces) -> np.ndarray:
    """Neighbours among all pieces, and among the bright and the resolved, which reach farther.

    Each kind has a fixed limit, so that a piece's partners do not depend on the rest of its tile.
    """
    kinds = [np.ones(len(pieces), bool)]
    if len(pieces) > NEIGHBOURS + 1:  # or every pair is tried already
        kinds += [pieces.fluxes > least * pieces.noises for least in BRIGHT_FLUXES]
        kinds += [pieces.fluxes > least * pieces.peaks for least in RESOLVED_EXTENTS]
    pairs = [pieces.touching]
    for chosen in map(np.flatnonzero, kinds):
        distances, others = nearest(pieces.centres[chosen], pieces.centres[chosen], NEIGHBOURS + 1)
        rows, columns = np.nonzero((distances > 0) & (distances < MAX_LINK))
        pairs.append(np.c_[chosen[rows], chosen[others[rows, columns]]])
    return np.concatenate(pairs)
