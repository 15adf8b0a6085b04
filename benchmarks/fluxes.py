"""Faint fluxes in real FIRST images: of painted sources, and beside the FIRST catalogue's."""

import numpy as np
from astropy.io import fits
from astropy.stats import mad_std
from astropy.wcs import WCS
from real_sources import as_hdu, catalogue_of, data_folder, first_with_catalogue, positions
from scipy.ndimage import map_coordinates

from radiomorph import survey
from radiomorph.read.coordinates import separations
from radiomorph.scoring.metrics import share_of
from radiomorph.sky.beam import BEAM_SIGMA, PIXELS_A_BEAM, beam_area

SEED, SIDE = 5, 300
SPOTS = np.array([60 + 60j, 60 + 240j, 240 + 60j, 240 + 240j])  # clear of the cutout's own galaxy
WIDTHS = (1.0, 1.3, 2.2)  # in beams
LEAST_PEAK, MOST_PEAK = 6, 20  # in σ
SOUTH = 5.0  # under this declination, FIRST's beam is not round
CLEAN_BIAS = 0.25  # mJy a beam, which the catalogue adds to each peak (White et al. 1997)
PLACES = np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]


def backgrounds():
    """Whole northern cutouts. Designs were tried on every second one, and these are the rest."""
    images = []
    for path in sorted((data_folder() / "first-more").glob("*.fz")):
        pixels, header = fits.getdata(path, header=True)
        declination = WCS(header).celestial.pixel_to_world_values(SIDE / 2, SIDE / 2)[1]
        if pixels.shape == (SIDE, SIDE) and np.isfinite(pixels).all() and declination >= SOUTH:
            images.append(pixels)
    return images[::2]


def painted_ratios(background, width, random):
    """For each painted Gaussian: our flux, its error, and a plain sum, all over the truth.

    The plain sum is within one full width of the true place, which holds 15/16 of the light.
    """
    places = SPOTS + random.uniform(-12, 12, (len(SPOTS), 2)) @ [1, 1j]
    peaks = mad_std(background) * random.uniform(LEAST_PEAK, MOST_PEAK, len(places))
    distances = np.abs(PLACES - places[:, None, None])
    shapes = np.exp(-(distances**2) / (2 * (width * BEAM_SIGMA) ** 2))
    hdu = as_hdu(background + np.tensordot(peaks, shapes, 1))
    galaxies, listed = survey(hdu).galaxies, catalogue_of(hdu, places)
    gaps = np.array([separations(positions(galaxies), place) for place in positions(listed)])
    nearest = gaps.argmin(axis=1)
    ours = np.array([galaxies[name].filled()[nearest] for name in ("flux", "flux_error")])
    ours[:, gaps.min(axis=1) > 5.4] = np.nan  # missed, or joined to something else
    sums = np.tensordot(distances < width * PIXELS_A_BEAM, hdu.data, 2) / beam_area() * 16 / 15
    return np.vstack([ours, sums]) / (peaks * width**2)


def painted():
    random, images = np.random.default_rng(SEED), backgrounds()
    for width in WIDTHS:
        ours, errors, sums = np.hstack([painted_ratios(image, width, random) for image in images])
        is_found = np.isfinite(ours)
        is_covered = (np.abs(ours - 1) < errors)[is_found]
        print(f"{width} beams: found {is_found.mean():.0%}; covered {is_covered.mean():.0%}")
        for name, ratios in (("flux", ours), ("plain sum", sums)):
            is_near = np.abs(ratios - 1) < 0.2
            print(f"  {name}: median {np.nanmedian(ratios):.3f}; within 20% {share_of(is_near)}")


def peaks_over_image(path, rows, on_sky):
    """How many mJy a beam the catalogue's faint points stand above the image at their places."""
    pixels, header = fits.getdata(path, header=True)
    x, y = WCS(header).celestial.world_to_pixel_values(*on_sky.T)
    excess = np.array(rows["Fpeak"]) - 1000 * map_coordinates(np.nan_to_num(pixels), [y, x])
    return excess[(rows["Fpeak"] < 1.5) & (rows["Maj"] < 4) & (rows["p(S)"] < 0.1)]


def catalogued():
    """Galaxies that are not at an edge, and whose rows are all unlikely to be sidelobes."""
    measured, excesses = [], []
    for path, _, rows, on_sky in first_with_catalogue():
        excesses.extend(peaks_over_image(path, rows, on_sky))
        result = survey(path, rows)
        for galaxy in result.galaxies:
            own = rows[result.rows["galaxy"] == galaxy["galaxy"]]
            if own["p(S)"].max() < 0.1 and galaxy["status"] != "edge":
                in_image = own["Fint"] * (1 - CLEAN_BIAS / own["Fpeak"])
                flux = 1000 * galaxy["flux"]
                measured.append((galaxy["snr"], flux / own["Fint"].sum(), flux / in_image.sum()))
    print(f"{len(excesses)} faint peaks stand {np.median(excesses):.2f} mJy above the image")
    snr, *both = np.transpose(measured)
    for name, ratios in zip(("as listed", "less the CLEAN bias"), both, strict=True):
        print(f"flux over FIRST's, {name}: over twice {share_of(ratios > 2)}")
        for low, high in ((0, 7), (7, 20), (20, np.inf)):
            part = ratios[(snr >= low) & (snr < high)]
            quartiles = np.percentile(part, [25, 50, 75]).round(2)
            is_near = np.abs(part - 1) < 0.2
            print(f"  {low} to {high}σ: quartiles {quartiles}; within 20% {share_of(is_near)}")


if __name__ == "__main__":
    painted()
    catalogued()
