"""Which pieces make a galaxy, and which are false."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomorph import classify, survey
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.scenes import ordinary_scene
from radiomorph.data.simulator.shapes import POINT
from radiomorph.data.simulator.truths import patch_of
from radiomorph.galaxies.artefacts import basin_rows
from radiomorph.galaxies.association import associate
from radiomorph.galaxies.evidence import hosts_among
from radiomorph.galaxies.growth import grow
from radiomorph.galaxies.links import find_links
from radiomorph.galaxies.pictures import GAIN, MARKED, ZERO, Painter
from radiomorph.read.catalogue import read_catalogue
from radiomorph.sky.deblending import find_basins, merged_pieces
from radiomorph.sky.islands import pixels_at
from radiomorph.sky.regrid import Patch
from skies import NOISE, PIXEL, blob, double, listed, observed, places_of, safe

NO_LIST, SHAPE, SEEDS = np.empty((0, 2)), (200, 300), st.integers(0, 10_000)


def pieces_of(patch, rows=NO_LIST):
    basins = find_basins(patch, rows)
    return merged_pieces(patch, basins, np.zeros(len(basins), bool))


def stripe(y):
    """A ridge of unit height along x, between two troughs."""
    across = np.indices(SHAPE)[0] - y
    return np.cos(2 * np.pi * across / 8) * np.exp(-((across / 4) ** 2) / 2)


@settings(max_examples=25)
@given(SEEDS, st.floats(0, 1))
def test_a_piece_is_made_of_whole_basins_that_are_all_false_or_all_real(seed, false_share):
    random = np.random.default_rng(seed)
    patch = ordinary_scene(random, []).patch
    basins = find_basins(patch, NO_LIST)
    is_false = random.random(len(basins)) < false_share
    pieces = merged_pieces(patch, basins, is_false)
    owners, is_lit = pixels_at(pieces.numbers, basins.summits), basins.numbers >= 0
    assert np.array_equal(pieces.numbers[is_lit], owners[basins.numbers[is_lit]])
    assert not set(owners[is_false]) & set(owners[~is_false]) - {-1}
    assert (basins.peaks < 4 * basins.noises)[owners < 0].all()


@settings(max_examples=25)
@given(SEEDS)
def test_true_verdicts_grow_groups_that_are_pure_and_leave_no_true_link_open(seed):
    scene = ordinary_scene(np.random.default_rng(seed), [])
    pieces = pieces_of(scene.patch)
    links, owners = find_links(pieces), pixels_at(scene.owners, pieces.summits)
    is_true = np.equal(*owners[links.pairs].T)
    numbers = grow(pieces, links, lambda _, chosen: 0.9 * is_true[chosen]).groups.of_pieces
    assert np.array_equal(owners[numbers], owners)
    assert np.array_equal(np.equal(*numbers[links.pairs].T), is_true)


@given(st.integers(40, 1900), st.integers(40, 60))
def test_a_picture_shows_the_mean_height_around_each_sample(x, y):
    """Also far from the corner of a bright image, where running sums are large."""
    heights = np.random.default_rng(0).normal(0, 1, (100, 2000)).astype("f4")
    heights[:2] = 1e6
    heights[y, x] = 50
    patch = Patch(heights, np.ones_like(heights), np.zeros(heights.shape, bool))
    basins = replace(find_basins(patch, NO_LIST), summits=np.array([x + 0.5 + 1j * (y + 0.5)]))
    [(close, wide, _)] = Painter(patch).of_basins(basins, np.array([0]), np.array([1 + 0j]))
    expected = heights[y - 11 : y + 13, x - 11 : x + 13]
    assert close == pytest.approx(ZERO + GAIN * np.arcsinh(expected), abs=0.51)
    expected = heights[y - 35 : y + 37, x - 35 : x + 37].reshape(24, 3, 24, 3).mean(axis=(1, 3))
    assert wide == pytest.approx(ZERO + GAIN * np.arcsinh(expected), abs=0.51)


@given(st.floats(0, 2 * np.pi), st.floats(10, 180))
def test_a_pair_is_pictured_level_with_its_first_group_on_the_left(angle, distance):
    first, shape = 200 + 200j, (400, 400)
    second = first + distance * np.exp(1j * angle)
    sky = sum(99 * blob(shape, place.real, place.imag) for place in (first, second)).astype("f4")
    patch = Patch(sky, np.ones_like(sky), np.zeros(shape, bool))
    pieces = pieces_of(patch)
    ends = pixels_at(pieces.numbers, np.array([[first, second]]))
    [picture] = Painter(patch).of_pairs(
        pieces, np.arange(2), ends, pieces.centres[ends], np.full((1, 2), 4.0)
    )
    for mask, side in zip(picture[1:], (-1, 1), strict=True):
        rows, columns = np.nonzero(mask == MARKED)
        assert rows.mean() == pytest.approx(11.5, abs=0.6)
        assert side * (columns.mean() - 23.5) > 5
        assert picture[0][mask == MARKED].max() > ZERO + GAIN


@settings(max_examples=10)
@given(SEEDS)
def test_a_mirrored_sky_gets_the_same_verdicts(seed):
    field = Field((150, 150), np.random.default_rng(seed))
    field.add_galaxy("FRII", field.centre, 15, 60)
    field.add_compact(0.003)
    pixels, verdicts = field.observed(), []
    for sky in (pixels, pixels[::-1].copy()):
        found = associate(Patch(sky, np.ones_like(sky), np.zeros(sky.shape, bool)), NO_LIST)
        verdicts.append(np.c_[found.confidences, found.spurious][found.pieces.peaks.argsort()])
    assert verdicts[0] == pytest.approx(verdicts[1], abs=0.05)


def test_far_sources_change_nothing_that_the_judges_are_told():
    """Neither which pairs are tried, nor how noisy a piece's place seems."""
    field = Field((400, 1600), np.random.default_rng(0))
    field.add_compact(0.002)
    pixels, told = field.observed(), []
    for factor in (1, 30):
        sky, noise = pixels.copy(), np.ones_like(pixels)
        sky[:, 700:] += (factor - 1) * field.sky[:, 700:]
        noise[:, 700:] = 1.2 if factor > 1 else 1
        patch = Patch(sky, noise, np.zeros(sky.shape, bool))
        pieces = pieces_of(patch)
        ends = pieces.summits[find_links(pieces).pairs]
        is_near = pieces.summits.real < 200
        pairs = {frozenset(pair) for pair in ends[(ends.real < 200).all(axis=1)].tolist()}
        told.append((pairs, basin_rows(patch, pieces)[0][is_near]))
    assert told[0][0] == told[1][0]
    assert told[0][1] == pytest.approx(told[1][1])


