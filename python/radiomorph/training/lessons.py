"""Examples for the judges of association: what each is shown in a scene, and the truth."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from radiomorph.data.simulator.truths import FALSE, STRANGER, UNKNOWN, Marks, Scene
from radiomorph.galaxies.artefacts import basin_rows
from radiomorph.galaxies.association import LOOK_ABOVE, blended, gather_evidence, judged_growth
from radiomorph.galaxies.evidence import Evidence
from radiomorph.galaxies.groups import Groups
from radiomorph.galaxies.growth import grow
from radiomorph.galaxies.pictures import Painter
from radiomorph.models.judges import Judge
from radiomorph.sky.clipping import FLOOR_SIGMA
from radiomorph.sky.deblending import find_basins
from radiomorph.sky.islands import Pieces, pixels_at, under

WHOLE_SHARE = 0.85  # that one group must hold of a galaxy, and the galaxy of that group
# All ours. Plain cases are sampled, and weighed up to make good the rest.
PLAIN_SHARE = 0.06
UNCHECKED_WEIGHT = 0.2  # of strangers that nobody has grouped, and that may hide a double
MAX_BASINS = 12  # of a scene's real ones, and as many of its false ones

Examples = dict[str, np.ndarray]  # rows, perhaps pictures, truths and weights


@dataclass
class Lessons:
    """Gathers examples by judge. ``judges`` has those that are fitted so far."""

    judges: Mapping[str, Judge]
    random: np.random.Generator
    gathered: dict[str, list[Examples]] = field(default_factory=lambda: defaultdict(list))

    def add_basins(self, scene: Scene, weight: float) -> None:
        basins = find_basins(scene.patch, np.c_[scene.listed.real, scene.listed.imag])
        owners = pixels_at(scene.owners, basins.summits)
        rows, headings = basin_rows(scene.patch, basins)
        painter = Painter(scene.patch)
        for is_false in (False, True):
            alike = np.flatnonzero(((owners == FALSE) == is_false) & (owners != UNKNOWN))
            if len(chosen := self.random.permutation(alike)[:MAX_BASINS]):
                each = weight * np.sqrt(len(alike) / len(chosen))  # so no scene outweighs many
                truths, weights = np.full(len(chosen), is_false), np.full(len(chosen), each)
                pictures = painter.of_basins(basins, chosen, headings)
                self._add("artefact", rows[chosen], truths, weights, pictures=pictures)

    def add_pairs(self, scene: Scene, weight: float) -> None:
        """Groups grow as the judges so far decide, so that the next learn from their mistakes."""
        evidence = self._evidence(scene)
        grow(evidence.pieces, evidence.links, partial(self._weigh, scene, weight, evidence))

    def add_wholes(self, scene: Scene, weight: float) -> None:
        evidence = self._evidence(scene)
        growth = judged_growth(evidence, self.judges["sieve"], self.judges["pair"])
        is_known, is_whole = _wholeness(growth.groups, *_marked(scene, evidence.pieces))
        if len(numbers := np.flatnonzero(is_known)):
            weights = np.full(len(numbers), weight)
            self._add("whole", evidence.group_rows(growth, numbers), is_whole[numbers], weights)

    def _evidence(self, scene: Scene) -> Evidence:
        listed = np.c_[scene.listed.real, scene.listed.imag]
        return gather_evidence(scene.patch, listed, self.judges["artefact"])

    def _weigh(
        self, scene: Scene, weight: float, evidence: Evidence, groups: Groups, chosen: np.ndarray
    ) -> np.ndarray:
        """Adds the examples of some links. Returns the chances that the groups then grow by."""
        ends = evidence.ends(groups, chosen)
        rows = evidence.pair_rows(groups, chosen, ends)
        distances = np.abs(np.subtract(*groups.centres[ends].T))
        truths, trusts = _truths_of_pairs(scene, evidence.pieces, groups, ends, distances)
        weights, is_known = weight * trusts, trusts > 0
        if "sieve" not in self.judges:  # join the true pairs, the nearest first
            self._add("sieve", rows[is_known], truths[is_known], weights[is_known])
            return truths * (0.6 + 0.3 / (1 + distances))
        chances = self.judges["sieve"](rows)
        is_plain = ~truths & (chances < LOOK_ABOVE / 4)
        weights[is_plain] /= PLAIN_SHARE
        kept = is_known & (~is_plain | (self.random.random(len(rows)) < PLAIN_SHARE))
        self._add("sieve", rows[kept], truths[kept], weights[kept])
        if len(seen := np.flatnonzero(is_known & (chances > LOOK_ABOVE / 2))):
            pictures = evidence.pair_pictures(groups, ends[seen])
            self._add("pair", rows[seen], truths[seen], weights[seen], pictures=pictures)
            if "pair" in self.judges:
                chances[seen] = blended(chances[seen], self.judges["pair"](pictures, rows[seen]))
        return chances

    def _add(
        self,
        judge: str,
        rows: np.ndarray,
        truths: np.ndarray,
        weights: np.ndarray,
        **more: np.ndarray,
    ) -> None:
        self.gathered[judge].append({"rows": rows, "truths": truths, "weights": weights, **more})


def joined(parts: list[Examples]) -> Examples:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _truths_of_pairs(
    scene: Scene, pieces: Pieces, groups: Groups, ends: np.ndarray, distances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pair of groups is one galaxy, and how far that is trusted, from 0 to 1."""
    owners = pixels_at(scene.owners, pieces.summits).astype(int)
    first, second = _main_owners(groups.of_pieces, owners, pieces.fluxes, len(owners))[ends].T
    truths = (first == second) & (first >= 0)
    is_known = (first != UNKNOWN) & (second != UNKNOWN) & ((first != second) | (first >= FALSE))
    is_unchecked = np.maximum(first, second) <= STRANGER
    is_unchecked |= ~truths & (distances > scene.checked_within)
    return truths, is_known * np.where(is_unchecked, UNCHECKED_WEIGHT, 1)


