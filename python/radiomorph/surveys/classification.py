"""Cutouts in, a table of classes and measurements out."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radiomorph.core.workers import check_cores
from radiomorph.galaxies.footprints import same_pieces
from radiomorph.galaxies.groups import connected
from radiomorph.models.model import CLASSIFIER, Model, ModelLike, load_model
from radiomorph.predict.answers import Answers
from radiomorph.predict.likeness import likeness_model
from radiomorph.read.beams import given_beam
from radiomorph.read.inputs import named_inputs, paths_among, singles
from radiomorph.read.sky_image import given_pixel_size
from radiomorph.results import page
from radiomorph.results.files import Contents, ResultFiles, write_result
from radiomorph.results.guard import Guard
from radiomorph.results.schema import column, columns
from radiomorph.results.seals import result_id
from radiomorph.results.tables import class_columns, measured_columns, type_columns
from radiomorph.results.thumbnails import unpacked
from radiomorph.surveys.cutouts import Cutout, Named, Stated, answer_all
from radiomorph.surveys.distances import host_columns
from radiomorph.surveys.hosts import Hosts


def classify(
    inputs: Any,
    model: ModelLike = CLASSIFIER,
    engine: str = "openvino",
    cores: int | None = None,
    *,
    beam: Any = None,
    pixel_size: Any = None,
    hosts: Any = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Table:
    """Find, measure and classify the galaxy at the centre of each cutout.

    Parameters
    ----------
    inputs : path, HDU, Cutout2D, CCDData or array, or several
        A path may be a folder. An array of ``uint8`` is a picture.
    model : str, path or Model
        ``"classifier"``, ``"fused"``, or a model's folder.
    engine : {"openvino", "caffe"}
        What runs the nets.
    cores : int, optional
        The default is all.
    beam : float, str, Quantity or radio_beam.Beam, optional
        The FWHM in arcsec, or a survey's name. It replaces the headers'.
    pixel_size : float or Quantity, optional
        In arcsec, for images that do not state theirs.
    hosts : path, Table, DataFrame or SkyCoord, optional
        An optical or infrared list, in which each galaxy's host is sought.
    output : path, optional
        Also write the table, and beside it the regions, the gallery and the looks.
    overwrite : bool
        Replace outputs that were edited, or that radiomorph did not write.

    Returns
    -------
    astropy.table.Table
        One row an image, in order. A bad image gets the status ``error``, and raises nothing.

    Examples
    --------
    >>> table = radiomorph.classify("cutouts/")
    >>> shown = table["source", "label", "probability", "status", "size", "flux"]
    """
    check_cores(cores)
    stated, given = Stated(given_beam(beam), given_pixel_size(pixel_size)), list(singles(inputs))
    named, guard = named_inputs(given), Guard(paths_among([*given, hosts]), overwrite)
    files = ResultFiles(Path(output), is_survey=False) if output else None
    if files:
        files.check(guard)
        named = _without(named, files.table)
    model, known_hosts = load_model(model), None if hosts is None else Hosts.read(hosts)
    answers, cutouts = answer_all(named, model, stated, engine, cores)
    names = [name for name, _ in named]
    table = table_of(names, answers, cutouts, model)
    table.update(host_columns(answers.records, known_hosts))
    inputs_and_model = ascii([names, model.checksum]).encode()
    table.meta["resultid"] = result_id([inputs_and_model, answers.records.tobytes()])
    if files:
        write_result(files, _contents(table, answers, cutouts, model), guard)
    return table


def table_of(
    names: Sequence[str], answers: Answers, cutouts: Sequence[Cutout], model: Model
) -> Table:
    table = class_columns(answers.records, answers.prediction, model)
    sources = np.array(names, dtype=str)
    table.add_column(column("source", sources), 0)
    measured = measured_columns(answers.records)
    errors = column("error", np.array([cutout.error for cutout in cutouts], str))
    first = {"ra": measured.pop("ra"), "dec": measured.pop("dec"), "error": errors}
    last = _galaxy_columns(sources, np.array(table["label"] != ""), _first_holders(cutouts))
    added = first | type_columns(answers.prediction) | measured | last
    table.add_columns(list(added.values()), copy=False)
    return table


def _first_holders(cutouts: Sequence[Cutout]) -> np.ndarray:
    """For each cutout, the first whose galaxy shares a piece with its own. That may be itself."""
    if len(cutouts) < 2:
        return np.arange(len(cutouts))
    counts = [len(cutout.footprints) for cutout in cutouts]
    owners, starts = np.repeat(np.arange(len(cutouts)), counts), np.cumsum([0, *counts])
    is_member = np.zeros(len(owners), bool)
    for start, cutout in zip(starts, cutouts, strict=False):
        is_member[start + cutout.members] = True
    matches = same_pieces(np.concatenate([cutout.footprints for cutout in cutouts]), owners)
    return connected(owners[matches[is_member[matches].all(axis=1)]], len(cutouts))


def _galaxy_columns(
    sources: np.ndarray, is_classified: np.ndarray, firsts: np.ndarray
) -> dict[str, Any]:
    is_first = firsts == np.arange(len(firsts))
    numbers = np.cumsum(is_first & is_classified)[firsts] * is_classified
    return columns({"galaxy": numbers, "same_as": np.where(is_first, "", sources[firsts])})


def _contents(table: Table, answers: Answers, cutouts: Sequence[Cutout], model: Model) -> Contents:
    rows = np.flatnonzero((table["galaxy"] > 0) & (table["same_as"] == ""))
    galaxies, looks = table[rows], zip(table["source"].tolist(), answers.looks, strict=True)

    def gallery() -> str:
        labels = np.array(galaxies["label"])
        brightness = page.brightness(answers.records[rows])
        cards = []
        for row in rows[page.sampled(labels, np.array(galaxies["probability"]), brightness)]:
            look = answers.looks[row]
            assert look
            picture = unpacked(cutouts[row].portrait, look.sketch)
            cards.append(page.card(table[row], str(table["source"][row]), picture))
        counts = {label: int((labels == label).sum()) for label in model.labels}
        return page.gallery_page(cards, counts, table.meta)

    return Contents(
        result_id=table.meta["resultid"],
        tables=[lambda: [table]],
        galaxies=lambda: [galaxies],
        links=(),
        gallery=gallery,
        looks=((name, look) for name, look in looks if look),
        likeness_model=likeness_model(model).checksum,
    )


def _without(named: list[Named], output: Path) -> list[Named]:
    """An earlier run may have left its table in an input folder."""
    if not output.exists():
        return named
    return [pair for pair in named if not _is_file(pair[1], output)]


def _is_file(item: Any, path: Path) -> bool:
    return isinstance(item, Path) and item.name == path.name and item.resolve() == path.resolve()
