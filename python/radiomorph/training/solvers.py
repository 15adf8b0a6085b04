"""The two programs that can solve a net. Both take Caffe's files and flags, and write its log."""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from radiomorph.core.errors import RadiomorphError, needing_extra
from radiomorph.core.workers import KEEP_FREED_MEMORY
from radiomorph.models.caffe.locate import Caffe, find_caffe
from radiomorph.models.caffe.log import failure

# These releases hang when they are resumed on several GPUs (NVIDIA/caffe#255).
HANGS_FROM, HANGS_UNTIL = (0, 15), (0, 16, 2)
# From this release on, NVIDIA's can crash when it is told to stop, before it has taken a snapshot.
CRASHES_ON_STOP_FROM = (0, 17, 3)


@dataclass(frozen=True)
class SolverProgram:
    """A command that ``-solver``, and ``-snapshot`` or ``-weights``, complete."""

    engine: str
    title: str
    command: tuple[str, ...]
    gpus: int = 0
    batch_divisor: int = 1  # the prototxt's batch_size is the total batch over this
    environment: Mapping[str, str] = field(default_factory=dict)
    infogain_takes_logits: bool = True  # NVIDIA's InfogainLoss takes probabilities
    resume_command: tuple[str, ...] = ()  # if it must differ
    exits_on_hangup: bool = True  # after its snapshot; otherwise SIGHUP only takes that


def solver_program(
    engine: str, gpus: str | None, batch: int, precision: str = "auto", torchrun: Sequence[str] = ()
) -> SolverProgram:
    """``gpus`` is None for the CPU, ``all``, or device numbers with commas between."""
    gpus = gpus.replace(" ", "").lower() if gpus else None
    if gpus not in (None, "all"):
        ids = str(gpus).split(",")
        if not all(map(str.isdecimal, ids)) or len(set(ids)) < len(ids):
            raise RadiomorphError(f"{gpus!r} is not a list of GPUs. Give, say, 0,1 or all.")
    if engine == "torch":
        return _torch_program(gpus, precision, torchrun)
    if engine != "caffe":
        raise RadiomorphError(f"there is no training engine {engine!r}. Use caffe or torch.")
    if torchrun or precision != "auto":
        raise RadiomorphError("TORCHRUN and PRECISION are the torch engine's. Add ENGINE=torch.")
    return _caffe_program(find_caffe(), gpus, batch)


def _caffe_program(caffe: Caffe, gpus: str | None, batch: int) -> SolverProgram:
    release = tuple(map(int, re.findall(r"\d+", caffe.version)[:3]))
    can_stop = not (caffe.is_nvidia and release >= CRASHES_ON_STOP_FROM)
    # Ctrl-C is ours to handle, and we pass it on as SIGHUP. NVIDIA's 0.16.1 to 0.17.2 heed that
    # only as a stop, and a snapshot that is asked for on top of a scheduled one is written twice.
    effects = ("-sigint_effect", "none", "-sighup_effect", "stop" if can_stop else "snapshot")
    command: tuple[str, ...] = (str(caffe.program), "train", *effects)
    program = SolverProgram(
        "caffe",
        f"{caffe} on the CPU",
        command,
        infogain_takes_logits=not caffe.is_nvidia,
        exits_on_hangup=can_stop,
    )
    if gpus is None and caffe.is_nvidia and release >= (0, 17):
        raise RadiomorphError(f"{caffe} cannot run without a GPU. Add GPUS, or use ENGINE=torch.")
    if gpus is None:
        return program
    count = _count_gpus(caffe) if gpus == "all" else len(gpus.split(","))
    if batch % count:
        counts = ", ".join(str(n) for n in range(1, count) if batch % n == 0)
        raise RadiomorphError(
            f"Caffe cannot share a batch of {batch} evenly between {count} GPUs. "
            f"List {counts} of them, or use ENGINE=torch."
        )
    # BVLC's batch_size is for each GPU. NVIDIA's fork divides it itself.
    divisor = 1 if caffe.is_nvidia else count
    if count > 1 and HANGS_FROM <= release < HANGS_UNTIL:
        first = "0" if gpus == "all" else gpus.split(",")[0]  # the total batch stays the same
        program = replace(program, resume_command=(*command, "-gpu", first))
    title, command = f"{caffe} on GPU {gpus}", (*command, "-gpu", gpus)
    return replace(program, title=title, command=command, gpus=count, batch_divisor=divisor)


def _count_gpus(caffe: Caffe) -> int:
    query = [str(caffe.program), "device_query", "-gpu", "all"]
    reply = subprocess.run(query, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    devices = set(re.findall(r"Device id:\s+(\d+)", reply.stdout))
    if reply.returncode or not devices:
        raise RadiomorphError(
            f"{caffe} finds no GPU ({failure(reply.stdout.splitlines())}). "
            "Set CAFFE_ROOT to a GPU build, use ENGINE=torch, or leave out GPUS."
        )
    return len(devices)


def _torch_program(gpus: str | None, precision: str, torchrun: Sequence[str]) -> SolverProgram:
    with needing_extra("torch"):
        if gpus or importlib.util.find_spec("torch") is None:  # importing it takes seconds
            import torch
    module = ["-m", "radiomorph.training.torch_engine", "-precision", precision]
    count = 0
    if gpus:
        present = torch.cuda.device_count()
        ids = list(range(present)) if gpus == "all" else [int(n) for n in gpus.split(",")]
        if not ids or max(ids) >= present:
            raise RadiomorphError(
                f"GPUS is {gpus}, but PyTorch sees {present}. Correct it, or leave it out."
            )
        count = len(ids)
        module += ["-gpu", ",".join(map(str, ids))]
    launcher: tuple[str, ...] = ()
    if torchrun or count > 1:
        # Later flags win, so the user's can replace the number of processes.
        launcher = ("-m", "torch.distributed.run", f"--nproc-per-node={count or 1}")
        launcher += tuple(torchrun) or ("--standalone",)
    title = f"PyTorch on {f'GPU {gpus}' if gpus else 'the CPU'}"
    command = (sys.executable, *launcher, *module)
    return SolverProgram("torch", title, command, count, environment=KEEP_FREED_MEMORY)
