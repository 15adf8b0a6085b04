"""The rounds in which the judges of association are trained. Every figure is ours."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from radiomorph.data.simulator.truths import Scene
from radiomorph.training.lessons import Lessons


@dataclass(frozen=True)
class Diet:
    """By kind of scene: how often it is drawn, and how much an example from it counts, if not 1.

    Real truth counts for more, as a simulated field gives many times the examples.
    """

    shares: Mapping[str, float]
    weights: Mapping[str, float]


@dataclass(frozen=True)
class Round:
    lesson: Callable[[Lessons, Scene, float], None]
    diet: Diet
    scenes: int
    steps: Mapping[str, int]  # of the judges that are then fitted, on all their examples so far
    is_refinement: bool = False  # if so, they go on from their weights, at a lower rate
    is_calibration: bool = False  # if so, its real groups are ones that no judge has learned


SIMULATED = {"ordinary": 15, "rich": 8.5, "giant": 3, "cloud": 1.2, "background": 7.5}
BASINS = Diet(
    SIMULATED | {"zoo": 22, "emu": 14, "vlass": 2, "first": 9},
    {"vlass": 5, "first": 4, "background": 2},
)
# Only one in nine of EMU's galaxies has several islands, so those are drawn more often.
PAIRS = Diet(
    SIMULATED | {"zoo": 38, "emu": 16, "emu in parts": 8, "vlass": 1.3, "first": 2.5},
    {"emu": 4, "emu in parts": 4, "zoo": 3},
)
CLOSE_CALLS = Diet(
    {"bare lobes": 3, "touching point": 2}
    | {"bare lobes at its peak": 0.8, "zoo at its peak": 2.6, "emu at its peak": 0.6},
    {"bare lobes": 1.5, "touching point": 2.5, "zoo at its peak": 3, "emu at its peak": 4},
)
WHOLES = Diet(
    SIMULATED
    | {"bare lobes": 1, "touching point": 0.5, "zoo": 55, "emu": 30, "vlass": 1, "first": 2}
    | {"bare lobes at its peak": 1, "zoo at its peak": 9, "emu at its peak": 3},
    {"emu": 10, "emu at its peak": 10, "zoo": 10, "zoo at its peak": 10},
)
ROUNDS = (
    Round(Lessons.add_basins, BASINS, 9000, {"artefact": 4000}),
    Round(Lessons.add_pairs, PAIRS, 1500, {"sieve": 3000}),
    Round(Lessons.add_pairs, PAIRS, 9000, {"sieve": 6000, "pair": 1500}),
    Round(Lessons.add_pairs, PAIRS, 26_000, {"sieve": 12_000, "pair": 8000}),
    Round(Lessons.add_pairs, CLOSE_CALLS, 4500, {"sieve": 3000, "pair": 1200}, is_refinement=True),
    Round(Lessons.add_wholes, WHOLES, 9000, {"whole": 4000}, is_calibration=True),
)
REFINING_RATE = 0.25  # of the solver's own
BATCHES = {"artefact": 256, "sieve": 1024, "pair": 256, "whole": 512}
