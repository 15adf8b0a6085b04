import csv
import io
import re
import sys

import cv2
import numpy as np
import pytest

from radiomorph import export_published, fuse, load_model
from support import ROOT, fuse_predict, prepared, radiomorph, run, write_fits

LINE = r"{} is classified as (FRI|FRII|Bent-tail)\?? with \d+\.\d\d% confidence\."


def test_the_published_tools_two_lines_and_no_file_left(tmp_path, galaxy):
    path = write_fits(tmp_path / "J1234.5+6789.fits.gz", galaxy)
    verdict, timing = fuse_predict(path, cwd=tmp_path).stdout.splitlines()
    assert re.fullmatch(LINE.format(r"J1234\.5\+6789"), verdict)
    assert re.fullmatch(r"Script took \d+\.\d+ seconds\.", timing)
    assert list(tmp_path.iterdir()) == [path]


def test_bad_images_never_lose_the_batch(tmp_path, galaxy):
    write_fits(tmp_path / "=1+1.fits", galaxy)
    write_fits(tmp_path / "blank.fits", 0 * galaxy)
    (tmp_path / "cut.fits").write_bytes((tmp_path / "blank.fits").read_bytes()[:9000])
    (tmp_path / "empty").mkdir()
    done = fuse_predict(".", "gone.png", "empty", "--csv", "out.csv", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "blank holds no source." in done.stdout
    assert re.search(
        r"cut\.fits: is cut short.*gone\.png: No such.*empty: holds no", done.stderr, re.S
    )
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [row["status"] for row in rows] == ["ok", "no source", "error", "error", "error"]
    assert (rows[0]["file"], rows[0]["label"], rows[1]["label"]) == ("'=1+1.fits", "FRII", "")


def test_csv_replaces_only_its_own_results(tmp_path, galaxy):
    image = write_fits(tmp_path / "a.fits", galaxy)
    (labels := tmp_path / "labels.csv").write_text("file,label\n")
    for precious in (image, labels):
        before = precious.read_bytes()
        assert fuse_predict("--csv", precious, image, check=False).returncode == 1
        assert precious.read_bytes() == before
    fuse_predict(image, "--csv", tmp_path / "out.csv")
    fuse_predict(image, image, "--csv", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == fuse_predict(image, image, "--csv", "-").stdout


def test_every_format_gives_the_same_answer(tmp_path, galaxy, shipped):
    crop = prepared(write_fits(tmp_path / "a.fits", galaxy), floor="subtract")
    cv2.imwrite(tmp_path / "b.png", crop)
    cv2.imwrite(tmp_path / "c.png", np.pad(crop, 75))
    cv2.imwrite(tmp_path / "d.JPEG", crop)
    *lossless, jpeg = fuse(tmp_path, shipped)
    assert [r.confidence for r in lossless] == [pytest.approx(lossless[0].confidence, abs=1e-3)] * 3
    assert jpeg.label == lossless[0].label


def test_an_answer_does_not_depend_on_its_batch(simulated, shipped):
    together = fuse(simulated, shipped)
    assert len(together) == 30
    for result in together[::14]:
        [alone] = fuse(str(result.path), shipped)
        assert (alone.label, alone.confidence) == (
            result.label,
            pytest.approx(result.confidence, abs=1e-3),
        )
    assert fuse([], shipped) == []


def test_demo_says_simulated_and_is_right():
    output = radiomorph("demo").stdout
    assert "simulated, not observed" in output
    answers = re.findall(r"simulated-(\S+)-\d is classified as ([\w-]+)", output)
    assert len(answers) == 6
    assert all(drawn == answer for drawn, answer in answers)


def test_prediction_loads_no_telemetry_and_no_training_code():
    script = "import sys, radiomorph.cli as c; c.main(['demo']); print(*sys.modules)"
    modules = run(sys.executable, "-c", script).stdout.split()
    assert "openvino" in modules
    assert not {"openvino_telemetry", "openvino.tools.ovc", "torch", "lmdb"} & set(modules)


def test_the_current_folders_models_and_any_picture(tmp_path, galaxy):
    export_published(load_model(ROOT / "tests/released/vote"), tmp_path / "tool")
    crop = prepared(write_fits(tmp_path / "a.fits", galaxy), floor="subtract")
    cv2.imwrite(tmp_path / "b.png", cv2.resize(crop, (400, 320)))
    shipped = fuse_predict("b.png", cwd=tmp_path)
    assert ("as FRII with" in shipped.stdout, "resized" in shipped.stderr) == (True, True)
    own = fuse_predict("../b.png", cwd=tmp_path / "tool")
    assert "using Prototxt/" in own.stderr
    [expected] = fuse(tmp_path / "b.png", tmp_path / "tool")
    assert f"{expected.label} with {expected.confidence:.2f}%" in own.stdout
    assert expected.confidence < 70  # its weights are random
