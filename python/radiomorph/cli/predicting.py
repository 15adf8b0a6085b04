"""The commands that use a model: fuse, demo and export."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radiomorph.cli.options import add_model_option, add_overwrite_option
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import PAIRS
from radiomorph.models.engines import ENGINES
from radiomorph.models.model import FUSED, export_published, load_model
from radiomorph.predict.fusion import Result, fuse_lazily
from radiomorph.read.images import image_stem, is_image_name
from radiomorph.results.guard import Guard
from radiomorph.results.seals import UNSEALED, sealed
from radiomorph.results.spreadsheet import as_csv

_OUTPUTS = [(net, label) for net, labels in PAIRS.items() for label in labels]
_COLUMNS = ["file", "label", "confidence", "status", *map("_".join, _OUTPUTS), "error", "seal"]


def add_commands(commands: Any) -> None:
    fuse = commands.add_parser("fuse", help="classify cutouts with the three fused nets")
    fuse.add_argument("images", nargs="+", metavar="IMAGE", help="FITS, PNG, JPEG, or a folder")
    add_model_option(fuse, FUSED)
    fuse.set_defaults(model=None)
    fuse.add_argument("--engine", choices=ENGINES, default=ENGINES[0], help="caffe is pycaffe")
    fuse.add_argument("--csv", metavar="FILE", help="also write a table; - prints only the table")
    add_overwrite_option(fuse)
    fuse.set_defaults(run=_fuse)

    demo = commands.add_parser("demo", help="classify a few simulated cutouts")
    demo.set_defaults(run=_demo)

    export = commands.add_parser("export", help="write a model as full caffemodels")
    export.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    export.add_argument("--layout", choices=["published"], default="published")
    add_model_option(export, FUSED)
    export.set_defaults(run=_export)


def _fuse(options: argparse.Namespace) -> int:
    started = time.time()
    table, guard = options.csv, Guard(list(map(Path, options.images)), options.overwrite)
    if table not in (None, "-"):
        _check_table_path(Path(table), guard)
    rows: list[list[object]] = []
    failed = False
    model = options.model or FUSED
    if not options.model and all(Path(name).is_dir() for name in ("Prototxt", "Models", "Labels")):
        model = Path.cwd()
        print("radiomorph: using Prototxt/, Models/ and Labels/ of this folder.", file=sys.stderr)
    for result in fuse_lazily(options.images, model, options.engine, bool(table)):
        if result.is_resized:
            print(
                f"radiomorph: {result.path}: resized, as the published tool does.", file=sys.stderr
            )
        if result.error:
            failed = True
            print(f"radiomorph: {result.error}", file=sys.stderr)
        elif table != "-":
            print(_sentence(result))
        if table:
            rows.append([*_cells(result), "" if rows else UNSEALED])
    if table == "-":
        print(sealed(as_csv(_COLUMNS, rows)), end="")
        return int(failed)
    if table:
        with guard.writing(Path(table)) as [draft]:
            draft.write_bytes(as_csv(_COLUMNS, rows).encode(errors="surrogateescape"))
    print(f"Script took {time.time() - started} seconds.")
    return int(failed)


def _check_table_path(path: Path, guard: Guard) -> None:
    if is_image_name(path.name) or path.is_dir():
        raise RadiomorphError(f"{path}: --csv names the table to write. Give, say, results.csv.")
    guard.check(path)


def _sentence(result: Result) -> str:
    stem = image_stem(result.path).encode(errors="replace").decode()
    if result.confidence is None:
        return f"{stem} holds no source."
    return f"{stem} is classified as {result.label} with {result.confidence:.2f}% confidence."


def _cells(result: Result) -> Iterator[object]:
    confidence = None if result.confidence is None else f"{result.confidence:.2f}"
    yield from (str(result.path), result.label, confidence, result.status)
    for net, label in _OUTPUTS:
        yield f"{result.probabilities[net][label]:.6f}" if result.probabilities else None
    yield result.error


def _demo(_: argparse.Namespace) -> None:
    from radiomorph.cli.classifying import print_table
    from radiomorph.data.simulator.cutouts import write_simulated
    from radiomorph.surveys.classification import classify

    print("These FITS cutouts are simulated, not observed. Each name gives the class drawn.")
    with tempfile.TemporaryDirectory() as folder:
        paths = write_simulated(Path(folder), 2)
        print("\nThe paper's vote (radiomorph fuse, or python python/fuse_predict.py):")
        for result in fuse_lazily(paths, FUSED, ENGINES[0]):
            print(_sentence(result))
        print("\nThe four-class model (radiomorph classify):")
        table = classify(paths)
    table["source"] = [path.name for path in paths]
    del table["ra", "dec"]
    print_table(table)


def _export(options: argparse.Namespace) -> None:
    export_published(load_model(options.model), options.folder)
    print(f"Wrote Prototxt/, Models/ and Labels/ in {options.folder}")
