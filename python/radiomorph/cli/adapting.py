"""The commands that learn from the user's own labels: finetune and serve."""

import argparse
from pathlib import Path
from typing import Any

from radiomorph.cli.options import add_beam_option, add_model_option, chosen
from radiomorph.core.errors import needing_extra
from radiomorph.core.progress import say_on_stderr
from radiomorph.models.model import CLASSIFIER


def add_commands(commands: Any) -> None:
    tune = commands.add_parser("finetune", help="adapt a model to your survey or your classes")
    tune.add_argument("--from", dest="initial", default=CLASSIFIER, metavar="MODEL")
    tune.add_argument(
        "--data", type=Path, required=True, help="class folders, a zip of them, or a CSV"
    )
    tune.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder")
    add_beam_option(tune)
    classes = tune.add_mutually_exclusive_group()
    for flag, keeps, about in (
        ("--keep-classes", True, "keep the model's classes that the data lack"),
        ("--only-these-classes", False, "drop them"),
    ):
        classes.add_argument(
            flag, dest="keep_classes", action="store_const", const=keeps, help=about
        )
    tune.add_argument("--validation", type=float, default=0.25, help="share to hold out")
    tune.add_argument("--seed", type=int, default=0)
    tune.add_argument("--gpus", help="such as 0,1 or all (default: the CPU)")
    tune.set_defaults(run=_finetune)

    serve = commands.add_parser("serve", help="start the web page and its JSON API")
    serve.add_argument("--host", default="127.0.0.1", help="any other address needs a token")
    serve.add_argument("--port", type=int, default=8000, help="0 takes any that is free")
    serve.add_argument("--store", type=Path, default=Path("radiomorph-store"), metavar="DIR")
    serve.add_argument("--queue", type=Path, metavar="FILE", help="a survey's output, to review")
    serve.add_argument(
        "--held-out", type=Path, metavar="LABELLED", help="sources that new models are judged on"
    )
    add_model_option(serve)
    serve.set_defaults(run=_serve, model=None)
    for parser in (tune, serve):
        parser.add_argument(
            "--engine", choices=("torch", "caffe"), default="torch", help="to train"
        )


def _finetune(options: argparse.Namespace) -> None:
    from radiomorph.training.finetune import finetune

    settings = chosen(options, "beam keep_classes validation seed engine gpus")
    print(finetune(options.initial, options.data, options.output, **settings, say=say_on_stderr))
    print(f"Wrote {options.output}. Give it as --model to classify, survey or serve.")


def _serve(options: argparse.Namespace) -> None:
    with needing_extra("serve"):
        from radiomorph.service.server import serve
    serve(options.store, **chosen(options, "host port model queue held_out engine"))
