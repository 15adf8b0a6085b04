"""Stopping, resuming and repeating a run, on each engine."""

import errno
import fcntl
import re
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest

from radiomorph import load_model
from radiomorph.core.atomic import locked, write_file
from radiomorph.data.sources import list_sources, located
from radiomorph.models.caffe.log import readings
from radiomorph.training import progress
from radiomorph.training.pipeline import cross_validate, pooled, train
from radiomorph.training.progress import opening_estimate
from radiomorph.training.raw_check import compare_with_raw
from radiomorph.training.recipes import PAPER
from radiomorph.training.run import TrainingOptions
from radiomorph.training.snapshots import latest_whole, prune, saved_iterations, snapshot_paths
from radiomorph.training.solve import solve
from radiomorph.training.solvers import solver_program
from radiomorph.training.stages import solver_settings, stages_of
from support import largest_gap, radiomorph, small_recipe, write_fits


def test_the_default_is_the_papers_schedule():
    stages = stages_of(PAPER)
    solver = solver_settings(PAPER, stages[0], 5, on_gpu=False)
    assert [stage.name for stage in stages] == ["fr1vsfr2", "fr1vsbent", "fr2vsbent"]
    assert (PAPER.batch, solver.type, solver.base_lr, solver.lr_policy) == (
        100,
        "SGD",
        0.01,
        "step",
    )
    assert (solver.max_iter, solver.stepsize, solver.test_interval) == (30 * 640, 10 * 640, 640)


def test_a_cpu_user_is_told_the_cost_and_the_alternatives(caffe):
    estimate = opening_estimate(PAPER, TrainingOptions().program(PAPER))
    assert all(words in estimate for words in ("hours", "PRESET=quick", "ENGINE=torch"))


def interrupt_at(words, others="loss"):
    def say(line):
        if words in line and others in line:
            raise KeyboardInterrupt

    return say


@pytest.mark.parametrize("engine", ["caffe", "torch"])
def test_a_stopped_run_resumes_after_a_move(tmp_path, simulated, monkeypatch, caffe, engine):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    last = {"caffe": 2000, "torch": 200}[engine]  # iterations that take some seconds
    recipe, sources = small_recipe(tmp_path, epochs=last / 10), list_sources(simulated)
    with pytest.raises(KeyboardInterrupt):
        train(
            recipe,
            sources,
            workshop=TrainingOptions(tmp_path / "a", engine, say=interrupt_at("1vsbent")),
        )
    work = (tmp_path / "a").rename(tmp_path / "moved")
    [stage] = work.glob("runs/*/fr1vsbent")
    stopped_at = latest_whole(stage)
    assert 0 < stopped_at < last
    (stage / snapshot_paths(last - 1)[0]).write_bytes(
        b"\x08\xab\x02"
    )  # as a killed Caffe leaves one
    assert (saved_iterations(stage)[-1], latest_whole(stage)) == (last - 1, stopped_at)
    (stage / snapshot_paths(last - 1)[0]).unlink()

    said = []
    done = train(recipe, sources, workshop=TrainingOptions(work, engine, say=said.append))
    assert not [line for line in said if line.startswith("fr1vsfr2")]
    log = (stage / "train.log").read_text().splitlines()
    assert [reading.iteration for reading in readings(log)].count(0) == 1
    assert done.scores.size == 6
    if engine == "torch":
        unbroken = train(recipe, sources, workshop=TrainingOptions(tmp_path / "b", engine))
        weights = (load_model(each.model).nets[1].weights for each in (done, unbroken))
        assert largest_gap(*weights) == 0


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_snapshot_gives_way_to_the_one_before(tmp_path, simulated, caffe, damaged):
    recipe, sources = small_recipe(tmp_path, epochs=4), list_sources(simulated)
    workshop = TrainingOptions(tmp_path, keep_snapshots=True)
    done = train(recipe, sources, workshop=workshop)
    stage = done.folder / "fr1vsfr2"
    *_, earlier, last = saved_iterations(stage)
    path = stage / snapshot_paths(last)[damaged]
    content = path.read_bytes()
    # Every cut in the file's first bytes and some later, of which a few fall between two fields.
    for length in [*range(400), *range(400, len(content) - 2000, 997)]:
        path.write_bytes(content[:length])
        assert latest_whole(stage) == earlier
    shutil.rmtree(done.model)
    train(recipe, sources, workshop=workshop)
    assert (
        f"net_iter_{earlier}.solverstate" in (stage / "train.log").read_text().split("Resuming")[1]
    )
    assert (latest_whole(stage), done.model.exists()) == (last, True)


