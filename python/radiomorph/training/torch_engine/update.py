"""Caffe's learning-rate policies and update rules, and Muon, which Caffe lacks."""

import math

import torch
from torch import Tensor

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.schema import Message
from radiomorph.training.torch_engine.net import CaffeNet

# Muon (Jordan et al. 2024): the coefficients of its Newton–Schulz iteration are theirs.
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 4
ADAM_SHARE_OF_MUON_RATE = 0.05  # ours: for the biases, scales and last layer, which Adam trains


def learning_rate(solver: Message, iteration: int) -> float:
    match solver.lr_policy:
        case "fixed":
            return solver.base_lr
        case "step":
            return solver.base_lr * solver.gamma ** (iteration // solver.stepsize)
        case "poly":
            return solver.base_lr * (1 - iteration / solver.max_iter) ** solver.power
    raise RadiomorphError(f"lr_policy {solver.lr_policy!r} is unknown. Use fixed, step or poly.")


class Updater:
    """A solver's history, in the order of Caffe's solverstate, and its update."""

    def __init__(self, solver: Message, net: CaffeNet) -> None:
        if solver.type not in ("SGD", "Adam", "Muon"):
            raise RadiomorphError(f"solver type {solver.type!r} is unknown. Use SGD, Adam or Muon.")
        self.solver, self.net = solver, net
        moments = 1 if solver.type == "SGD" else 2
        self.history = [torch.zeros_like(blob) for _ in range(moments) for blob in net.multipliers]

    @torch.no_grad()
    def step(self, iteration: int) -> None:
        solver, blobs = self.solver, self.net.multipliers
        last_layer = self.net.blobs[self.net.steps[-1].layer.name][0]
        for number, (blob, multipliers) in enumerate(blobs.items()):
            rate = learning_rate(solver, iteration) * multipliers.lr_mult
            gradient, moments = blob.grad, self.history[number :: len(blobs)]
            if gradient is None:  # frozen
                continue
            decay = solver.weight_decay * multipliers.decay_mult
            if decay and solver.type != "Muon":
                gradient.add_(blob, alpha=decay)
            if solver.type == "SGD":  # the rate is inside the momentum, unlike PyTorch's
                blob.sub_(moments[0].mul_(solver.momentum).add_(gradient, alpha=rate))
            elif solver.type == "Adam":
                self._adam(blob, gradient, moments, rate, iteration)
            elif blob.dim() == 1 or blob is last_layer:
                self._adam(blob, gradient, moments, rate * ADAM_SHARE_OF_MUON_RATE, iteration)
            else:
                moments[0].lerp_(gradient, 1 - solver.momentum)
                ahead = gradient.lerp_(moments[0], solver.momentum).to(self.net.dtype)
                blob.mul_(1 - rate * decay).sub_(_orthogonalised(ahead), alpha=rate)
            blob.grad = None

    def _adam(
        self, blob: Tensor, gradient: Tensor, moments: list[Tensor], rate: float, iteration: int
    ) -> None:
        """Caffe adds delta to the uncorrected second moment, unlike PyTorch."""
        first, second, steps = self.solver.momentum, self.solver.momentum2, iteration + 1
        mean = moments[0].lerp_(gradient, 1 - first)
        square = moments[1].mul_(second).addcmul_(gradient, gradient, value=1 - second)
        correction = math.sqrt(1 - second**steps) / (1 - first**steps)
        blob.addcdiv_(mean, square.sqrt().add_(self.solver.delta), value=-rate * correction)


def _orthogonalised(direction: Tensor) -> Tensor:
    """The direction as a matrix with a row for each output, with its singular values near 1."""
    by_output = direction.movedim(1, -1)
    matrix = by_output.reshape(len(direction), -1)
    rows, columns = matrix.shape
    wide = matrix.T if rows > columns else matrix
    wide = wide / (wide.norm() + 1e-7)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        wide = torch.addmm(wide, polynomial, wide, beta=linear)
    matrix = wide.T * math.sqrt(rows / columns) if rows > columns else wide
    return matrix.reshape(by_output.shape).movedim(-1, 1)
