import cv2
import numpy as np
import pytest
from astropy.stats import sigma_clipped_stats
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError, fuse
from radiomorph.data.simulator.cutouts import simulate
from radiomorph.galaxies.paper import clipped_statistics, prepare, prepare_field
from radiomorph.models.preparation import PUBLISHED, Preparation
from radiomorph.read.sky_image import SkyImage
from support import prepared, write_fits

EVERY_WAY = [Preparation(), Preparation(floor="subtract"), PUBLISHED]


def raw(pixels):
    return SkyImage(pixels.astype("f4"))


@given(st.integers(0, 1000), st.floats(-8, 8), st.floats(0, 9), st.floats(-100, 100))
def test_statistics_agree_with_astropy(seed, log_scale, log_outliers, offset):
    random = np.random.default_rng(seed)
    values = random.normal(offset, 1, 2001)
    values[:100] += random.exponential(10**log_outliers, 100)
    values *= 10**log_scale
    _, median, deviation = sigma_clipped_stats(values, sigma=3, maxiters=10)
    assert clipped_statistics(values) == pytest.approx((median, deviation), rel=1e-5, abs=0)


@pytest.mark.parametrize(("floor", "faint"), [("zero", 51), ("subtract", 32)])
def test_known_answer_off_centre(floor, faint):
    pixels = np.resize([-1.0, 0, 1], (320, 341))  # σ = 0.816, so the floor is 2.45
    pixels[100, 120], pixels[200, 121], pixels[101, 130] = 30, 6, 2.4
    view = prepare(raw(pixels), Preparation(floor=floor))
    expected = np.zeros((150, 150))
    expected[15, 25], expected[115, 26] = 255, faint
    np.testing.assert_allclose(view, expected, atol=1)


def test_published_steps(galaxy):
    galaxy[:20] = np.nan
    flipped = np.nan_to_num(galaxy)[::-1]
    flipped = flipped * (flipped >= 3 * sigma_clipped_stats(flipped, sigma=3, maxiters=10)[2])
    halved = flipped.reshape(150, 2, 150, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(
        prepare(raw(galaxy), PUBLISHED), halved / halved.max() * 255, atol=0.51
    )


def test_pictures_are_cropped_or_kept_and_never_clipped(galaxy):
    field = prepare_field(raw(galaxy), Preparation(floor="none"))
    crop = field[75:225, 75:225]
    assert np.median(crop) > 0
    np.testing.assert_array_equal(prepare(SkyImage(field, True), Preparation()), crop)
    np.testing.assert_array_equal(prepare(SkyImage(crop, True), Preparation()), crop)
    larger = SkyImage(cv2.resize(crop, (600, 450)), True)
    assert np.abs(prepare(larger, Preparation()).astype(int) - crop).mean() < 1


@given(st.floats(-6, 6), st.floats(-5, 5))
def test_units_and_background_level_change_nothing(log_scale, level):
    galaxy = simulate("FRI", np.random.default_rng(0))
    first, second = (
        prepare(raw(pixels), Preparation(floor="subtract")).astype(int)
        for pixels in (galaxy, (galaxy + level * 1e-3) * 10**log_scale)
    )
    assert np.abs(first - second).max() <= 1


@pytest.mark.parametrize("preparation", EVERY_WAY)
def test_empty_images_hold_no_source(preparation):
    noises = [simulate(None, np.random.default_rng(seed)) for seed in range(20)]
    half = np.arange(300) < 160
    blanks = [np.full((300, 300), value) for value in (0, 1, np.nan, np.inf)]
    edges = [np.where(half, fill, noises[0]) for fill in (0, np.nan)]
    for pixels in (*blanks, *edges, *noises, noises[0] + 1e-3):
        assert prepare(raw(pixels), preparation) is None


@pytest.mark.parametrize("preparation", [Preparation(), PUBLISHED])
@pytest.mark.parametrize("kind", [".png", ".jpg"])
def test_pictures_of_noise_hold_no_source(preparation, kind):
    for seed in range(100):
        noise = simulate(None, np.random.default_rng(seed))
        for pixels in (noise - noise.min(), np.maximum(noise - 3 * noise.std(), 0), 0 * noise):
            grey = (pixels / max(pixels.max(), 1e-9) * 255).astype("u1")
            grey = cv2.imdecode(cv2.imencode(kind, grey)[1], cv2.IMREAD_GRAYSCALE)
            assert prepare(SkyImage(grey, True), preparation) is None


@pytest.mark.parametrize("side", [120, 150, 600])
def test_other_sizes_of_raw_cutout_keep_their_scale(galaxy, side):
    wide = np.tile(simulate(None, np.random.default_rng(2)), (2, 2))
    wide[150:450, 150:450] = galaxy
    cut = slice(300 - side // 2, 300 + side // 2)
    view, expected = (
        prepare(raw(p), Preparation(floor="subtract")) for p in (wide[cut, cut], galaxy)
    )
    assert np.abs(view.astype(int) - expected).max() <= 3


def test_the_vote_refuses_a_hot_pixel_and_a_coarser_beam(tmp_path, galaxy, shipped):
    spiked = galaxy.copy()
    spiked[140, 170] = 10 * galaxy.max()
    paths = [
        write_fits(tmp_path / "south.fits", galaxy, BMAJ=6.8 / 3600, BMIN=5.4 / 3600),
        write_fits(tmp_path / "hot.fits", spiked),
        write_fits(tmp_path / "coarse.fits", galaxy, BMAJ=15 / 3600, BMIN=15 / 3600),
    ]
    south, hot, coarse = fuse(paths, shipped)
    assert (south.status, hot.status, coarse.status) == ("ok", "error", "error")
    assert "hot pixel" in hot.error
    assert "beam of 15″" in coarse.error


def test_another_pixel_size_is_refused(tmp_path, galaxy):
    path = write_fits(tmp_path / "nvss.fits", galaxy, CDELT1=-15 / 3600, CDELT2=15 / 3600)
    with pytest.raises(RadiomorphError, match=r"pixel size of 15″, but the model's is 1\.8″"):
        prepared(path)
