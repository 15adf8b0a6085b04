"""What a run will cost, said before it starts and kept up to date as it goes."""

import time
from collections import deque
from threading import Event

from radiomorph.core.progress import SECONDS_BETWEEN_LINES, Log, duration
from radiomorph.core.workers import usable_cores
from radiomorph.models.caffe.log import Reading
from radiomorph.training.recipes import Recipe
from radiomorph.training.solvers import SolverProgram
from radiomorph.training.stages import Stage, stages_of

# Images a second on two cores in float32, from docs/performance.md.
TWO_CORE_RATES = {"caffe": 60.0, "torch": 130.0}
CORE_SCALING = 0.7  # ours, a guess: the rate grows as this power of the number of cores
PAPER_GPU_RATE = 110.0  # the paper: 5.6 million images in 3.6 hours on four TITAN Black
LONG_SECONDS = 3600


def image_passes(recipe: Recipe) -> int:
    return recipe.nets * recipe.batch * sum(stage.iterations for stage in stages_of(recipe))


def opening_estimate(recipe: Recipe, program: SolverProgram) -> str:
    images = image_passes(recipe)
    line = f"Preset {recipe.name}: {images:,} image passes with {program.title}."
    if recipe.mode == "ensemble":
        return f"{line} Each of its {recipe.nets} nets gives its time left as it goes."
    if program.gpus and program.engine == "torch":
        return f"{line} A time estimate follows the first iterations."
    cores = usable_cores()
    on_cpu = {
        engine: images / (rate * (cores / 2) ** CORE_SCALING)
        for engine, rate in TWO_CORE_RATES.items()
    }
    if program.gpus:
        seconds = images / (PAPER_GPU_RATE * program.gpus)
        return f"{line} Estimated time: {duration(seconds)} on GPUs as old as the paper's."
    line += f" Estimated time: about {duration(on_cpu[program.engine])} on {cores} cores."
    if program.engine == "caffe" and on_cpu["caffe"] > LONG_SECONDS / 12:
        line += f"\nENGINE=torch would take about {duration(on_cpu['torch'])}, and less on a GPU."
    if on_cpu[program.engine] > LONG_SECONDS:
        line += "\nPRESET=quick takes about ten minutes. Ctrl-C stops; the same command resumes."
    return line


class Progress:
    """Turns one stage's readings into lines, with the time left at the recent rate."""

    def __init__(
        self, stage: Stage, later_iterations: int, batch: int, say: Log, stop: Event | None = None
    ) -> None:
        self.stage, self.later_iterations, self.batch = stage, later_iterations, batch
        self.say, self.stop = say, stop
        self.recent: deque[tuple[float, int]] = deque(maxlen=50)
        self.said_at = -float("inf")

    def __call__(self, reading: Reading) -> None:
        if self.stop and self.stop.is_set():
            raise KeyboardInterrupt
        now, stage = time.monotonic(), self.stage
        place = f"{stage.name} {reading.iteration:,}/{stage.iterations:,}"
        if reading.name == "test accuracy":
            self.say(f"{place}: accuracy {reading.value:.3f} on the validation sources")
        if reading.name != "loss":
            return
        self.recent.append((now, reading.iteration))
        then, earlier = self.recent[0]
        if reading.iteration > earlier and now - self.said_at > SECONDS_BETWEEN_LINES:
            pace = max(now - then, 1e-6) / (reading.iteration - earlier)
            left = pace * (stage.iterations - reading.iteration + self.later_iterations)
            self.say(
                f"{place}: loss {reading.value:.3f}, {self.batch / pace:.0f} images/s, "
                f"{duration(left)} left"
            )
            self.said_at = now
