"""What the judges are told of groups. Places are x + iy, and all lengths are in pixels.

A change to any column here needs ``radiomorph train-association`` to be run again.
"""

from dataclasses import dataclass

import numpy as np

from radiomorph.galaxies.groups import Groups
from radiomorph.galaxies.growth import Growth
from radiomorph.galaxies.links import Links, find_links
from radiomorph.galaxies.pictures import Painter
from radiomorph.galaxies.surroundings import densities_around
from radiomorph.sky.beam import BEAM_SIGMA
from radiomorph.sky.islands import Pieces, under
from radiomorph.sky.neighbours import nearest
from radiomorph.sky.regrid import Patch

# All ours.
MAX_HOST_SHARE = 0.5  # of the bright pieces: a list with a row on more is one of components
BRIGHT_SIGMA = 10.0  # no list of components lacks such a peak, and few stripes reach it
MAX_HOST_DISTANCE = 300
CENTRAL_SHARE = 0.25  # of a group's radius, within which a host is at its centre
MAX_OFFSET = 6.0  # from the middle of a group, in its half-lengths
SLIGHT_SHARE, MATERIAL_SHARE = 0.05, 0.2  # of a galaxy: a mistake starts to matter, and matters


@dataclass(frozen=True)
class Evidence:
    """All that is known of one patch before its pieces are joined."""

    pieces: Pieces
    spurious: np.ndarray  # by piece
    densities: np.ndarray  # by piece: of islands around it, in a square pixel
    links: Links
    hosts: np.ndarray
    bare_hosts: np.ndarray  # those on empty sky, which no component could be
    painter: Painter

    @classmethod
    def of(
        cls,
        patch: Patch,
        painter: Painter,
        pieces: Pieces,
        spurious: np.ndarray,
        listed: np.ndarray,
    ) -> Evidence:
        """``listed`` is a catalogue's (x, y)."""
        densities = densities_around(patch, pieces, 1 - spurious)
        hosts = hosts_among(pieces, listed)
        bare_hosts = hosts[under(pieces.numbers, hosts) < 0]
        return cls(pieces, spurious, densities, find_links(pieces), hosts, bare_hosts, painter)

    def ends(self, groups: Groups, chosen: np.ndarray) -> np.ndarray:
        """The two groups at the ends of each chosen link, with the brighter first."""
        ends = groups.of_pieces[self.links.pairs[chosen]]
        return np.take_along_axis(ends, np.argsort(-groups.fluxes[ends], axis=1), 1)

    def surround_hosts(self, groups: Groups, numbers: np.ndarray) -> np.ndarray:
        """Whether each group lies around a host on empty sky."""
        distances = nearest(self.bare_hosts, groups.centres[numbers].ravel(), 1)[0]
        return distances.reshape(numbers.shape) < CENTRAL_SHARE * groups.radii[numbers]

    def pair_pictures(self, groups: Groups, ends: np.ndarray) -> np.ndarray:
        centres, radii = groups.centres[ends], groups.radii[ends]
        return self.painter.of_pairs(self.pieces, groups.of_pieces, ends, centres, radii)

    def pair_rows(self, groups: Groups, chosen: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """For whether the two groups at the ends of each chosen link are one galaxy."""
        links, centres, top = self.links, groups.centres[ends], groups.brightest[ends]
        step = centres[:, 1] - centres[:, 0]
        distance = np.abs(step) + 0.5
        facing = (step / distance)[:, None].conj() * [1, -1]  # turns each towards the other
        spreads = groups.spreads[ends] + 0.2
        widths = np.sqrt(spreads)
        middle_host = self._host_distances(centres.mean(axis=1))
        of_each = [
            *self._own_columns(groups, ends),
            (groups.stretches[ends] * facing**2).real / spreads,
            ((self.pieces.summits[top] - centres) * facing).real / widths,
            *self._places_between(groups, ends),
        ]
        of_both = [
            np.log(distance),
            np.log(distance / widths.sum(axis=1)),
            np.log1p(links.gaps[chosen]),
            np.log(groups.fluxes[ends[:, 0]] / groups.fluxes[ends[:, 1]]),
            links.bridges[chosen],
            links.saddles[chosen],
            links.saddles[chosen] > 0,
            np.log(self.densities[top]).mean(axis=1),
            np.minimum(middle_host[:, 0] / distance, 1.5),
            np.log(middle_host),
        ]
        thirds = _third_pieces(groups, ends, distance)
        return np.column_stack([*of_each, *of_both, *thirds]).astype(np.float32)

    def group_rows(self, growth: Growth, numbers: np.ndarray) -> np.ndarray:
        """For whether each of some finished groups is one whole galaxy."""
        groups, pieces = growth.groups, self.pieces
        top = groups.brightest[numbers]
        widths = np.sqrt(groups.spreads[numbers] + 0.2)
        columns = [
            *self._own_columns(groups, numbers),
            np.abs(pieces.summits[top] - groups.centres[numbers]) / widths,
            pieces.fluxes[top] / groups.fluxes[numbers],
            np.log(self.densities[top]),
        ]
        for weights in (pieces.areas, (pieces.fluxes / pieces.noises) ** 0.25):
            columns += [np.log(1e-3 + risk[numbers]) for risk in _risks(growth, weights)]
        return np.column_stack(columns).astype(np.float32)

    def _own_columns(self, groups: Groups, numbers: np.ndarray) -> list[np.ndarray]:
        """How bright, large and long some groups are."""
        pieces, top = self.pieces, groups.brightest[numbers]
        heights = pieces.peaks[top] / pieces.noises[top]
        point_area = np.log(np.maximum(heights / 3, 1.2))  # in beams, above 3σ
        spreads, stretches = groups.spreads[numbers] + 0.2, np.abs(groups.stretches[numbers])
        to_host = self._host_distances(groups.centres[numbers].ravel())[:, 0]
        return [
            np.log(heights),
            np.log(groups.fluxes[numbers] / pieces.noises[top]),
            np.log(groups.areas[numbers] / point_area),
            np.log((spreads + stretches) / (2 * BEAM_SIGMA**2)),
            np.log((spreads - stretches) / (2 * BEAM_SIGMA**2)),
            np.log(groups.counts[numbers]),
            self.spurious[top],
            np.log(to_host).reshape(numbers.shape),
        ]

    def _places_between(self, groups: Groups, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each group lies from the middle of the other's two ends, as a core would not.

        The offsets are along and across the line between those ends, over half its length.
        """
        summits, others = self.pieces.summits, ends[:, ::-1]
        first, second = summits[groups.brightest[others]], summits[groups.opposite[others]]
        is_single = first == second
        halves = np.where(is_single, 1, (second - first) / 2)
        offsets = (groups.centres[ends] - (first + second) / 2) / halves
        offsets[is_single] = MAX_OFFSET * (1 + 1j)
        along, across = np.abs([offsets.real, offsets.imag]).clip(max=MAX_OFFSET)
        return np.log(along + 0.2), np.log(across + 0.05)

    def _host_distances(self, places: np.ndarray) -> np.ndarray:
        """From each place to its two nearest hosts, plus a pixel."""
        return nearest(self.hosts, places, 2)[0].clip(0, MAX_HOST_DISTANCE) + 1


def hosts_among(pieces: Pieces, listed: np.ndarray) -> np.ndarray:
    """The rows that may be host galaxies. In a list of components, only those on empty sky may."""
    places = listed @ [1, 1j]
    on = under(pieces.numbers, places)
    is_bright = pieces.peaks > BRIGHT_SIGMA * pieces.noises
    with_rows = np.unique(on[on >= 0])
    is_most = is_bright[with_rows].sum() >= MAX_HOST_SHARE * is_bright.sum()
    has_components = len(with_rows) > 1 and is_most
    return places[on < 0] if has_components else places


def _risks(growth: Growth, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each group, how many wrong joins and missed ones are expected that would matter.

    A mistake matters by the share that it adds or loses, of the pieces' ``weights``.
    """
    count, final = len(weights), growth.groups.of_pieces
    totals = np.bincount(final, weights, count)
    wrong = np.zeros(count)
    for joins in growth.joins:
        smaller = np.bincount(joins.numbers, weights, count)[joins.ends].min(axis=1)
        owners = final[joins.ends[:, 0]]
        np.add.at(wrong, owners, (1 - joins.chances) * _matters(smaller / totals[owners]))
    declined = growth.declined
    sizes = totals[declined.ends]
    lost = sizes[:, ::-1] / sizes.sum(axis=1, keepdims=True)
    missed = np.zeros(count)
    np.add.at(missed, declined.ends, declined.chances[:, None] * _matters(lost))
    return wrong, missed


def _matters(shares: np.ndarray) -> np.ndarray:
    return np.interp(shares, [SLIGHT_SHARE, MATERIAL_SHARE], [0, 1])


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
