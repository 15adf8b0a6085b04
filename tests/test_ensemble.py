"""Training the four-class model, and adapting a model."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

from radiomorph import RadiomorphError, classify, finetune, load_model
from radiomorph.data.sample import list_sources, load_sample, located
from radiomorph.scoring.evaluate import verdicts
from radiomorph.training import finetune as tuning
from radiomorph.training.ensemble import unseen_folds
from radiomorph.training.finetune import Comparison
from radiomorph.training.pipeline import train
from radiomorph.training.raw_check import compare_with_raw
from radiomorph.training.recipes import RESNET
from radiomorph.training.run import Workshop
from support import largest_gap, radiomorph


def test_each_folds_net_learns_without_its_fold(tmp_path, four_classes):
    recipe = replace(RESNET, images_per_class=1000, folds=2)
    sources = list_sources(four_classes, recipe.labels)
    run = train(recipe, sources, (), 0, Workshop(tmp_path, "torch"))
    model = load_model(run.model)
    assert [net.name for net in model.nets] == ["all", "fold0", "fold1"]
    assert "Cross-validation in 2 folds" in run.report
    folds = unseen_folds(model, load_sample(sources, model.preparation, print))
    assert sum((classify(f.fields, m)["label"] == f.labels).sum() for m, f in folds) >= 30
    trained_on = [
        {field.tobytes() for field in np.load(path)["fields"]}
        for path in tmp_path.glob("sets/*/net-4000.views/*")
    ]
    assert sorted(map(len, trained_on)) == [20, 20, 40]
    for _, fold in folds:
        assert any(not seen & {field.tobytes() for field in fold.fields} for seen in trained_on)
    on_all = replace(run, validation=tuple(map(located, sources)), answers=verdicts(model, sources))
    assert compare_with_raw([on_all], sources).endswith("same class for 100.0%")
    said = []
    assert (
        train(recipe, sources, (), 0, Workshop(tmp_path, "torch", say=said.append)).model
        == run.model
    )
    assert sum("already trained" in line for line in said) == 3


def test_ctrl_c_stops_every_net_and_leaves_a_snapshot(tmp_path, four_classes):
    command = [
        sys.executable,
        "-m",
        "radiomorph",
        "train",
        "--data",
        four_classes,
        "--work",
        tmp_path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "loss" in line)
        process.terminate()
        rest = process.stderr.read()
    assert (process.returncode, rest.splitlines()[-1]) == (130, "radiomorph: stopped.")
    assert list(tmp_path.glob("runs/*/net/snapshots/*.solverstate"))


@pytest.fixture
def own_survey(tmp_path, four_classes):
    """Two classes that no shipped model knows, at another pixel size."""
    for ours, theirs in (("FRII", "Two lobes"), ("Compact", "point")):
        for path in shutil.copytree(four_classes / ours, tmp_path / "data" / theirs).iterdir():
            with fits.open(path, "update") as hdus:
                hdus[0].header.update(CDELT1=-5 / 3600, CDELT2=5 / 3600, BMAJ=14 / 3600)
    return tmp_path / "data"


def test_new_classes_on_a_new_survey(tmp_path, own_survey, classifier):
    done = radiomorph("finetune", "--data", own_survey, "--output", tmp_path / "new")
    assert "0.000 before, 1.000 after" in done.stdout
    model = load_model(tmp_path / "new")
    assert (model.preparation.pixel_arcsec, model.preparation.beam_arcsec) == (5, 14)
    assert model.calibration.bias != (0, 0)
    old, new = classifier.nets[0].weights, model.nets[0].weights
    assert largest_gap({"": old["down1"]}, {"": new["down1"]}) == 0
    assert largest_gap({"": old["down4"]}, {"": new["down4"]}) > 1e-3
    table = classify(own_survey, model)
    assert list(table["label"]) == ["Two lobes"] * 10 + ["point"] * 10
    assert "p_two_lobes" in table.colnames
    assert (
        "20 of 20 sources"
        in radiomorph("evaluate", "--model", tmp_path / "new", "--data", own_survey).stdout
    )


@pytest.mark.parametrize(
    ("name", "engine"), [("fused", "caffe"), ("fused", "torch"), ("classifier", "caffe")]
)
def test_either_model_adapts_on_either_engine(
    tmp_path, own_survey, caffe, monkeypatch, name, engine
):
    monkeypatch.setattr(tuning, "PASSES", {"fovea": 64, "crop": 64})
    monkeypatch.setattr(tuning, "FOLDS", 2)
    finetune(name, own_survey, tmp_path / "new", engine=engine, beam="NVSS")
    model = load_model(tmp_path / "new")
    old, new = load_model(name).nets[1].weights, model.nets[1].weights
    first, *_, last_but_one, _ = old
    assert largest_gap({"": old[first]}, {"": new[first]}) == 0
    assert largest_gap({"": old[last_but_one]}, {"": new[last_but_one]}) > 0
    assert (model.labels, model.preparation.beam_arcsec) == (("Two lobes", "point"), 45)


def test_what_cannot_be_learned_is_refused(tmp_path, own_survey):
    for path in sorted((own_survey / "point").iterdir())[2:]:
        path.unlink()
    with pytest.raises(RadiomorphError, match="point sources are left"):
        finetune("classifier", own_survey, tmp_path / "new")
    shutil.rmtree(own_survey / "point")
    with pytest.raises(RadiomorphError, match="name 1 classes"):
        finetune("classifier", own_survey, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_the_verdict_is_plain():
    assert "no better" in str(Comparison(20, 0.8, 0.8, (-0.1, 0.1)))
    assert "not clearly better" in str(Comparison(20, 0.8, 0.85, (-0.1, 0.2)))
    assert str(Comparison(20, 0.5, 0.9, (0.2, 0.6))).endswith("is better.")
