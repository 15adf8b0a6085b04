"""Both forks, as their source writes and reads: tools/caffe.cpp and src/caffe/solver.cpp."""

import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomorph import RadiomorphError
from radiomorph.data.sources import list_sources
from radiomorph.models.caffe.locate import find_pycaffe
from radiomorph.models.caffe.log import Reading, failure, readings
from radiomorph.models.schema import parse_text
from radiomorph.training.pipeline import train
from radiomorph.training.recipes import QUICK
from radiomorph.training.run import TrainingOptions
from radiomorph.training.solve import command_line
from radiomorph.training.solvers import solver_program
from radiomorph.training.stages import stages_of, training_net
from support import small_recipe

GLOG = "I0104 10:00:00.123456  4242 solver.cpp:218] "
LOSS_LINES = {
    "NVIDIA 0.14": "Iteration {}, loss = {}",
    "BVLC 1.0": "Iteration {} (1.2e-05 iter/s, 8.1s/10 iters), loss = {}",
    "NVIDIA 0.16, first iterations": "Iteration {} (0.31 s), loss = {}",
    "NVIDIA 0.16": "Iteration {} (12.5 iter/s, 0.8s/10 iter), loss = {}",
    "NVIDIA 0.17": "    [0.0] Iteration {} (12.5 iter/s, 0.8s/10 iter), 1.5/30ep, loss = {}",
}

FAKE_CAFFE = """#!{python}
import sys
from dataclasses import replace
if "--version" in sys.argv:
    print("caffe version {version}")
elif "device_query" in sys.argv:
    for device in range(4):
        print("{glog}Device id:                     %d" % device, file=sys.stderr)
else:
    print("{glog}ran with", *sys.argv[1:], file=sys.stderr)
"""


@pytest.fixture
def fake_caffe(tmp_path, monkeypatch):
    """A Caffe with four GPUs that exits with 0 before it has trained, as a stopped one does."""

    def install(version):
        program = tmp_path / "root/build/tools/caffe"
        program.parent.mkdir(parents=True)
        program.write_text(FAKE_CAFFE.format(python=sys.executable, version=version, glog=GLOG))
        program.chmod(0o755)
        monkeypatch.setenv("CAFFE_ROOT", str(tmp_path / "root"))

    return install


@given(st.sampled_from(list(LOSS_LINES.values())), st.integers(0, 10**7), st.floats(0, 1e9))
def test_loss_lines(form, iteration, loss):
    lines = [
        form.format(iteration, f"{loss:g}"),
        f"    Train net output #0: loss = {loss:g} (* 1 = {loss:g} loss)",
        f"Iteration {iteration}, lr = 0.01, m = 0.9",
    ]
    found = list(readings(GLOG + line for line in lines))
    assert found == [Reading(iteration, "loss", float(f"{loss:g}"))]


def test_scores_without_the_opening_one_batch_test():
    lines = [
        "Initial Test started...",
        "Iteration 0, Testing net (#0)",
        "    (0.0)    Test net output #0: accuracy = 1",
        "Iteration 640, Testing net (#0)",
        "    (0.0)    Test net output #0: accuracy = 0.75",
        "    Test net output #1: loss = 0.5 (* 1 = 0.5 loss)",
    ]
    assert list(readings(GLOG + line for line in lines)) == [
        Reading(640, "test accuracy", 0.75),
        Reading(640, "test loss", 0.5),
    ]


def test_the_cause_is_the_fatal_line_not_the_stack():
    lines = ["F0104 10:00:00.1 42 caffe.cpp:254] Multi-GPU execution not available", " @ 0x7f main"]
    assert failure(lines) == "Multi-GPU execution not available"


