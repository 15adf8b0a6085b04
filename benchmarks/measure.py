"""Running a command under a stopwatch."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

RADIOMORPH = (sys.executable, "-m", "radiomorph")


def timed(
    *command: object, cwd: Path, env: dict[str, str] | None = None
) -> tuple[float, float, str]:
    """Seconds from a cold start, the peak megabytes of all its processes, and what it printed."""
    peak, is_over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not is_over.wait(0.2):
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in family))

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    is_over.set()
    if done.returncode:
        sys.exit(f"{command[:4]} failed: {done.stderr[-2000:]}")
    return time.perf_counter() - started, peak / 1e6, done.stdout
