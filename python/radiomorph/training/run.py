"""One run of a recipe, from split sources to a model, in a folder named for its settings."""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from radiomorph import __version__
from radiomorph.core.atomic import locked, write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import CLASSES
from radiomorph.core.progress import Log, say_on_stderr
from radiomorph.core.resources import bundled
from radiomorph.core.workers import thread_limits
from radiomorph.data.sample import Sample, joined
from radiomorph.data.split import listed_sample
from radiomorph.data.statements import LIKELIHOODS
from radiomorph.models.batch_norm import folded
from radiomorph.models.caffemodel import Weights, encode_weights, fill_blob, read_weights
from radiomorph.models.model import Calibration, Model, Net, save_model
from radiomorph.models.schema import as_text, message
from radiomorph.training import stages as plans
from radiomorph.training.image_set import ImageSet
from radiomorph.training.progress import Progress
from radiomorph.training.recipes import Recipe
from radiomorph.training.snapshots import PREFIX, saved_iterations, snapshot_paths
from radiomorph.training.solve import INITIAL_WEIGHTS, SOLVER, solve
from radiomorph.training.solvers import SolverProgram, solver_program
from radiomorph.training.stages import Stage


@dataclass(frozen=True)
class TrainingOptions:
    """Where, and on what, a recipe is run."""

    work: Path = Path("data")
    engine: str = "caffe"
    gpus: str | None = None  # "0,1" or "all"
    precision: str = "auto"  # of the torch engine: auto, float32 or bfloat16
    lmdb: bool = False  # make the torch engine read LMDBs, as Caffe must
    torchrun: tuple[str, ...] = ()  # torchrun's flags, for several machines
    keep_snapshots: bool = False
    say: Log = say_on_stderr
    threads: int = 0  # of the solver; 0 is one for each core
    stop: threading.Event | None = None  # Ctrl-C, for a run that is not in the main thread

    def program(self, recipe: Recipe) -> SolverProgram:
        if self.engine == "caffe" and plans.solver_template(recipe).type == "Muon":
            raise RadiomorphError(f"Caffe lacks the solver of {recipe.name!r}. Add ENGINE=torch.")
        found = solver_program(self.engine, self.gpus, recipe.batch, self.precision, self.torchrun)
        limits = thread_limits(self.threads) if self.threads else {}
        return replace(found, environment={**found.environment, **limits})

    @property
    def uses_lmdb(self) -> bool:
        return self.lmdb or self.engine == "caffe"


def fit(
    recipe: Recipe,
    training: Sample,
    validation: Sample,
    workshop: TrainingOptions,
    initial: Weights | None = None,
    extras: Sequence[Sample] = (),
) -> Path:
    """Solve whatever is not yet solved. Returns the run's folder, which then holds ``model/``."""
    for label, count in training.counts(recipe.labels).items():
        if not count:
            raise RadiomorphError(
                f"no {label} source is left to train on. Add some: each class needs its own."
            )
    program = workshop.program(recipe)
    root, everything = workshop.work / "sets", joined([training, *extras], training.preparation)
    sets = {"TRAIN": ImageSet.augmented(everything, recipe, root)}
    sets["TEST"] = ImageSet.plain(validation, root)
    finishing = sets
    if recipe.finish_on:
        listed = listed_sample(training, bundled(recipe.finish_on))
        finishing = sets | {"TRAIN": ImageSet.augmented(listed, recipe, root)}
    stages = plans.stages_of(recipe)
    described = asdict(recipe) | {"preparation": asdict(training.preparation)}
    settings = {
        "recipe": described,
        "engine": workshop.engine,
        "precision": workshop.precision,
        "lmdb": workshop.uses_lmdb,
        **({"keep_snapshots": True} if workshop.keep_snapshots else {}),
        **({"initial": _digest(initial)} if initial else {}),
        "sets": {phase: images.folder.name for phase, images in sets.items()},
        "finishing": finishing["TRAIN"].folder.name,
        "net": as_text(plans.solved_net(recipe, 2)),
        "solvers": [as_text(plans.solver_settings(recipe, stage, 0, False)) for stage in stages],
    }
    text = json.dumps(settings, indent=2)
    key = hashlib.sha256(text.encode()).hexdigest()[:12]
    folder = workshop.work / "runs" / f"{recipe.name}-{key}"
    with locked(folder):
        if (folder / "model").exists():
            workshop.say(f"{folder} is already trained.")
            return folder
        workshop.say(f"Run folder: {folder}")
        write_file(folder / "settings.json", text)
        weights: dict[str, Weights] = {}
        for number, stage in enumerate(stages):
            start = _pair_from(weights[plans.THREE_CLASS], stage) if stage.warm else initial or {}
            if not stage.iterations:
                weights[stage.name] = start
                continue
            images = finishing if stage.warm else sets
            _write_stage(folder / stage.name, recipe, stage, images, start, workshop, program)
            later = sum(stage.iterations for stage in stages[number + 1 :])
            progress = Progress(stage, later, recipe.batch, workshop.say, workshop.stop)
            final = solve(
                program, folder / stage.name, stage.iterations, progress, workshop.keep_snapshots
            )
            weights[stage.name] = read_weights(final, plans.solved_net(recipe, len(stage.labels)))
        nets = tuple(_finished_net(recipe, stage, weights[stage.name]) for stage in stages[-3:])
        record = {
            "radiomorph": __version__,
            "program": program.title,
            "recipe": described | {"net": Path(recipe.net).name},
            "sources": training.counts(recipe.labels),
            "images": len(everything.sources),
        }
        model = Model(nets, training.preparation, record)
        if recipe.mode == "ensemble":
            neutral = Calibration(1.0, (0.0,) * len(recipe.outputs))
            model = replace(model, combine="cascade", calibration=neutral)
        save_model(model, folder / "model", half=bool(recipe.rank) or recipe.mode == "ensemble")
        if not workshop.keep_snapshots:
            for stage in stages:
                shutil.rmtree((folder / stage.name / PREFIX).parent, ignore_errors=True)
                (folder / stage.name / INITIAL_WEIGHTS).unlink(missing_ok=True)
    return folder


