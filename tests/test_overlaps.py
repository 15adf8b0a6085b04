"""One sky gives the same galaxies, whatever borders run across it."""

from itertools import pairwise, product
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from radiomorph import classify, survey
from radiomorph.core.statuses import STATUSES
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.shapes import POINT
from radiomorph.sky.beam import BEAM_SIGMA, beam_area
from radiomorph.surveys import choice, tiles
from radiomorph.surveys.entries import SUMMARY
from skies import NOISE, PIXEL, blob, cropped, double, listed, observed, places_of, safe

SIDE, HOWS = 480, ["found", "listed", "islands"]
KINDS = ("FRI", "FRII", "Bent FRI", "Bent FRII")
SEEDS, CUTS = st.integers(0, 10_000), st.lists(st.integers(100, SIDE - 100), min_size=2, max_size=2)


def random_sky(seed, kinds=("FRI", "FRII")):
    """Galaxies and points in turn, each in a square of its own."""
    random = np.random.default_rng(seed)
    field = Field((SIDE, SIDE), random)
    for row, column in product(range(4), repeat=2):
        place = 120 * complex(column + 0.5, row + 0.5) + complex(*random.uniform(-20, 20, 2))
        if (row + column) % 2:
            field.add_shape(POINT, place, random.uniform(12, 100))
        else:
            kind = random.choice(kinds)
            field.add_galaxy(kind, place, random.uniform(8, 16), random.uniform(80, 200), True)
    hosts = [(source.place.real, source.place.imag) for source in field.sources]
    return observed(field.sky, seed), hosts


def assert_among(hdu, found, whole):
    """Each galaxy is a different one of the whole image's, with the same measurements."""
    gaps = np.linalg.norm(places_of(hdu, found)[:, None] - places_of(hdu, whole), axis=2)
    twins = whole[gaps.argmin(axis=1)]
    assert len(set(twins["galaxy"])) == len(found)
    assert (gaps.min(axis=1) < 1 + 0.2 * twins["size"] / PIXEL).all()
    assert (abs(found["flux"] - twins["flux"]) < 2 * twins["flux_error"]).all()
    assert (
        abs(found["size"] - twins["size"]) <= found["size_error"] + twins["size_error"] + 1
    ).all()
    is_sure = twins["probability"] > 0.9
    assert list(found["label"][is_sure]) == list(twins["label"][is_sure])


def whole_and_parted(hdu, hosts, cuts, overlap, tile, how):
    options = {"prior": "equal", "grouping": how != "islands"}
    catalogue = listed(hdu, hosts) if how == "listed" else None
    whole = safe(survey(hdu, catalogue, **options).galaxies)
    spans = product(*(pairwise([0, cut, SIDE]) for cut in cuts))
    parts = [cropped(hdu, x0, y0, x1 + overlap, y1 + overlap) for (x0, x1), (y0, y1) in spans]
    with patch.object(tiles, "TILE", tile):
        return whole, safe(survey(parts, catalogue, **options).galaxies)


@settings(max_examples=25)
@given(SEEDS, CUTS, st.integers(0, 60), st.integers(130, 500), st.sampled_from(HOWS))
def test_any_tiles_and_mosaics_give_the_same_galaxies(seed, cuts, overlap, tile, how):
    hdu, hosts = random_sky(seed, ("FRI", "Bent FRI") if how == "islands" else ("FRI", "FRII"))
    whole, found = whole_and_parted(hdu, hosts, cuts, overlap, tile, how)
    assert len(found) == len(whole) >= len(hosts)
    assert_among(hdu, found, whole)
    from_middle = np.abs(places_of(hdu, found) - SIDE / 2).max(axis=1)
    assert "edge" not in found["status"][from_middle < SIDE / 4]


@settings(max_examples=20)
@given(SEEDS, CUTS, st.integers(0, 60), st.integers(130, 500), st.sampled_from(HOWS[:2]))
def test_bent_tails_are_grouped_alike_in_any_tiles_and_mosaics(seed, cuts, overlap, tile, how):
    """The judge sometimes takes a tail for a lobe. It must then do so wherever the borders run."""
    hdu, hosts = random_sky(seed, KINDS[2:])
    whole, found = whole_and_parted(hdu, hosts, cuts, overlap, tile, how)
    assert sorted(found["components"]) == sorted(whole["components"])
    assert_among(hdu, found, whole)


