"""The commands for cutouts: classify and similar."""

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
from radiomorph.core.statuses import BEAM_GUESSED
from radiomorph.models.engines import ENGINES
from radiomorph.models.model import load_model
from radiomorph.read.beams import given_beam
from radiomorph.read.images import expand
from radiomorph.read.sky_image import given_pixel_size

# The columns that are printed after the class, with their decimals. A file gets all.
_PRINTED = {"ra": 5, "dec": 5, "fr_type": 0, "p_type_ii": 3, "size": 1, "flux": 5, "fr_ratio": 2}
_PRINTED |= {"host_offset": 1, "redshift": 3, "same_as": 0}


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("classify", help="classify cutouts, with probabilities")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="FITS, PNG or folder")
    parser.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help=".csv, .ecsv, .fits, .vot or .parquet"
    )
    add_plot_option(parser, "gallery.png")
    add_beam_option(parser, with_pixel_size=True)
    add_hosts_option(parser)
    parser.add_argument("--engine", choices=ENGINES, default=ENGINES[0], help="caffe is pycaffe")
    add_model_option(parser)
    add_cores_option(parser)
    add_overwrite_option(parser)
    parser.set_defaults(run=_classify)

    similar = commands.add_parser("similar", help="list the sources that look most like one")
    similar.add_argument("results", type=Path, metavar="RESULTS", help="of classify or survey")
    similar.add_argument("--like", required=True, help="a source, a galaxy's number, or an image")
    similar.add_argument("--top", type=int, default=10, metavar="N", help="how many (default: 10)")
    similar.add_argument("--output", "-o", type=Path, metavar="FILE", help="as for classify")
    add_beam_option(similar, with_pixel_size=True)
    add_model_option(similar)
    add_overwrite_option(similar)
    similar.set_defaults(run=_similar)


def _classify(options: argparse.Namespace) -> int:
    from radiomorph.results.guard import Guard
    from radiomorph.surveys.classification import classify
    from radiomorph.surveys.cutouts import Stated

    inputs = options.inputs
    guard = Guard([*inputs, *filter(None, [options.hosts])], options.overwrite)
    if options.plot:
        guard.check(options.plot, PLOTS)
        if options.output:  # while the inputs are still folders, among whose images it may be
            guard.check(options.output)
        if options.plot.exists():  # an earlier run may have left it in an input folder
            paths = (path for given in inputs for path in expand(given))
            inputs = [p for p in paths if p.resolve() != options.plot.resolve()]
            inputs = [p for p in inputs if p in options.inputs or not _is_same(p, options.output)]
    model = load_model(options.model)
    table = classify(
        inputs, model, **chosen(options, "engine cores beam pixel_size hosts output overwrite")
    )
    errors = list(filter(None, table["error"]))
    for error in errors:
        print(f"radiomorph: {error}", file=sys.stderr)
    if guessed := (table["status"] == BEAM_GUESSED).sum():
        print(
            f"radiomorph: {guessed:,} images do not state their beam or pixel size. "
            "Give --beam and --pixel-size.",
            file=sys.stderr,
        )
    if repeats := (table["same_as"] != "").sum():
        print(
            f"radiomorph: {repeats:,} images hold the same galaxy as an earlier one. See same_as.",
            file=sys.stderr,
        )
    if options.output:
        print(f"Wrote {len(table):,} rows to {options.output}")
    else:
        print_table(table)
    if options.plot:
        from radiomorph.cli.plots import plot_gallery

        stated = Stated(given_beam(options.beam), given_pixel_size(options.pixel_size))
        plot_gallery(table, stated, model, options.plot, guard)
        print(f"Wrote {options.plot}", file=sys.stderr)
    return int(bool(errors))


def _is_same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _similar(options: argparse.Namespace) -> None:
    from radiomorph.results.files import ResultFiles
    from radiomorph.results.formats import check_table_output, write_table
    from radiomorph.results.guard import Guard
    from radiomorph.surveys.similarity import similar

    inputs = [*ResultFiles.of_survey(options.results).tables, Path(options.like)]
    guard = Guard(inputs, options.overwrite)
    if options.output:
        check_table_output(options.output, guard)
    table = similar(options.results, **chosen(options, "like top model beam pixel_size"))
    if options.output:
        write_table(table, options.output, guard)
        print(f"Wrote {len(table):,} rows to {options.output}")
    else:
        print_table(table)


def print_table(table: Any) -> None:
    columns = []
    first = table.colnames[: table.colnames.index("status") + 1]
    for name in dict.fromkeys([*first, *(name for name in _PRINTED if name in table.colnames)]):
        values, digits = table[name].tolist(), _PRINTED.get(name, 3)
        cells = [f"{v:.{digits}f}" if isinstance(v, float) else str(v or "") for v in values]
        if any(cells) or name not in _PRINTED:
            width = max(map(len, [name, *cells]))
            columns.append([cell.ljust(width) for cell in (name, *cells)])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip().encode(errors="replace").decode())
