"""The ``classify`` command."""

import argparse
import sys
from pathlib import Path
from typing import Any

from radiomorph.cli.options import PLOTS, add_cores_option, add_model_option
from radiomorph.models.engines import ENGINES
from radiomorph.models.model import load_model
from radiomorph.read.images import expand


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("classify", help="classify cutouts, with probabilities")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="FITS, PNG or folder")
    parser.add_argument(
        "--output", "-o", type=Path, metavar="FILE", help=".csv, .ecsv, .fits, .vot or .parquet"
    )
    parser.add_argument(
        "--plot",
        nargs="?",
        type=Path,
        const=Path("gallery.png"),
        metavar="FILE",
        help="draw the first sources, as .png, .pdf or .svg (default: gallery.png)",
    )
    parser.add_argument("--engine", choices=ENGINES, default=ENGINES[0], help="caffe is pycaffe")
    add_model_option(parser)
    add_cores_option(parser)
    parser.set_defaults(run=_classify)


def _classify(options: argparse.Namespace) -> int:
    from radiomorph.surveys.classification import classify
    from radiomorph.write.guard import check_output
    from radiomorph.write.tables import check_table_output, write_table

    if options.output:
        check_table_output(options.output, options.inputs)
    if options.plot:
        check_output(options.plot, PLOTS, options.inputs)
    # An earlier run may have left its outputs in an input folder.
    outputs = {path.resolve() for path in (options.output, options.plot) if path and path.exists()}
    paths = [path for given in options.inputs for path in expand(given)]
    paths = [path for path in paths if not (outputs and path.resolve() in outputs)]
    model = load_model(options.model)
    table = classify(paths, model, options.engine, options.cores)
    errors = list(filter(None, table["error"]))
    for error in errors:
        print(f"radiomorph: {error}", file=sys.stderr)
    if options.output:
        write_table(table, options.output)
        print(f"Wrote {len(table):,} rows to {options.output}")
    else:
        print_table(table)
    if options.plot:
        from radiomorph.write.plots import plot_gallery

        plot_gallery(paths, table, model, options.plot)
        print(f"Wrote {options.plot}", file=sys.stderr)
    return int(bool(errors))


def print_table(table: Any) -> None:
    columns = []
    for name in table.colnames:
        values, digits = table[name].tolist(), 5 if name in ("ra", "dec") else 3
        cells = [f"{v:.{digits}f}" if isinstance(v, float) else v or "" for v in values]
        if name != "error" and (any(cells) or name not in ("ra", "dec")):
            width = max(map(len, [name, *cells]))
            columns.append([cell.ljust(width) for cell in (name, *cells)])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip().encode(errors="replace").decode())
