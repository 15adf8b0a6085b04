"""Training the judges of association, in rounds that each draw fresh scenes."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from radiomorph import __version__
from radiomorph.core.errors import RadiomorphError, needing_extra
from radiomorph.core.progress import Log, say_on_stderr
from radiomorph.core.resources import bundled
from radiomorph.core.workers import run_jobs
from radiomorph.data.sources import Source
from radiomorph.data.truth.material import Material, read_material
from radiomorph.models.caffemodel import Weights
from radiomorph.models.graph import read_net
from radiomorph.models.judges import LABELS, judge_of, save_judges
from radiomorph.models.model import Net
from radiomorph.models.schema import Message, parse_text
from radiomorph.read.coordinates import Position
from radiomorph.training.curriculum import BATCHES, REFINING_RATE, ROUNDS, Round
from radiomorph.training.lessons import Examples, Lessons, joined

SCENES_A_JOB, MIN_STEPS, SCALES = 250, 100, (0.01, 10)
EMU_TERMS = {
    "licence": "CC-BY-NC-SA-4.0",
    "credit": "Learned in part from RadioGalaxyNET (Gupta et al. 2024), of ASKAP's EMU survey",
}


@dataclass(frozen=True)
class _Job:
    material: Path
    fitted: dict[str, Weights]
    seed: tuple[int, ...]
    scenes: int
    round: Round


def train_association(
    sources: Sequence[Source],
    holdout: Sequence[Position],
    surveys: Path | None,
    output: Path,
    scale: float = 1,
    log: Log = say_on_stderr,
) -> None:
    """Write the judges to a new folder. ``scale`` multiplies the scenes and the steps."""
    if not SCALES[0] <= scale <= SCALES[1]:
        raise RadiomorphError(
            f"cannot train at a scale of {scale}. Give {SCALES[0]} to {SCALES[1]}."
        )
    log("Reading what the judges learn from")
    material = read_material(sources, holdout, surveys)
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
        nets = fit_judges(material, Path(scratch), log, scale)
    training = {"radiomorph": __version__, "scale": scale, "material": material.counts()}
    save_judges(nets, (EMU_TERMS if material.emu else {}) | {"training": training}, output)


def fit_judges(material: Material, work: Path, log: Log, scale: float = 1) -> dict[str, Net]:
    """``work`` is a folder for scratch."""
    with needing_extra("torch"):
        from radiomorph.training.torch_engine.fitting import fit_examples
    (stored := work / "material.pickle").write_bytes(pickle.dumps(material))
    fitted: dict[str, Weights] = {}
    examples: dict[str, list[Examples]] = defaultdict(list)
    for number, this in enumerate(ROUNDS):
        scenes = round(scale * this.scenes)
        log(f"Round {number + 1} of {len(ROUNDS)}: drawing {scenes:,} scenes")
        jobs = [
            _Job(stored, fitted, (number, start), min(SCENES_A_JOB, scenes - start), this)
            for start in range(0, scenes, SCENES_A_JOB)
        ]
        for _, gathered in sorted(run_jobs(_gather, jobs), key=lambda done: done[0]):
            for name, part in gathered.items():
                examples[name].append(part)
        for name, steps in this.steps.items():
            examples[name] = [joined(examples[name])]
            log(f"Fitting the judge {name!r} to {len(examples[name][0]['truths']):,} examples")
            start = fitted[name] if this.is_refinement else None
            solver = _solver(max(round(scale * steps), MIN_STEPS), this.is_refinement)
            definition = _net(name, {}).definition
            fitted[name] = fit_examples(definition, solver, examples[name][0], BATCHES[name], start)
    return {name: _net(name, fitted[name]) for name in LABELS}


def _solver(steps: int, is_refinement: bool) -> Message:
    solver = parse_text("Solver", bundled("prototxt/judge_solver.prototxt").read_bytes())
    solver.max_iter = steps
    solver.base_lr *= REFINING_RATE if is_refinement else 1
    return solver


def _net(name: str, weights: Weights) -> Net:
    return Net(name, LABELS[name], read_net(bundled(f"prototxt/judge_{name}.prototxt")), weights)


def _gather(job: _Job) -> dict[str, Examples]:
    learning, reserved = _loaded(job.material)
    material = reserved if job.round.is_calibration else learning
    random = np.random.default_rng(job.seed)
    judges = {name: judge_of(_net(name, weights)) for name, weights in job.fitted.items()}
    lessons = Lessons(judges, random)
    for _ in range(job.scenes):
        kind, scene = material.draw(random, job.round.diet.shares)
        job.round.lesson(lessons, scene, job.round.diet.weights.get(kind, 1))
    return {name: joined(parts) for name, parts in lessons.gathered.items()}


@lru_cache(maxsize=1)
def _loaded(path: Path) -> tuple[Material, Material]:
    return pickle.loads(path.read_bytes()).parted()
