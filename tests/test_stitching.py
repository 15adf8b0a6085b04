"""A tile goes on into the mosaics beside it."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from radiomorph import survey
from radiomorph.results.images import sky_header
from radiomorph.surveys.mosaics import open_mosaics
from radiomorph.surveys.tiles import Planner
from skies import NOISE, blob, cropped, double, listed, observed, places_of, safe


def first_tile(images, tmp_path):
    mosaics = open_mosaics([(image, False) for image in images], None, tmp_path, print)
    return next(Planner(mosaics, None, tmp_path, "fitted").tile_jobs())[1].cut


def test_a_neighbour_with_a_far_tangent_point_is_put_in_its_place(tmp_path):
    """At NVSS's beam, one matrix would misplace these points by several pixels."""
    shape, random = (1000, 200), np.random.default_rng(0)
    own = fits.PrimaryHDU(observed(np.zeros(shape)).data, sky_header(shape, (150, 60), 15, 45))
    positions = WCS(own.header).pixel_to_world_values([260] * 5, np.linspace(60, 940, 5))
    header = sky_header((1300, 600), (175, 60), 15, 45)
    middle = np.mean(WCS(header).world_to_pixel_values(*positions), axis=1)
    header["CRPIX1"] += 300 - middle[0]
    header["CRPIX2"] += 650 - middle[1]
    places = np.transpose(WCS(header).world_to_pixel_values(*positions))
    sky = sum(300 * blob((1300, 600), *place) for place in places)
    cut = first_tile([own, fits.PrimaryHDU(observed(sky, random).data, header)], tmp_path)
    pixels = cut.read().pixels
    y, x = np.indices(pixels.shape)
    for place in cut.from_image(cut.grid.coordinates.to_pixels(np.transpose(positions))):
        weights = pixels * (np.hypot(x - place[0], y - place[1]) < 6)
        centroid = [np.average(z, weights=weights) for z in (x, y)]
        assert centroid == pytest.approx(place, abs=0.15)


def test_a_tile_of_parts_of_one_image_has_that_images_pixels(tmp_path):
    hdu = observed(double((400, 400), 200, 200))
    whole = first_tile([hdu], tmp_path).read()
    parts = [cropped(hdu, left=200), cropped(hdu, right=200)]
    cut = first_tile(parts, tmp_path)
    left, bottom = cut.from_image(np.array([-200, 0])).astype(int)
    pixels = cut.read().pixels[bottom : bottom + 400, left : left + 400]
    assert np.abs(pixels - whole.pixels).max() < 0.1 * NOISE


def halves(sky, noise):
    """The left half of a sky, and its right half with another noise."""
    return [cropped(observed(sky), right=200), cropped(observed(sky, 1, noise=noise), left=200)]


@pytest.mark.parametrize(("noise", "is_borrowed"), [(1, True), (4, False), (0.25, False)])
def test_a_tile_takes_only_a_neighbour_of_like_noise(tmp_path, noise, is_borrowed):
    patch = first_tile(halves(np.zeros((400, 400)), noise), tmp_path).read()
    assert (patch.borrowed[:, 200:] == is_borrowed).all()


def test_a_noisy_neighbour_hides_no_faint_source_and_still_completes_a_cut_one():
    shape, rows = (900, 400), np.arange(420, 900, 60)
    sky = 3 * double(shape, 200, 60) + sum(9 * blob(shape, 190, y) for y in rows)
    galaxies = safe(survey(images := halves(sky, 4)).galaxies)
    assert sorted(places_of(images[0], galaxies)[:, 1].round(-1)) == [60, *rows]
    assert galaxies["status"][galaxies["flux"].argmax()] == "ok"


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_galaxy_is_credited_to_the_mosaic_that_has_its_pixels(is_listed):
    hdu = observed(double((200, 400), 100, 100) + double((200, 400), 300, 100))
    left, right = cropped(hdu), cropped(hdu)
    is_left = np.arange(400) < 200
    left.data, right.data = (np.where(side, hdu.data, np.nan) for side in (is_left, ~is_left))
    catalogue = listed(hdu, [(100, 100), (300, 100)]) if is_listed else None
    galaxies = safe(survey([left, right], catalogue).galaxies)
    assert list(galaxies["mosaic"][places_of(hdu, galaxies)[:, 0].argsort()]) == [
        "image 0",
        "image 1",
    ]


def test_a_neighbour_in_another_unit_is_converted(tmp_path):
    left, right = halves(np.zeros((400, 400)), 1)
    right.data, right.header["BUNIT"] = 1000 * right.data, "mJy/beam"
    pixels = first_tile([left, right], tmp_path).read().pixels
    assert pixels[:, 200:].std() == pytest.approx(NOISE, rel=0.05)


def test_a_damaged_neighbour_does_not_spoil_a_tile(tmp_path):
    left, right = halves(double((400, 400), 100, 200), 1)
    path = tmp_path / "right.fits"
    fits.CompImageHDU(right.data, right.header).writeto(path)
    cut = first_tile([left, path], tmp_path)
    path.write_bytes(path.read_bytes()[:9000])
    patch = cut.read()
    assert patch.blank[:, 200:].all()
    assert patch.pixels.max() > 80 * NOISE
