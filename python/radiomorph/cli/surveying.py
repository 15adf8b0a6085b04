"""The commands for whole surveys: survey and fetch."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from radiomorph.cli.options import add_cores_option, add_model_option
from radiomorph.core.progress import say_on_stderr


def add_commands(commands: Any) -> None:
    survey = commands.add_parser("survey", help="classify the sources of whole mosaics")
    survey.add_argument("mosaics", nargs="+", type=Path, metavar="MOSAIC", help="FITS, or a folder")
    survey.add_argument(
        "--catalogue", "--catalog", type=Path, metavar="FILE", help="default: find the sources"
    )
    survey.add_argument(
        "--output", "-o", type=Path, required=True, help=".fits, .vot, .ecsv, .csv or .parquet"
    )
    survey.add_argument("--beam", help="FWHM in arcsec, or a survey's name (default: the header's)")
    survey.add_argument("--prior", help="equal, or such as Compact=0.95 (default: estimated)")
    survey.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    add_model_option(survey)
    add_cores_option(survey)
    survey.set_defaults(run=_survey)

    fetch = commands.add_parser("fetch", help="download FIRST cutouts")
    fetch.add_argument("targets", type=Path, metavar="LIST", help="of positions or of names")
    fetch.add_argument("--output", "-o", type=Path, default=Path("cutouts"), metavar="DIR")
    fetch.add_argument("--server", metavar="URL", help="a mirror of the FIRST cutout server")
    fetch.add_argument("--pause", type=float, default=1.0, help="seconds between requests")
    fetch.set_defaults(run=_fetch)


def _survey(options: argparse.Namespace) -> int:
    from radiomorph.galaxies.screening import ERROR
    from radiomorph.surveys.run import outputs_of, survey

    settings = {
        name: getattr(options, name) for name in ("model", "beam", "prior", "cores", "scheduler")
    }
    result = survey(
        options.mosaics, options.catalogue, options.output, **settings, say=say_on_stderr
    )
    statuses = Counter(result.rows["status"].tolist())
    for title, counts in (
        ("rows", statuses),
        ("galaxies", Counter(result.galaxies["label"].tolist())),
    ):
        census = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
        print(f"{counts.total():,} {title}" + (f": {census}" if census else ""))
    print(f"Mix of classes: {result.rows.meta['prior']}")
    print(f"Wrote {', '.join(map(str, outputs_of(options.output)))}")
    if statuses[ERROR]:
        print("radiomorph: part of a mosaic is damaged. Copy it again.", file=sys.stderr)
    return int(statuses[ERROR] > 0)


def _fetch(options: argparse.Namespace) -> int:
    from radiomorph.data.fetch import fetch

    table = fetch(options.targets, options.output, options.server, options.pause, say_on_stderr)
    failed = sum(map(bool, table["error"]))
    print(f"{len(table) - failed:,} of {len(table):,} cutouts are in {options.output}")
    return int(failed > 0)
