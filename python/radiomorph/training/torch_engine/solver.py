"""The training loop, on one process or on many under torchrun."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from radiomorph.core.atomic import write_file
from radiomorph.core.errors import RadiomorphError
from radiomorph.models.caffemodel import blob_array, encode_weights, fill_blob, read_weights
from radiomorph.models.schema import Message, message, parse_text
from radiomorph.training.torch_engine.batches import open_records
from radiomorph.training.torch_engine.net import CaffeNet, loss_matrix
from radiomorph.training.torch_engine.update import Updater

TRAIN, TEST = 0, 1  # Caffe's phases
_AROUND_THE_NET = ("Data", "Accuracy", "SoftmaxWithLoss", "InfogainLoss", "LikelihoodLoss")


class Solver:
    """Each iteration's batch and dropout follow from its number and the seed alone.

    So a resumed run repeats an unbroken one exactly, however many processes share the batch.
    """

    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.settings = parse_text("Solver", path.read_bytes())
        definition = parse_text("Net", Path(self.settings.net).read_bytes())
        data = {layer.include[0].phase: layer for layer in definition.layer if layer.type == "Data"}
        self.batch = {phase: layer.data_param.batch_size for phase, layer in data.items()}
        self.records = {
            p: open_records(layer.data_param.source, device) for p, layer in data.items()
        }
        self.deploy = _between_data_and_loss(definition, data[TRAIN], self.records[TRAIN].side)
        self.seed = max(self.settings.random_seed, 0)
        self.net = CaffeNet(self.deploy, self.seed, dtype).to(device)
        [loss] = (layer for layer in definition.layer if layer.type.endswith("Loss"))
        self.loss_matrix = loss_matrix(loss, self.net.steps[-1].output_shape[0]).to(device)
        self.is_likelihood = loss.type == "LikelihoodLoss"
        self.updater = Updater(self.settings, self.net)
        self.device, self.iteration = device, 0
        self.leads_machine = os.environ.get("LOCAL_RANK", "0") == "0"

    def load_weights(self, path: Path) -> None:
        self.net.load(read_weights(path, self.deploy))

    def restore(self, path: Path) -> None:
        state = message("SolverState").FromString(path.read_bytes())
        self.load_weights(Path(state.learned_net))
        for moment, blob in zip(self.updater.history, state.history, strict=True):
            moment.copy_(torch.tensor(blob_array(blob, tuple(moment.shape))))
        self.iteration = state.iter

    def solve(self, stop_requested: Callable[[], bool]) -> None:
        settings, batch = self.settings, self.batch[TRAIN]
        shared = distributed.is_initialized()
        rank, world = (distributed.get_rank(), distributed.get_world_size()) if shared else (0, 1)
        if world > batch:
            raise RadiomorphError(f"{world} processes cannot share a batch of {batch}. Use fewer.")
        if _summed(torch.tensor(self.iteration, device=self.device)) != self.iteration * world:
            raise RadiomorphError("the machines hold different snapshots. Copy one run to all.")
        module = DistributedDataParallel(self.net) if shared else self.net
        mine = np.arange(rank, batch, world)
        rows = torch.from_numpy(mine).to(self.device), batch
        random = torch.Generator(self.device)
        losses = []
        while self.iteration < settings.max_iter:
            images, labels = self.records[TRAIN].batch(self.iteration * batch + mine)
            random.manual_seed(self.seed * 1_000_003 + self.iteration)
            loss = self._losses(module([images], random, *rows), labels).sum() / batch
            (loss * world).backward()  # DistributedDataParallel takes the processes' mean
            losses.append(loss.detach())
            self.updater.step(self.iteration)
            if _is_due(self.iteration, settings.display):
                recent = _summed(torch.stack(losses[-settings.average_loss :]).mean())
                self._log(f"Iteration {self.iteration}, loss = {recent:.6g}")
                losses.clear()
            self.iteration += 1
            stopping = stop_requested()
            if shared:
                stopping = bool(_summed(torch.tensor(int(stopping), device=self.device)))
            last = self.iteration == settings.max_iter
            if stopping or last or _is_due(self.iteration, settings.snapshot):
                self._snapshot()
            if stopping:
                return self._log("Optimization stopped early.")
            if TEST in self.records and _is_due(self.iteration, settings.test_interval):
                self._test()
        self._log("Optimization Done.")

    def _losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """−Σₖ H[label, k] log pₖ; or −log Σₖ H[label, k] pₖ for a label that allows several."""
        if self.is_likelihood:
            return -(self.loss_matrix[labels].log() + logits.log_softmax(1)).logsumexp(1)
        return -(self.loss_matrix[labels] * logits.log_softmax(1)).sum(1)

    @torch.no_grad()
    def _test(self) -> None:
        self._log(f"Iteration {self.iteration}, Testing net (#0)")
        self.net.eval()
        numbers = np.arange(self.settings.test_iter * self.batch[TEST])
        scores = []
        for part in np.array_split(numbers, -(-len(numbers) // self.batch[TRAIN])):
            images, labels = self.records[TEST].batch(part)
            logits = self.net([images])
            rows = self.loss_matrix[labels]
            is_right = rows.gather(1, logits.argmax(1, keepdim=True))[:, 0] == rows.amax(1)
            scores.append(torch.stack([is_right, self._losses(logits, labels)]))
        accuracy, loss = torch.cat(scores, dim=1).mean(1).tolist()
        self._log(f"    Test net output #0: accuracy = {accuracy:.6g}")
        self._log(f"    Test net output #1: loss = {loss:.6g}")
        self.net.train()

    def _snapshot(self) -> None:
        if not self.leads_machine:
            return
        stem = f"{self.settings.snapshot_prefix}_iter_{self.iteration}"
        state = message("SolverState", iter=self.iteration, learned_net=f"{stem}.caffemodel")
        state.current_step = 0  # only Caffe's multistep policy reads it back
        for moment in self.updater.history:
            fill_blob(state.history.add(), moment.cpu().numpy())
        write_file(Path(state.learned_net), encode_weights(self.deploy, self.net.weights()))
        write_file(Path(f"{stem}.solverstate"), state.SerializeToString())

    def _log(self, line: str) -> None:
        if self.leads_machine:
            print(line, flush=True)


def _between_data_and_loss(definition: Message, data: Message, side: int) -> Message:
    layers = [layer for layer in definition.layer if layer.type not in _AROUND_THE_NET]
    return message(
        "Net", name=definition.name, input=data.top[:1], input_dim=[1, 1, side, side], layer=layers
    )


def _is_due(iteration: int, interval: int) -> bool:
    return bool(interval) and iteration % interval == 0


def _summed(value: Tensor) -> float:
    """The total over all processes."""
    if distributed.is_initialized():
        distributed.all_reduce(value)
    return value.item()
