"""Which basins are stripes, sidelobes or noise. Places are x + iy, and lengths are in pixels.

A change to what the judge is shown needs ``radiomorph train-association`` to be run again.
"""

import numpy as np

from radiomorph.galaxies.pictures import Painter, both_ways_up
from radiomorph.galaxies.surroundings import usual_log_noises
from radiomorph.models.judges import Judge
from radiomorph.sky.islands import Pieces, pixels_at
from radiomorph.sky.neighbours import nearest
from radiomorph.sky.regrid import Patch

# All ours.
THREAT_SIGMA, THREAT_REACH = 25.0, 150.0  # of a peak that may cast sidelobes, and how far
THREATS = 5  # of the nearest such peaks, among which the worst is sought
NO_THREAT = -7.0  # below any that is within reach and matters


def false_chances(patch: Patch, painter: Painter, basins: Pieces, judge: Judge) -> np.ndarray:
    """For each basin, the chance that it is no real emission."""
    rows, headings = basin_rows(patch, basins)
    return both_ways_up(judge, lambda chosen: painter.of_basins(basins, chosen, headings), rows)


def of_pieces(pieces: Pieces, basins: Pieces, chances: np.ndarray) -> np.ndarray:
    """For each piece, the mean of its basins' chances, weighed by their light."""
    owners = pixels_at(pieces.numbers, basins.summits) + 1
    totals = np.bincount(owners, basins.fluxes, len(pieces) + 1)[1:]
    false = np.bincount(owners, basins.fluxes * chances, len(pieces) + 1)[1:]
    return false / np.where(totals > 0, totals, 1)


def basin_rows(patch: Patch, basins: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """What a basin's picture cannot show; and its heading, which is to its worst threat if any."""
    heights = basins.peaks / basins.noises
    threats, steps = _worst_threats(basins)
    is_threatened = threats > NO_THREAT
    passes = np.zeros(len(basins))
    np.maximum.at(passes, basins.touching, basins.saddles[:, None])
    island_peaks = np.zeros(len(basins))
    np.maximum.at(island_peaks, basins.islands, basins.peaks)
    columns = [
        np.log(heights),
        np.log(basins.areas),
        np.log(basins.fluxes / basins.peaks),
        passes / basins.peaks,
        np.log(np.bincount(basins.islands, basins.areas))[basins.islands],
        np.log(island_peaks[basins.islands] / basins.peaks),
        threats,
        np.log(np.where(is_threatened, np.abs(steps), THREAT_REACH)),
        np.log(basins.noises) - usual_log_noises(patch, basins),
        np.full(len(basins), patch.is_clipped),
    ]
    towards = np.where(is_threatened, steps, basins.centres - basins.summits)
    return np.column_stack(columns).astype(np.float32), np.exp(1j * np.angle(towards))


def _worst_threats(basins: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """The highest log(ratio of peaks / (distance + 6)) of a brighter peak; and the way to it."""
    bright = np.flatnonzero(basins.peaks > THREAT_SIGMA * basins.noises)
    if not len(bright):
        return np.full(len(basins), NO_THREAT), np.zeros(len(basins), complex)
    distances, near = nearest(basins.summits[bright], basins.summits, THREATS)
    ratios = basins.peaks[bright[near]] / basins.peaks[:, None]
    may_cast = (ratios > 1) & (distances < THREAT_REACH)
    threats = np.where(may_cast, np.log(ratios / (distances + 6)), NO_THREAT)
    worst = bright[near[np.arange(len(basins)), threats.argmax(axis=1)]]
    return threats.max(axis=1), basins.summits[worst] - basins.summits
