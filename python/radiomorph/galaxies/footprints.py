"""Where each piece lies on the sky, so that it can be known again in another image."""

import numpy as np

from radiomorph.read.coordinates import offsets, unit_vectors
from radiomorph.sky.islands import Pieces
from radiomorph.sky.regrid import Cut

# The middle of a piece's area, and that area's variances and covariance, in arcsec west and north.
FOOTPRINT = np.dtype(
    [("ra", "f8"), ("dec", "f8"), ("ww", "f4"), ("nn", "f4"), ("wn", "f4"), ("beam", "f4")]
)
SLACK_BEAMS = 1.0  # ours: how far two images' positions may differ
MAX_CANDIDATES = 256  # ours: of the pieces around one, that are tried


def footprints_of(cut: Cut, pieces: Pieces) -> np.ndarray:
    """Of FOOTPRINT, for each piece. Brightness is left out, so a faint plume counts in full."""
    found = np.empty(len(pieces), FOOTPRINT)
    places = np.flatnonzero(pieces.numbers >= 0)
    owners = pieces.numbers.ravel()[places]
    areas = np.bincount(owners, minlength=len(pieces))

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, len(pieces)) / areas

    y, x = np.divmod(places, pieces.numbers.shape[1])
    middles = np.c_[mean(x), mean(y)]
    across, up = (np.c_[x, y] - middles[owners]).T * cut.grid.pixel_arcsec
    turns = np.radians(cut.turns_north(middles))[owners]
    west = across * np.cos(turns) - up * np.sin(turns)
    north = across * np.sin(turns) + up * np.cos(turns)
    found["ra"], found["dec"] = cut.to_sky(middles).T
    found["ww"], found["nn"], found["wn"] = mean(west**2), mean(north**2), mean(west * north)
    found["beam"] = cut.grid.beam_arcsec
    return found


def same_pieces(footprints: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Pairs of numbers: each piece with its best match in each other image, if it has one there.

    Two pieces match if the middle of one lies in the ellipse of the other. For the covariance C,
    that ellipse is dᵀ (4 C + beam²)⁻¹ d = 1: the outline of a filled ellipse, widened by a beam.
    """
    known = np.flatnonzero(np.isfinite(footprints["ra"] + footprints["ww"]))
    if not len(known) or (images[known] == images[known[0]]).all():
        return np.empty((0, 2), int)
    footprints, images = footprints[known], images[known]
    positions = np.c_[footprints["ra"], footprints["dec"]]
    slack = np.square(SLACK_BEAMS * footprints["beam"])
    ww, nn, wn = 4 * footprints["ww"] + slack, 4 * footprints["nn"] + slack, 4 * footprints["wn"]
    radii = np.sqrt((ww + nn) / 2 + np.hypot((ww - nn) / 2, wn))  # the semi-major axes

    first, second = _pairs_within(positions, radii, images).T
    west, north = offsets(positions[first], positions[second])
    scaled = nn[first] * west**2 - 2 * wn[first] * west * north + ww[first] * north**2
    is_inside = scaled < (ww * nn - wn**2)[first]
    # The best match is near, and of like size.
    costs = (west**2 + north**2) / (radii[first] * radii[second])
    costs += np.log(radii[first] / radii[second]) ** 2
    pairs = np.c_[first, second][is_inside][costs[is_inside].argsort(kind="stable")]
    both_ways = np.stack([pairs, pairs[:, ::-1]], axis=1).reshape(-1, 2)
    piece_and_image = both_ways[:, 0] * (images.max() + 1) + images[both_ways[:, 1]]
    return known[both_ways[np.unique(piece_and_image, return_index=True)[1]]]


def _pairs_within(positions: np.ndarray, radii: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Each piece with those of other images that lie within its radius, in arcsec."""
    from scipy.spatial import KDTree

    vectors = unit_vectors(positions)
    tree = KDTree(vectors, balanced_tree=False)
    counts = tree.query_ball_point(vectors, np.radians(radii / 3600), return_length=True)
    counts = np.minimum(counts, MAX_CANDIDATES)
    pairs = [np.empty((0, 2), int)]
    for count in np.unique(counts[counts > 1]).tolist():
        asking = np.flatnonzero(counts == count)
        near = tree.query(vectors[asking], count)[1]
        found = np.c_[np.repeat(asking, count), near.ravel()]
        pairs.append(found[images[found[:, 0]] != images[found[:, 1]]])
    return np.concatenate(pairs)
