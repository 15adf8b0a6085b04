"""Options that several commands share."""

import argparse

from radiomorph.models.model import CLASSIFIER

PLOTS = (".png", ".pdf", ".svg")


def add_model_option(parser: argparse.ArgumentParser, default: str = CLASSIFIER) -> None:
    parser.add_argument(
        "--model",
        "--models",
        default=default,
        metavar="NAME_OR_DIR",
        help=f"classifier, fused, or a model's folder (default: {default})",
    )


def add_cores_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cores", type=int, help="how many to use (default: all)")
