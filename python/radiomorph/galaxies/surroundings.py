"""How crowded and how noisy the sky is in a wide square around each piece."""

import cv2
import numpy as np

from radiomorph.sky.islands import Pieces
from radiomorph.sky.regrid import Patch

CELL, CELLS = 20, 21  # ours: pixels a cell, and cells a side of the square


def usual_log_noises(patch: Patch, pieces: Pieces) -> np.ndarray:
    """The mean of log σ."""
    logs = np.log(patch.noise[::CELL, ::CELL])
    return _summed_around(logs, pieces) / _summed_around(np.ones_like(logs), pieces)


def densities_around(patch: Patch, pieces: Pieces, realities: np.ndarray) -> np.ndarray:
    """Islands in a square pixel, each counted by the chance that it is real.

    Two may be the galaxy's own. One imagined island keeps an empty image from giving 0.
    """
    seen = (~patch.blank[::CELL, ::CELL]).astype(np.float32)
    counts, (rows, columns) = np.zeros_like(seen), _cells_of(pieces)
    order = np.argsort(-pieces.peaks, kind="stable")
    tops = order[np.unique(pieces.islands[order], return_index=True)[1]]
    np.add.at(counts, (rows[tops], columns[tops]), realities[tops])
    others = (_summed_around(counts, pieces) - 2).clip(0)
    return (others + 1) / (_summed_around(seen, pieces) + 25) / CELL**2


def _summed_around(cells: np.ndarray, pieces: Pieces) -> np.ndarray:
    sums = cv2.boxFilter(cells, -1, (CELLS, CELLS), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return sums[_cells_of(pieces)]


def _cells_of(pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of the cell that holds each summit."""
    cells = pieces.summits / CELL
    return cells.imag.astype(int), cells.real.astype(int)
