"""Jobs whose outputs are kept on disk as they finish, so that a killed run loses none."""

import io
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core.atomic import write_file
from radiomorph.core.progress import SECONDS_BETWEEN_LINES, Say, duration
from radiomorph.core.workers import run_jobs
from radiomorph.surveys.galaxies import Arrays

LEAST_PIXELS_FOR_WORKERS = 2e7  # ours: less is done before the workers have started


@dataclass(frozen=True)
class Runner:
    folder: Path  # named for everything that decides the outputs
    cores: int | None
    scheduler: str | None
    say: Say

    def run(
        self, step: str, function: Callable[[Any], Arrays], jobs: Sequence[Any], pixels: float
    ) -> list[Arrays]:
        paths = [self.folder / f"{step}-{number}.npz" for number in range(len(jobs))]
        outputs = {number: _load(path) for number, path in enumerate(paths) if path.exists()}
        waiting = [number for number in range(len(jobs)) if number not in outputs]
        if outputs:
            self.say(f"{step}: resuming, with {len(outputs):,} of {len(jobs):,} tiles done")
        cores = 1 if self.cores is None and pixels < LEAST_PIXELS_FOR_WORKERS else self.cores
        started = said_at = time.monotonic()
        finished = run_jobs(function, [jobs[n] for n in waiting], cores, self.scheduler)
        for count, (place, output) in enumerate(finished, start=1):
            np.savez(content := io.BytesIO(), allow_pickle=False, **output)
            write_file(paths[waiting[place]], content.getvalue())
            outputs[waiting[place]] = output
            if (now := time.monotonic()) - said_at > SECONDS_BETWEEN_LINES:
                left = (now - started) / count * (len(waiting) - count)
                self.say(f"{step}: {len(outputs):,} of {len(jobs):,} tiles, {duration(left)} left")
                said_at = now
        return [outputs[number] for number in range(len(jobs))]


def _load(path: Path) -> Arrays:
    with np.load(path) as stored:
        return dict(stored)
