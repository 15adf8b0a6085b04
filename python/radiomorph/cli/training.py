"""The commands that train and score. They import late, so that ``fuse`` starts quickly."""

import argparse
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radiomorph.cli.options import PLOTS, add_model_option, add_overwrite_option, add_plot_option
from radiomorph.core.atomic import new_folder, require_unused
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import CLASSES, FOUR_CLASSES
from radiomorph.core.progress import say_on_stderr
from radiomorph.models.model import load_model, require_vote
from radiomorph.models.preparation import PUBLISHED
from radiomorph.read.tables import read_position_lists

if TYPE_CHECKING:
    from radiomorph.data.sources import Source
    from radiomorph.training.recipes import Recipe
    from radiomorph.training.run import TrainingOptions


def add_commands(commands: Any) -> None:
    data, machine, recipe = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    data.add_argument(
        "--data",
        type=Path,
        action="append",
        help="class folders, a zip of them, or a CSV of files and labels; may be repeated "
        "(default: download RadioGalaxyDataset)",
    )
    data.add_argument("--work", type=Path, default=Path("data"), help="where files are built")
    machine.add_argument("--engine", choices=("caffe", "torch"))
    machine.add_argument("--gpus", help="such as 0,1 or all (default: the CPU)")
    machine.add_argument("--precision", choices=("auto", "float32", "bfloat16"), default="auto")
    machine.add_argument("--lmdb", action="store_true", help="make the torch engine read LMDBs")
    machine.add_argument("--torchrun", default="", metavar="FLAGS", help="for several machines")
    recipe.add_argument("--preset", help="paper, quick, best, check or resnet")
    recipe.add_argument("--epochs", type=float, help="for each pair, in place of the preset's")
    recipe.add_argument("--images-per-class", type=int, help="in place of the preset's")
    recipe.add_argument("--seed", type=int, help="of the split, the views and the weights")
    recipe.add_argument(
        "--holdout",
        type=Path,
        action="append",
        default=[],
        help="a list of positions to keep out of training, or a folder of such lists",
    )

    def add(name: str, run: Any, about: str, *parents: argparse.ArgumentParser) -> Any:
        parser = commands.add_parser(name, help=about, description=about, parents=parents)
        parser.set_defaults(run=run)
        return parser

    for name, about, default, share in (
        ("train-all", "train the paper's three nets", "paper", 0.2),
        ("train", "train the four-class model of classify", "resnet", 0),
    ):
        train = add(name, _train, about, data, recipe, machine)
        train.add_argument("--validation", type=float, default=share, help="share to score on")
        train.add_argument("--output", type=Path, metavar="DIR", help="a new folder for the model")
        train.add_argument(
            "--extra-data",
            type=Path,
            action="append",
            default=[],
            help="as --data, but never scored",
        )
        train.set_defaults(default_preset=default)

    judges = add("train-association", _train_association, "train the grouping of pieces", data)
    judges.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder")
    judges.add_argument("--surveys", type=Path, metavar="DIR", help="real groups and real noise")
    judges.add_argument("--scale", type=float, default=1, help="multiplies the scenes and steps")
    judges.add_argument("--holdout", type=Path, action="append", default=[], help="as for train")

    cross = add("cross-validate", _cross_validate, "score a preset by folds", data, recipe, machine)
    cross.set_defaults(default_preset="paper")
    cross.add_argument("--folds", type=int, default=5)
    cross.add_argument("--raw", type=Path, help="also score raw FITS of the same sources")

    evaluate = add("evaluate", _evaluate, "score a model on labelled sources", data)
    add_model_option(evaluate)
    add_plot_option(evaluate)
    add_overwrite_option(evaluate)
    evaluate.add_argument(
        "--results",
        type=Path,
        metavar="FILE",
        help="score a survey's output against --data, a list",
    )
    evaluate.add_argument("--only", type=Path, metavar="LIST", help="score these positions only")
    evaluate.add_argument(
        "--as-published", action="store_true", help="prepare images as the published tool does"
    )

    reproduce = add("reproduce", _reproduce, "redo the paper's tables and figures", data, machine)
    reproduce.add_argument("--raw", type=Path, help="labelled raw FIRST cutouts, to test clipping")
    reproduce.add_argument("--schedule", choices=("short", "full"), default="short")

    check = add("check-caffe", _check_caffe, "prove training and fusion on your Caffe")
    check.add_argument("--gpus", help="such as 0,1 or all (default: the CPU)")
    add("install-caffe", _install_caffe, "install a private Caffe, unless you have one")


def _sources(options: argparse.Namespace, labels: Sequence[str] | None = CLASSES) -> list[Source]:
    from radiomorph.data.sources import download_dataset, list_sources

    paths = options.data or [download_dataset(options.work, say_on_stderr)]
    return [source for path in paths for source in list_sources(path, labels)]


def _recipe(options: argparse.Namespace) -> Recipe:
    from radiomorph.training.recipes import preset

    given = {name: getattr(options, name) for name in ("epochs", "images_per_class", "seed")}
    chosen = preset(options.preset or options.default_preset)
    return replace(chosen, **{k: v for k, v in given.items() if v is not None})


