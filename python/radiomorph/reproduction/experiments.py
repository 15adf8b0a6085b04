"""The training runs behind the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radiomorph.core.resources import bundled
from radiomorph.data.augment import Jitter, draw_views, plain_views, render
from radiomorph.data.sample import Sample, load_cutouts
from radiomorph.data.sources import Source
from radiomorph.data.split import listed_sources, split, without_holdout
from radiomorph.models.engines import open_engine
from radiomorph.models.model import Net
from radiomorph.models.preparation import Preparation
from radiomorph.models.schema import copy_of
from radiomorph.read.tables import read_position_lists
from radiomorph.training.pipeline import Run, train_on
from radiomorph.training.progress import image_passes, opening_estimate
from radiomorph.training.recipes import PAPER, QUICK, Recipe
from radiomorph.training.run import TrainingOptions, snapshot_nets
from radiomorph.training.stages import stages_of

VALIDATION_LIST = bundled("data/holdout/paper-validation.csv")
SAMPLE_LIST = bundled("data/paper-sample.csv")
RAW_VALIDATION_SHARE = 0.3  # the paper's
LEAKED_VIEWS_PER_CLASS = 200
NEW_TURN = 2**-0.5  # of a circle: irrational, so that no view repeats one that training saw

CLIPPINGS = {
    "3σ": Preparation(),
    "2σ": Preparation(sigma=2.0),
    "5σ": Preparation(sigma=5.0),
    "none": Preparation(floor="none"),
}

# The paper's solver is still near chance after the few hundred iterations that a CPU can give
# each of some thirty nets. So short schedules compare with this: the paper's augmentation and
# independent pairs, but Adam, scaled fillers, light dropout and factored wide layers.
STAND_IN = replace(
    QUICK, name="stand-in", jitter=Jitter(), three_class_epochs=0, epochs=1, images_per_class=7_000
)


@dataclass(frozen=True)
class Schedule:
    comparisons: Recipe  # for every table and figure
    paper: Recipe | None  # the paper's own solver, where the comparisons use another


SCHEDULES = {
    "full": Schedule(PAPER, None),
    "short": Schedule(STAND_IN, replace(PAPER, epochs=1)),
}


@dataclass(frozen=True)
class Moment:
    """One net at one snapshot, with its accuracy on two kinds of test image."""

    iteration: int
    conv1: np.ndarray  # the activations for one validation source
    leaked: np.ndarray  # right or wrong on new turns of the training sources, as the paper tested
    unseen: np.ndarray  # right or wrong on the validation sources


@dataclass(frozen=True)
class Experiments:
    schedule: Schedule
    paper_sample: Sample
    validation: Sample
    validation_lines: tuple[int, ...]  # of each source in the paper's list
    runs: dict[str, Run]
    sizes: dict[str, int]  # of each run's training sample
    moments: dict[str, list[Moment]]


def run_experiments(
    sources: Sequence[Source], raw: Sequence[Source], schedule: Schedule, workshop: TrainingOptions
) -> Experiments:
    recipe = schedule.comparisons
    holdout = read_position_lists([VALIDATION_LIST.parent])

    def sample_of(chosen: Sequence[Source], preparation: Preparation = PAPER.preparation) -> Sample:
        return load_cutouts(chosen, preparation, workshop.say)

    listed = listed_sources(sources, VALIDATION_LIST)
    validation = sample_of(list(listed.values()))
    line_of = {source.name: line for line, source in listed.items()}
    whole = without_holdout(sample_of(sources), holdout)
    paper = without_holdout(sample_of(list(listed_sources(sources, SAMPLE_LIST).values())), holdout)
    one_net = replace(recipe, three_class_epochs=recipe.epochs, epochs=0)
    plan = {
        "paper sample": (recipe, paper, validation),
        "whole set": (recipe, whole, validation),
        "50%": (recipe, split(paper, 0, 0.5, recipe.seed)[1], validation),
        "25%": (recipe, split(paper, 0, 0.25, recipe.seed)[1], validation),
        "three-class": (one_net, paper, validation),
        "InfoGain": (replace(one_net, infogain=True), paper, validation),
    }
    for name, preparation in CLIPPINGS.items() if raw else ():
        sides = split(sample_of(raw, preparation), 0, RAW_VALIDATION_SHARE, recipe.seed)
        plan[name] = (replace(recipe, preparation=preparation), *sides)
    if schedule.paper:
        plan["paper solver"] = (schedule.paper, paper, validation)

    passes = sum(image_passes(each) for each, _, _ in plan.values())
    workshop.say(f"{len(plan)} runs, {passes:,} image passes in all. The first:")
    workshop.say(opening_estimate(recipe, workshop.program(recipe)))
    runs = {}
    for number, (name, job) in enumerate(plan.items(), start=1):
        workshop.say(f"\nRun {number} of {len(plan)}: {name}")
        runs[name] = train_on(*job, replace(workshop, keep_snapshots=name == "paper sample"))
    return Experiments(
        schedule,
        paper,
        validation,
        tuple(line_of[source.name] for source in validation.sources),
        runs,
        {name: len(training.sources) for name, (_, training, _) in plan.items()},
        _moments(recipe, runs["paper sample"], paper, validation),
    )


def _moments(
    recipe: Recipe, run: Run, training: Sample, validation: Sample
) -> dict[str, list[Moment]]:
    size, field = training.preparation.size, training.preparation.field
    leaked = draw_views(training.labels, LEAKED_VIEWS_PER_CLASS, Jitter(), size, field, 0, NEW_TURN)
    tests = [(training, leaked), (validation, plain_views(len(validation.sources), size, field))]
    moments: dict[str, list[Moment]] = {}
    for stage in stages_of(recipe):
        batches = []
        for sample, views in tests:
            views = views[np.isin(sample.labels[views["source"]], stage.labels)]
            pixels = np.array(
                [render(sample.fields[view["source"]], view, sample.preparation) for view in views]
            )
            batches.append((pixels, sample.labels[views["source"]]))
        for iteration, net in snapshot_nets(recipe, run.folder, stage):
            with open_engine("openvino", [net]) as forward:
                right = [
                    np.array(net.labels)[forward(pixels)[0].argmax(axis=1)] == labels
                    for pixels, labels in batches
                ]
            conv1 = _first_activations(net, batches[1][0][0])
            moments.setdefault(stage.name, []).append(Moment(iteration, conv1, *right))
    return moments


def _first_activations(net: Net, pixels: np.ndarray) -> np.ndarray:
    first_layers = copy_of(net.definition)
    del first_layers.layer[2:]  # conv1 and its ReLU
    with open_engine("openvino", [replace(net, definition=first_layers)]) as forward:
        return forward(pixels[None])[0][0]
