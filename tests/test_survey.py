import gzip
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.cosmology import Planck18
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Table
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from regions import Regions
from scipy import ndimage

from radiomorph import RadiomorphError, assess, classify, survey
from radiomorph.data.simulator.cutouts import NOISE_JY, draw_galaxy
from radiomorph.data.simulator.fields import beam_noise
from radiomorph.predict import prior
from radiomorph.predict.prior import estimate_mix, given_mix
from radiomorph.read.catalogue import read_table
from radiomorph.results.images import sky_header
from radiomorph.surveys import checkpoints, tiles
from radiomorph.surveys import result as results
from support import radiomorph

SHAPE = (700, 900)
HEADER = sky_header(SHAPE, (0.05, -40.0))  # across RA = 0
Y, X = np.indices(SHAPE)
# The two lobes of a double, its bright neighbour, two galaxies, a point, and places with none.
PLACES = [
    (180, 200),
    (220, 200),
    (200, 235),
    (500, 250),
    (650, 500),
    (300, 520),
    (420, 400),
    (20, 690),
    (-50, 9),
]
LABELS = ["FRII", "FRII", "Compact", "FRI", "Bent-tail", "Compact", "", "", ""]


def blob(x, y, along=1.27, across=1.27):
    return np.exp(-(((X - x) / along) ** 2) / 2 - ((Y - y) / across) ** 2 / 2)


@pytest.fixture(scope="module")
def sky():
    random = np.random.default_rng(3)
    pixels = beam_noise(SHAPE, random) + 400 * blob(200, 235) + 40 * blob(300, 520)
    for x, inward in ((180, 4), (220, -4)):
        pixels += 60 * blob(x, 200) + 20 * blob(x + inward, 200, 4, 2.5)
    for label, (x, y) in (("FRI", PLACES[3]), ("Bent-tail", PLACES[4])):
        galaxy = draw_galaxy(label, random)
        pixels[y - 150 : y + 150, x - 150 : x + 150] += 150 * galaxy / galaxy.max()
    pixels[660:, :60] = np.nan
    return (pixels * NOISE_JY).astype(np.float32)


@pytest.fixture
def mosaic(tmp_path, sky):
    fits.writeto(tmp_path / "mosaic.fits", sky, HEADER)
    return tmp_path / "mosaic.fits"


def catalogue(places=PLACES):
    return Table(WCS(HEADER).pixel_to_world_values(*np.transpose(places)), names=("ra", "dec"))


def test_every_row_comes_back_with_its_galaxy(mosaic):
    given = catalogue([*PLACES, (0, 0)])
    given["dec"][-1], given["label"], given["Total_flux"] = 91, "mine", np.arange(10.0)
    result = survey(mosaic, given, prior="equal")
    rows, galaxies = result.rows, result.galaxies
    assert list(rows["label"]) == [*LABELS, ""]
    assert list(rows["galaxy"]) == [1, 1, 2, 3, 4, 5, 0, 0, 0, 0]
    assert list(rows["status"][6:]) == ["no source", "blank", "off image", "bad position"]
    assert set(rows["label_input"]) == {"mine"}
    assert given.colnames == ["ra", "dec", "label", "Total_flux"]
    assert list(galaxies["components"]) == [2, 1, 1, 1, 1]
    assert galaxies["flux"][0] == pytest.approx(2 * (60 + 20 * 10 / 1.27**2) * NOISE_JY, rel=0.08)
    assert list(rows["Total_flux"]) == list(range(10))
    middle = WCS(HEADER).world_to_pixel_values(galaxies["ra"][0], galaxies["dec"][0])
    assert middle == pytest.approx((200, 200), abs=1)
    assert galaxies["size"][0] == pytest.approx(40 * 1.8, abs=6)  # from hot spot to hot spot
    np.testing.assert_allclose(galaxies["noise"], NOISE_JY, rtol=0.1)
    assert galaxies["snr"][4] == pytest.approx(40, rel=0.15)


def test_a_host_between_its_lobes_and_a_points_flux(mosaic):
    result = survey(mosaic, catalogue([(200, 200), (200, 235)]), prior="equal")
    assert list(result.rows["label"]) == ["FRII", "Compact"]
    assert result.galaxies["flux"][1] == pytest.approx(400 * NOISE_JY, rel=0.05)