def _workshop(options: argparse.Namespace, default_engine: str) -> TrainingOptions:
    from radiomorph.training.run import TrainingOptions

    torchrun = tuple(shlex.split(options.torchrun))
    engine = options.engine or default_engine
    return TrainingOptions(
        options.work, engine, options.gpus, options.precision, options.lmdb, torchrun
    )


def _train(options: argparse.Namespace) -> None:
    from radiomorph.data.sources import list_sources
    from radiomorph.training.finetune import classes_in
    from radiomorph.training.pipeline import train

    if options.output:
        require_unused(options.output)
    recipe, holdout = _recipe(options), read_position_lists(options.holdout)
    workshop = _workshop(options, "torch" if recipe.mode == "ensemble" else "caffe")
    workshop.program(recipe)  # so that a bad engine is refused before any download
    sources = _sources(options, None if recipe.mode == "ensemble" else recipe.labels)
    if recipe.mode == "ensemble":
        recipe = recipe.for_classes(classes_in(sources))
    extra = [source for path in options.extra_data for source in list_sources(path, recipe.labels)]
    run = train(recipe, sources, holdout, options.validation, workshop, extra=extra)
    if options.output:
        with new_folder(options.output) as draft:
            shutil.copytree(run.model, draft, dirs_exist_ok=True)
    print(run.report)
    model = shlex.quote(str(options.output or run.model))
    command = "classify --model" if recipe.mode == "ensemble" else "fuse --models"
    print(f"To use it: radiomorph {command} {model} IMAGE...")


def _train_association(options: argparse.Namespace) -> None:
    from radiomorph.training.association import train_association

    require_unused(options.output)
    sources, holdout = _sources(options, FOUR_CLASSES), read_position_lists(options.holdout)
    train_association(sources, holdout, options.surveys, options.output, options.scale)
    print(f"Wrote {options.output}")


def _cross_validate(options: argparse.Namespace) -> None:
    from radiomorph.data.sources import list_sources
    from radiomorph.training.pipeline import cross_validate, pooled, schedule_of
    from radiomorph.training.raw_check import compare_with_raw

    recipe, holdout = _recipe(options), read_position_lists(options.holdout)
    raw = list_sources(options.raw) if options.raw else []
    workshop = _workshop(options, "torch" if recipe.mode == "ensemble" else "caffe")
    runs = cross_validate(
        recipe, _sources(options, recipe.labels), holdout, options.folds, workshop
    )
    print(f"{schedule_of(recipe)}, in {len(runs)} folds: {pooled(runs)}")
    if recipe.mode == "pairs":
        print(f"\n{pooled(runs).vote_rates()}")
    if raw:
        print(f"\n{compare_with_raw(runs, raw)}")


def _evaluate(options: argparse.Namespace) -> int:
    from radiomorph.data.split import listed_sources
    from radiomorph.results.guard import Guard
    from radiomorph.scoring.evaluate import evaluate

    if options.results:
        return _evaluate_result(options)
    guard = Guard(options.data or (), options.overwrite)
    if options.plot:
        guard.check(options.plot, PLOTS)
    model = load_model(options.model)
    if options.as_published:
        require_vote(model)
        model = replace(model, preparation=PUBLISHED)
    sources = _sources(options, sorted({*model.labels, *FOUR_CLASSES}))
    if options.only:
        sources = list(listed_sources(sources, options.only).values())
    evaluation = evaluate(model, sources, say_on_stderr)
    print(evaluation)
    if options.plot:
        from radiomorph.cli.plots import plot_evaluation

        plot_evaluation(evaluation, options.plot, guard)
    return int(len(evaluation.sources) < sum(source.label in model.labels for source in sources))


def _evaluate_result(options: argparse.Namespace) -> int:
    from radiomorph.scoring.catalogues import score_result

    if len(options.data or ()) != 1 or options.plot or options.only or options.as_published:
        raise RadiomorphError("--results goes with one --data, a list of ra, dec and label, alone.")
    scores, unmatched = score_result(options.results, options.data[0])
    print(f"{scores}\n\n{unmatched} of the listed sources have no galaxy, and count as wrong.")
    return 0


def _reproduce(options: argparse.Namespace) -> None:
    from radiomorph.data.sources import list_sources
    from radiomorph.reproduction.report import reproduce

    workshop = _workshop(options, "torch")
    raw = list_sources(options.raw) if options.raw else []
    print(f"Wrote {reproduce(_sources(options), raw, options.schedule, workshop)}")


def _check_caffe(options: argparse.Namespace) -> None:
    from radiomorph.training.check import check_caffe

    scratch = Path(tempfile.mkdtemp(prefix="radiomorph-check-"))
    try:
        print(check_caffe(scratch, options.gpus))
    except RadiomorphError as error:
        raise RadiomorphError(f"{error} The check's files are kept in {scratch}.") from error
    shutil.rmtree(scratch)


def _install_caffe(_: argparse.Namespace) -> None:
    from radiomorph.models.caffe.install import install_private_caffe
    from radiomorph.models.caffe.locate import find_caffe, find_program, private_prefix

    if find_program() is None:
        print(f"Installing BVLC Caffe (CPU, 1.6 GB) in {private_prefix()}", flush=True)
        install_private_caffe()
    caffe = find_caffe()
    print(f"Using {caffe} at {caffe.program}")
