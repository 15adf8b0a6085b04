"""Islands of emission, and the record of the pieces that they are parted into."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from radiomorph.sky.beam import PIXELS_A_BEAM, beam_area
from radiomorph.sky.cells import STRIDE, Cells, from_cells
from radiomorph.sky.clipping import FLOOR_SIGMA
from radiomorph.sky.regrid import Patch

PEAK_SIGMA = 5.0  # PyBDSF's default
# The rest are ours.
EDGE_SIGMA = 2.6  # necks that the usual 3σ would only just break
LISTED_SIGMA = 4.0  # a peak that is enough where the catalogue has a row
DIFFUSE_BEAMS = 3.0  # an island of this area is real, however low its peak
DIFFUSE_WIDTH, DIFFUSE_SIGMA = 2.5, 1.7  # smoothing in pixels, and four times what noise keeps
GLOW_SIGMAS, RIPPLE_WIDTH = 4.0, 6.0  # times the glow's scatter, which is taken over these cells
_SQUARE = (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel()
_WITHIN_A_BEAM = np.array(sorted(_SQUARE[np.abs(_SQUARE) <= PIXELS_A_BEAM], key=abs))


@dataclass(frozen=True)
class Pieces:
    """Apart from the two images and the touching pairs, each array has an entry a piece."""

    numbers: np.ndarray  # an image: each pixel's piece, or −1
    glow: np.ndarray  # an image: faint emission in σ, smoothed, with bright pixels held to 3
    islands: np.ndarray
    boxes: np.ndarray  # left, bottom, right and top; the last two are past the end
    areas: np.ndarray  # in beams
    fluxes: np.ndarray  # in the pixels' unit
    centres: np.ndarray  # x + iy, weighted by brightness
    spreads: np.ndarray  # the mean of |z − centre|², in pixels
    stretches: np.ndarray  # the mean of (z − centre)², whose angle is twice the long axis's
    summits: np.ndarray  # x + iy of the brightest pixel
    peaks: np.ndarray
    noises: np.ndarray
    pedestals: np.ndarray  # under a point that stands on diffuse emission; 0 for the rest
    touching: np.ndarray  # pairs of pieces, with the lower number first
    saddles: np.ndarray  # the brightness between each such pair

    def __len__(self) -> int:
        return len(self.fluxes)


def find_islands(
    patch: Patch, listed: np.ndarray, diffuse: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """An image of each pixel's island or −1, and the glow. ``listed`` is a catalogue's (x, y).

    With ``diffuse``, an island also spreads over emission that shows only after smoothing.
    """
    heights = patch.pixels / patch.noise
    held = heights.clip(-FLOOR_SIGMA, FLOOR_SIGMA)
    # Beyond the border lie zeros, as on blank sky. A mirror there would count its noise twice.
    glow = cv2.GaussianBlur(held, (0, 0), DIFFUSE_WIDTH, borderType=cv2.BORDER_CONSTANT)
    lit = (heights > (EDGE_SIGMA if diffuse else FLOOR_SIGMA)) | (
        (glow > DIFFUSE_SIGMA) & ~patch.blank & diffuse
    )
    count, labels = cv2.connectedComponents(lit.view(np.uint8))
    places = np.flatnonzero(lit)
    owners, heights = labels.ravel()[places], heights.ravel()[places]
    is_real = np.zeros(count, bool)
    is_real[owners[glow.ravel()[places] > _least_glow(glow, places)]] = True
    is_real &= np.bincount(owners, minlength=count) >= DIFFUSE_BEAMS * beam_area()
    is_real[owners[heights >= PEAK_SIGMA]] = True
    is_listed = np.zeros(count, bool)
    is_listed[pixels_at(labels, listed @ [1, 1j])] = True
    is_real[owners[is_listed[owners] & (heights >= LISTED_SIGMA)]] = True
    is_real[0] = False
    numbers = np.full(lit.shape, -1, np.int32)
    numbers.ravel()[places] = np.where(is_real, is_real.cumsum() - 1, -1)[owners]
    return numbers, glow


def _least_glow(glow: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What an island with no peak must reach at each place, for the scatter of the glow there.

    Stripes and ripples outlast smoothing better than plain noise does. No source is negative, so
    their strength shows in the negative glow.
    """
    sampled = glow[::STRIDE, ::STRIDE]
    variance = Cells.of(np.square(sampled), sampled < 0).mean(RIPPLE_WIDTH)
    return GLOW_SIGMAS * np.sqrt(from_cells(variance, glow.shape).ravel()[places])


