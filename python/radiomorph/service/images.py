"""A stored source's pixels: from its file, or from the mosaic that it was found in."""

import base64
import io
import json
import threading
from pathlib import Path

import cv2
import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.galaxies.galaxy import CUTOUT_REACH
from radiomorph.read.images import read_image
from radiomorph.results.images import fits_bytes, sky_header
from radiomorph.results.thumbnails import annotated, half_side, portrait, stretched
from radiomorph.service.store import NotFoundError, Record, Store
from radiomorph.sky.beam import PIXELS_A_BEAM
from radiomorph.sky.regrid import Patch, central_cut
from radiomorph.surveys.mosaics import Mosaic, open_mosaics

NO_SKETCH = json.dumps({"outline": [[[0, 0]]]})
MIN_CUTOUT_HALF = 60  # ours: pixels, enough to measure the noise


class Images:
    def __init__(self, store: Store, scratch: Path) -> None:
        self._store, self._scratch = store, scratch
        self._mosaics: dict[tuple[str, float], Mosaic] = {}
        self._lock = threading.Lock()

    def mosaic(self, path: str, beam: float) -> Mosaic:
        """With the beam that its survey used, which may be the user's and not the header's."""
        with self._lock:
            if (path, beam) not in self._mosaics:
                items, folder = [(Path(path), True)], self._scratch / str(len(self._mosaics))
                [found] = open_mosaics(items, None, folder, lambda _: None)
                if abs(found.grid.beam_arcsec / beam - 1) > 0.01:
                    [found] = open_mosaics(items, beam, folder, lambda _: None)
                self._mosaics[path, beam] = found
            return self._mosaics[path, beam]

    def content(self, number: int) -> bytes:
        """Its file. For a survey's galaxy, one is cut and kept, so that it outlasts the mosaic."""
        if content := self._store.files(number)["content"]:
            return content
        source, details = self._store.source(number), self._store.details(number)
        half = min(max(_half(details), MIN_CUTOUT_HALF), CUTOUT_REACH)
        patch, place, mosaic = self._around(source, details, half)
        pixels = portrait(Patch(patch.pixels, np.ones(1, "f4"), patch.blank), place, half)
        position, grid = (source["ra"], source["dec"]), mosaic.grid
        header = sky_header(pixels.shape, position, grid.pixel_arcsec, grid.beam_arcsec)
        if np.isnan(grid.jansky):
            del header["BUNIT"]
        in_jansky = pixels * np.float32(np.nan_to_num(grid.jansky, nan=1))
        content = fits_bytes(in_jansky, header)
        self._store.keep_content(number, content)
        return content

    def pixels(self, number: int) -> Record:
        """What the viewer draws: a square in σ, north up, of three pixels a beam."""
        pixels, sketch = self._portrait(number)
        return {
            "side": len(pixels),
            "values": base64.b64encode(pixels.astype("<f4").tobytes()).decode(),
            "pixels_a_beam": PIXELS_A_BEAM,
            "sketch": json.loads(sketch),
        }

    def picture(self, number: int) -> bytes:
        return self._store.files(number)["picture"] or _png(annotated(*self._portrait(number)))

    def view(self, number: int) -> bytes:
        if not (stored := self._store.files(number)["view"]):
            raise NotFoundError(f"source {number} has no view.")
        view = np.asarray(cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_UNCHANGED))
        if view.ndim == 3:  # schema 1 kept it in colour
            return stored
        return _png(cv2.applyColorMap(stretched(view)[::-1], cv2.COLORMAP_MAGMA))

    def _portrait(self, number: int) -> tuple[np.ndarray, str]:
        source, details = self._store.source(number), self._store.details(number)
        sketch, half = details["sketch"] or NO_SKETCH, _half(details)
        if details["mosaic"]:
            patch, place, _ = self._around(source, details, half)
            return portrait(patch, place, half), sketch
        image = read_image(io.BytesIO(self.content(number)), source["name"])
        cut = central_cut(image, CUTOUT_REACH)
        place = json.loads(sketch).get("place") or cut.from_image(image.centre).tolist()
        return portrait(cut.read(), place, half), sketch

    def _around(
        self, source: Record, details: Record, half: int
    ) -> tuple[Patch, list[float], Mosaic]:
        try:
            mosaic = self.mosaic(details["mosaic"], details["measurements"]["beam"])
        except RadiomorphError as error:
            raise NotFoundError(f"the survey's mosaic has moved or changed. {error}") from error
        cut, place = mosaic.cut_at(np.array([source["ra"], source["dec"]]), half + 2)
        return cut.read(), place, mosaic


def _half(details: Record) -> int:
    """Twice what holds the galaxy, so that the viewer can zoom out."""
    return 2 * half_side(details["sketch"] or NO_SKETCH)


def _png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()