def test_faint_pieces_do_not_turn_a_list_of_components_into_one_of_hosts():
    field = Field((300, 300), np.random.default_rng(0))
    bright = np.array([60 + 60j, 150 + 200j])
    for place in bright:
        field.add_shape(POINT, place, 50)
    for y in range(30, 300, 40):
        field.add_shape(POINT, 260 + 1j * y, 7)
    rows = np.c_[bright.real, bright.imag]
    pieces = pieces_of(patch_of(field.observed()), rows)
    assert len(pieces) > 6
    assert len(hosts_among(pieces, rows)) == 0
    assert len(hosts_among(pieces, rows[:1])) == 1


@pytest.mark.parametrize("peak", [25, 300])
def test_a_point_on_diffuse_emission_is_its_own_source_with_its_own_flux(peak):
    """The fainter one is lower than the cloud under it, so no saddle parts them."""
    hdu = observed(40 * blob(SHAPE, 150, 100, 24, 20) + peak * blob(SHAPE, 168, 119))
    result = survey(hdu, listed(hdu, [(150, 100), (168, 119)]))
    cloud, point = result.galaxies[np.array(result.rows["galaxy"]) - 1]
    assert cloud["size"] > 50 * PIXEL
    assert (point["label"], point["flux"]) == ("Compact", pytest.approx(peak * NOISE, rel=0.15))


