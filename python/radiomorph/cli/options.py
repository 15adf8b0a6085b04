"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import Any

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


def add_beam_option(parser: argparse.ArgumentParser, with_pixel_size: bool = False) -> None:
    parser.add_argument("--beam", help="FWHM in arcsec, or a survey's name (default: the header's)")
    if with_pixel_size:
        parser.add_argument("--pixel-size", metavar="ARCSEC", help="for files that do not say")


def add_hosts_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hosts", type=Path, metavar="FILE", help="an optical or infrared list")


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an output even if it was edited"
    )


def add_plot_option(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    settings: dict[str, Any] = {"nargs": "?", "const": Path(default)} if default else {}
    about = "draw it, as .png, .pdf or .svg" + (f" (default: {default})" if default else "")
    parser.add_argument("--plot", type=Path, metavar="FILE", help=about, **settings)


def chosen(options: argparse.Namespace, names: str) -> dict[str, Any]:
    """Some options, as keywords of the same names."""
    return {name: getattr(options, name) for name in names.split()}
