"""Searching a saved result by likeness."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.model import CLASSIFIER, ModelLike, load_model
from radiomorph.predict.likeness import likeness_model, most_alike
from radiomorph.read.beams import given_beam
from radiomorph.read.inputs import named_inputs
from radiomorph.read.sky_image import given_pixel_size
from radiomorph.results.looks import as_key
from radiomorph.results.saved import read_result
from radiomorph.results.schema import column
from radiomorph.results.seals import CREATOR
from radiomorph.surveys.cutouts import Stated, answer_all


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
        saved = read_result(self._path)
        with saved.looks() as looks:
            (keys, embeddings), self._made_by = looks.embeddings(), looks.model
        rows = {as_key(key): row for row, key in enumerate(saved.keys)}
        kept = [place for place, key in enumerate(keys) if key in rows]  # a user may have cut some
        self._places = {keys[place]: number for number, place in enumerate(kept)}
        self._rows = np.array([rows[keys[place]] for place in kept], int)
        self._table, self._embeddings = saved.galaxies, embeddings[kept]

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
        table.add_column(column("similarity", cosines[best != own][:top]), 1)
        table.meta["creator"] = CREATOR
        table.meta.pop("resultid", None)  # no file beside it is its own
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
        if len(same := self._by_other_name.get(key, [])) != 1:
            raise RadiomorphError(
                f"{self._path}: has {len(same) or 'no'} classified rows named {key!r}, and there "
                "is no such file. Give a row's source, a galaxy's number, or an image."
            )
        return same[0]

    @cached_property
    def _by_other_name(self) -> dict[str, list[int]]:
        """By a file's name without its folder, and by a galaxy's number."""
        found: dict[str, list[int]] = {}
        for key, place in self._places.items():
            found.setdefault(key.rpartition("/")[2], []).append(place)
        for place, number in enumerate(self._table["galaxy"][self._rows].tolist()):
            found.setdefault(str(number), [place])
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
        answers, [cutout] = answer_all(named, model, stated)
        if answers.looks[0] is None:
            raise RadiomorphError(
                cutout.error or f"{named[0][0]}: holds no source. Give another image."
            )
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
