import gzip
import signal
import subprocess
import sys

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from regions import Regions
from scipy import ndimage

from radiomorph import RadiomorphError, classify, survey
from radiomorph.data.simulate import NOISE_JY, beam_noise, draw_galaxy, sky_header
from radiomorph.galaxies.prepare import Preparation
from radiomorph.predict.prior import estimate_mix, given_mix
from radiomorph.surveys import checkpoints, tiles
from radiomorph.surveys.mosaic import open_mosaic
from support import radiomorph

SHAPE = (700, 900)
HEADER = sky_header(SHAPE, (0.05, -40.0))  # across RA = 0
HEADER["BMAJ"] = 5.4 / 3600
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


def cutout_of(path, position, half, scratch):
    [cut] = open_mosaic(path, Preparation(), None, scratch).cutouts(np.array([position]), [half])
    return cut.read()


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
    assert (list(galaxies["components"]), list(galaxies["flux"])) == (
        [2, 1, 1, 1, 1],
        [1, 2, 3, 4, 5],
    )
    middle = WCS(HEADER).world_to_pixel_values(galaxies["ra"][0], galaxies["dec"][0])
    assert middle == pytest.approx((200, 200), abs=1)
    assert galaxies["size"][0] == pytest.approx(85, abs=8)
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
    cutout = cutout_of(path, tuple(catalogue()[0]), 50, tmp_path / "unpacked")
    assert np.unravel_index(np.nanargmax(cutout), cutout.shape) == pytest.approx((85, 70), abs=1.1)


def test_a_sharper_elliptical_beam_is_smoothed_to_the_models(tmp_path):
    header = sky_header(SHAPE, (10.0, 10.0), 0.6)
    header["HISTORY"] = "AIPS   CLEAN BMAJ=  1.1111E-03 BMIN=  5.5556E-04 BPA=  45.00"
    along, across = (
        ((Y - 350) - (X - 450)) / 2**0.5,
        ((Y - 350) + (X - 450)) / 2**0.5,
    )  # to the north-east
    point = 0.5 ** (4 * ((along * 0.6 / 4) ** 2 + (across * 0.6 / 2) ** 2))
    fits.writeto(tmp_path / "m.fits", point, header)
    cutout = cutout_of(tmp_path / "m.fits", (10, 10), 20, tmp_path)
    y, x = np.indices(cutout.shape).reshape(2, -1)
    spread = np.cov(x, y, aweights=cutout.clip(0).ravel(), ddof=0)
    np.testing.assert_allclose(spread, np.eye(2) * (3 / 2.355) ** 2, atol=0.08)
    assert cutout.sum() == pytest.approx(1.133 * 9, rel=0.02)  # one Jy


def test_the_best_mosaic_is_used_and_few_beams_are_flagged(tmp_path, mosaic, sky):
    coarse = HEADER.copy()
    coarse["BMAJ"] = 30 / 3600
    fits.writeto(tmp_path / "coarse.fits", ndimage.gaussian_filter(np.nan_to_num(sky), 7), coarse)
    fits.writeto(tmp_path / "cut.fits", np.where(X < 502, sky, np.nan), HEADER)
    rows = survey(tmp_path / "coarse.fits", catalogue()[[5]]).rows
    assert list(rows["status"]) == ["few beams"]
    assert survey(tmp_path / "cut.fits", catalogue()[[3]]).rows["status"][0] == "edge"
    galaxies = survey(tmp_path, catalogue()[3:5]).galaxies
    assert set(galaxies["mosaic"]) == {str(mosaic)}


def test_the_command_writes_four_files(tmp_path, mosaic, page):
    catalogue().write(tmp_path / "list.csv")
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


@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".fits", ".vot", ".parquet"])
def test_a_survey_with_no_galaxy_still_writes(tmp_path, mosaic, suffix):
    survey(mosaic, catalogue()[-1:], tmp_path / f"out{suffix}")
    assert list(Table.read(tmp_path / f"out{suffix}")["status"]) == ["off image"]


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda path: fits.delval(path, "BMAJ"), {}, "does not state its beam"),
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
KILLED = """
import os, sys, radiomorph
from radiomorph.surveys import checkpoints, tiles
tiles.TILE, checkpoints.SECONDS_BETWEEN_LINES = 200, 0
radiomorph.survey(*sys.argv[1:], say=lambda line: ": 3 of" in line and os.kill(os.getpid(), 9))
"""


def same_answers(first, second):
    assert all(list(first[name]) == list(second[name]) for name in ("galaxy", "label", "status"))
    np.testing.assert_allclose(
        first["probability"].filled(), second["probability"].filled(), atol=1e-4
    )


def test_a_killed_run_resumes(tmp_path, mosaic, monkeypatch):
    catalogue(MANY).write(listed := tmp_path / "list.fits")
    done = subprocess.run([sys.executable, "-c", KILLED, mosaic, listed, tmp_path / "out.csv"])
    assert (done.returncode, (tmp_path / "out.csv").exists()) == (-signal.SIGKILL, False)
    monkeypatch.setattr(tiles, "TILE", 200)
    said = []
    resumed = survey(mosaic, listed, tmp_path / "out.csv", cores=2, say=said.append)
    assert any("resuming, with 3 of" in line for line in said)
    same_answers(resumed.rows, survey(mosaic, listed).rows)
    assert not list(tmp_path.glob(".*"))


def test_a_dask_cluster_that_loses_a_worker(tmp_path, mosaic, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(tiles, "TILE", 150)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_LINES", 0)
    common = (
        "--scheduler-file",
        tmp_path / "scheduler.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
    )
    scheduler = ("dask_scheduler", *common, "--port", "0", "--dashboard-address", "127.0.0.1:0")
    worker = (
        "dask_worker",
        *common,
        "--no-nanny",
        "--nthreads",
        "1",
        "--dashboard-address",
        "127.0.0.1:0",
    )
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

        def kill_midway(line):
            if ": 4 of" in line:
                processes[1].kill()

        shared = survey(
            mosaic, catalogue(MANY), tmp_path / "out.csv", scheduler=address, say=kill_midway
        )
        assert processes[1].wait(5) == -signal.SIGKILL
    finally:
        for process in processes:
            process.kill()
            process.wait()
    same_answers(shared.rows, survey(mosaic, catalogue(MANY)).rows)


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
    assert not result.galaxies["flux"].mask.any()
    small = result.galaxies[
        (result.galaxies["size"] < 4 * result.galaxies["beam"]) & (result.galaxies["beam"] > 10)
    ]
    assert not {"ok", "uncertain"} & set(small["status"])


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
    [row] = classify(fits.PrimaryHDU(sky + 0.01 * blob(450, 350), header))
    assert SkyCoord(row["ra"], row["dec"], unit="deg").separation(middle).arcsec < 0.1


@pytest.mark.parametrize("value", [np.nan, 0, 1])
def test_a_mosaic_with_nothing_in_it(tmp_path, value):
    fits.writeto(path := tmp_path / "m.fits", np.full(SHAPE, value, "f4"), HEADER)
    assert len(survey(path, output=tmp_path / "out.fits").rows) == 0
    assert set(survey(path, catalogue()[:3]).rows["status"]) <= {"blank", "no source"}


def test_a_mosaic_with_no_noise(tmp_path):
    fits.writeto(path := tmp_path / "m.fits", blob(300, 520).astype("f4"), HEADER)
    assert list(survey(path, catalogue()[5:7]).rows["label"]) == ["Compact", ""]
