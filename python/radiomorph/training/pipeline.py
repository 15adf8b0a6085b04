"""Training from end to end: sample, split, solve, and score on sources that no net saw."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.progress import Log
from radiomorph.core.resources import bundled
from radiomorph.data.extras import degraded_sample, simulated_sample
from radiomorph.data.sample import Sample, load_cutouts, load_galaxies
from radiomorph.data.sources import Source
from radiomorph.data.split import apart, listed_sample, split, without_holdout
from radiomorph.models.model import Model, load_model
from radiomorph.predict.vote import Verdict
from radiomorph.read.coordinates import Position
from radiomorph.results.spreadsheet import as_csv
from radiomorph.scoring.evaluate import scores_of, verdicts
from radiomorph.scoring.metrics import Scores
from radiomorph.training.databases import RECORD_BYTES
from radiomorph.training.ensemble import CROSS_VALIDATION, fit_ensemble
from radiomorph.training.progress import image_passes, opening_estimate
from radiomorph.training.recipes import PRESETS, Recipe
from radiomorph.training.run import TrainingOptions, fit
from radiomorph.training.stages import stages_of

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
    workshop: TrainingOptions | None = None,
    initial: Model | None = None,
    extra: Sequence[Source] = (),
) -> Run:
    """Train a model, perhaps from an ``initial`` one, and score it on a share of the sources.

    Sources within 135″ of a ``holdout`` position are neither trained on nor scored. The
    ``extra`` sources are only trained on, and only where no scored source lies near.
    """
    if not 0 <= validation < 1:
        raise RadiomorphError(f"{validation} is not a share of the sources. Give 0 to under 1.")
    workshop = workshop or TrainingOptions()
    sample = _begin(recipe, sources, holdout, workshop)
    extras = extras_for(recipe, sample, extra, holdout, workshop.say)
    return train_on(recipe, *split(sample, 0, validation, recipe.seed), workshop, initial, extras)


def cross_validate(
    recipe: Recipe,
    sources: Sequence[Source],
    holdout: Sequence[Position],
    folds: int,
    workshop: TrainingOptions,
) -> list[Run]:
    """One run for each fold. Every source is unseen in exactly one."""
    if not 2 <= folds <= 20:
        raise RadiomorphError(f"cannot make {folds} folds. Give 2 to 20.")
    workshop.say(f"Each of {folds} folds costs the following.")
    sample = _begin(recipe, sources, holdout, workshop)
    extras = extras_for(recipe, sample, (), holdout, workshop.say)
    # A recipe that finishes on a list is scored within it, under its labels.
    scored = listed_sample(sample, bundled(recipe.finish_on)) if recipe.finish_on else sample
    unseen = (split(scored, n / folds, (n + 1) / folds, recipe.seed)[1] for n in range(folds))
    return [train_on(recipe, apart(sample, fold), fold, workshop, None, extras) for fold in unseen]


def load_for(recipe: Recipe, sources: Sequence[Source], log: Log) -> Sample:
    load = load_cutouts if recipe.mode == "pairs" else load_galaxies
    return load(sources, recipe.preparation, log)


def extras_for(
    recipe: Recipe, sample: Sample, extra: Sequence[Source], holdout: Sequence[Position], log: Log
) -> list[Sample]:
    """The extra sources, degraded copies of all real ones, and simulations."""
    real = [sample]
    if extra:
        as_found = replace(recipe, preparation=sample.preparation)
        real.append(without_holdout(load_for(as_found, extra, log), holdout))
    if recipe.simulated or recipe.degraded_copies:
        log("Simulating galaxies, and fainter copies of the real ones")
    copies = [degraded_sample(part, recipe.degraded_copies, recipe.seed) for part in real]
    simulated = simulated_sample(recipe.simulated, recipe.labels, sample.preparation, recipe.seed)
    return [*real[1:], *copies, simulated]


def pooled(runs: Sequence[Run]) -> Scores:
    sources = [source for run in runs for source in run.validation]
    return scores_of(sources, [answer for run in runs for answer in run.answers], runs[0].labels)


def train_on(
    recipe: Recipe,
    training: Sample,
    validation: Sample,
    workshop: TrainingOptions,
    initial: Model | None = None,
    extras: Sequence[Sample] = (),
) -> Run:
    """Train on sources that are already split, and write the run's report."""
    census = _census(training, recipe)
    workshop.say(f"Training on {census}. Kept back: {_census(validation, recipe)}.")
    extras, is_ensemble = [apart(extra, validation) for extra in extras], recipe.mode == "ensemble"
    if is_ensemble:
        folder = fit_ensemble(recipe, training, workshop, initial, extras)
    elif initial:
        raise RadiomorphError("only an ensemble can start from a model. Set the recipe's mode.")
    else:
        folder = fit(recipe, training, validation, workshop, None, extras)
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
    if is_ensemble:
        report += (folder / CROSS_VALIDATION).read_text() + "\n"
    if answers:
        scores = scores_of(validation.sources, answers, recipe.labels)
        write_file(folder / "metrics.json", json.dumps(scores.summary(), indent=2) + "\n")
        report += f"The whole model on sources that no net saw: {scores}\n"
        report += "" if is_ensemble else f"\n{scores.vote_rates()}\n"
    elif not is_ensemble:
        report += "No sources were kept back, so there are no scores.\n"
    write_file(folder / "report.txt", report)
    return Run(folder, validation.sources, tuple(answers), report, recipe.labels)


def schedule_of(recipe: Recipe) -> str:
    passes, full = image_passes(recipe), image_passes(PRESETS.get(recipe.name, recipe))
    shortened = f" (shortened from {full:,})" if passes < full else ""
    return f"Preset {recipe.name}, {passes:,} image passes{shortened}"


def _begin(
    recipe: Recipe,
    sources: Sequence[Source],
    holdout: Sequence[Position],
    workshop: TrainingOptions,
) -> Sample:
    """Log what the run will cost, then read the sources that it may use."""
    stages = stages_of(recipe)
    workshop.say(opening_estimate(recipe, workshop.program(recipe)))
    if workshop.uses_lmdb and recipe.mode == "pairs":
        records = recipe.batch * sum(min(stage.iterations, stage.epoch) for stage in stages)
        workshop.say(f"Its LMDBs take {records * RECORD_BYTES / 1e9:.1f} GB in {workshop.work}.")
    sample = load_for(recipe, sources, workshop.say)
    if (floor := sample.preparation.floor) != recipe.preparation.floor:
        workshop.say(f"Raw FITS will be clipped as these PNGs were: floor = {floor}.")
    allowed = without_holdout(sample, holdout)
    if holdout:
        workshop.say(f"Held out: {len(sample.sources) - len(allowed.sources)} sources.")
    return allowed


def _census(sample: Sample, recipe: Recipe) -> str:
    classes = ", ".join(f"{label} {count}" for label, count in sample.counts(recipe.labels).items())
    return f"{len(sample.sources)} sources ({classes})"