@settings(max_examples=4, phases=[Phase.generate])
@given(SEEDS, st.integers(200, 500), st.booleans())
def test_a_crowded_sky_wider_than_the_margins_gives_the_same_sure_galaxies(seed, cut, is_listed):
    """No tile sees it all, so each has its own background and its own neighbours."""
    random = np.random.default_rng(seed)
    field = Field((1000, 1000), random)
    for kind in KINDS * 6:
        field.add_galaxy(
            kind, field.anywhere(), random.uniform(6, 30), random.uniform(20, 200), True
        )
    field.add_compact(300 * (5.4 / 3600) ** 2)
    hdu = observed(field.sky, seed)
    hosts = [(source.place.real, source.place.imag) for source in field.sources]
    catalogue = listed(hdu, hosts) if is_listed else None
    whole = survey(hdu, catalogue, prior="equal").galaxies
    with patch.object(tiles, "TILE", 400):
        parts = [cropped(hdu, right=cut + 20), cropped(hdu, left=cut)]
        found = survey(parts, catalogue, prior="equal").galaxies
    for one, other in ((found, whole), (whole, found)):
        is_sure = (one["status"] == "ok") & (one["group_probability"] > 0.7) & (one["snr"] > 10)
        assert is_sure.sum() > 20
        assert_among(hdu, one[is_sure], other)


@settings(max_examples=30)
@given(SEEDS, CUTS, st.sampled_from([KINDS[:2], KINDS[2:], KINDS]))
def test_a_crop_keeps_each_galaxy_or_says_that_it_is_cut(seed, corner, kinds):
    hdu, _ = random_sky(seed, kinds)
    whole = safe(survey(hdu, prior="equal").galaxies)
    found = safe(survey(cropped(hdu, 0, 0, *corner), prior="equal").galaxies)
    assert_among(hdu, found[found["status"] != "edge"], whole)
    is_inside = (places_of(hdu, whole) < np.subtract(corner, 3)).all(axis=1)
    assert len(found) >= is_inside.sum()


@pytest.mark.parametrize("seed", [10, 39, 55, 68, 73, 78])
def test_a_bent_tail_is_not_joined_to_a_far_stranger(seed):
    """In each of these skies, a tail lies as the lobe of a giant would."""
    hdu, hosts = random_sky(seed, KINDS)
    galaxies = safe(survey(hdu, prior="equal").galaxies)
    assert len(galaxies) == len(hosts)
    gaps = np.linalg.norm(places_of(hdu, galaxies)[:, None] - hosts, axis=2)
    assert sorted(gaps.argmin(axis=1)) == list(range(len(hosts)))
    assert galaxies["size"].max() < 70 * PIXEL  # none was painted over 48 pixels long


SHAPE = (200, 300)


@pytest.mark.parametrize("between", ["host", "bridge", "nothing"])
def test_far_lobes_of_unlike_flux_that_face_each_other_are_one_galaxy(between):
    sky = double(SHAPE, 150, 100, half=35) * np.where(np.arange(300) < 150, 3, 0.33)
    hdu = observed(sky + (between == "bridge") * 1.2 * blob(SHAPE, 150, 100, 40, 3))
    catalogue = listed(hdu, [(150, 100)]) if between == "host" else None
    galaxies = safe(survey(hdu, catalogue).galaxies)
    assert list(galaxies["size"]) == [pytest.approx(70 * PIXEL, rel=0.1)]


