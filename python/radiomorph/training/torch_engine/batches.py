"""What a Data layer gives: records of an LMDB, or views rendered on the device."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import lmdb
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from radiomorph.data.augment import expose, textures
from radiomorph.galaxies import fovea
from radiomorph.models.preparation import Preparation
from radiomorph.models.schema import message


@dataclass(frozen=True)
class Records:
    count: int
    side: int
    read: Callable[[np.ndarray], tuple[Tensor, Tensor]]  # images and labels, by record number

    def batch(self, numbers: np.ndarray) -> tuple[Tensor, Tensor]:
        """Like Caffe, start again from the first record after the last."""
        return self.read(numbers % self.count)


def open_records(source: str, device: torch.device) -> Records:
    return (_from_views if source.endswith(".npz") else _from_lmdb)(source, device)


def _from_lmdb(source: str, device: torch.device) -> Records:
    transaction = lmdb.open(source, readonly=True, lock=False).begin()
    keys = list(transaction.cursor().iternext(values=False))
    parse = message("Datum").FromString
    side = parse(transaction.get(keys[0])).height

    def read(numbers: np.ndarray) -> tuple[Tensor, Tensor]:
        datums = [parse(transaction.get(keys[number])) for number in numbers]
        pixels = bytearray().join(datum.data for datum in datums)
        images = torch.frombuffer(pixels, dtype=torch.uint8).view(-1, side, side)
        return images.to(device), torch.tensor([datum.label for datum in datums], device=device)

    return Records(len(keys), side, read)


def _from_views(source: str, device: torch.device) -> Records:
    with np.load(source) as stored:
        views, preparation = stored["views"], Preparation(**json.loads(str(stored["preparation"])))
        fields, labels = (
            torch.tensor(stored[name], device=device) for name in ("fields", "labels")
        )
    columns = {name: torch.tensor(views[name].copy(), device=device) for name in views.dtype.names}
    side, field = preparation.size, preparation.field
    patterns = torch.tensor(textures(preparation), device=device)
    places = np.mgrid[:side, :side].T
    if preparation.view == "fovea":
        places = fovea.offsets(preparation) + (side - 1) / 2
    points = torch.tensor(np.dstack([places, np.ones((side, side))]), device=device).float()
    # grid_sample places the field's first and last pixels at −1 and 1.
    columns["matrix"] *= 2 / (field - 1)
    columns["matrix"][:, :, 2] -= 1

    def read(numbers: np.ndarray) -> tuple[Tensor, Tensor]:
        chosen = torch.from_numpy(numbers).to(device, non_blocking=True)
        view = {name: column[chosen] for name, column in columns.items()}
        grid = (view.pop("matrix") @ points.view(-1, 3).T).mT.view(-1, side, side, 2)
        sources, pattern = view.pop("source"), patterns[view.pop("specks")]
        warped = functional.grid_sample(fields[sources, None].float(), grid, align_corners=True)
        if preparation.view != "crop":
            warped *= 255 / warped.amax((2, 3), keepdim=True).clamp(min=1)
        exposure = {name: column[:, None, None] for name, column in view.items()}
        return expose(warped[:, 0], exposure, *pattern.unbind(1)), labels[sources]

    return Records(len(views), side, read)
