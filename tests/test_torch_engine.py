"""The torch engine against real Caffe, and against itself on several processes."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from radiomorph import load_model
from radiomorph.core.atomic import write_file
from radiomorph.core.labels import CLASSES
from radiomorph.data.sample import load_cutouts
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.data.sources import list_sources
from radiomorph.models.batch_norm import folded, normalised
from radiomorph.models.caffemodel import encode_weights, fill_blob, read_weights
from radiomorph.models.engines import open_engine
from radiomorph.models.model import Net
from radiomorph.models.schema import as_text, message
from radiomorph.training import stages
from radiomorph.training.image_set import ImageSet
from radiomorph.training.pipeline import train
from radiomorph.training.recipes import BEST, PAPER, RESNET
from radiomorph.training.run import TrainingOptions
from radiomorph.training.solve import solve
from radiomorph.training.solvers import solver_program
from radiomorph.training.torch_engine.net import CaffeNet
from support import largest_gap, small_net, small_recipe

RECIPES = {
    "the paper's net and solver": lambda _: replace(PAPER, batch=10, images_per_class=50, epochs=2),
    "a net that moves further": small_recipe,
    "Adam": lambda folder: small_recipe(folder, solver="adam_solver.prototxt", rank=4),
    "batch normalisation": lambda folder: small_recipe(folder, batch_norm=True),
    "residual layers": lambda _: replace(
        RESNET,
        solver="paper_solver.prototxt",
        batch=10,
        images_per_class=50,
        batch_norm=False,
        labels=CLASSES,
        separate_questions=False,
        epochs=4 / 3,
    ),
    "InfoGain": lambda f: small_recipe(f, three_class_epochs=4 / 3, epochs=0, infogain=True),
}


@pytest.mark.parametrize("case", RECIPES)
def test_twenty_steps_agree_with_caffe(tmp_path, simulated, caffe, case):
    recipe = replace(RECIPES[case](tmp_path), dropout=0)
    stage = stages.stages_of(recipe)[0]
    assert stage.iterations == 20
    sample = load_cutouts(list_sources(simulated), recipe.preparation, print)
    images = ImageSet.augmented(sample, recipe, tmp_path)
    data = {"TRAIN": (str(images.lmdb(stage, images.numbers(stage), print)), recipe.batch)}
    net = stages.solved_net(recipe, len(stage.labels))
    start = CaffeNet(net, seed=0).weights()
    solver = stages.solver_settings(recipe, stage, 0, on_gpu=False)
    solver.snapshot = 0
    if case == "residual layers":  # which diverge at the paper's rate, and so magnify rounding
        solver.base_lr /= 10
    infogain = fill_blob(message("Blob"), np.array([[[[1, 0.2, 0], [0, 0.5, 0], [0.1, 0, 2]]]]))
    files = {
        "solver.prototxt": as_text(solver),
        stages.TRAIN_NET: as_text(stages.training_net(recipe, stage, data)),
        stages.LOSS_MATRIX: infogain.SerializeToString(),
        "initial.caffemodel": encode_weights(net, start),
    }
    solved = []
    for engine, precision in (("caffe", "auto"), ("torch", "float32")):
        for name, content in files.items():
            write_file(tmp_path / engine / name, content)
        program = solver_program(engine, None, recipe.batch, precision)
        solved.append(read_weights(solve(program, tmp_path / engine, 20, print), net))
    for name in start:
        theirs, ours, initial = ({name: weights[name]} for weights in (*solved, start))
        size = max(1, *(np.abs(blob).max() for blob in theirs[name]))  # BatchNorm's sums are large
        assert largest_gap(theirs, ours) <= 1e-4 * size
        assert largest_gap(theirs, ours) <= 0.02 * largest_gap(theirs, initial)


def test_folding_batch_normalisation_keeps_the_function():
    definition = normalised(small_net())
    net = CaffeNet(definition, seed=0)
    net.load(net.weights() | {"conv1_scale": [np.linspace(-2, 2, 8, dtype="f4")] * 2})
    images = torch.randint(0, 256, (4, 150, 150), generator=torch.Generator().manual_seed(0))
    for _ in range(3):
        net([images])
    expected = net.eval()([images]).softmax(1).detach().numpy()
    plain = Net("plain", (), small_net(), folded(definition, net.weights()))
    with open_engine("openvino", [plain]) as forward:
        np.testing.assert_allclose(forward(images.numpy())[0], expected, atol=1e-5)


def trained_weights(recipe, data, work, **settings):
    run = train(recipe, list_sources(data), workshop=TrainingOptions(work, "torch", **settings))
    return load_model(run.model).nets[0].weights


def test_two_processes_and_two_machines_equal_one_process(tmp_path, simulated):
    # Dropout is on, and the odd batch is shared unevenly.
    recipe = small_recipe(tmp_path, batch=11, three_class_epochs=1.5, epochs=0)

    def weights(name, *torchrun):
        work = tmp_path / name
        return trained_weights(recipe, simulated, work, precision="float32", torchrun=torchrun)

    alone = weights("one")
    on_loopback = ("--master-addr=127.0.0.1", f"--master-port={free_port()}")
    assert largest_gap(alone, weights("two", "--nproc-per-node=2", *on_loopback)) < 1e-5
    machine = ("--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}")
    with ThreadPoolExecutor(2) as pool:
        for shared in pool.map(lambda n: weights(f"node{n}", f"--node-rank={n}", *machine), (0, 1)):
            assert largest_gap(alone, shared) < 1e-5


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_shipped_recipe_learns_with_no_images_on_disk(tmp_path, precision):
    write_simulated(simulated := tmp_path / "sources", 30)
    recipe = replace(BEST, net=small_recipe(tmp_path).net, rank=8, batch=16, images_per_class=3200)
    recipe = replace(recipe, epochs=0, finish_on="", simulated=30)
    run = train(
        recipe,
        list_sources(simulated),
        (),
        0.5,
        TrainingOptions(tmp_path, "torch", None, precision),
    )
    assert run.scores.right >= 36  # of 45, where chance gives 15
    assert not [*tmp_path.rglob("*.png"), *tmp_path.rglob("*.lmdb")]