@pytest.mark.parametrize(
    ("version", "gpus", "batch_size"),
    [("1.0.0", "0,1", 50), ("1.0.0", "all", 25), ("0.15.14", "0,1", 100), ("0.17.4", "all", 100)],
)
def test_total_batch_is_100(tmp_path, simulated, fake_caffe, version, gpus, batch_size):
    fake_caffe(version)
    workshop = TrainingOptions(tmp_path / "work", gpus=gpus)
    with pytest.raises(
        RadiomorphError, match=f"stopped early: ran with train .*-gpu {gpus} -solver"
    ):
        train(small_recipe(tmp_path, batch=100), list_sources(simulated), workshop=workshop)
    [stage] = tmp_path.glob("work/runs/*/fr1vsfr2")
    net = parse_text("Net", (stage / "train_val.prototxt").read_text())
    assert net.layer[0].data_param.batch_size == batch_size
    assert "solver_mode: GPU" in (stage / "solver.prototxt").read_text()


@pytest.mark.parametrize(("gpus", "cause"), [("0,1,2", "evenly"), ("0,0", "list"), ("x", "list")])
def test_gpus_that_cannot_work_are_refused(fake_caffe, gpus, cause):
    fake_caffe("0.17.4")
    with pytest.raises(RadiomorphError, match=cause):
        solver_program("caffe", gpus, 100)


def test_snapshot_excludes_weights_and_paths_hold_no_space(tmp_path, fake_caffe):
    fake_caffe("0.16.6")
    program, stage = solver_program("caffe", None, 100), tmp_path / "a b,c"
    stage.mkdir()
    (stage / "initial.caffemodel").touch()
    assert command_line(program, stage, 0)[-2:] == ["-weights", "initial.caffemodel"]
    resumed = command_line(program, stage, 30)
    assert resumed[-2:] == ["-snapshot", "snapshots/net_iter_30.solverstate"]
    assert "-weights" not in resumed


@pytest.mark.parametrize(
    ("version", "gpus"), [("0.15.14", "2"), ("0.16.1", "2"), ("0.16.2", "2,3")]
)
def test_a_release_that_would_hang_resumes_on_one_gpu(tmp_path, fake_caffe, version, gpus):
    fake_caffe(version)
    program = solver_program("caffe", "2,3", 100)
    assert f"-gpu {gpus} -solver" in " ".join(command_line(program, tmp_path, 30))
    assert "-gpu 2,3 -solver" in " ".join(command_line(program, tmp_path, 0))


@pytest.mark.parametrize(
    ("version", "effect"),
    [("1.0.0", "stop"), ("0.16.4", "stop"), ("0.17.2", "stop"), ("0.17.3", "snapshot")],
)
def test_ctrl_c_is_passed_on_in_the_way_that_each_release_survives(fake_caffe, version, effect):
    fake_caffe(version)
    program = solver_program("caffe", "0", 100)
    assert f"-sigint_effect none -sighup_effect {effect}" in " ".join(program.command)
    assert program.exits_on_hangup == (effect == "stop")


def test_a_pycaffe_that_cannot_be_imported_says_why(tmp_path, monkeypatch):
    (tmp_path / "python").mkdir()
    (tmp_path / "python/caffe.py").write_text("raise ImportError('libcaffe.so is missing')")
    monkeypatch.setenv("CAFFE_ROOT", str(tmp_path))
    monkeypatch.setenv("CAFFE_PYTHON", sys.executable)
    with pytest.raises(RadiomorphError, match=r"libcaffe\.so is missing"):
        find_pycaffe()


@pytest.mark.parametrize(("version", "bottom"), [("1.0.0", "fc8"), ("0.16.6", "softmax")])
def test_infogain_gets_what_each_fork_takes(fake_caffe, version, bottom):
    fake_caffe(version)
    recipe, program = replace(QUICK, infogain=True), solver_program("caffe", None, 40)
    net = training_net(recipe, stages_of(recipe)[0], {}, program.infogain_takes_logits)
    assert (net.layer[-1].type, net.layer[-1].bottom[0]) == ("InfogainLoss", bottom)


def test_a_caffe_that_needs_a_gpu_is_refused_before_any_lmdb(tmp_path, simulated, fake_caffe):
    fake_caffe("0.17.3")
    with pytest.raises(RadiomorphError, match="cannot run without a GPU"):
        train(
            small_recipe(tmp_path),
            list_sources(simulated),
            (),
            0.2,
            TrainingOptions(tmp_path / "w"),
        )
    assert not (tmp_path / "w").exists()
