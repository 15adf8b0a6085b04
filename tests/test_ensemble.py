"""Training the four-class model, and adapting a model."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

from radiomorph import RadiomorphError, classify, finetune, load_model
from radiomorph.data.sample import load_galaxies
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.data.sources import list_sources
from radiomorph.data.split import apart
from radiomorph.scoring.comparison import Comparison
from radiomorph.scoring.evaluate import evaluate
from radiomorph.training import finetune as tuning
from radiomorph.training.ensemble import unseen_folds
from radiomorph.training.pipeline import extras_for, train
from radiomorph.training.recipes import RESNET
from radiomorph.training.run import TrainingOptions
from support import largest_gap, radiomorph, run


def test_each_folds_net_learns_without_its_fold(tmp_path, four_classes):
    recipe = replace(
        RESNET, images_per_class=1000, batch=32, folds=2, simulated=0, degraded_copies=0
    )
    sources = list_sources(four_classes, recipe.labels)
    run = train(recipe, sources, (), 0, TrainingOptions(tmp_path, "torch"))
    model = load_model(run.model)
    assert [net.name for net in model.nets] == ["all", "fold0", "fold1"]
    assert "Cross-validation in 2 folds" in run.report
    folds = unseen_folds(model, load_galaxies(sources, model.preparation, print))
    assert sum(evaluate(m, f.sources).scores.right for m, f in folds) >= 30
    trained_on = [
        {field.tobytes() for field in np.load(path)["fields"]}
        for path in tmp_path.glob("sets/*/net-4000.views/*")
    ]
    assert sorted(map(len, trained_on)) == [20, 20, 40]
    for _, fold in folds:
        assert any(not seen & {field.tobytes() for field in fold.fields} for seen in trained_on)

    said = []
    assert (
        train(recipe, sources, (), 0, TrainingOptions(tmp_path, "torch", say=said.append)).model
        == run.model
    )
    assert sum("already trained" in line for line in said) == 3


WITHOUT_SIMULATIONS = """
import dataclasses, sys
from radiomorph.cli import main
from radiomorph.training.recipes import PRESETS
PRESETS["resnet"] = dataclasses.replace(PRESETS["resnet"], simulated=0, degraded_copies=0)
sys.exit(main())
"""


def test_ctrl_c_stops_every_net_and_leaves_a_snapshot(tmp_path, four_classes):
    command = [
        sys.executable,
        "-c",
        WITHOUT_SIMULATIONS,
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
                hdus[0].header.update(
                    CDELT1=-5 / 3600, CDELT2=5 / 3600, BMAJ=15 / 3600, BMIN=15 / 3600
                )
    return tmp_path / "data"


def test_new_classes_on_a_new_survey(tmp_path, own_survey, classifier):
    done = radiomorph("finetune", "--data", own_survey, "--output", tmp_path / "new")
    assert "0.500 by chance, 1.000 after" in done.stdout
    assert "no longer knows FRI" in done.stdout
    model = load_model(tmp_path / "new")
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
    monkeypatch.setattr(tuning, "PASSES", {"scaled": 64, "crop": 64})
    monkeypatch.setattr(tuning, "FOLDS", 2)
    finetune(name, own_survey, tmp_path / "new", engine=engine, beam=16)
    model = load_model(tmp_path / "new")
    old, new = load_model(name).nets[1].weights, model.nets[1].weights
    first, *_, last_but_one, _ = old
    assert largest_gap({"": old[first]}, {"": new[first]}) == 0
    assert largest_gap({"": old[last_but_one]}, {"": new[last_but_one]}) > 0
    assert model.labels == ("Two lobes", "point")
    assert name == "classifier" or model.preparation.beam_arcsec == 16


def test_what_cannot_be_learned_is_refused(tmp_path, own_survey):
    for path in sorted((own_survey / "point").iterdir())[2:]:
        path.unlink()
    with pytest.raises(RadiomorphError, match="point sources are left"):
        finetune("classifier", own_survey, tmp_path / "new")
    shutil.rmtree(own_survey / "point")
    with pytest.raises(RadiomorphError, match="name 1 classes"):
        finetune("classifier", own_survey, tmp_path / "new", keep_classes=False)
    (own_survey / "Two lobes").rename(own_survey / ("long" * 18))
    with pytest.raises(RadiomorphError, match="cannot name a column"):
        finetune("classifier", own_survey, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_the_verdict_is_plain():
    assert "no better" in str(Comparison(20, 0.8, 0.8, (-0.1, 0.1)))
    assert "not clearly better" in str(Comparison(20, 0.8, 0.85, (-0.1, 0.2)))
    assert str(Comparison(20, 0.5, 0.9, (0.2, 0.6))).endswith("is better than the old.")


def test_copies_and_simulations_stay_out_of_a_sources_fold(four_classes):
    recipe = replace(RESNET, simulated=8, degraded_copies=2)
    sample = load_galaxies(list_sources(four_classes, recipe.labels), recipe.preparation, print)
    copies, simulated = extras_for(recipe, sample, (), (), print)
    unseen = sample.subset(np.arange(0, 40, 2))
    names = {source.name for source in apart(copies, unseen).sources}
    assert names == {source.name for source in sample.sources[1::2]}
    assert len(apart(simulated, unseen).sources) == 8


def test_a_model_of_coin_tosses_is_not_called_better(tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "PASSES", {"scaled": 600, "crop": 64})
    for number, path in enumerate(write_simulated(tmp_path / "drawn", 32, labels=["FRII"])):
        (folder := tmp_path / "data" / ("heads", "tails")[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        path.rename(folder / path.name)
    comparison = finetune("classifier", tmp_path / "data", tmp_path / "new")
    assert (comparison.before, "is better" in str(comparison)) == (0.5, False)


def test_train_takes_any_classes_from_several_surveys(tmp_path, own_survey, four_classes):
    (tmp_path / "first").mkdir()
    shutil.copytree(four_classes / "FRI", tmp_path / "first/FRI")
    data = ("--data", own_survey, "--data", tmp_path / "first", "--images-per-class", 40)
    script = WITHOUT_SIMULATIONS.replace("simulated=0", "folds=2")
    run(
        sys.executable, "-c", script, "train", *data, "--work", tmp_path, "--output", tmp_path / "m"
    )
    assert load_model(tmp_path / "m").training["sources"] == {
        "FRI": 10,
        "Two lobes": 10,
        "point": 10,
    }
