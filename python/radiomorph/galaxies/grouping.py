"""Which islands make one galaxy, and which galaxy each listed position belongs to.

Lobes are resolved, and a double's two are alike in flux. A chance neighbour is nearly always a
point. Every limit is ours, chosen on real sources. Distances are in FIRST's beams, and grow as the
square root of a coarser one.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from radiomorph.read.sky import SURVEY_BEAMS
from radiomorph.sky.patch import Islands

FARTHEST = 45.0  # between two lobes
LOBE_SPREAD, SPREAD_NOISE = 1.55, 2.5  # a lobe's least spread, plus this over its peak's S/N
LOBE_RATIO, LOBE_WIDTHS = 6.0, 11.0  # two lobes: their fluxes' ratio, and distance over widths
FRAGMENT_WIDTHS = 1.5  # a lobe this near a brighter island is a piece of it
POINT_SPREAD = 0.88  # the spread from which an island starts to count as resolved
PARTNER_LIMIT = 1.2  # of the cost of a match, whose weights follow
RATIO_COST, RESOLVED_GAIN, ASKEW_COST = 0.27, 3.7, 2.1
UNLISTED_COST = 0.5  # where the catalogue has only one of the two
# A host's arms: their longest, the ratios of their lengths and fluxes, and their angle's cosine.
LONGEST_ARM, ARM_RATIO, ENDS_RATIO = 18.0, 3.2, 20.0
BARE_COSINE, CORE_COSINE = 0.1, -0.88  # for a host on empty sky, and for one with a core
FAINT_CORE = 0.25  # of its fainter lobe's peak: a core so faint counts as empty sky
PIECE_DISTANCE = 10.0  # from a position to an unlisted piece of its galaxy
NEAREST = 5  # islands that are tried as a host's lobes
CORRIDOR = 0.14  # of a double's length: how far a core lies from its axis
ON_ISLAND, BESIDE_ISLAND = 1.0, 2.4  # from a position to its emission; and if it has no arms


def group(
    islands: Islands, listed: np.ndarray, beam: float, beam_arcsec: float
) -> tuple[np.ndarray, np.ndarray]:
    """A group's number for each island, and for each ``listed`` (x, y), where −1 is none."""
    unit = beam * (SURVEY_BEAMS["FIRST"] / beam_arcsec) ** 0.5  # of distance, in pixels
    count = len(islands.fluxes)
    if not (count and len(listed)):
        return np.arange(count), np.full(len(listed), -1)
    tree = KDTree(islands.centres / unit)
    is_lobe = islands.spreads > LOBE_SPREAD + SPREAD_NOISE * islands.noises / islands.peaks
    under = _islands_under(listed, islands.numbers, ON_ISLAND * beam)
    is_listed, is_bare = np.isin(np.arange(count), under), under < 0
    pairs = _pairs(islands, is_lobe, is_listed, tree, unit)
    # A position on empty sky, or on a lone point, may be a host galaxy between its lobes.
    is_extended = is_lobe | np.isin(np.arange(count), pairs)
    hosts = np.flatnonzero(is_bare | ~is_extended[under])
    arms = _arms(listed[hosts] / unit, under[hosts], islands, is_lobe, tree)
    hosts, arms = hosts[arms[:, 0] >= 0], arms[arms[:, 0] >= 0]
    under[hosts] = np.where(is_bare[hosts], arms[:, 0], under[hosts])
    distances, nearest = tree.query(listed / unit)
    is_near = distances < 2 * islands.widths[nearest] / unit + BESIDE_ISLAND
    under = np.where((under < 0) & is_near, nearest, under)
    # What the catalogue leaves out near an extended galaxy is taken for a piece of it.
    adopts = (under >= 0) & (is_bare | is_extended[under])
    adopts[hosts] = True
    taken = [*under, *pairs[is_listed[pairs].any(axis=1)].ravel()]
    strays = np.setdiff1d(np.arange(count), taken)
    distances, rows = KDTree(listed / unit).query(tree.data[strays])
    pieces = np.c_[strays, under[rows]][adopts[rows] & (distances < PIECE_DISTANCE)]
    cores = np.reshape(list(_cores(tree.data, pairs)), (-1, 2))
    links = [pairs, cores, arms, np.c_[arms[:, 0], under[hosts]], pieces]
    groups = components(np.concatenate(links), count)
    return groups, np.where(under < 0, -1, groups[under])