def snapshot_nets(recipe: Recipe, folder: Path, stage: Stage) -> Iterator[tuple[int, Net]]:
    """A stage's net at each snapshot of a run that kept them, with the iteration."""
    for iteration in saved_iterations(folder / stage.name):
        path = folder / stage.name / snapshot_paths(iteration)[1]
        solved = read_weights(path, plans.solved_net(recipe, len(stage.labels)))
        yield iteration, _finished_net(recipe, stage, solved)


def _digest(weights: Weights) -> str:
    content = b"".join(blob.tobytes() for blobs in weights.values() for blob in blobs)
    return hashlib.sha256(content).hexdigest()


def _finished_net(recipe: Recipe, stage: Stage, solved: Weights) -> Net:
    outputs = len(stage.labels)
    weights = folded(plans.solved_net(recipe, outputs), solved)
    return Net(stage.name, stage.labels, plans.deploy_net(recipe, outputs), weights)


def _pair_from(three_class: Weights, stage: Stage) -> Weights:
    """The three-class net, keeping only the pair's outputs."""
    last, rows = list(three_class)[-1], [CLASSES.index(label) for label in stage.labels]
    return three_class | {last: [blob[rows] for blob in three_class[last]]}


def _write_stage(
    folder: Path,
    recipe: Recipe,
    stage: Stage,
    sets: dict[str, ImageSet],
    start: Weights,
    workshop: TrainingOptions,
    program: SolverProgram,
) -> None:
    """The records, prototxts and starting weights of one stage."""
    sources, test_iterations = {}, 0
    for phase, images in sets.items():
        numbers = images.numbers(
            stage, stage.iterations * recipe.batch if phase == "TRAIN" else None
        )
        if not len(numbers):
            continue
        batch = recipe.batch // program.batch_divisor
        if phase == "TEST":
            batch = plans.test_batch(len(numbers), batch)
            test_iterations = len(numbers) // batch
        with locked(images.folder):
            if workshop.uses_lmdb:
                path = images.lmdb(stage, numbers, workshop.say)
            else:
                path = images.unrendered(stage, numbers)
        sources[phase] = os.path.relpath(path.resolve(), folder.resolve()), batch
    solver = plans.solver_settings(recipe, stage, test_iterations, bool(program.gpus))
    write_file(folder / SOLVER, as_text(solver))
    net = plans.training_net(recipe, stage, sources, program.infogain_takes_logits)
    write_file(folder / plans.TRAIN_NET, as_text(net))
    if start:
        net = plans.solved_net(recipe, len(stage.labels))
        write_file(folder / INITIAL_WEIGHTS, encode_weights(net, start))
    if recipe.infogain or recipe.separate_questions:
        rarity = 1 / np.array(list(sets["TRAIN"].sample.counts().values()))
        matrix = np.diag(rarity / rarity.mean()) if recipe.infogain else [*LIKELIHOODS.values()]
        blob = fill_blob(message("Blob"), np.array(matrix)[None, None])
        write_file(folder / plans.LOSS_MATRIX, blob.SerializeToString())
