"""The commands for whole surveys: survey, assess, simulate and fetch."""

import argparse
import sys
from pathlib import Path
from typing import Any

from radiomorph.cli.options import (
    PLOTS,
    add_beam_option,
    add_cores_option,
    add_hosts_option,
    add_model_option,
    add_overwrite_option,
    add_plot_option,
    chosen,
)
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
    for name in ("ra", "dec", "redshift"):
        survey.add_argument(f"--{name}-column", metavar="NAME", help="of the catalogue")
    grouping = survey.add_mutually_exclusive_group()
    grouping.add_argument("--group-column", metavar="NAME", help="your own associations")
    grouping.add_argument(
        "--no-grouping", dest="grouping", action="store_false", help="each island is a galaxy"
    )
    survey.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")
    add_hosts_option(survey)
    add_cores_option(survey)
    survey.set_defaults(run=_survey)

    assess = commands.add_parser("assess", help="find completeness and purity in your own mosaic")
    assess.add_argument("mosaics", nargs="+", type=Path, metavar="MOSAIC", help="FITS, or a folder")
    assess.add_argument("--data", type=Path, help="labelled cutouts to paint (default: simulated)")
    assess.add_argument("--galaxies", type=int, default=400, metavar="N", help="how many to paint")
    assess.add_argument("--seed", type=int, default=0)
    add_plot_option(assess)
    assess.set_defaults(run=_assess, plot=Path("assessment.png"))
    for parser in (survey, assess):
        parser.add_argument("--prior", help="equal, or such as Compact=0.95 (default: estimated)")
        add_beam_option(parser)
        add_model_option(parser)
        add_overwrite_option(parser)

    simulate = commands.add_parser("simulate", help="write a simulated mosaic and its truth")
    simulate.add_argument("folder", type=Path, metavar="DIR")
    simulate.add_argument("--side", type=int, default=2400, help="in pixels, three to a beam")
    simulate.add_argument("--beam", default="LoTSS", help="FWHM in arcsec, or a survey's name")
    simulate.add_argument("--density", type=float, default=1000, help="sources a square degree")
    simulate.add_argument("--seed", type=int, default=0)
    simulate.set_defaults(run=_simulate)

    fetch = commands.add_parser("fetch", help="download FIRST cutouts")
    fetch.add_argument("targets", type=Path, metavar="LIST", help="of positions or of names")
    fetch.add_argument("--output", "-o", type=Path, default=Path("cutouts"), metavar="DIR")
    fetch.add_argument("--server", metavar="URL", help="a mirror of the FIRST cutout server")
    fetch.add_argument("--pause", type=float, default=1.0, help="seconds between requests")
    fetch.set_defaults(run=_fetch)


def _survey(options: argparse.Namespace) -> int:
    from radiomorph.results.files import ResultFiles
    from radiomorph.surveys.run import survey

    settings = chosen(options, "mosaics catalogue output model beam prior hosts cores scheduler")
    settings |= chosen(options, "grouping group_column ra_column dec_column redshift_column")
    result = survey(**settings, overwrite=options.overwrite, say=say_on_stderr)
    for title, counts in zip(("rows", "galaxies"), result.census(), strict=True):
        census = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
        print(f"{counts.total():,} {title}" + (f": {census}" if census else ""))
    print(f"Mix of classes: {result.prior}")
    print(f"Wrote {', '.join(map(str, ResultFiles(options.output, is_survey=True).paths))}")
    if result.merged.has_damage:
        print("radiomorph: part of a mosaic is damaged. Copy it again.", file=sys.stderr)
    return int(result.merged.has_damage)


def _assess(options: argparse.Namespace) -> None:
    from radiomorph.cli.plots import plot_assessment
    from radiomorph.results.guard import Guard
    from radiomorph.scoring.assess import assess

    guard = Guard(list(filter(None, [options.data])), options.overwrite)
    guard.check(options.plot, PLOTS)
    settings = chosen(options, "mosaics data galaxies model beam prior seed")
    print(assessment := assess(**settings, say=say_on_stderr))
    plot_assessment(assessment, options.plot, guard)
    print(f"Wrote {options.plot}")


def _simulate(options: argparse.Namespace) -> None:
    from radiomorph.data.simulator.mosaics import FILES, write_mosaic
    from radiomorph.read.beams import given_beam

    beam = given_beam(options.beam)
    assert beam
    write_mosaic(options.folder, options.side, beam, options.density, abs(options.seed))
    print(f"Wrote {', '.join(FILES)} in {options.folder}")


def _fetch(options: argparse.Namespace) -> int:
    from radiomorph.data.fetch import fetch

    table = fetch(options.targets, options.output, options.server, options.pause, say_on_stderr)
    failed = sum(map(bool, table["error"]))
    print(f"{len(table) - failed:,} of {len(table):,} cutouts are in {options.output}")
    return int(failed > 0)