def _main_owners(
    numbers: np.ndarray, owners: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """For each of ``count`` groups, the owner with the most weight among the things in it."""
    alike = np.unique(owners * count + numbers, return_inverse=True)[1]
    order = np.bincount(alike, weights)[alike].argsort(kind="stable")
    main = np.full(count, UNKNOWN)
    main[numbers[order]] = owners[order]
    return main


def _marked(scene: Scene, pieces: Pieces) -> tuple[Marks, np.ndarray]:
    """The scene's marks, and the piece that each is on, or −1."""
    if scene.marks:
        return scene.marks, under(pieces.numbers, scene.marks.places)
    is_bright = scene.patch.pixels > FLOOR_SIGMA * scene.patch.noise
    y, x = np.nonzero(is_bright & (pieces.numbers >= 0) & (scene.owners != UNKNOWN))
    return Marks(x + 1j * y, scene.owners[y, x].astype(int), np.ones(len(x))), pieces.numbers[y, x]


def _wholeness(groups: Groups, marks: Marks, on: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each group holds enough of a known galaxy to be judged; and whether it is whole.

    A galaxy that was joined to a brighter stranger is judged too, or half of such joins would hide.
    """
    count = len(groups.counts)
    # One more group holds the marks that are on no piece.
    numbers = np.append(groups.of_pieces, count)[on]
    main = _main_owners(numbers, marks.owners, marks.weights, count + 1)
    held = np.bincount(numbers, marks.weights * (marks.owners == main[numbers]), count + 1)
    of_groups = np.bincount(numbers, marks.weights, count + 1)
    alike = np.unique(np.r_[main, marks.owners], return_inverse=True)[1]
    of_owners = np.bincount(alike, np.r_[np.zeros(count + 1), marks.weights])[alike[: count + 1]]
    of_galaxies = np.bincount(numbers, marks.weights * (marks.owners >= 0), count + 1)
    is_known = of_galaxies > (1 - WHOLE_SHARE) * of_groups
    is_whole = held >= WHOLE_SHARE * np.maximum(of_groups, of_owners)
    return is_known[:count], is_whole[:count]
