"""Fitting a two-way net to weighted examples that are all in memory, on a GPU if there is one."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn import functional

from radiomorph.models.batch_norm import folded, normalised
from radiomorph.models.caffemodel import Weights
from radiomorph.models.graph import declared_inputs
from radiomorph.models.schema import Message
from radiomorph.training.torch_engine.net import CaffeNet
from radiomorph.training.torch_engine.update import Updater


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """They are slow. The setting is the whole thread's, so it is put back."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flushing_denormals()
def fit_examples(
    deploy: Message,
    solver: Message,
    examples: dict[str, np.ndarray],
    batch: int,
    start: Weights | None = None,
) -> Weights:
    """``examples`` has ``truths``, ``weights``, and an array named for each of the net's inputs.

    Half of the batches of ``pictures`` are mirrored. The ``rows`` are standardised for training,
    and the one layer that reads them takes that over afterwards. With no ``start``, the weights
    begin at random, and batch normalisation helps them until it is folded in.
    """
    random = np.random.default_rng(solver.random_seed)
    solved = deploy if start else normalised(deploy)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    net = CaffeNet(solved, solver.random_seed).to(device)
    updater = Updater(solver, net)
    mean, deviation = examples["rows"].mean(axis=0, dtype=float), examples["rows"].std(axis=0)
    deviation = np.where(deviation > 1e-3, deviation, 1)
    [reader] = (layer.name for layer in deploy.layer if "rows" in layer.bottom)
    if start:
        matrix, bias = start[reader]
        net.load(start | {reader: [matrix * deviation, bias + matrix @ mean]})
    arrays = examples | {
        "rows": ((examples["rows"] - mean) / deviation).astype(np.float32),
        "truths": examples["truths"].astype(np.int64),
        "weights": (examples["weights"] / examples["weights"].mean()).astype(np.float32),
    }
    tensors = {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}
    for iteration in range(solver.max_iter):
        chosen = torch.from_numpy(random.integers(len(arrays["truths"]), size=batch)).to(device)
        given = {name: values[chosen] for name, values in tensors.items()}
        if "pictures" in given and iteration % 2:
            given["pictures"] = given["pictures"].flip(2)
        logits = net([given[name] for name in declared_inputs(deploy)])
        losses = functional.cross_entropy(logits, given["truths"], reduction="none")
        (losses * given["weights"]).mean().backward()
        updater.step(iteration)

    weights = folded(solved, net.weights())
    matrix, bias = weights[reader]
    matrix = matrix / deviation
    weights[reader] = [matrix.astype(np.float32), (bias - matrix @ mean).astype(np.float32)]
    return weights
