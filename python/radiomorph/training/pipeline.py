"""Training from end to end: sample, split, solve, and score on sources that no net saw."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.data.sample import Sample, Source, load_sample
from radiomorph.data.split import split, without_holdout
from radiomorph.models.model import Model, load_model
from radiomorph.predict.vote import Verdict
from radiomorph.read.tables import Position
from radiomorph.scoring.evaluate import scores_of, verdicts
from radiomorph.scoring.metrics import Scores
from radiomorph.training.databases import RECORD_BYTES
from radiomorph.training.ensemble import CROSS_VALIDATION, fit_ensemble
from radiomorph.training.progress import image_passes, opening_estimate
from radiomorph.training.recipes import PRESETS, Recipe
from radiomorph.training.run import Workshop, fit
from radiomorph.training.stages import stages_of
from radiomorph.write.spreadsheet import as_csv

VALIDATION_SHARE = 0.2  # ours; the paper kept back 30% of a smaller sample


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, its unseen sources, and its answer for each of them."""

    folder: Path
    validation: tuple[Source, ...]
    answers: tuple[Verdict | None, ...]
    report: str
    labels: tuple[str, ...]

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def scores(self) -> Scores:
        return scores_of(self.validation, self.answers, self.labels)


def train(
    recipe: Recipe,
    sources: Sequence[Source],
    holdout: Sequence[Position] = (),
    validation: float = VALIDATION_SHARE,
    workshop: Workshop | None = None,
    initial: Model | None = None,
) -> Run:
    """Train a model, perhaps from an ``initial`` one, and score it on a share of the sources.

    Sources within 135″ of a ``holdout`` position are neither trained on nor scored.
    """
    if not 0 <= validation < 1:
        raise RadiomorphError(f"{validation} is not a share of the sources. Give 0 to under 1.")
    workshop = workshop or Workshop()
    sample = _begin(recipe, sources, holdout, workshop)
    return train_on(recipe, *split(sample, 0, validation, recipe.seed), workshop, initial)


def cross_validate(
    recipe: Recipe,
    sources: Sequence[Source],
    holdout: Sequence[Position],
    folds: int,
    workshop: Workshop,
) -> list[Run]:
    """One run for each fold. Every source is unseen in exactly one."""
    if not 2 <= folds <= 20:
        raise RadiomorphError(f"cannot make {folds} folds. Give 2 to 20.")
    workshop.say(f"Each of {folds} folds costs the following.")
    sample = _begin(recipe, sources, holdout, workshop)
    return [
        train_on(recipe, *split(sample, fold / folds, (fold + 1) / folds, recipe.seed), workshop)
        for fold in range(folds)
    ]


def pooled(runs: Sequence[Run]) -> Scores:
    sources = [source for run in runs for source in run.validation]
    return scores_of(sources, [answer for run in runs for answer in run.answers], runs[0].labels)


def train_on(
    recipe: Recipe,
    training: Sample,
    validation: Sample,
    workshop: Workshop,
    initial: Model | None = None,
) -> Run:
    """Train on sources that are already split, and write the run's report."""
    census = _census(training, recipe)
    workshop.say(f"Training on {census}. Kept back: {_census(validation, recipe)}.")
    if recipe.folds:
        folder = fit_ensemble(recipe, training, workshop, initial)
    elif initial:
        raise RadiomorphError("only a recipe with folds can start from a model. Give it some.")
    else:
        folder = fit(recipe, training, validation, workshop)
    model = load_model(folder / "model")
    answers = verdicts(model, validation.sources)
    rows: list[list[object]] = [[s.name, s.label, "training", "", ""] for s in training.sources]
    for source, answer in zip(validation.sources, answers, strict=True):
        said = [answer.label, answer.confidence] if answer else ["", ""]
        rows.append([source.name, source.label, "validation", *said])
    write_file(
        folder / "sources.csv", as_csv(["file", "label", "side", "answer", "confidence"], rows)
    )
    start = f"model {initial.checksum[:12]}" if initial else "random weights"
    report = f"{schedule_of(recipe)}, by {model.training['program']}, from {start}.\n"
    report += f"Trained on {census}.\n\n"
    if recipe.folds:
        report += (folder / CROSS_VALIDATION).read_text() + "\n"
    if answers:
        scores = scores_of(validation.sources, answers, recipe.labels)
        write_file(folder / "metrics.json", json.dumps(scores.summary(), indent=2) + "\n")
        report += f"The whole model on sources that no net saw: {scores}\n"
        report += "" if recipe.folds else f"\n{scores.vote_rates()}\n"
    elif not recipe.folds:
        report += "No sources were kept back, so there are no scores.\n"
    write_file(folder / "report.txt", report)
    return Run(folder, validation.sources, tuple(answers), report, recipe.labels)


def schedule_of(recipe: Recipe) -> str:
    passes, full = image_passes(recipe), image_passes(PRESETS.get(recipe.name, recipe))
    shortened = f" (shortened from {full:,})" if passes < full else ""
    return f"Preset {recipe.name}, {passes:,} image passes{shortened}"


def _begin(
    recipe: Recipe, sources: Sequence[Source], holdout: Sequence[Position], workshop: Workshop
) -> Sample:
    """Say what the run will cost, then read the sources that it may use."""
    stages = stages_of(recipe)
    workshop.say(opening_estimate(recipe, workshop.program(recipe)))
    if workshop.uses_lmdb and not recipe.folds:
        records = recipe.batch * sum(min(stage.iterations, stage.epoch) for stage in stages)
        workshop.say(f"Its LMDBs take {records * RECORD_BYTES / 1e9:.1f} GB in {workshop.work}.")
    sample = load_sample(sources, recipe.preparation, workshop.say)
    if (floor := sample.preparation.floor) != recipe.preparation.floor:
        workshop.say(f"Raw FITS will be clipped as these PNGs were: floor = {floor}.")
    allowed = without_holdout(sample, holdout)
    if holdout:
        workshop.say(f"Held out: {len(sample.sources) - len(allowed.sources)} sources.")
    return allowed


def _census(sample: Sample, recipe: Recipe) -> str:
    classes = ", ".join(f"{label} {count}" for label, count in sample.counts(recipe.labels).items())
    return f"{len(sample.sources)} sources ({classes})"
