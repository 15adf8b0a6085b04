import csv
import resource
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from astropy import units
from astropy.io import fits, votable
from astropy.nddata import Cutout2D
from astropy.table import Table
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError, __version__, classify, fuse, load_model
from radiomorph.data.simulator.cutouts import NOISE_JY, simulate
from radiomorph.data.simulator.fields import Field
from radiomorph.data.simulator.lessons import as_first
from radiomorph.data.simulator.shapes import POINT
from radiomorph.galaxies.galaxy import central_galaxy
from radiomorph.galaxies.paper import prepare_field
from radiomorph.models.model import save_model
from radiomorph.models.preparation import SCALED, Preparation
from radiomorph.predict.predictor import Predictor
from radiomorph.read.sky_image import SkyImage
from radiomorph.results.images import sky_header
from radiomorph.scoring.calibration import Reliability, calibrate
from radiomorph.surveys import cutouts
from support import FIRST_PIXELS, radiomorph, write_fits

COLUMNS = ["source", "label", "probability", "p_fri", "p_frii", "p_bent", "p_compact", "status"]
Y, X = np.mgrid[:300, :300] - 149.5


def probabilities(table):
    return np.transpose([table[name] for name in table.colnames if name in COLUMNS[3:7]])


def test_simulated_classes(four_classes):
    table = classify(four_classes)
    assert table.colnames[:8] == COLUMNS
    truths = [name.split("/")[-2] for name in table["source"]]
    assert (table["label"] == truths).mean() > 0.85
    np.testing.assert_allclose(probabilities(table).sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities(table).max(axis=1), table["probability"])


def test_every_kind_of_input_gives_the_same_row(tmp_path, galaxy):
    hdu = fits.PrimaryHDU(galaxy, sky_header(galaxy.shape, (10.0, -5.0)))
    hdu.writeto(tmp_path / "a.fits")
    wide = np.pad(galaxy, 50)
    cutout = Cutout2D(wide, (199.5, 199.5), 300, WCS(sky_header(wide.shape, (10.0, -5.0))))
    arrays = [galaxy, galaxy * units.Jy, np.ma.masked_invalid(galaxy), np.stack([galaxy] * 2)]
    table = classify(
        [tmp_path / "a.fits", str(tmp_path), hdu, fits.HDUList([hdu]), cutout, *arrays, None]
    )
    assert list(table["status"]) == ["ok"] * 4 + ["beam guessed"] * 6 + ["error"]
    assert np.ptp(probabilities(table[:10]), axis=0).max() < 0.01
    np.testing.assert_allclose([table["ra"][:5], table["dec"][:5]], [[10] * 5, [-5] * 5], atol=2e-3)
    assert table["ra"].mask[5:].all()
    assert len(classify([])) == 0


def test_a_galactic_header_gives_an_icrs_position(galaxy):
    header = sky_header(galaxy.shape, (0.0, 0.0))
    header.update(CTYPE1="GLON-SIN", CTYPE2="GLAT-SIN")
    [row] = classify(fits.PrimaryHDU(galaxy, header))
    assert (row["ra"], row["dec"]) == pytest.approx((266.405, -28.936), abs=3e-3)


UNLIKE = {
    "noise": (lambda noise, _: noise, "no source"),
    "blank": (lambda noise, _: noise * np.nan, "no source"),
    "hot pixel": (lambda noise, _: noise + ((X == 0.5) & (Y == 0.5)), "artefact"),
    "bad column": (lambda noise, _: noise + 0.01 * (X == 0.5), "artefact"),
    "ringing": (
        lambda n, _: n + 0.1 * np.cos(np.hypot(X, Y) / 2) * np.exp(-np.hypot(X, Y) / 20),
        "no source",
    ),
    "hole": (lambda n, _: n + 0.02 * X * np.exp(-(X**2 + Y**2) / 6), "artefact"),
    "stripes": (lambda noise, _: noise + 0.01 * np.sin(X / 3), "no source"),
    "cut": (lambda _, galaxy: np.where(Y < 4, galaxy, np.nan), "edge"),
    "giant": (lambda noise, _: noise + 0.01 * np.exp(-((X / 190) ** 2) - (Y / 6) ** 2), "edge"),
    "point far off": (lambda n, _: n + 0.01 * np.exp(-((X - 65) ** 2 + Y**2) / 3.2), "off centre"),
}


@pytest.mark.parametrize("case", UNLIKE)
def test_an_image_unlike_the_training_data_gets_its_own_status(galaxy, case):
    make, status = UNLIKE[case]
    [row] = classify(
        make(simulate(None, np.random.default_rng(2)), galaxy), beam=5.4, pixel_size=1.8
    )
    assert row["status"] == status
    assert bool(row["label"]) == (status in ("edge", "off centre"))