def test_tiles_do_not_part_a_galaxy(mosaic, monkeypatch):
    whole = survey(mosaic, catalogue()).rows
    monkeypatch.setattr(tiles, "TILE", 200)
    parted = survey(mosaic, catalogue()).rows
    assert list(parted["galaxy"]) == list(whole["galaxy"])
    assert list(parted["label"]) == list(whole["label"])


def test_with_no_catalogue_each_source_is_found_once(mosaic, monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 300)  # one point lies on a border
    galaxies = survey([mosaic, mosaic], prior="equal").galaxies
    galaxies = galaxies[galaxies["status"] != "faint"]  # the noise has one peak of 5σ
    assert sorted(galaxies["label"]) == ["Bent-tail", "Compact", "Compact", "FRI", "FRII"]
    assert set(galaxies["components"][galaxies["label"] == "Compact"]) == {1}


def regridded(sky, **cards):
    header = sky_header((1300, 1300), (0.05, -40.0), 1.3)
    header.update(BMAJ=5.4 / 3600, **cards)
    there = WCS(header).pixel_to_world(*np.indices((1300, 1300))[::-1])
    places = WCS(HEADER).world_to_pixel(there)[::-1]
    return fits.PrimaryHDU(ndimage.map_coordinates(np.nan_to_num(sky), places, cval=np.nan), header)


def four_axes(sky):
    hdu = fits.PrimaryHDU(sky[None, None], HEADER)
    hdu.header.update(CTYPE3="STOKES", CTYPE4="FREQ", CRVAL4=1.4e9)
    return hdu


def integers(sky):
    hdu = fits.PrimaryHDU(np.nan_to_num(sky * 1000), HEADER)
    hdu.header["BUNIT"] = "mJy/beam"
    hdu.scale("int16", bscale=0.005)
    return hdu


