"""What the judges of association are told. Places are x + iy, and all lengths are in pixels.

A change to any column here needs ``radiomorph train-association`` to be run again.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from radiomorph.sky.beam import BEAM_SIGMA, PIXELS_A_BEAM
from radiomorph.sky.islands import Pieces, pixels_at
from radiomorph.sky.neighbours import nearest
from radiomorph.sky.regrid import Patch

# All ours.
MAX_LINK = 190 * PIXELS_A_BEAM  # 17′ at FIRST's beam
NEIGHBOURS = 5  # that are tried as a piece's partner, among all and among each kind below
BRIGHT_FLUXES = (40.0, 200.0)  # in σ × beams; in the simulator, about 25% and 7% are brighter
RESOLVED_EXTENT = 2.0  # flux over peak
DENSITY_CELL, DENSITY_CELLS = 20, 21  # pixels a cell, and cells a side of the counted square
# What speaks for a join across a wide gap. Chosen on simulations, and on painted real galaxies.
WIDE_GAP = 15 * PIXELS_A_BEAM
BRIDGE_GLOW = 0.6  # in σ
ON_HOST = 2 * PIXELS_A_BEAM
MIDWAY = 0.25  # of the distance between the two, from their middle
TWIN_FLUX_RATIO, TWIN_PIECES = 8.0, 2  # the most for two lobes; a bent tail often has three pieces
_ALONG_LINK = np.linspace(0, 1, 18)[1:-1]
_RINGS = np.outer([4, 6.5, 9], np.exp(2j * np.pi * np.arange(12) / 12))


@dataclass(frozen=True)
class Links:
    """The pairs of pieces that might belong together, and what lies between them."""

    pairs: np.ndarray
    gaps: np.ndarray  # the length of the line between them that lies in neither
    bridges: np.ndarray  # the mean glow along that length
    saddles: np.ndarray  # over the fainter peak; 0 unless they touch
    densities: np.ndarray  # of pieces around the pair, in a square pixel


@dataclass(frozen=True)
class Groups:
    """Sums over the pieces of each group. A group has the number of one of its pieces."""

    of_pieces: np.ndarray
    counts: np.ndarray
    fluxes: np.ndarray
    areas: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    stretches: np.ndarray
    brightest: np.ndarray  # piece


@dataclass(frozen=True)
class PairEvidence:
    """Each array has an entry a link."""

    rows: np.ndarray  # for the judge
    is_unsupported: np.ndarray  # a wide gap, with no bridge, core, host or twin lobes


def groups_of(pieces: Pieces, numbers: np.ndarray) -> Groups:
    count = len(pieces)

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(count, values.dtype)
        np.add.at(sums, numbers, values)
        return sums

    fluxes = total(pieces.fluxes)
    shares = pieces.fluxes / fluxes[numbers]
    centres = total(shares * pieces.centres)
    offsets = pieces.centres - centres[numbers]
    brightest, order = np.zeros(count, int), pieces.peaks.argsort()
    brightest[numbers[order]] = order
    return Groups(
        of_pieces=numbers,
        counts=np.bincount(numbers, minlength=count),
        fluxes=fluxes,
        areas=total(pieces.areas),
        centres=centres,
        spreads=total(shares * (pieces.spreads + np.abs(offsets) ** 2)),
        stretches=total(shares * (pieces.stretches + offsets**2)),
        brightest=brightest,
    )


def find_links(patch: Patch, pieces: Pieces) -> Links:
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
        densities=_densities(patch, pieces)[first],
    )


def piece_evidence(patch: Patch, pieces: Pieces) -> np.ndarray:
    """For whether each piece is spurious: its shape, its ripples, and any bright neighbour."""
    heights = pieces.peaks / pieces.noises
    distances, others = nearest(pieces.summits, pieces.summits, 12)
    threats = np.log(pieces.peaks[others] / pieces.peaks[:, None]) - np.log(distances + 6)
    threats[:, 0] = -9
    rows, worst = np.arange(len(pieces)), threats.argmax(axis=1)
    bright, distance = others[rows, worst], distances[rows, worst]
    heading = np.exp(-2j * np.angle(pieces.summits[bright] - pieces.summits))
    rings = pixels_at(patch.pixels, pieces.summits[:, None, None] + _RINGS)
    holes = np.minimum(rings, 0) / pieces.noises[:, None, None]
    columns = [
        np.log(heights),
        np.log(pieces.areas),
        np.log(pieces.fluxes / pieces.peaks),
        np.abs(pieces.stretches) / (pieces.spreads + 0.1),
        (pieces.stretches * heading).real / (pieces.spreads + 0.1),
        threats[rows, worst].clip(-9),
        np.log(heights[bright]),
        np.log(distance.clip(3, 300)),
        np.log(pieces.noises) - _usual_log_noises(patch, pieces),
        holes.min(axis=(1, 2)).clip(-10),
        np.sqrt(np.square(holes).mean(axis=(1, 2))).clip(0, 5),
        np.full(len(pieces), patch.is_clipped),
    ]
    return np.transpose(columns)


def pair_evidence(
    pieces: Pieces,
    groups: Groups,
    links: Links,
    chosen: np.ndarray,
    hosts: np.ndarray,
    spurious: np.ndarray,
) -> PairEvidence:
    """For whether the two groups at the ends of each ``chosen`` link are one galaxy."""
    ends = groups.of_pieces[links.pairs[chosen]]
    ends = np.take_along_axis(ends, np.argsort(-groups.fluxes[ends], axis=1), 1)
    centres, gaps = groups.centres[ends], links.gaps[chosen]
    step = centres[:, 1] - centres[:, 0]
    distance = np.abs(step) + 0.5
    facing = (step / distance)[:, None].conj() * [1, -1]  # turns each towards the other
    spreads, stretches = groups.spreads[ends] + 0.2, groups.stretches[ends]
    widths, top = np.sqrt(spreads), groups.brightest[ends]
    heights = pieces.peaks[top] / pieces.noises[top]
    point_area = np.log(np.maximum(heights / 3, 1.2))  # in beams, above 3σ
    middle = centres.mean(axis=1)
    to_hosts = nearest(hosts, np.concatenate([centres.ravel(), middle]), 2)[0].clip(0, 300) + 1
    own_host, middle_host = to_hosts[: centres.size, 0].reshape(-1, 2), to_hosts[centres.size :]
    of_each = [
        np.log(heights),
        np.log(groups.fluxes[ends] / pieces.noises[top]),
        np.log(groups.areas[ends] / point_area),
        np.log((spreads + np.abs(stretches)) / (2 * BEAM_SIGMA**2)),
        np.log((spreads - np.abs(stretches)) / (2 * BEAM_SIGMA**2)),
        (stretches * facing**2).real / spreads,
        ((pieces.summits[top] - centres) * facing).real / widths,
        np.log(groups.counts[ends]),
        spurious[top],
        np.log(own_host),
    ]
    of_both = [
        np.log(distance),
        np.log(distance / widths.sum(axis=1)),
        np.log1p(gaps),
        np.log(groups.fluxes[ends[:, 0]] / groups.fluxes[ends[:, 1]]),
        links.bridges[chosen],
        links.saddles[chosen],
        links.saddles[chosen] > 0,
        np.log(links.densities[chosen]),
        np.minimum(middle_host[:, 0] / distance, 1.5),
        *np.log(middle_host.T),
    ]
    third_offsets, third_ratios = _third_pieces(groups, ends, distance)
    has_bridge = links.bridges[chosen] > BRIDGE_GLOW
    has_core = third_offsets[:, 0] < MIDWAY
    has_host = (own_host.min(axis=1) < ON_HOST) | (middle_host[:, 0] < MIDWAY * distance)
    are_alike = groups.fluxes[ends[:, 0]] < TWIN_FLUX_RATIO * groups.fluxes[ends[:, 1]]
    are_twins = are_alike & (groups.counts[ends] <= TWIN_PIECES).all(axis=1)
    return PairEvidence(
        rows=np.column_stack([*of_each, *of_both, third_offsets, third_ratios]),
        is_unsupported=(gaps > WIDE_GAP) & ~(has_bridge | has_core | has_host | are_twins),
    )


def _third_pieces(
    groups: Groups, ends: np.ndarray, distance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How well another group serves as a core between the two, or as a lobe beyond either."""
    first, second = groups.centres[ends].T
    wanted = np.transpose([(first + second) / 2, 2 * first - second, 2 * second - first])
    live = np.flatnonzero(groups.counts)
    offsets, found = (
        part.reshape(len(ends), 3, -1) for part in nearest(groups.centres[live], wanted.ravel(), 5)
    )
    found = live[found]
    like = np.where([True, True, False], ends[:, 1:], ends[:, :1])
    ratios = np.log(groups.fluxes[found] / groups.fluxes[like][..., None])
    offsets = np.minimum(offsets / distance[:, None, None], 1.5)
    offsets[(found[..., None] == ends[:, None, None]).any(axis=-1)] = 1.5
    best = (offsets + np.abs(ratios) * [[0], [0.2], [0.2]]).argmin(axis=-1)[..., None]
    offset, ratio = (np.take_along_axis(part, best, -1)[..., 0] for part in (offsets, ratios))
    return offset, ratio.clip(-5, 5) * (offset < 1.5)