def test_twin_lobes_with_nothing_between_them_are_one_galaxy():
    [galaxy] = safe(survey(observed(double(SHAPE, 150, 100, half=60))).galaxies)
    assert galaxy["size"] == pytest.approx(120 * PIXEL, rel=0.1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_deep_image_beats_a_slightly_sharper_one(order):
    sky = 70 * blob(SHAPE, 150, 100) + 10 * blob(SHAPE, 150, 100, 18, 2)
    deep, noisy = observed(sky), observed(sky, 1, noise=8, beam=2.9)
    [alone], [both] = (safe(survey(i).galaxies) for i in (deep, [deep, noisy][::order]))
    assert (both["label"], both["flux"], both["size"]) == ("FRI", alone["flux"], alone["size"])


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_double_that_a_coarse_beam_blends_is_listed_once(is_listed):
    sky = double(SHAPE, 150, 100, half=9)
    coarse = 9 * cv2.GaussianBlur(sky, (0, 0), BEAM_SIGMA * 8**0.5)
    images = [observed(coarse, 1, beam=9), observed(sky)]
    catalogue = listed(images[0], [(141, 100), (159, 100)]) if is_listed else None
    [galaxy] = safe(survey(images, catalogue).galaxies)
    assert (galaxy["label"], galaxy["mosaic"]) == ("FRII", "image 1")
    assert galaxy["flux"] == pytest.approx(NOISE * sky.sum() / beam_area(), rel=0.04)


def test_a_sharp_image_of_only_the_core_loses_to_one_of_the_whole_galaxy():
    core = observed(60 * blob(SHAPE, 150, 100))
    coarse = 60 * blob(SHAPE, 150, 100, 2.55) + 25 * blob(SHAPE, 150, 100, 30, 5)
    [galaxy] = safe(survey([core, observed(coarse, 1, beam=6)]).galaxies)
    assert galaxy["label"] == "FRI"


def test_mosaics_that_are_a_little_out_of_register_give_each_galaxy_once():
    hdu, hosts = random_sky(1)
    moved = cropped(hdu)
    moved.header["CRPIX1"] += 0.8 * 3
    assert len(safe(survey([hdu, moved]).galaxies)) == len(hosts)


def test_a_point_beside_a_cut_galaxy_is_not_lost_with_it():
    hdu = observed(double(SHAPE, 150, 100) + 30 * blob(SHAPE, 100, 140))
    galaxies = safe(survey([cropped(hdu, right=163), cropped(hdu, left=115)]).galaxies)
    assert sorted(galaxies["label"]) == ["Compact", "FRII"]


@pytest.mark.parametrize("bridge", [0, 1.5])
def test_a_lobe_and_a_core_at_the_border_are_not_ok(bridge):
    lobe = 60 * blob(SHAPE, 225, 100, 2) + 25 * blob(SHAPE, 233, 100, 9, 4)
    sky = lobe + 25 * blob(SHAPE, 285, 100) + bridge * blob(SHAPE, 285, 100, 70, 4)
    galaxies = safe(survey(observed(sky), listed(observed(sky), [(225, 100), (285, 100)])).galaxies)
    assert galaxies["status"][galaxies["size"].argmax()] == "edge"


def test_the_skirt_of_a_point_beyond_the_border_is_no_sidelobe():
    hdu = cropped(random_sky(120, KINDS)[0], right=190, top=339)
    galaxies = safe(survey(hdu).galaxies)
    assert galaxies["status"][places_of(hdu, galaxies)[:, 0].argmax()] == "edge"


def test_a_whole_double_near_the_border_is_ok():
    assert list(safe(survey(observed(double(SHAPE, 265, 100))).galaxies)["status"]) == ["ok"]


def test_a_halo_in_the_middle_of_an_image_is_not_cut():
    [halo] = safe(survey(observed(20 * blob((300, 300), 150, 150, 25))).galaxies)
    assert halo["status"] != "edge"


def given_pair(apart):
    shape, places = (200, apart + 200), [(100, 100), (100 + apart, 100)]
    hdu = observed(sum(50 * blob(shape, *place) for place in places))
    return hdu, listed(hdu, places, mine=["a", "a"])


@pytest.mark.parametrize(("apart", "split"), [(60, 130), (500, None), (500, 350)])
def test_a_given_group_is_measured_across_borders(monkeypatch, apart, split):
    monkeypatch.setattr(tiles, "TILE", 180)
    hdu, rows = given_pair(apart)
    images = [cropped(hdu, right=split), cropped(hdu, left=split)] if split else hdu
    result = survey(images, rows, group_column="mine")
    [galaxy] = result.galaxies
    assert list(result.rows["galaxy"]) == [1, 1]
    assert galaxy["status"] != "edge"
    assert galaxy["size"] == pytest.approx(apart * PIXEL, rel=0.06)
    [half] = survey(hdu, rows[:1], group_column="mine").galaxies
    assert galaxy["flux"] > 1.7 * half["flux"]


def test_a_given_group_that_cannot_be_seen_whole_is_one_galaxy_at_an_edge():
    hdu, rows = given_pair(60)
    left, right = cropped(hdu, right=130), cropped(hdu, left=130)
    right.header["BMAJ"] = right.header["BMIN"] = 1.2 * right.header["BMAJ"]
    both, one = (survey(images, rows, group_column="mine").rows for images in ([left, right], left))
    assert (list(both["galaxy"]), list(both["status"])) == ([1, 1], ["edge", "edge"])
    assert list(one["status"]) == ["edge", "off image"]


def test_classify_says_which_cutouts_hold_the_same_galaxy():
    hdu = observed(double(SHAPE, 150, 100) + 50 * blob(SHAPE, 150, 135))
    centres = [(150, 100), (150, 135), (135, 100), (165, 100)]
    cutouts = [cropped(hdu, x - 50, y - 50, x + 51, y + 51) for x, y in centres]
    table = classify([*cutouts[:3], None, cutouts[3]])
    assert list(table["galaxy"]) == [1, 2, 1, 0, 1]
    assert list(table["same_as"]) == ["", "", "image 0", "", "image 0"]


def test_a_hole_far_from_both_lobes_does_not_make_a_galaxy_an_artefact():
    shape, lobes = (300, 300), [(80, 80), (220, 220)]
    sky = sum(20 * blob(shape, *lobe, 3) for lobe in lobes)
    statuses = []
    for hole in ((220, 80), (228, 228)):
        hdu = observed(sky - 25 * blob(shape, *hole))
        rows = survey(hdu, listed(hdu, lobes, mine=["a", "a"]), group_column="mine").rows
        statuses.append(rows["status"][0])
    assert statuses[0] != "artefact" == statuses[1]


def chosen_for(claims, count):
    """Each claim is (job, area, status, is_seen_again, rows). Jobs from 10 on are second looks."""
    summaries = np.zeros(len(claims), SUMMARY)
    summaries["beam"] = 1
    for summary, (job, area, status, is_seen_again, _) in zip(summaries, claims, strict=True):
        summary["job"], summary["area"], summary["is_seen_again"] = job, area, is_seen_again
        summary["status"] = STATUSES.index(status)
    links = np.array([(row, entry) for entry, claim in enumerate(claims) for row in claim[-1]])
    entries = SimpleNamespace(summaries=summaries, links=links)
    catalogue = SimpleNamespace(table=range(count), groups=None)
    return choice.choose_for_rows(entries, catalogue, 10).row_entries.tolist()


@pytest.mark.parametrize(("is_seen_again", "between"), [(False, 1), (True, 3)])
def test_a_beaten_account_does_not_join_the_galaxies_that_beat_it(is_seen_again, between):
    claims = [
        (0, 50, "ok", is_seen_again, [0, 1, 2]),
        (1, 30, "ok", False, [0]),
        (1, 30, "ok", False, [2]),
        (1, 0, "no source", False, [1]),
    ]
    assert chosen_for(claims, 3) == [1, between, 2]


CLAIMS = st.tuples(
    st.integers(0, 12), st.integers(1, 99), st.just("ok"), st.booleans(),
    st.sets(st.integers(0, 7), min_size=1, max_size=4),
)  # fmt: skip


@given(st.lists(CLAIMS, min_size=1, max_size=8))
def test_a_chosen_galaxy_keeps_all_of_its_rows_and_none_is_left_out(claims):
    chosen = chosen_for(claims, 8)
    claimed = set().union(*(claim[-1] for claim in claims))
    assert {row for row, entry in enumerate(chosen) if entry >= 0} == claimed
    for entry in set(chosen) - {-1}:
        assert {chosen[row] for row in claims[entry][-1]} == {entry}