@pytest.mark.parametrize("beam", [5.4, 15])
def test_a_beam_that_is_not_stated_is_estimated_and_never_ok(beam):
    field = Field((300, 300), np.random.default_rng(0), beam / 1.8)
    field.add_shape(POINT, field.centre, 100)
    hdu = fits.PrimaryHDU(field.observed(), sky_header((300, 300), (1.0, 1.0), 1.8, None))
    [guessed], [told] = classify(hdu), classify(hdu, beam=beam * units.arcsec)
    assert (guessed["status"], guessed["beam"]) == ("beam guessed", pytest.approx(beam, rel=0.25))
    assert (told["status"], told["label"], told["size"]) == ("ok", "Compact", 0)


@pytest.mark.parametrize(("pixel", "beam"), [(1.0, 2.5), (1.5, 6), (2, 15), (15, 45)])
def test_any_survey_gives_the_class_and_the_size(pixel, beam):
    for label in ("FRI", "FRII"):
        field = Field((171, 200), np.random.default_rng(4), beam / pixel)
        field.add_galaxy(label, field.centre + 5, 12, 150, textbook=True)
        [row] = classify(field.observed(), beam=beam, pixel_size=pixel)
        assert (row["label"], row["fr_type"]) == (label, label[2:])
        assert row["size"] == pytest.approx(12 * beam, rel=0.2)


def test_an_off_centre_galaxy_is_found_at_its_own_position(galaxy):
    header = sky_header(galaxy.shape, (10.0, 0.0))
    there, moved = classify([fits.PrimaryHDU(p, header) for p in (galaxy, np.roll(galaxy, 22, 0))])
    assert moved["label"] == "FRII"
    assert 3600 * (moved["dec"] - there["dec"]) == pytest.approx(22 * 1.8, abs=6)


def test_a_bright_source_far_out_does_not_dim_the_target(galaxy):
    beside = galaxy + 1e5 * NOISE_JY * np.exp(-((X - 140) ** 2 + Y**2) / 3.2)
    first, second = probabilities(classify([galaxy, beside]))
    np.testing.assert_allclose(first, second, atol=0.01)


def test_doubt_gets_the_average_which_no_flip_changes(classifier):
    random = np.random.default_rng(0)
    images = [simulate("FRI", random) + simulate("Bent-tail", random) for _ in range(12)]
    images += [simulate("FRII", random) for _ in range(3)]
    views = np.array([central_galaxy(as_first(i), SCALED).view(SCALED) for i in images])
    calibration = classifier.calibration
    answers = {}
    for threshold in (0, 1, calibration.sure_above):
        with Predictor(
            replace(classifier, calibration=replace(calibration, sure_above=threshold))
        ) as predict:
            answers[threshold] = [predict(v).probabilities for v in (views, views[:, ::-1])]
    np.testing.assert_allclose(*answers[1], atol=1e-5)
    is_sure = answers[0][0].max(axis=1, keepdims=True) >= calibration.sure_above
    assert 0 < is_sure.sum() < len(views)
    expected = np.where(is_sure, answers[0][0], answers[1][0])
    np.testing.assert_allclose(answers[calibration.sure_above][0], expected, atol=1e-5)
    table = classify(images, beam=5.4, pixel_size=1.8)
    table = table[np.isin(table["status"], ["ok", "uncertain"])]
    assert list(table["status"] == "uncertain") == list(
        table["probability"] < calibration.uncertain_below
    )


def test_the_papers_nets_classify_too_and_ours_do_not_vote(simulated):
    table = classify(simulated / "FRII", "fused")
    assert list(table["label"]) == [result.label for result in fuse(simulated / "FRII")]
    assert "p_compact" not in table.colnames
    with pytest.raises(RadiomorphError, match="not the paper's three pairs"):
        fuse(simulated, "classifier")


def test_workers_give_what_one_process_gives(four_classes, monkeypatch):
    alone = classify(four_classes)
    monkeypatch.setattr(cutouts, "MIN_FILES_FOR_WORKERS", 2)
    monkeypatch.setattr(cutouts, "CHUNK", 7)
    shared = classify(four_classes, cores=2)
    assert list(shared["source"]) == list(alone["source"])
    np.testing.assert_allclose(probabilities(shared), probabilities(alone), atol=1e-5)


def test_the_checksum_follows_the_content(tmp_path, classifier):
    save_model(classifier, tmp_path)
    assert load_model(tmp_path).checksum == classifier.checksum
    assert replace(classifier, nets=classifier.nets[1:]).checksum != classifier.checksum


