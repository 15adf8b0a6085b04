"""Jobs whose outputs are kept on disk as they finish, so that a killed run loses none."""

import io
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from radiomorph.core.atomic import write_file
from radiomorph.core.progress import SECONDS_BETWEEN_LINES, Log, duration
from radiomorph.core.workers import run_jobs, run_on_cluster
from radiomorph.surveys.jobs import Arrays, Job, run_job

MIN_PIXELS_FOR_WORKERS = 6e6  # ours: below this, starting workers costs more than it saves


@dataclass(frozen=True)
class Workers:
    """Where jobs run, and who is told of it."""

    cores: int | None
    scheduler: str | None
    say: Log


def finish_jobs(jobs: Sequence[Job], folder: Path, workers: Workers) -> list[Path]:
    """Each job's checkpoint. ``folder`` must be named for everything that decides them."""
    paths = [folder / f"{number}.npz" for number in range(len(jobs))]
    waiting = [number for number, path in enumerate(paths) if not _is_whole(path)]
    done = len(jobs) - len(waiting)
    if done:
        workers.say(f"Resuming, with {done:,} of {len(jobs):,} tiles done")
    pixels = sum(jobs[number].cut.size[0] * jobs[number].cut.size[1] for number in waiting)
    cores = 1 if workers.cores is None and pixels < MIN_PIXELS_FOR_WORKERS else workers.cores
    started = said_at = time.monotonic()
    remaining = [jobs[number] for number in waiting]
    if workers.scheduler and remaining:  # whose workers may not see the model's folder
        model_files = {path.name: path.read_bytes() for path in jobs[0].model.iterdir()}
        finished = run_on_cluster(run_job, remaining, model_files, workers.scheduler)
    else:
        finished = run_jobs(run_job, remaining, cores)
    for count, (place, output) in enumerate(finished, start=1):
        np.savez(content := io.BytesIO(), allow_pickle=False, **output)
        write_file(paths[waiting[place]], content.getvalue())
        if (now := time.monotonic()) - said_at > SECONDS_BETWEEN_LINES:
            left = (now - started) / count * (len(waiting) - count)
            workers.say(f"Tiles: {done + count:,} of {len(jobs):,}, {duration(left)} left")
            said_at = now
    return paths


def load(path: Path, *names: str) -> Arrays:
    """Some of a checkpoint's arrays, or all."""
    with path.open("rb") as stream, np.load(stream) as stored:
        return {name: stored[name] for name in names or stored}


def _is_whole(path: Path) -> bool:
    """A crash of the machine can leave a file empty or garbled, and its job is then run again."""
    try:
        return bool(load(path))
    except OSError, EOFError, ValueError, BadZipFile:
        return False
