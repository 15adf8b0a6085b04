"""Association, measurement and views, on galaxies whose truth is known."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomorph import classify, survey
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.lessons import as_first
from radiomorph.data.simulator.shapes import POINT, Shape, draw_shape
from radiomorph.galaxies import fovea
from radiomorph.galaxies.galaxy import central_galaxy
from radiomorph.galaxies.groups import connected
from radiomorph.models.preparation import SCALED, Preparation
from radiomorph.results.images import sky_header
from radiomorph.sky.beam import beam_area
from radiomorph.sky.neighbours import nearest


def as_hdu(field):
    return fits.PrimaryHDU(field.observed(), sky_header(field.shape, (40.0, 0.0)))


def triple(first, second):
    """A core, and two arms that end in hot spots."""
    along = np.linspace(0.1, 1, 10)
    places = np.concatenate([[0], first * along, second * along])
    fluxes = np.concatenate([[2], *[np.where(along == 1, 5, 0.3)] * 2])
    return Shape("FRII", places, np.zeros(21), fluxes / fluxes.sum(), (first, second))


def test_every_measurement_of_a_known_galaxy():
    field = Field((150, 190), np.random.default_rng(0))
    first, second = -30 + 12j, 20 + 4j  # east is to the left
    truth = field.add_shape(triple(first, second), core := field.centre + 3 - 2j, 300)
    [row] = classify(hdu := as_hdu(field))
    assert row["flux"] == pytest.approx(truth.flux, rel=0.03)
    assert row["size"] == pytest.approx(1.8 * abs(first - second), rel=0.05)
    assert row["position_angle"] == pytest.approx(np.degrees(np.arctan2(50, 8)), abs=3)
    assert row["bending_angle"] == pytest.approx(truth.shape.bending_angle, abs=4)
    assert row["arm_ratio"] == pytest.approx(abs(first / second), rel=0.1)
    assert row["core_fraction"] == pytest.approx(2 / 17.4, rel=0.3)
    assert row["fr_ratio"] > 0.9
    for name, place in (("core", core), ("hot_spot1", core + first), ("hot_spot2", core + second)):
        x, y = WCS(hdu.header).world_to_pixel_values(row[f"{name}_ra"], row[f"{name}_dec"])
        assert abs(x + 1j * y - place) < 1


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_size_does_not_grow_with_brightness(seed):
    shape, sizes = draw_shape("FRII", np.random.default_rng(seed), True).scaled(40), []
    for snr in (100, 3000):
        field = Field((140, 140), np.random.default_rng(seed))
        field.add_shape(shape, field.centre, snr)
        sizes.append(classify(as_hdu(field))["size"][0])
    assert sizes[1] == pytest.approx(sizes[0], rel=0.1)


def test_faint_points_have_unbiased_fluxes_and_no_shape():
    field = Field((600, 600), np.random.default_rng(0))
    places = [x + 1j * y for x in range(30, 600, 45) for y in range(30, 600, 45)]
    for place in places:
        field.add_shape(POINT, place, 8)
    galaxies = survey(as_hdu(field)).galaxies
    assert len(galaxies) == pytest.approx(len(places), abs=3)
    assert galaxies["flux"].mean() == pytest.approx(8, rel=0.07)
    assert 0.55 < (abs(galaxies["flux"] - 8) < galaxies["flux_error"]).mean() < 0.85
    assert (galaxies["size"] == 0).mean() > 0.8
    assert galaxies["fr_ratio"].mask.all()


def test_points_stay_single_and_doubles_whole_in_a_crowd():
    field = Field((900, 900), np.random.default_rng(2))
    places = [x + 1j * y for x in range(90, 900, 180) for y in range(90, 900, 180)]
    truths = [field.add_galaxy("FRII", place, 12, 80, textbook=True) for place in places]
    field.add_compact(1000 * (5.4 / 3600) ** 2)
    galaxies = survey(as_hdu(field)).galaxies
    doubles = galaxies[(galaxies["label"] == "FRII") & (abs(galaxies["beams"] - 12) < 3)]
    assert len(doubles) >= len(truths) - 3
    assert (galaxies["components"] == 1).sum() >= len(galaxies) - len(truths) - 8


def test_a_point_that_touches_a_galaxy_is_parted_from_it():
    field = Field((200, 200), np.random.default_rng(0))
    field.add_shape(triple(-30, 30), field.centre, 200)
    field.add_shape(POINT, field.centre + 12 + 6.5j, 200)
    field.add_compact(0.002)
    hdu = as_hdu(field)
    listed = WCS(hdu.header).pixel_to_world([69.5, 111.5], [99.5, 106])
    assert list(survey(hdu, listed, grouping=False).rows["galaxy"]) == [1, 1]
    assert list(survey(hdu, listed).rows["label"]) == ["FRII", "Compact"]


def test_a_giant_across_tiles_stays_one_galaxy(monkeypatch):
    field = Field((900, 900), np.random.default_rng(3))
    field.add_galaxy("FRII", field.centre, 14 * 60 / 5.4, 100, textbook=True)
    monkeypatch.setattr("radiomorph.surveys.tiles.TILE", 300)
    galaxies = survey(as_hdu(field)).galaxies
    [giant] = galaxies[galaxies["size"] > 60]
    assert (giant["label"], giant["size"]) == ("FRII", pytest.approx(14 * 60, rel=0.15))


def among_sidelobes(dynamic_range):
    field = Field((900, 900), np.random.default_rng(1))
    for place in (x + 1j * y for x in (150, 450, 750) for y in (150, 450, 750)):
        field.add_shape(POINT, place, 1500)
    field.add_sidelobes(dynamic_range)
    return survey(as_hdu(field)).galaxies


def test_sidelobes_are_not_ok():
    galaxies = among_sidelobes(80)
    assert list(galaxies["label"][galaxies["snr"] > 50]) == ["Compact"] * 9
    assert (galaxies["status"][galaxies["snr"] < 50] == "ok").sum() <= 1


def test_strong_sidelobes_are_named():
    galaxies = among_sidelobes(30)
    assert list(galaxies["status"][galaxies["snr"] > 50]) == ["ok"] * 9
    assert "ok" not in galaxies["status"][galaxies["snr"] < 50]
    assert (galaxies["status"] == "sidelobe").sum() >= 3


def test_a_scaled_view_is_the_same_at_any_turn_or_flip():
    field = Field((151, 151), np.random.default_rng(0))
    field.add_galaxy("Bent FRI", field.centre, 14, 200)
    pixels = field.observed()
    first, *others = (
        central_galaxy(as_first(image), SCALED).view(SCALED).astype(int)
        for image in (pixels, np.rot90(pixels), pixels[::-1])
    )
    assert all(np.abs(other - first).mean() < 0.5 for other in others)


def test_the_fovea_samples_where_its_manifest_says():
    preparation = Preparation(view="fovea", size=48, fovea_stride=2.0, fovea_reach=60.0)
    view = fovea.sample(np.tile(np.arange(300.0), (300, 1)), preparation)
    assert view[24, 47] - 149.5 == pytest.approx(
        23.5 * (2 + 0.5 * (23.5**2 + 0.25) / 576), abs=0.05
    )
    assert view[24, 24] - view[24, 23] == pytest.approx(2, abs=0.05)


@given(st.sampled_from(["FRI", "FRII", "Bent FRI", "X shape", "ring"]), st.integers(0, 1000))
def test_a_simulated_galaxy_holds_its_flux(kind, seed):
    field = Field((200, 200), np.random.default_rng(seed))
    truth = field.add_galaxy(kind, field.centre, 10, 50)
    assert field.sky.sum() / beam_area() == pytest.approx(truth.flux, rel=0.01)


@given(st.integers(1, 400), st.integers(0, 1000))
def test_neighbours_and_chains_agree_with_scipy(count, seed):
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    random = np.random.default_rng(seed)
    points, pairs = random.uniform(0, 99, (count, 2)), random.integers(count, size=(count // 2, 2))
    expected = KDTree(points).query(points + 1, [1])[0]
    np.testing.assert_allclose(
        nearest(points @ [1, 1j], (points + 1) @ [1, 1j], 1)[0], expected, 1e-3
    )
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    theirs, ours = csgraph.connected_components(graph, directed=False)[1], connected(pairs, count)
    assert np.array_equal(theirs[:, None] == theirs, ours[:, None] == ours)
