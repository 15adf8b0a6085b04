"""Results that were written earlier, and searching them by likeness."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.models.model import CLASSIFIER, ModelLike, load_model
from radiomorph.predict.likeness import likeness_model, most_alike
from radiomorph.read.beams import given_beam
from radiomorph.read.catalogue import read_table
from radiomorph.read.inputs import named_inputs
from radiomorph.read.sky_image import given_pixel_size
from radiomorph.results.guard import CREATOR
from radiomorph.results.looks import as_key, open_looks
from radiomorph.surveys.classification import Stated, answer_all
from radiomorph.surveys.outputs import outputs_of

_METADATA = ("grouping", "creator", "model", "prior")
_NUMBERS = ("ra", "dec", "size", "flux", "probability")


def first_file(result: Path) -> Path:
    """A survey's table of rows, if its table of galaxies is named."""
    stem = result.stem.removesuffix(".galaxies")
    return result.with_name(stem + result.suffix)


def read_result(result: Path) -> Table:
    """A survey's galaxies, or the table of ``classify``. Metadata is in lower case."""
    galaxies = outputs_of(first_file(result))[1]
    with blaming(path := galaxies if galaxies.exists() and result.exists() else result):
        table = read_table(path, ("label", "status"))
    if not ({"label", "status", "ra", "dec"} <= set(table.colnames) and _key_column(table)):
        raise RadiomorphError(f"{result}: is not a result of classify or survey. Give one.")
    table = with_metadata(table)
    for name in _NUMBERS:  # a column with no value at all is read as text
        if name not in table.colnames or table[name].dtype.kind not in "fiu":
            table[name] = np.ma.masked_all(len(table))
    return table


def with_metadata(table: Table) -> Table:
    """As it was before it was written. Modifies the table, whose metadata a CSV has as columns."""
    meta = {key.lower(): str(value) for key, value in table.meta.items()}
    for name in {"seal", *_METADATA} & {*table.colnames}:
        meta[name] = str(table[name][0])
        del table[name]
    table.meta = {name: meta[name] for name in _METADATA if name in meta}
    return table


class Gallery:
    """A saved result with its embeddings, loaded once for many searches.

    Parameters
    ----------
    results : path
        The output of `classify` or `survey`, with its ``.looks`` file beside it.
    model : str, path or Model
        The one that made the result. It matters only for searching by a new image.

    Examples
    --------
    >>> gallery = radiomorph.Gallery("classified.fits")
    >>> nearest = gallery.similar(1, top=5)
    """

    def __init__(self, results: str | os.PathLike[str], model: ModelLike = CLASSIFIER) -> None:
        self._path, self._model = Path(results), model
        table = read_result(self._path)
        with open_looks(first_file(self._path)) as looks:
            (keys, embeddings), self._made_by = looks.embeddings(), looks.model
        rows = {as_key(key): row for row, key in enumerate(table[_key_column(table)].tolist())}
        kept = [place for place, key in enumerate(keys) if key in rows]  # a user may have cut some
        self._places = {keys[place]: number for number, place in enumerate(kept)}
        self._rows = np.array([rows[keys[place]] for place in kept], int)
        self._table, self._embeddings = table, embeddings[kept]

    def similar(self, like: Any, top: int = 10, beam: Any = None, pixel_size: Any = None) -> Table:
        """As `radiomorph.similar`."""
        if top < 1:
            raise RadiomorphError(f"cannot list {top} sources. Give 1 or more.")
        own = self._place_of(like)
        stated = Stated(given_beam(beam), given_pixel_size(pixel_size))
        query = self._embedding_of(like, stated) if own is None else self._embeddings[own]
        best, cosines = most_alike(self._embeddings.reshape(-1, len(query)), query, top + 1)
        table = self._table[self._rows[best[best != own][:top]]]
        if "similarity" in table.colnames:
            del table["similarity"]
        table.add_column(cosines[best != own][:top].astype(float).round(4), 1, "similarity")
        table.meta["creator"] = CREATOR
        return table

    def _place_of(self, like: Any) -> int | None:
        if not isinstance(like, str | int | np.integer | os.PathLike):
            return None
        key = as_key(like)
        if (
            key in self._places
            or Path(like if isinstance(like, str | os.PathLike) else key).exists()
        ):
            return self._places.get(key)
        if len(same := self._by_file_name.get(key, [])) != 1:
            raise RadiomorphError(
                f"{self._path}: has {len(same) or 'no'} classified rows named {key!r}, and there "
                "is no such file. Give a row's source, a galaxy's number, or an image."
            )
        return same[0]

    @cached_property
    def _by_file_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for key, place in self._places.items():
            found.setdefault(key.rpartition("/")[2], []).append(place)
        return found

    def _embedding_of(self, image: Any, stated: Stated) -> np.ndarray:
        model = likeness_model(load_model(self._model))
        if model.checksum != self._made_by:
            raise RadiomorphError(
                f"{self._path}: is from another model. Give that as --model, or make it again."
            )
        named = named_inputs(image)
        if len(named) != 1:
            raise RadiomorphError(f"{len(named)} images were given to search by. Give one.")
        answers, [error] = answer_all(named, model, stated)
        if answers.looks[0] is None:
            raise RadiomorphError(error or f"{named[0][0]}: holds no source. Give another image.")
        return np.frombuffer(answers.looks[0].embedding, "<f2")


def similar(
    results: str | os.PathLike[str],
    like: Any,
    top: int = 10,
    *,
    model: ModelLike = CLASSIFIER,
    beam: Any = None,
    pixel_size: Any = None,
) -> Table:
    """List the sources of a result that look most like one of its own, or like a new image.

    Parameters
    ----------
    results : path
        The output of `classify` or `survey`, with its ``.looks`` file beside it.
    like : str, int, path or image
        A row's ``source``, a galaxy's number, or any one image that `classify` takes.
    top : int
        How many to list.
    model, beam, pixel_size : optional
        As for `classify`. They matter only for a new image.

    Returns
    -------
    astropy.table.Table
        Those rows, the most alike first, with their ``similarity``: 1 is the same.

    Examples
    --------
    >>> nearest = radiomorph.similar("classified.fits", like=1, top=5)
    """
    return Gallery(results, model).similar(like, top, beam, pixel_size)


def _key_column(table: Table) -> str:
    is_survey = {"galaxy", "mosaic"} <= set(table.colnames)
    return "galaxy" if is_survey else "source" if "source" in table.colnames else ""
