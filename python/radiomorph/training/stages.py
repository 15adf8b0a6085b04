"""A recipe as the nets that must be solved, and the prototxts of each."""

import math
from dataclasses import dataclass

from radiomorph.core.errors import blaming
from radiomorph.core.labels import CLASSES, PAIRS, classes_of
from radiomorph.core.resources import bundled
from radiomorph.models.batch_norm import normalised
from radiomorph.models.graph import declared_inputs, learned_settings, read_net, steps
from radiomorph.models.low_rank import SUFFIX, factored
from radiomorph.models.schema import Message, message, parse_text
from radiomorph.training.recipes import Recipe
from radiomorph.training.snapshots import PREFIX, TRAIN_NET

THREE_CLASS, ONE_NET = "three-class", "net"
LOSS_MATRIX = "loss_matrix.binaryproto"
PIXEL_SCALE = 0.3  # ours: scaled fillers treat the 0–255 input as if multiplied by this
MAX_GPU_SNAPSHOTS = 6  # ours: a modern GPU finishes an epoch about as fast as it can be saved
DISPLAY, MIN_TESTS = 10, 4  # ours: iterations between losses; tests in a short schedule


@dataclass(frozen=True)
class Stage:
    name: str
    labels: tuple[str, ...]  # in output order
    iterations: int
    epoch: int  # in iterations
    warm: bool = False  # whether it starts from the three-class net


def stages_of(recipe: Recipe) -> list[Stage]:
    def stage(name: str, labels: tuple[str, ...], epochs: float, warm: bool) -> Stage:
        epoch = math.ceil(len(classes_of(labels)) * recipe.images_per_class / recipe.batch)
        return Stage(name, labels, math.ceil(epochs * epoch), epoch, warm)

    if recipe.mode == "ensemble":
        return [stage(ONE_NET, recipe.outputs, recipe.epochs, False)]
    shared = recipe.three_class_epochs > 0
    first = [stage(THREE_CLASS, CLASSES, recipe.three_class_epochs, False)] if shared else []
    return first + [stage(name, labels, recipe.epochs, shared) for name, labels in PAIRS.items()]


def deploy_net(recipe: Recipe, outputs: int) -> Message:
    """The net that a finished model holds."""
    net = read_net(bundled("prototxt") / recipe.net)
    _last_layer(net).inner_product_param.num_output = outputs
    if recipe.rank:
        net = factored(net, recipe.rank)
    for layer in net.layer:
        if layer.type == "Dropout" and recipe.dropout is not None:
            layer.dropout_param.dropout_ratio = recipe.dropout
    if recipe.scaled_fillers:
        _scale_fillers(net)
    return net


def solved_net(recipe: Recipe, outputs: int) -> Message:
    """The net whose weights the solver learns."""
    net = deploy_net(recipe, outputs)
    return normalised(net) if recipe.batch_norm else net


def training_net(
    recipe: Recipe,
    stage: Stage,
    sources: dict[str, tuple[str, int]],
    infogain_takes_logits: bool = True,
) -> Message:
    """The solved net between its data and its loss. ``sources`` is a path and a batch by phase."""
    body = solved_net(recipe, len(stage.labels))
    net = message("Net", name=body.name)
    tops = [*declared_inputs(body), "label"]
    for phase, (source, batch) in sources.items():
        data = {"source": source, "batch_size": batch, "backend": "LMDB"}
        net.layer.add(
            name="data", type="Data", top=tops, include=[{"phase": phase}], data_param=data
        )
    net.layer.extend(layer for layer in body.layer if layer.type not in ("Input", "Softmax"))
    bottom = [net.layer[-1].top[0], "label"]
    if "TEST" in sources:
        only_test = [{"phase": "TEST"}]
        net.layer.add(
            name="accuracy", type="Accuracy", bottom=bottom, top=["accuracy"], include=only_test
        )
    is_infogain = recipe.infogain and stage.name == THREE_CLASS
    if is_infogain and not infogain_takes_logits:
        net.layer.add(name="softmax", type="Softmax", bottom=bottom[:1], top=["softmax"])
        bottom = ["softmax", "label"]
    loss = net.layer.add(name="loss", type="SoftmaxWithLoss", bottom=bottom, top=["loss"])
    if is_infogain or recipe.separate_questions:  # whose loss is in the torch engine only
        loss.type = "InfogainLoss" if is_infogain else "LikelihoodLoss"
        loss.infogain_loss_param.source = LOSS_MATRIX
    return net


def solver_template(recipe: Recipe) -> Message:
    path = bundled("prototxt") / recipe.solver
    with blaming(path):
        return parse_text("Solver", path.read_bytes())


def solver_settings(recipe: Recipe, stage: Stage, test_iterations: int, on_gpu: bool) -> Message:
    solver = solver_template(recipe)
    solver.net, solver.snapshot_prefix = TRAIN_NET, PREFIX
    solver.max_iter, solver.random_seed = stage.iterations, recipe.seed
    solver.solver_mode = "GPU" if on_gpu else "CPU"
    solver.display = solver.average_loss = DISPLAY
    tests = 1 if stage.warm else MIN_TESTS
    interval = max(1, min(stage.epoch, stage.iterations // tests))
    solver.snapshot = max(interval, stage.iterations // MAX_GPU_SNAPSHOTS if on_gpu else 0)
    if solver.lr_policy == "step":
        solver.stepsize = math.ceil(stage.iterations / 3)  # DIGITS: a step every 33%
    if stage.warm:
        solver.base_lr *= recipe.warm_rate
    if test_iterations:
        solver.test_iter, solver.test_interval = test_iterations, interval
        solver.test_initialization = False
    return solver


def test_batch(records: int, largest: int) -> int:
    """A batch that divides the set: Caffe's test pass would otherwise count some records twice."""
    return max(size for size in range(1, largest + 1) if records % size == 0)


def _last_layer(net: Message) -> Message:
    return [layer for layer in net.layer if layer.type == "InnerProduct"][-1]


def _scale_fillers(net: Message) -> None:
    learned = [step for step in steps(net) if step.blob_shapes]
    for step in learned:
        settings = learned_settings(step.layer)
        gain = 1 if step.layer.name.endswith(SUFFIX) else math.sqrt(2)  # no ReLU after a factor
        if step is learned[0]:
            gain *= PIXEL_SCALE
            step.layer.param[0].lr_mult = PIXEL_SCALE
        elif step is learned[-1]:
            gain = 0.05  # so that the first answers are near even
        settings.weight_filler.std = round(gain / math.sqrt(math.prod(step.blob_shapes[0][1:])), 6)
        if settings.bias_term:
            settings.bias_filler.value = 0