def _candidate_pairs(pieces: Pieces) -> np.ndarray:
    """Neighbours among all pieces, and among the bright and the resolved, which reach farther.

    Each kind has a fixed limit, so that a piece's partners do not depend on the rest of its tile.
    """
    kinds = [np.ones(len(pieces), bool)]
    if len(pieces) > NEIGHBOURS + 1:  # or every pair is tried already
        kinds += [pieces.fluxes > least * pieces.noises for least in BRIGHT_FLUXES]
        kinds += [pieces.fluxes > RESOLVED_EXTENT * pieces.peaks]
    pairs = [pieces.touching]
    for chosen in map(np.flatnonzero, kinds):
        distances, others = nearest(pieces.centres[chosen], pieces.centres[chosen], NEIGHBOURS + 1)
        rows, columns = np.nonzero((distances > 0) & (distances < MAX_LINK))
        pairs.append(np.c_[chosen[rows], chosen[others[rows, columns]]])
    return np.concatenate(pairs)


def _usual_log_noises(patch: Patch, pieces: Pieces) -> np.ndarray:
    """The mean of log σ in the square around each piece."""
    logs = np.log(patch.noise[::DENSITY_CELL, ::DENSITY_CELL])
    return _summed_around(logs, pieces) / _summed_around(np.ones_like(logs), pieces)


def _densities(patch: Patch, pieces: Pieces) -> np.ndarray:
    """Of islands around each piece. One imagined island keeps an empty image from giving 0."""
    seen = (~patch.blank[::DENSITY_CELL, ::DENSITY_CELL]).astype(np.float32)
    counts, (rows, columns) = np.zeros_like(seen), _cells_of(pieces)
    firsts = np.unique(pieces.islands, return_index=True)[1]
    np.add.at(counts, (rows[firsts], columns[firsts]), 1)
    others = (_summed_around(counts, pieces) - 2).clip(0)
    return (others + 1) / (_summed_around(seen, pieces) + 25) / DENSITY_CELL**2


def _summed_around(cells: np.ndarray, pieces: Pieces) -> np.ndarray:
    square = (DENSITY_CELLS, DENSITY_CELLS)
    sums = cv2.boxFilter(cells, -1, square, normalize=False, borderType=cv2.BORDER_CONSTANT)
    return sums[_cells_of(pieces)]


def _cells_of(pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of the cell that holds each summit."""
    cells = pieces.summits / DENSITY_CELL
    return cells.imag.astype(int), cells.real.astype(int)