@pytest.mark.parametrize("suffix", [".csv", ".ECSV", ".fits", ".vot", ".parquet"])
def test_outputs_have_a_row_for_every_input(tmp_path, galaxy, classifier, suffix):
    write_fits(tmp_path / "=Zoë 1.FITS", galaxy, BMAJ=0.0015, **FIRST_PIXELS)
    (tmp_path / "broken.fits").write_text("no")
    field = prepare_field(SkyImage(galaxy), Preparation(floor="subtract"))
    cv2.imwrite(str(tmp_path / "clipped.png"), field)
    output = tmp_path / f"out{suffix}"
    for _ in range(1 + (suffix == ".fits")):  # the second run must pass over the first's output
        done = radiomorph("classify", ".", "--output", output.name, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "broken.fits: is cut short" in done.stderr
    kind = {".ECSV": "ascii.ecsv", ".vot": "votable"}.get(suffix)
    table = Table.read(output, format=kind)
    assert list(table["status"]) == ["ok", "error", "beam guessed"]
    assert (table["label"][0], table["label"][2]) == ("FRII", "FRII")
    assert table["source"][0].startswith("'=Zo" if suffix == ".csv" else "=Zo")
    if suffix == ".vot":
        record = {info.name: info.value for info in votable.parse(output).infos}
    elif suffix == ".csv":
        record = next(csv.DictReader(output.read_text().splitlines()))
    else:
        record = {key.lower(): value for key, value in table.meta.items()}
    assert (record["model"], record["creator"]) == (
        classifier.checksum,
        f"radiomorph {__version__}",
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "a.fits"], "is also an input"),
        (["-o", "b.fits"], "not an earlier result"),
        (["-o", "c.txt"], "no known extension"),
        (["-o", "a.fits/c.csv"], "not in a folder"),
        (["--cores", "-1"], "cannot run on -1 cores"),
        (["--model", "best"], "is not a model"),
    ],
)
def test_nothing_of_the_users_is_overwritten(tmp_path, galaxy, flags, cause):
    shutil.copy(write_fits(tmp_path / "a.fits", galaxy), tmp_path / "b.fits")
    done = radiomorph("classify", "a.fits", *flags, cwd=tmp_path, check=False)
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [362880] * 2


def test_plots(tmp_path, four_classes):
    done = radiomorph("classify", *sorted(four_classes.glob("*/*-1.fits")), "--plot", cwd=tmp_path)
    assert done.stdout.split()[:8] == COLUMNS
    done = radiomorph("evaluate", "--data", four_classes, "--plot", "scores.png", cwd=tmp_path)
    assert all(words in done.stdout for words in ("of 40 sources", "Compact", "Brier", "mistakes"))
    for name in ("gallery.png", "scores.png"):
        assert cv2.imread(str(tmp_path / name)).std() > 10


@given(st.floats(0.5, 2.5), st.integers(0, 100))
def test_calibration_undoes_a_known_distortion(temperature, seed):
    random = np.random.default_rng(seed)
    truths = random.choice(3, 3000, p=[0.6, 0.3, 0.1])
    honest = 1.5 * (1.5 * np.eye(3)[truths] + random.normal(size=(3000, 3)))  # for equal classes
    fitted = calibrate(temperature * (honest + np.array([1, 0, -1])), truths)
    assert fitted.temperature == pytest.approx(temperature, rel=0.2)
    assert fitted.bias == pytest.approx([-1, 0, 1], abs=0.3)


def test_reliability_weighs_the_classes_equally():
    figures = Reliability(np.array([[0.75, 0.25]] * 4), np.array([0, 0, 0, 1])).summary()
    assert figures["brier"]["value"] == (0.125 + 1.125) / 2
    assert figures["calibration_error"]["value"] == 0.25


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.mark.parametrize("name", ["out.csv", "out.fits", "out.vot", "out.parquet"])
def test_a_full_disk_leaves_no_half_written_result(tmp_path, four_classes, name):
    full = limited(resource.RLIMIT_FSIZE, 2000)
    done = radiomorph("classify", four_classes, "-o", tmp_path / name, check=False, preexec_fn=full)
    assert (done.returncode, "Check the path and the disk" in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_header_that_claims_a_huge_image_is_refused_under_a_memory_cap(tmp_path):
    cards = {"SIMPLE": True, "BITPIX": -64, "NAXIS": 2, "NAXIS1": 10**6, "NAXIS2": 10**6}
    (huge := tmp_path / "huge.fits").write_text(fits.Header(cards).tostring())
    cap = limited(resource.RLIMIT_DATA, 2 << 30)
    for *command, cause in (
        ("classify", "1000000×"),
        ("fuse", "1000000×"),
        ("survey", "-o", tmp_path / "o.csv", "cut short"),
    ):
        done = radiomorph(*command, huge, check=False, preexec_fn=cap)
        assert (done.returncode, cause in done.stderr) == (1, True)


def test_evaluate_does_not_count_what_classify_rejects(tmp_path):
    (tmp_path / "Compact").mkdir()
    hot = simulate(None, np.random.default_rng(2)) + ((X == 0.5) & (Y == 0.5))
    fits.writeto(tmp_path / "Compact/hot.fits", hot, sky_header(hot.shape, (1.0, 1.0)))
    assert "0 of 1 sources right" in radiomorph("evaluate", "--data", tmp_path).stdout


@pytest.mark.parametrize("folder", ["lotss/labelled", "emu"])
def test_real_cutouts_of_other_surveys(real_data, folder):
    table = classify(sorted((real_data / folder).glob("*.fits*"))[:130])
    assert (table["label"] != "").mean() > 0.95
    assert table["flux"].mask.all() == (folder != "emu")  # those of LoTSS have no unit