def plain_islands(patch: Patch, listed: np.ndarray) -> Pieces:
    """Each island over 3σ as one piece."""
    islands, glow = find_islands(patch, listed, diffuse=False)
    return measured_pieces(patch, islands, glow, islands, np.empty((0, 2), int), np.empty(0))


def measured_pieces(
    patch: Patch,
    islands: np.ndarray,
    glow: np.ndarray,
    numbers: np.ndarray,
    touching: np.ndarray,
    saddles: np.ndarray,
) -> Pieces:
    places = np.flatnonzero(numbers >= 0)
    places = places[np.lexsort((-patch.pixels.ravel()[places], numbers.ravel()[places]))]
    owners, values = numbers.ravel()[places], patch.pixels.ravel()[places].astype(float)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    y, x = np.divmod(places, numbers.shape[1])
    weights, spots = np.maximum(values, 1e-3 * patch.noise.ravel()[places]), x + 1j * y
    totals = np.add.reduceat(weights, starts)
    centres = np.add.reduceat(weights * spots, starts) / totals
    offsets = spots - centres[owners]
    lows, highs = (extreme.reduceat(np.c_[x, y], starts) for extreme in (np.minimum, np.maximum))
    return Pieces(
        numbers=numbers,
        glow=glow,
        islands=islands.ravel()[places[starts]],
        boxes=np.c_[lows, highs + 1],
        areas=np.diff(starts, append=len(places)) / beam_area(),
        fluxes=totals / beam_area(),
        centres=centres,
        spreads=np.add.reduceat(weights * np.abs(offsets) ** 2, starts) / totals,
        stretches=np.add.reduceat(weights * offsets**2, starts) / totals,
        summits=spots[starts],
        peaks=weights[starts],
        noises=patch.noise.ravel()[places[starts]].astype(float),
        pedestals=np.zeros(len(starts)),
        touching=touching,
        saddles=saddles,
    )


def pixels_at(image: np.ndarray, places: np.ndarray) -> Any:
    """The nearest pixel to each x + iy."""
    rows = np.minimum(np.maximum(places.imag + 0.5, 0), image.shape[0] - 1).astype(int)
    columns = np.minimum(np.maximum(places.real + 0.5, 0), image.shape[1] - 1).astype(int)
    return image[rows, columns]


def under(numbers: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each x + iy, the number at the nearest lit pixel within a beam, or −1."""
    found = pixels_at(numbers, places[:, None] + _WITHIN_A_BEAM)
    return found[np.arange(len(found)), (found >= 0).argmax(axis=1)]


def shared_out(
    islands: np.ndarray, places: np.ndarray, of_places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel of an island goes to the nearest of the (x, y) ``places`` on that island.

    ``of_places`` has each place's island, or −1. Returns the flat indices of the pixels whose
    island has a place, and the number of the place that each goes to.
    """
    from scipy.spatial import KDTree

    pixels = np.flatnonzero(np.isin(islands, of_places[of_places >= 0]))
    y, x = np.divmod(pixels, islands.shape[1])
    apart = 1e4  # pixels that set each island aside, along a third axis
    tree = KDTree(np.c_[places, apart * of_places])
    return pixels, tree.query(np.c_[x, y, apart * islands.ravel()[pixels]])[1]
