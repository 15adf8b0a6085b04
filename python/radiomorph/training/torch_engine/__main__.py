"""The engine's command line, with the flags of ``caffe train``."""

import argparse
import os
import signal
import sys
from pathlib import Path

import torch
from torch import distributed

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.workers import exit_with
from radiomorph.training.torch_engine.solver import Solver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-solver", type=Path, required=True)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("-weights", type=Path)
    start.add_argument("-snapshot", type=Path)
    parser.add_argument("-gpu", help="device numbers, one for each process on this machine")
    parser.add_argument("-precision", choices=("auto", "float32", "bfloat16"), default="auto")
    flags = parser.parse_args()

    exit_with(os.getppid())
    signals = []
    for stop in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: signals.append(number))
    device = _device(flags.gpu)
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group("nccl" if flags.gpu else "gloo")
    try:
        solver = Solver(flags.solver, device, _activation_type(flags.precision, device))
        if flags.weights:
            solver.load_weights(flags.weights)
        if flags.snapshot:
            solver.restore(flags.snapshot)
        solver.solve(lambda: bool(signals))
    except RadiomorphError as error:
        sys.exit(f"F0000 torch_engine] {error}")  # glog's fatal line, which the log reader finds
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _device(gpus: str | None) -> torch.device:
    if not gpus:
        torch.set_flush_denormal(True)
        return torch.device("cpu")
    device = torch.device("cuda", int(gpus.split(",")[int(os.environ.get("LOCAL_RANK", 0))]))
    torch.cuda.set_device(device)
    torch.backends.cudnn.deterministic = True  # for exact resumption
    torch.backends.cudnn.allow_tf32 = False  # so that float32 means float32
    return device


def _activation_type(precision: str, device: torch.device) -> torch.dtype:
    """``auto`` is bfloat16 where the hardware has it, since emulating it is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


if __name__ == "__main__":
    main()
