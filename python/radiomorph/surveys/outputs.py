"""What goes into a survey's files beside its tables: the gallery, the looks and the links."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.records import Look
from radiomorph.predict.likeness import likeness_model
from radiomorph.results import page
from radiomorph.results.files import Contents
from radiomorph.results.thumbnails import annotated, half_side, portrait
from radiomorph.sky.regrid import Cut
from radiomorph.surveys.checkpoints import load
from radiomorph.surveys.jobs import look_in
from radiomorph.surveys.mosaics import Mosaic
from radiomorph.surveys.result import Survey, parts_of

NOISE_MARGIN = 15  # ours: pixels around a portrait, in which its noise is measured


def contents_of(result: Survey, mosaics: Sequence[Mosaic], checkpoints: Sequence[Path]) -> Contents:
    """``mosaics`` and ``checkpoints`` have an entry a job."""
    return Contents(
        result_id=result.result_id,
        tables=(result.row_parts, result.galaxy_parts),
        galaxies=result.galaxy_parts,
        links=_member_links(result),
        gallery=lambda: _gallery(result, mosaics, checkpoints),
        looks=_looks(result, np.arange(len(result.components)), checkpoints),
        likeness_model=likeness_model(result.model).checksum,
    )


def portrait_at(mosaic: Mosaic, position: np.ndarray, half: int) -> tuple[np.ndarray, Cut]:
    cut, place = mosaic.cut_at(position, half + NOISE_MARGIN)
    try:
        return portrait(cut.read(), place, half), cut
    except RadiomorphError:  # a damaged part of the file, beside the galaxy
        return np.zeros((2 * half + 1,) * 2, np.float32), cut


def _looks(
    result: Survey, places: np.ndarray, checkpoints: Sequence[Path]
) -> Iterator[tuple[int, Look]]:
    """Some galaxies' numbers and looks, in the order of their jobs."""
    entries = result.merged.galaxy_entries[places]
    order = entries.argsort()
    bounds = entries[order].searchsorted([*result.merged.job_starts, np.inf])
    for job in np.flatnonzero(np.diff(bounds)).tolist():
        output, own = (
            load(checkpoints[job], "looks", "look_bounds"),
            order[bounds[job] : bounds[job + 1]],
        )
        within = entries[own] - result.merged.job_starts[job]
        for place, entry in zip(places[own].tolist(), within.tolist(), strict=True):
            yield place + 1, look_in(output, entry)


def _member_links(result: Survey) -> Iterator[np.ndarray]:
    merged = result.merged
    rows = np.flatnonzero(np.append(0, result.components)[merged.row_galaxies] > 1)
    for part in parts_of(len(rows)):
        records = merged.records[merged.row_entries[rows[part]]]
        members = merged.catalogue.positions[rows[part]]
        yield np.c_[merged.row_galaxies[rows[part]], records["ra"], records["dec"], members]


def _gallery(result: Survey, mosaics: Sequence[Mosaic], checkpoints: Sequence[Path]) -> str:
    summary, catalogue = result.summary, result.merged.catalogue
    shown = page.sampled(summary["label"], summary["probability"], summary["flux"])
    table, looks = result.galaxies_at(shown), dict(_looks(result, shown, checkpoints))
    rows = np.flatnonzero(np.isin(result.merged.row_galaxies, shown + 1))
    cards = []
    for galaxy, job in zip(table, result.jobs_of(result.merged.galaxy_entries[shown]), strict=True):
        own = rows[result.merged.row_galaxies[rows] == galaxy["galaxy"]]
        sketch, position = looks[galaxy["galaxy"]].sketch, [galaxy["ra"], galaxy["dec"]]
        pixels, cut = portrait_at(mosaics[job], np.array(position), half_side(sketch))
        positions = np.vstack([position, catalogue.positions[own]])
        places = cut.from_image(mosaics[job].coordinates.to_pixels(positions))
        picture = annotated(pixels, sketch, members=(places[1:] - places[0]).tolist())
        name = "" if catalogue.names is None else str(catalogue.names[own[0]])
        cards.append(page.card(galaxy, name, picture))
    return page.gallery_page(cards, result.class_counts(), table.meta)
