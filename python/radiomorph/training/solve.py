"""Running a solver program on one stage: resuming it, following it, and stopping it safely."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.caffe.log import Reading, failure, readings
from radiomorph.training.snapshots import PREFIX, drop_after, latest_whole, prune, snapshot_paths
from radiomorph.training.solvers import SolverProgram

SOLVER, INITIAL_WEIGHTS, LOG = "solver.prototxt", "initial.caffemodel", "train.log"
SNAPSHOT_WAIT_SECONDS = 60  # ours: one iteration and one snapshot on a slow machine
SECOND_WRITE_SECONDS = 3  # ours: for a scheduled snapshot to be written again, as SIGHUP makes it


def command_line(program: SolverProgram, folder: Path, resume_from: int) -> list[str]:
    """Paths are relative to the stage, since Caffe splits ``-weights`` on commas and spaces."""
    start = program.resume_command if resume_from and program.resume_command else program.command
    command = [*start, "-solver", SOLVER]
    if resume_from:
        return [*command, "-snapshot", snapshot_paths(resume_from)[0]]
    if (folder / INITIAL_WEIGHTS).exists():
        return [*command, "-weights", INITIAL_WEIGHTS]
    return command


def solve(
    program: SolverProgram,
    folder: Path,
    iterations: int,
    report: Callable[[Reading], None],
    keep_snapshots: bool = False,
) -> Path:
    """Train up to ``iterations``, from the last whole snapshot. Returns the final caffemodel."""
    (folder / PREFIX).parent.mkdir(exist_ok=True)
    done = latest_whole(folder)
    drop_after(folder, done)

    def follow(reading: Reading) -> None:
        report(reading)
        if reading.name == "loss" and not keep_snapshots:  # earlier snapshots are whole by now
            prune(folder, reading.iteration - 1)

    if done < iterations:
        _run(program, folder, done, follow)
        if latest_whole(folder) < iterations:  # a Caffe that is told to stop also exits with 0
            cause = failure((folder / LOG).read_text(errors="replace").splitlines())
            raise RadiomorphError(
                f"{program.title} stopped early: {cause} See {folder / LOG}. "
                "Put that right, and run the same command to resume."
            )
    return folder / snapshot_paths(iterations)[1]


def _run(
    program: SolverProgram, folder: Path, done: int, report: Callable[[Reading], None]
) -> None:
    process = subprocess.Popen(
        command_line(program, folder, done),
        cwd=folder,
        env={**program.environment, **os.environ, "GLOG_logtostderr": "1", "GLOG_minloglevel": "0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    with process, (folder / LOG).open("a", buffering=1) as log:

        def lines() -> Iterator[str]:
            for line in process.stdout or ():
                log.write(line)
                yield line

        has_stepped = False
        try:
            for reading in readings(lines()):
                has_stepped = True
                if not math.isfinite(reading.value):
                    raise RadiomorphError(
                        f"{folder}: the loss became {reading.value} at iteration "
                        f"{reading.iteration}. Try another SEED or PRESET."
                    )
                report(reading)
            process.wait()
        except KeyboardInterrupt:
            if has_stepped and program.exits_on_hangup:
                _await_exit(process, log)
            elif has_stepped:
                _await_snapshot(process, folder)
            raise
        finally:
            _end(process)


def _end(process: subprocess.Popen[str]) -> None:
    """Return only once the solver has gone. It is read to the end, so no full pipe can hold it."""
    if process.poll() is not None:
        return
    process.terminate()
    try:
        process.communicate(timeout=SNAPSHOT_WAIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _await_exit(process: subprocess.Popen[str], log: TextIO) -> None:
    """The solver takes a snapshot and exits by itself, so that no file is cut short."""
    process.send_signal(signal.SIGHUP)
    with suppress(subprocess.TimeoutExpired):
        log.write(process.communicate(timeout=SNAPSHOT_WAIT_SECONDS)[0])


def _await_snapshot(process: subprocess.Popen[str], folder: Path) -> None:
    before = latest_whole(folder)
    process.send_signal(signal.SIGHUP)
    deadline = time.monotonic() + SNAPSHOT_WAIT_SECONDS
    while process.poll() is None and time.monotonic() < deadline and latest_whole(folder) == before:
        time.sleep(0.1)
    time.sleep(SECOND_WRITE_SECONDS)
