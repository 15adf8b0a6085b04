"""From the jobs' overlapping answers to one answer for each row, and one row for each galaxy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from radiomorph.core.labels import COMPACT
from radiomorph.galaxies.grouping import components
from radiomorph.galaxies.screening import OK
from radiomorph.models.model import Model
from radiomorph.predict.prior import adjusted, describe_mix, estimate_mix
from radiomorph.read.catalogue import Catalogue
from radiomorph.surveys.galaxies import GALAXY, STATUSES, Arrays
from radiomorph.surveys.mosaic import Mosaic, positions_on
from radiomorph.write.tables import answers_table, measured

OFF_IMAGE, BAD_POSITION, FEW_BEAMS = "off image", "bad position", "few beams"
LEAST_BEAMS = 4.0  # ours: from the accuracy by size in docs/surveys.md


@dataclass(frozen=True)
class Survey:
    """``rows`` is the catalogue with its classification, and ``galaxies`` has a row a galaxy."""

    rows: Table
    galaxies: Table


def merge(
    catalogue: Catalogue,
    mosaics: Sequence[Mosaic],
    outputs: Sequence[tuple[int, Arrays]],
    model: Model,
    mix: np.ndarray | None,
) -> Survey:
    """``outputs`` holds each job's, after the number of its mosaic."""
    counts = [len(output["galaxies"]) for _, output in outputs]
    found = np.concatenate([np.empty(0, GALAXY), *(output["galaxies"] for _, output in outputs)])
    balanced = np.concatenate(
        [np.empty((0, len(model.labels))), *(o["probabilities"] for _, o in outputs)]
    )
    shifted = (
        o["links"] + [0, start]
        for (_, o), start in zip(outputs, np.cumsum([0, *counts]), strict=False)
    )
    links = np.concatenate([np.empty((0, 2), int), *shifted])
    homes = np.repeat([number for number, _ in outputs], counts).astype(int)
    beams = np.array([mosaic.beam_arcsec for mosaic in mosaics])[homes]
    # The best view of a galaxy is whole, then sharpest, then deepest.
    order = np.lexsort((found["noise"], beams.round(1), found["status"]))
    best = _best_for_rows(links, order, len(catalogue.table))

    # A row that no job answered has the entry −1, so each array gets a last entry for it.
    statuses = np.array([*STATUSES, OFF_IMAGE], dtype=object)[np.append(found["status"], -1)]
    is_classified = ~np.isnan(balanced).any(axis=1)
    chosen, first_rows = np.unique(best, return_index=True)
    chosen = chosen[first_rows.argsort()]
    chosen = chosen[np.append(is_classified, False)[chosen]]
    if mix is None:
        mix = estimate_mix(balanced[chosen])
    probabilities = adjusted(balanced, mix)
    # In the model's beam a point is compact by definition. In a coarser one it may be anything.
    is_coarse = np.array([m.pixel_arcsec > model.preparation.pixel_arcsec for m in mosaics])[homes]
    is_point = np.array(model.labels)[probabilities.argmax(axis=1)] == COMPACT
    is_small = np.where(is_point, is_coarse, found["size"] < LEAST_BEAMS * beams)
    statuses[:-1][is_small & (statuses[:-1] == OK)] = FEW_BEAMS

    ids = np.zeros(len(found) + 1, int)
    ids[chosen] = 1 + np.arange(len(chosen))
    row_statuses = np.where(np.isnan(catalogue.positions).any(axis=1), BAD_POSITION, statuses[best])
    padded = np.vstack([probabilities, np.full(len(model.labels), np.nan)])
    answers = answers_table(model, padded[best], row_statuses.tolist())
    answers.add_column(ids[best], 0, "galaxy")
    answers.meta["prior"] = describe_mix(mix, model.labels)

    galaxies = answers[
        np.unique(ids[best], return_index=True)[1][-len(chosen) :] if len(chosen) else []
    ]
    _describe(galaxies, found[chosen], homes[chosen], mosaics, ids[best], catalogue.fluxes)
    return Survey(_beside(catalogue.table, answers), galaxies)


def _best_for_rows(links: np.ndarray, order: np.ndarray, rows: int) -> np.ndarray:
    """Each row's entry among all the jobs', or −1. Rows of one galaxy get the same."""
    none = len(order)
    ranks = order.argsort()[links[:, 1]]
    best = np.full(rows, none)
    np.minimum.at(best, links[:, 0], ranks)
    is_used = np.isin(ranks, best)
    groups = components(np.c_[links[is_used, 0], rows + ranks[is_used]], rows + none)[:rows]
    of_group = np.full(rows + none, none)
    np.minimum.at(of_group, groups, best)
    return np.append(order, -1)[of_group[groups]]


def _describe(
    galaxies: Table,
    found: np.ndarray,
    homes: np.ndarray,
    mosaics: Sequence[Mosaic],
    ids: np.ndarray,
    fluxes: np.ndarray,
) -> None:
    """Add what was measured of each galaxy. ``ids`` and ``fluxes`` are by row of the catalogue."""
    positions = positions_on(mosaics, homes, np.c_[found["x"], found["y"]])
    beams = np.array([mosaic.beam_arcsec for mosaic in mosaics])[homes]
    summed = np.bincount(ids, fluxes, minlength=1)[1:]
    columns = {
        "ra": measured(positions[:, 0].round(7), "deg"),
        "dec": measured(positions[:, 1].round(7), "deg"),
        "components": np.bincount(ids, minlength=1)[1:],
        "flux": measured(np.where(np.isnan(summed), found["flux"], summed).round(9), "Jy"),
        "size": measured(found["size"].round(1), "arcsec"),
        "snr": (found["peak"] / found["noise"]).round(1),
        "noise": measured(found["noise"].round(10), "Jy/beam"),
        "beam": measured(beams.round(2), "arcsec"),
    }
    galaxies.add_columns(list(columns.values()), [1] * len(columns), list(columns))
    galaxies["mosaic"] = np.array([mosaic.name for mosaic in mosaics])[homes]


def _beside(given: Table, answers: Table) -> Table:
    """The catalogue's columns and then ours. One of its own with a name of ours gets ``_input``."""
    table = Table(given.columns, meta=answers.meta, copy=False)
    ours = {*answers.colnames, *answers.meta}
    for name in given.colnames:
        renamed = name
        while renamed.lower() in ours or (renamed != name and renamed in table.colnames):
            renamed += "_input"
        table.rename_column(name, renamed)
    table.add_columns(list(answers.itercols()))
    return table