def test_pruning_keeps_two_snapshots(tmp_path):
    for iteration in (10, 20, 30, 40):
        for path in snapshot_paths(iteration):
            write_file(tmp_path / path, "")
    prune(tmp_path, 39)
    assert saved_iterations(tmp_path) == [20, 30, 40]


@pytest.mark.parametrize("delay", [0, 0.013, 0.05, 0.11])
def test_ctrl_c_among_constant_snapshots_cuts_none_short(tmp_path, simulated, caffe, delay):
    with pytest.raises(KeyboardInterrupt):
        options = TrainingOptions(tmp_path, say=interrupt_at("accuracy", ""))
        train(small_recipe(tmp_path, epochs=1000), list_sources(simulated), workshop=options)
    [stage] = tmp_path.glob("runs/*/fr1vsfr2")
    solver = (stage / "solver.prototxt").read_text()
    (stage / "solver.prototxt").write_text(re.sub(r"snapshot: \d+", "snapshot: 1", solver))

    def interrupt(_):
        time.sleep(delay)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(solver_program("caffe", None, 10), stage, 10_000, interrupt)
    assert latest_whole(stage) == saved_iterations(stage)[-1]
    assert (stage / "train.log").read_text().count("Optimization stopped early") == 2


def test_only_equal_settings_reuse_a_run(tmp_path, simulated, caffe):
    data = shutil.copytree(simulated, tmp_path / "data")
    recipe, workshop = small_recipe(tmp_path), TrainingOptions(tmp_path / "work")

    def model_of(recipe, holdout=()):
        return train(recipe, list_sources(data), holdout, workshop=workshop).model

    first = model_of(recipe)
    written = (first / "fr1vsfr2.caffemodel").stat().st_mtime_ns
    assert model_of(recipe) == first
    others = [model_of(replace(recipe, epochs=1)), model_of(recipe, [(0.0, 30.0)])]
    (data / "FRI/simulated-FRI-1.fits").rename(data / "FRII/relabelled.fits")
    others.append(model_of(recipe))
    (tmp_path / "small.prototxt").write_text(
        (tmp_path / "small.prototxt").read_text().replace("0.05", "0.06")
    )
    others.append(model_of(recipe))
    assert len({first, *others}) == 5
    assert (first / "fr1vsfr2.caffemodel").stat().st_mtime_ns == written


def test_cross_validation_scores_each_source_once(tmp_path, simulated, caffe):
    sources = list_sources(simulated)
    runs = cross_validate(small_recipe(tmp_path), sources, [], 3, TrainingOptions(tmp_path))
    assert sorted(s.name for run in runs for s in run.validation) == [s.name for s in sources]
    assert pooled(runs).size == 30
    blank = write_fits(tmp_path / "blank.fits", np.zeros((300, 300), "f4")).read_bytes
    raw = [replace(located(s), content=blank) if n % 2 else s for n, s in enumerate(sources)]
    [as_raw] = [line for line in compare_with_raw(runs, raw).splitlines() if "FITS:" in line]
    assert as_raw.endswith("same class for 50.0%")


def test_a_file_system_without_locks(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locked(tmp_path):
        assert "cannot be locked" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--preset", "fast"], "no preset 'fast'"),
        (["--preset", "best"], "Add ENGINE=torch"),
        (["--epochs", "0"], "epochs above 0"),
        (["--holdout", "gone.csv"], "gone.csv: No such file"),
        (["--output", "."], "already exists"),
        (["--engine", "torch", "--gpus", "99"], "PyTorch sees"),
    ],
)
def test_bad_settings_stop_before_any_work(tmp_path, simulated, flags, cause):
    done = radiomorph("train-all", "--data", simulated, "--work", tmp_path, *flags, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())