def components(links: np.ndarray, count: int) -> np.ndarray:
    """A number for each of ``count`` things, shared along any chain of linked pairs."""
    graph = coo_array((np.ones(len(links)), tuple(links.astype(int).T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _pairs(
    islands: Islands, is_lobe: np.ndarray, is_listed: np.ndarray, tree: KDTree, unit: float
) -> np.ndarray:
    """Two lobes; a lobe and a piece of it; or two islands that are each other's best match."""
    pairs = tree.query_pairs(FARTHEST, output_type="ndarray")
    pairs = np.take_along_axis(pairs, islands.fluxes[pairs].argsort(axis=1), 1)
    faint, bright = pairs.T
    steps = (tree.data[faint] - tree.data[bright]) @ [1, 1j]
    ratio = islands.fluxes[bright] / islands.fluxes[faint]
    in_widths = np.abs(steps) * unit / (islands.widths[faint] + islands.widths[bright] + 1e-9)
    lobes = is_lobe[faint] & is_lobe[bright] & (ratio < LOBE_RATIO) & (in_widths < LOBE_WIDTHS)
    fragments = is_lobe[faint] & (in_widths < FRAGMENT_WIDTHS)
    costs, least = _costs(islands, pairs, steps, ratio), np.full(len(is_lobe), PARTNER_LIMIT)
    costs += UNLISTED_COST * (is_listed[faint] != is_listed[bright])
    np.minimum.at(least, pairs, costs[:, None])
    return pairs[lobes | fragments | (costs[:, None] == least[pairs]).all(axis=1)]


def _costs(islands: Islands, pairs: np.ndarray, steps: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Low for islands that are near, alike in flux, resolved, and stretched along their line."""
    spreads = islands.spreads - SPREAD_NOISE * islands.noises / islands.peaks
    resolved = np.log(spreads.clip(POINT_SPREAD, LOBE_SPREAD) / POINT_SPREAD)[pairs]
    along = (islands.stretches[pairs] * np.exp(-2j * np.angle(steps))[:, None]).real
    askew = np.abs(islands.stretches[pairs]) - along
    return (
        np.log(np.abs(steps) + 1e-9)
        + RATIO_COST * np.log(ratio)
        - RESOLVED_GAIN * resolved.min(axis=1, initial=np.inf)
        + ASKEW_COST * askew.sum(axis=1)
    )


def _arms(
    hosts: np.ndarray, cores: np.ndarray, islands: Islands, is_lobe: np.ndarray, tree: KDTree
) -> np.ndarray:
    """For each host, the nearest two like islands that lie on either side of it, or −1 and −1."""
    ranks = np.arange(min(NEAREST, tree.n))
    if len(ranks) < 2:
        return np.full((len(hosts), 2), -1)
    lengths, near = tree.query(hosts, k=ranks + 1)
    steps = (tree.data[near] - hosts[:, None]) @ [1, 1j]
    inner, outer = np.triu_indices(len(ranks), 1)
    cosines = np.cos(np.angle(steps[:, inner]) - np.angle(steps[:, outer]))
    ends = np.stack([near[:, inner], near[:, outer]], axis=-1)
    fits = lengths[:, outer] < np.minimum(LONGEST_ARM, ARM_RATIO * lengths[:, inner])
    fits &= islands.fluxes[ends].max(axis=-1) < ENDS_RATIO * islands.fluxes[ends].min(axis=-1)
    has_lobe, is_straight = is_lobe[ends].any(axis=-1), cosines < CORE_COSINE
    is_faint = islands.peaks[cores, None] < FAINT_CORE * islands.peaks[ends].min(axis=-1)
    is_bare, is_bent = cores[:, None] < 0, has_lobe & (cosines < BARE_COSINE)
    fits &= (ends != cores[:, None, None]).all(axis=-1)
    fits &= np.where(is_bare | is_faint, is_straight | is_bent, is_straight & has_lobe)
    best = np.where(fits, lengths[:, outer], np.inf).argmin(axis=1)
    return np.where(fits.any(axis=1)[:, None], ends[np.arange(len(hosts)), best], -1)


def _cores(places: np.ndarray, pairs: np.ndarray) -> Iterator[list[int]]:
    points = places @ [1, 1j]
    for first, second in pairs.tolist():
        along = (points - points[first]) / (points[second] - points[first])
        is_core = (np.abs(along.real - 0.5) < 0.45) & (np.abs(along.imag) < CORRIDOR)
        yield from ([first, core] for core in np.flatnonzero(is_core).tolist())


def _islands_under(listed: np.ndarray, numbers: np.ndarray, radius: float) -> np.ndarray:
    """The island of the nearest lit pixel within a radius, or −1."""
    half = int(radius)
    offsets = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1).T
    distances = np.hypot(*offsets.T)
    offsets = offsets[distances.argsort(kind="stable")][: (distances <= radius).sum()]
    places = (listed.round().astype(int)[:, None] + offsets).clip(
        0, np.subtract(numbers.shape[::-1], 1)
    )
    found = numbers[places[..., 1], places[..., 0]]
    return found[np.arange(len(found)), (found >= 0).argmax(axis=1)]
