"""Bowls, slopes and ripples are background. A halo is a source."""

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomorph import survey
from radiomorph.data.simulator.fields import beam_noise
from radiomorph.sky.beam import FWHM_IN_SIGMAS, beam_area
from radiomorph.sky.islands import find_islands
from radiomorph.sky.noise import level_and_noise
from radiomorph.sky.regrid import Patch
from skies import NOISE, blob, double, observed, safe

SHAPE = (300, 300)
Y, X = np.indices(SHAPE)
POINTS = [(60, 70), (110, 190), (150, 115), (205, 175), (200, 100), (250, 240)]
SEEDS = st.integers(0, 10_000)


@settings(max_examples=15)
@given(st.floats(2, 8), st.floats(30, 70), SEEDS)
def test_a_bowl_neither_hides_galaxies_nor_makes_them(depth, width, seed):
    sky = 10 * double(SHAPE, 150, 150) + sum(14 * blob(SHAPE, *place) for place in POINTS)
    flat, bowl = (
        survey(observed(sky - each * blob(SHAPE, 150, 150, width), seed), grouping=False).galaxies
        for each in (0, depth)
    )
    is_noise_peak = (bowl["status"] == "faint") | ((bowl["status"] == "edge") & (bowl["snr"] < 6))
    assert is_noise_peak.sum() >= len(bowl) - len(safe(flat))
    flat, bowl = (safe(table)[np.argsort(safe(table)["dec"])] for table in (flat, bowl))
    assert len(bowl) == len(flat) >= 7
    assert (abs(bowl["flux"] - flat["flux"]) < 1.5 * flat["flux_error"]).all()
    np.testing.assert_allclose(bowl["noise"], NOISE, rtol=0.2)


BACKGROUNDS = {
    "none": 0 * X,
    "offset": 0 * X + 5,
    "negative offset": 0 * X - 5,
    "slope": X / 50,
    "two bowls": -5 * (blob(SHAPE, 80, 150, 30) + blob(SHAPE, 220, 150, 30)),
    "ripples": 1.5 * np.sin(X / 25),
}


@pytest.mark.parametrize("case", BACKGROUNDS)
def test_the_level_follows_the_background(case):
    pixels = (BACKGROUNDS[case] + beam_noise(SHAPE, np.random.default_rng(0))).astype("f4")
    level, noise = level_and_noise(pixels, np.zeros(SHAPE, bool))
    assert np.sqrt(np.mean((level - BACKGROUNDS[case]) ** 2)) < 0.25
    assert np.percentile(noise, [1, 99]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("border", [np.s_[:8], np.s_[-8:], np.s_[:, :8], np.s_[:, -8:]])
def test_a_trough_along_the_border_leaves_the_level_flat(border):
    pixels = beam_noise(SHAPE, np.random.default_rng(0)).astype("f4")
    pixels[border] -= 5
    level, _ = level_and_noise(pixels, np.zeros(SHAPE, bool))
    assert np.abs(level).max() < 0.25


@pytest.mark.parametrize("phase", [0, 0.8, 1.6, 3.1, 3.9, 4.7])
def test_a_stripe_at_the_border_is_no_bowl(phase):
    pixels = 50 * np.sin(X / 3 + phase) + beam_noise(SHAPE, np.random.default_rng(0))
    level, noise = level_and_noise(pixels.astype("f4"), np.zeros(SHAPE, bool))
    assert (np.abs(level) < 0.3 * noise).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (7, 7), (16, 16), (33, 9)])
def test_the_smallest_cuts_have_maps(shape):
    pixels = np.random.default_rng(0).standard_normal(shape, "f4")
    level, noise = level_and_noise(pixels, np.zeros(shape, bool))
    assert np.isfinite(level).all() and (noise > 0).all() and noise.shape == shape


@pytest.mark.parametrize("beams", [15, 22, 30])
def test_a_faint_halo_keeps_its_flux_within_its_error(beams):
    halo = 3 * blob((400, 400), 200, 200, 3 * beams / FWHM_IN_SIGMAS)
    tables = [survey(observed(halo, seed)).galaxies for seed in range(12)]
    fluxes, errors = np.transpose([max(t["flux", "flux_error"].iterrows()) for t in tables])
    ratios, errors = (each / (NOISE * halo.sum() / beam_area()) for each in (fluxes, errors))
    assert ratios.mean() == pytest.approx(1, abs=0.06)
    assert (abs(ratios - 1) < errors).mean() >= 0.5
    assert errors.mean() < 0.15


@pytest.mark.parametrize("width", [8, 16])
def test_a_lobe_of_one_sigma_stays_out_of_a_real_background(real_data, width):
    lobe, shares = blob(SHAPE, 90, 200, width), []
    for path in sorted((real_data / "first-more").glob("*.fz"))[::20]:
        sky = fits.getdata(path).astype("f4")
        if sky.shape == SHAPE and np.isfinite(sky).all():
            blank = np.zeros(SHAPE, bool)
            level, noise = level_and_noise(sky, blank)
            painted = (np.median(noise) * lobe).astype("f4")
            taken = level_and_noise(sky + painted, blank)[0] - level
            shares.append(taken[lobe > 0.1].sum() / painted[lobe > 0.1].sum())
    assert len(shares) > 10
    assert np.median(shares) < 1 / 3


def test_real_ripples_make_no_large_false_galaxies(real_data):
    galaxies = survey(real_data / "first-raw/163.937+45.400.fits.fz").galaxies
    assert (galaxies["size"] > 30).sum() == 1


def test_the_glow_of_noise_is_no_stronger_at_a_border():
    noises = [beam_noise((60, 2000), np.random.default_rng(seed)) for seed in range(3)]
    patches = [Patch(noise, np.ones_like(noise), np.zeros(noise.shape, bool)) for noise in noises]
    glows = np.array([find_islands(patch, np.empty((0, 2)))[1] for patch in patches])
    assert glows[:, [0, 1, -2, -1]].std() < glows[:, 20:40].std()