@pytest.mark.parametrize("seed", range(3))
def test_a_stripe_is_no_part_of_the_galaxy_that_it_crosses(seed):
    galaxy = 5 * double(SHAPE, 150, 100)
    [clean] = safe(survey(observed(galaxy, seed)).galaxies)
    found = survey(hdu := observed(galaxy + 4 * stripe(100), seed)).galaxies
    is_galaxy = np.abs(places_of(hdu, found) - (150, 100)).max(axis=1) < 5
    assert list(found["size"][is_galaxy]) == [pytest.approx(clean["size"], rel=0.15)]
    assert set(found["status"][~is_galaxy]) == {"sidelobe"}


def test_a_lobe_that_may_have_a_partner_is_not_ok():
    for gap in range(40, 130, 15):
        sky = 60 * blob(SHAPE, 60, 100, 3, 2) + 30 * blob(SHAPE, 60 + gap, 100, 3, 2)
        galaxies = safe(survey(observed(sky)).galaxies)
        assert len(galaxies) == 1 or "ok" not in galaxies["status"]


def test_a_position_on_one_lobe_does_not_make_it_a_whole_galaxy():
    for gap in range(20, 70, 10):
        hdu = observed(60 * blob(SHAPE, 60, 100, 3, 2) + 45 * blob(SHAPE, 60 + gap, 100, 3, 2))
        [galaxy] = survey(hdu, listed(hdu, [(60, 100)])).galaxies
        assert galaxy["size"] > gap * PIXEL or galaxy["status"] != "ok"


def test_like_rings_that_each_have_a_host_stay_apart():
    field, places = Field(SHAPE, np.random.default_rng(0)), [(50, 100), (150, 100), (250, 100)]
    for x, y in places:
        field.add_galaxy("ring", complex(x, y), 10, 100, textbook=True)
    hdu = observed(field.sky)
    assert sorted(survey(hdu, listed(hdu, places)).rows["galaxy"]) == [1, 2, 3]


def test_a_wide_real_triple_is_one_galaxy(real_data):
    [row] = classify(real_data / "first-more/260.837+34.299.fits.fz")
    assert (row["label"], row["size"]) == ("FRII", pytest.approx(228, rel=0.15))


def test_bright_points_in_the_galactic_plane_are_not_swallowed(real_data):
    result = survey(real_data / "fields/galactic-plane.fits.fz")
    largest = result.galaxies[result.galaxies["size"].argmax()]
    brightest = result.rows[np.argsort(result.rows["peak"])[::-1][:8]]
    assert (brightest["galaxy"] == largest["galaxy"]).sum() <= 1
    assert largest["status"] != "ok"


def test_firsts_own_sidelobes_are_named(real_data):
    """In odd degrees of RA, which the judges never saw."""
    rows = read_catalogue(real_data / "first-raw/components.csv").table
    rows = rows[[int(name.split(".")[0]) % 2 == 1 for name in rows["file"]]]
    names = np.unique(rows["file"][rows["p(S)"] > 0.5])[:40]
    paths = [real_data / "first-raw" / name for name in names]
    result = survey(paths, rows[np.isin(rows["file"], names)])
    statuses = result.rows["status"]
    is_sidelobe, is_real = result.rows["p(S)"] > 0.5, result.rows["p(S)"] < 0.1
    assert (statuses[is_sidelobe] == "sidelobe").mean() > 0.25
    is_flagged = np.isin(statuses, ["sidelobe", "faint", "no source"])
    assert is_flagged[is_sidelobe].mean() > 0.3
    assert is_flagged[is_real].mean() < 0.1
    chances = np.array([0, *result.galaxies["sidelobe_probability"]])[result.rows["galaxy"]]
    assert chances[is_sidelobe].mean() > 5 * chances[is_real].mean()