GALACTIC = SkyCoord(0.05, -40, unit="deg").galactic
FORMS = {
    "finer and turned": lambda sky: regridded(sky, CROTA2=35.0),
    "galactic": lambda sky: regridded(
        sky, CTYPE1="GLON-SIN", CTYPE2="GLAT-SIN", CRVAL1=GALACTIC.l.deg, CRVAL2=GALACTIC.b.deg
    ),
    "four axes": four_axes,
    "scaled integers": integers,
    "tile-compressed": lambda sky: fits.CompImageHDU(sky, HEADER),
    "gzipped": lambda sky: fits.ImageHDU(sky, HEADER),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_mosaic(tmp_path, sky, form):
    FORMS[form](sky).writeto(path := tmp_path / "m.fits")
    if form == "gzipped":
        (tmp_path / "m.fits.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        path = tmp_path / "m.fits.gz"
    result = survey(path, catalogue()[:6], prior="equal")
    assert list(result.rows["label"]) == LABELS[:6]
    assert result.galaxies["flux"][1] == pytest.approx(400 * NOISE_JY, rel=0.05)
    assert result.galaxies["position_angle"][0] == pytest.approx(90, abs=3)


def test_the_best_mosaic_is_used_and_a_cut_galaxy_is_flagged(tmp_path, mosaic, sky):
    coarse = HEADER.copy()
    coarse["BMAJ"] = coarse["BMIN"] = 30 / 3600
    fits.writeto(tmp_path / "coarse.fits", ndimage.gaussian_filter(np.nan_to_num(sky), 7), coarse)
    fits.writeto(tmp_path / "cut.fits", np.where(X < 502, sky, np.nan), HEADER)
    fits.writeto(tmp_path / "a-rms.fits", NOISE_JY * (1 + X / 900), HEADER)
    assert survey(tmp_path / "cut.fits", catalogue()[[3]]).rows["status"][0] == "edge"
    galaxies = survey(tmp_path, catalogue()[3:5]).galaxies
    assert set(galaxies["mosaic"]) == {str(mosaic)}


def test_the_command_writes_its_files(tmp_path, mosaic, page):
    named = catalogue()
    named["Source_Name"] = [f"source-{n}" for n in range(len(named))]
    named.write(tmp_path / "list.csv")
    done = radiomorph(
        "survey",
        mosaic,
        "--catalogue",
        "list.csv",
        "-o",
        "out.fits",
        "--prior",
        "equal",
        cwd=tmp_path,
    )
    assert "5 galaxies" in done.stdout
    assert sorted(path.name for path in tmp_path.glob("*out*")) == [
        "out.fits",
        "out.fits.looks",
        "out.galaxies.fits",
        "out.html",
        "out.reg",
    ]
    assert Table.read(tmp_path / "out.fits").meta["PRIOR"].startswith("FRI=0.25,")
    regions = Regions.read(tmp_path / "out.reg")
    assert regions[1].center.separation(SkyCoord(*catalogue()[2], unit="deg")).arcsec < 1
    page.goto((tmp_path / "out.html").as_uri())
    page.select_option("[name=order]", "-flux")
    fluxes = [float(card.get_attribute("data-flux")) for card in page.locator("figure").all()]
    assert (len(fluxes), fluxes) == (5, sorted(fluxes, reverse=True))
    page.select_option("[name=label]", "Compact")
    assert page.locator("figure:visible").count() == 2
    assert page.inner_text("output").startswith("2 of")
    page.goto("about:blank")
    page.go_back()
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.locator("figure:visible").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("figure:visible").first.click()
    assert "source-" in page.inner_text("dialog")
    assert sum(type(region).__name__ == "LineSkyRegion" for region in regions) == 2


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".fits", ".vot", ".parquet"])
def test_a_survey_with_no_galaxy_still_writes(tmp_path, mosaic, suffix):
    for _ in range(2):  # an empty result may be replaced too
        survey(mosaic, catalogue()[6:7], tmp_path / f"out{suffix}")
    assert list(Table.read(tmp_path / f"out{suffix}")["status"]) == ["no source"]


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda path: fits.setval(path, "CRVAL2", value=10), {}, "only 0 of the catalogue's 9"),
        (
            lambda path: fits.writeto(path, 1.0 + X / 900, HEADER, overwrite=True),
            {},
            "map of noise or weights",
        ),
        (None, {"group_column": "mine"}, "has no column 'mine'"),
        (lambda path: fits.delval(path, "CTYPE1"), {}, "no usable sky"),
        (lambda path: path.write_bytes(path.read_bytes()[:99999]), {}, "cut short"),
        (None, {"beam": "wide"}, "is not a beam"),
        (None, {"beam": 900}, "pixels across a beam"),
        (None, {"prior": "Compact=95"}, "not a mix"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(tmp_path, mosaic, spoil, options, cause):
    if spoil:
        spoil(mosaic)
    with pytest.raises(RadiomorphError, match=cause):
        survey(mosaic, catalogue(), tmp_path / "out.csv", **options)
    assert list(tmp_path.iterdir()) == [mosaic]


@given(st.lists(st.floats(0.05, 1), min_size=3, max_size=3), st.integers(0, 99))
def test_the_mix_is_recovered(shares, seed):
    random, mix = np.random.default_rng(seed), np.divide(shares, sum(shares))
    odds = np.exp(
        2 * (2 * np.eye(3)[random.choice(3, 4000, p=mix)] + random.normal(size=(4000, 3)))
    )
    np.testing.assert_allclose(estimate_mix(odds / odds.sum(axis=1, keepdims=True)), mix, atol=0.04)


def test_a_given_mix_shares_out_the_rest():
    assert given_mix("compact = 0.9, fr1=0.04", ["FRI", "a", "b", "Compact"]) == pytest.approx(
        [0.04, 0.03, 0.03, 0.9]
    )


MANY = [(x, y) for x in range(30, 900, 35) for y in range(30, 650, 35)] + PLACES
KILLS_MIDWAY = """
import os, sys, radiomorph
from radiomorph.surveys import checkpoints
from radiomorph.surveys import tiles
tiles.TILE, checkpoints.SECONDS_BETWEEN_LINES = {tile}, 0
kill = lambda line: ": 3 of" in line and os.kill({victim}, 9)
radiomorph.survey(*sys.argv[1:], say=kill, **{options!r})
"""


def same_answers(first, second):
    assert all(list(first[name]) == list(second[name]) for name in ("galaxy", "label", "status"))
    np.testing.assert_allclose(
        first["probability"].filled(), second["probability"].filled(), atol=1e-4
    )


def test_a_killed_run_resumes(tmp_path, mosaic, monkeypatch):
    catalogue(MANY).write(listed := tmp_path / "list.fits")
    script = KILLS_MIDWAY.format(tile=200, victim="os.getpid()", options={})
    done = subprocess.run([sys.executable, "-c", script, mosaic, listed, tmp_path / "out.csv"])
    assert (done.returncode, (tmp_path / "out.csv").exists()) == (-signal.SIGKILL, False)
    monkeypatch.setattr(tiles, "TILE", 200)
    next(tmp_path.glob(".out.csv.work/*/*.npz")).write_bytes(b"")  # as a power cut leaves one
    said = []
    resumed = survey(mosaic, listed, tmp_path / "out.csv", cores=2, say=said.append)
    assert any("Resuming, with 2 of" in line for line in said)
    same_answers(resumed.rows, survey(mosaic, listed).rows)
    assert not list(tmp_path.glob(".*"))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A scheduler's address and its process, then two workers'."""
    from distributed import Client

    monkeypatch.setattr(tiles, "TILE", 150)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_LINES", 0)
    common = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1"]
    common += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = ("dask_scheduler", *common, "--port", "0")
    worker = ("dask_worker", *common, "--no-nanny", "--nthreads", "1")
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{name}", *flags], stderr=subprocess.DEVNULL
        )
        for name, *flags in (scheduler, worker, worker)
    ]
    try:
        with Client(scheduler_file=tmp_path / "scheduler.json") as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, *processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_and_cannot_see_the_model(mosaic, cluster, monkeypatch):
    address, _, worker, _ = cluster
    sending = checkpoints.run_on_cluster

    def hide_the_model(function, jobs, *others):
        return sending(function, [replace(job, model=Path("/unseen")) for job in jobs], *others)

    def kill_midway(line):
        if ": 4 of" in line:
            worker.kill()

    monkeypatch.setattr(checkpoints, "run_on_cluster", hide_the_model)
    shared = survey(mosaic, catalogue(MANY), scheduler=address, say=kill_midway)
    assert worker.wait(5) == -signal.SIGKILL
    same_answers(shared.rows, survey(mosaic, catalogue(MANY)).rows)


def test_a_lost_scheduler_is_named_and_the_run_resumes(tmp_path, mosaic, cluster):
    address, scheduler, *_ = cluster
    script = KILLS_MIDWAY.format(tile=100, victim=scheduler.pid, options={"scheduler": address})
    catalogue(MANY).write(listed := tmp_path / "list.fits")
    command = [sys.executable, "-c", script, mosaic, listed, tmp_path / "out.csv"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert f"RadiomorphError: {address}: the cluster was lost" in done.stderr
    assert len(list(tmp_path.glob(".out.csv.work/*/*.npz"))) >= 3


def test_a_mosaic_that_a_worker_cannot_see_is_an_error_and_not_an_empty_sky(mosaic):
    with pytest.raises(RadiomorphError, match="cannot see it"):
        survey(mosaic, say=lambda _: mosaic.unlink())


@pytest.mark.parametrize(
    ("image", "listed", "rows"),
    [
        ("first-field.fits", "first-field.srl.csv", 26),
        ("first-field.fits", "first-field.srl.fits", 26),
        ("a2255.fits", "a2255.gaul", 48),
        ("1904-66.fits", "1904-66_comp.fits", 51),
    ],
)
def test_real_fields(real_data, image, listed, rows):
    result = survey(real_data / "fields" / image, real_data / "fields" / listed)
    assert len(result.rows) == rows
    assert (result.rows["label"] != "").mean() > 0.8
    assert result.galaxies["flux"].mask.any() == (image == "a2255.fits")  # which has no BUNIT
    small = result.galaxies[
        (result.galaxies["size"] < 4 * result.galaxies["beam"]) & (result.galaxies["beam"] > 0)
    ]
    assert "ok" not in small["status"][(small["label"] != "Compact") & (small["beams"] < 3)]
    assert not (result.galaxies["beams"][result.galaxies["label"] == "Compact"] > 3.5).any()


def test_real_lotss_mosaics_agree_with_their_published_catalogue(real_data):
    mosaics = sorted((real_data / "fields").glob("lotss-?.fits"))
    result = survey(mosaics, real_data / "fields/lotss.srl.fits")
    rows, galaxies = result.rows, result.galaxies
    assert len(rows) == 73
    assert (rows["label"] != "").mean() > 0.95
    published = np.bincount(rows["galaxy"], rows["Total_flux"] / 1000)[1:]
    is_bright = galaxies["snr"] > 10
    assert np.ma.median((galaxies["flux"] / published)[is_bright]) == pytest.approx(1, abs=0.1)
    found = survey(mosaics).galaxies
    ours = SkyCoord(found["ra"], found["dec"])
    points = galaxies[is_bright & (galaxies["label"] == "Compact")]
    assert (
        SkyCoord(points["ra"], points["dec"]).match_to_catalog_sky(ours)[1].arcsec < 3
    ).mean() > 0.9


def test_faint_points_in_real_noise_are_compact(real_data):
    galaxies = survey(real_data / "published-samples/3C194.fits").galaxies
    faint = galaxies["snr"] < 10
    assert faint.sum() > 5
    assert (galaxies["label"][faint] == "Compact").mean() > 0.8
    assert galaxies["label"][galaxies["snr"].argmax()] == "FRII"


PROJECTIONS = {
    "NCP": {"CTYPE1": "RA---NCP", "CTYPE2": "DEC--NCP", "EPOCH": 2000.0},
    "CD, mirrored": {"CD1_1": 4e-4, "CD1_2": 3e-4, "CD2_1": -3e-4, "CD2_2": 4e-4},
    "PC, as AIPS spells it": {"PC001001": 0.8, "PC001002": 0.6, "PC002001": -0.6, "PC002002": 0.8},
    "B1950": {"RADESYS": "FK4", "EQUINOX": 1950.0},
    "declination first": {"CTYPE1": "DEC--SIN", "CTYPE2": "RA---SIN", "CRVAL1": -40, "CRVAL2": 5},
}


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
@pytest.mark.parametrize("case", PROJECTIONS)
def test_positions_agree_with_astropy(tmp_path, sky, case):
    header = HEADER.copy()
    header.update(PROJECTIONS[case], CRPIX1=-300.0)
    if "CD1_1" in header:
        del header["CDELT?"]
    fits.writeto(path := tmp_path / "m.fits", sky, header)
    point, middle = WCS(header).pixel_to_world([300, 449.5], [520, 349.5]).icrs
    galaxies = survey(path).galaxies
    assert SkyCoord(galaxies["ra"], galaxies["dec"]).separation(point).arcsec.min() < 0.5
    [row] = classify(fits.PrimaryHDU(sky + 0.01 * blob(449.5, 349.5), header))
    assert SkyCoord(row["ra"], row["dec"], unit="deg").separation(middle).arcsec < 0.5


@pytest.mark.parametrize("value", [np.nan, 0, 1])
def test_a_mosaic_with_nothing_in_it(tmp_path, value):
    fits.writeto(path := tmp_path / "m.fits", np.full(SHAPE, value, "f4"), HEADER)
    assert len(survey(path, output=tmp_path / "out.fits").rows) == 0
    assert set(survey(path, catalogue()[:3]).rows["status"]) <= {"blank", "no source"}


def test_a_mosaic_with_no_noise(tmp_path):
    fits.writeto(path := tmp_path / "m.fits", blob(300, 520).astype("f4"), HEADER)
    assert list(survey(path, catalogue()[5:7]).rows["label"]) == ["Compact", ""]


def test_an_estimated_prior_moves_only_the_barely_resolved(mosaic, monkeypatch):
    equal = survey(mosaic, catalogue(), prior="equal").galaxies
    monkeypatch.setattr(prior, "estimate_mix", lambda _: np.array([0.97, 0.03]))
    found = survey(mosaic, catalogue()).galaxies
    is_small, odds = equal["beams"] < 2.5, [t["p_compact"] / t["p_fri"] for t in (equal, found)]
    np.testing.assert_allclose((odds[1] / odds[0])[is_small], 97, rtol=0.1)
    assert list(found["probability"][~is_small]) == list(equal["probability"][~is_small])


def test_a_given_prior_weighs_every_galaxy(mosaic):
    equal, given = (survey(mosaic, catalogue(), prior=p).galaxies for p in ("equal", "FRI=0.7"))
    ratio = (given["p_fri"] / given["p_bent"] / (equal["p_fri"] / equal["p_bent"]))[2:4]
    np.testing.assert_allclose(ratio, 7, rtol=0.02)


def test_grouping_can_be_switched_off_or_given(mosaic):
    listed = catalogue([*PLACES[:3], (200, 200), PLACES[5]])
    listed["mine"] = ["a", "", "a", "a", ""]
    assert list(survey(mosaic, listed[:3], grouping=False).rows["galaxy"]) == [1, 2, 3]
    assert list(survey(mosaic, listed, group_column="mine").rows["galaxy"]) == [1, 2, 1, 1, 3]


def test_python_objects_and_a_guessed_beam(sky):
    image = CCDData(sky * 1000, unit="mJy/beam", wcs=WCS(HEADER), meta={"BMAJ": 0.0015})
    point = SkyCoord(*catalogue()[2], unit="deg")
    [galaxy] = survey(image, point).galaxies
    assert (galaxy["status"], galaxy["flux"]) == ("ok", pytest.approx(400 * NOISE_JY, rel=0.05))
    image.meta = {}
    assert list(survey(image, point).rows["status"]) == ["beam guessed"]


def test_hosts_give_sizes_and_luminosities(mosaic):
    hosts = catalogue([(200.5, 200), (200, 206), (301, 540)])
    hosts["name"], hosts["z_best"] = ["host", "near", "far"], [0.5, 0.1, 0.2]
    double, point = survey(mosaic, catalogue()[[0, 5]], hosts=hosts).galaxies
    assert (double["host_name"], double["redshift"]) == ("host", 0.5)
    assert point["host_name"] is point["luminosity"] is np.ma.masked
    per_arcsec = Planck18.kpc_proper_per_arcmin(0.5).value / 60
    assert double["size_kpc"] == pytest.approx(double["size"] * per_arcsec, rel=0.01)
    metres = Planck18.luminosity_distance(0.5).to_value("m")
    watts = 4 * np.pi * metres**2 * double["flux"] * 1e-26 / 1.5**0.3
    assert double["luminosity"] == pytest.approx(watts, rel=0.01)


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".fits", ".vot", ".parquet"])
def test_tables_written_in_parts_are_the_same(tmp_path, mosaic, monkeypatch, suffix):
    listed = catalogue()
    listed["note"] = ["", "x", "y", "Zoë’s", "a", "b", "c", "d", "e"]  # noqa: RUF001
    listed["count"] = np.ma.masked_equal(np.arange(9), 7)
    survey(mosaic, listed, tmp_path / f"whole{suffix}")
    monkeypatch.setattr(results, "PART_ROWS", 2)
    survey(mosaic, listed, tmp_path / f"parts{suffix}")
    for ending, count in ((suffix, 9), (f".galaxies{suffix}", 5)):
        whole, parts = (read_table(tmp_path / f"{name}{ending}") for name in ("whole", "parts"))
        assert len(parts) == count
        assert all(
            str(whole[n].tolist()) == str(parts[n].tolist()) for n in whole.colnames if n != "seal"
        )


def test_many_mosaics_each_get_their_own_rows(tmp_path, sky):
    listed = []
    for number in range(5):
        header = sky_header((100, 100), (72.0 * number, 20.0 * number))
        fits.writeto(tmp_path / f"{number}.fits", sky[470:570, 250:350], header)
        listed.append((72.0 * number, 20.0 * number))
    galaxies = survey(tmp_path, SkyCoord(listed[::-1], unit="deg")).galaxies
    assert [name[-6] for name in galaxies["mosaic"]] == list("43210")


def test_workers_end_with_a_killed_run(tmp_path, mosaic):
    script = KILLS_MIDWAY.format(tile=200, victim="os.getpid()", options={"cores": 2})
    catalogue(MANY).write(listed := tmp_path / "list.fits")
    command = [sys.executable, "-c", script, mosaic, listed, tmp_path / "out.csv"]
    # The pipe closes only when every process that inherited it has gone.
    assert subprocess.run(command, capture_output=True, timeout=45).returncode == -signal.SIGKILL


def test_assess_and_scoring_a_result(tmp_path, mosaic):
    before = mosaic.read_bytes()
    said = radiomorph("assess", mosaic, "--galaxies", 60, cwd=tmp_path).stdout
    assert ("60 galaxies were painted" in said, "flatter" in said) == (True, True)
    assert (tmp_path / "assessment.png").exists()
    painted = assess(mosaic, galaxies=60).painted
    bright = painted[painted["snr"] > 30]
    assert (bright["truth"] == bright["label"]).mean() > 0.6
    assert mosaic.read_bytes() == before

    survey(mosaic, catalogue(), tmp_path / "out.fits")
    truth = catalogue([(200, 200), *PLACES[3:7]])
    truth["label"] = ["FRII", "FRI", "FRII", "Compact", "FRI"]
    truth.write(tmp_path / "truth.csv")
    said = radiomorph(
        "evaluate", "--results", "out.fits", "--data", "truth.csv", cwd=tmp_path
    ).stdout
    assert ("3 of 5 sources right" in said, "1 of the listed" in said) == (True, True)


def test_real_crowded_fields(real_data):
    components, right = Table.read(real_data / "emu/components.csv"), []
    for name in sorted(set(components["file"]))[:60]:
        own = components[components["file"] == name]
        groups = survey(real_data / "emu" / name, own).rows["galaxy"]
        right.append(np.array_equal(groups == groups[own["member"].argmax()], own["member"]))
    assert np.mean(right) > 0.75
