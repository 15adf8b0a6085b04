"""Running jobs in this process, on all local cores, or on a Dask cluster."""

import copy
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from typing import Any

from radiomorph.core.errors import RadiomorphError, needing_extra

MAX_CORES = 4096
# Otherwise glibc maps and unmaps every large array, which costs a fifth of the time.
KEEP_FREED_MEMORY = {f"MALLOC_{name}_THRESHOLD_": str(1 << 31) for name in ("MMAP", "TRIM")}
_CONNECT_SECONDS, _CLOSE_SECONDS = 15, 3


def usable_cores() -> int:
    """The cores that this process may use, which a container or a batch system can limit."""
    from loky import cpu_count

    return cpu_count()


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that holds a child process's numerical libraries to some threads."""
    return {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS")}


def in_order[Output](submitting: Iterable[Future[Output]], ahead: int) -> Iterator[Output]:
    """The outputs of jobs that are submitted as they are drawn, with at most some in hand."""
    coming: deque[Future[Output]] = deque()
    for job in submitting:
        coming.append(job)
        if len(coming) > ahead:
            yield coming.popleft().result()
    for job in coming:
        yield job.result()


def check_cores(cores: int | None) -> None:
    if cores is not None and not 1 <= cores <= MAX_CORES:
        raise RadiomorphError(f"cannot run on {cores} cores. Give 1 to {MAX_CORES:,}.")


def run_jobs[Job, Output](
    function: Callable[[Job], Output],
    jobs: Sequence[Job],
    cores: int | None = None,
) -> Iterator[tuple[int, Output]]:
    """Each job's number and output, in the order that they finish."""
    check_cores(cores)
    if (processes := min(cores or usable_cores(), len(jobs))) > 1:
        yield from _in_processes(function, jobs, processes)
    else:
        yield from enumerate(map(function, jobs))


def exit_with(parent: int) -> None:
    """End this process soon after its parent ends, even if that is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.3)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with(parent)


def _in_processes(function: Any, jobs: Sequence[Any], processes: int) -> Iterator[tuple[int, Any]]:
    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        processes,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env=thread_limits(1) | {"OPENCV_FOR_THREADS_NUM": "1"} | KEEP_FREED_MEMORY,
    )
    numbers: dict[Any, int] = {}
    try:
        for number, job in enumerate(jobs):
            numbers[pool.submit(function, job)] = number
        for done in as_completed(numbers):
            yield numbers.pop(done), done.result()
    except BrokenProcessPool as error:
        raise RadiomorphError(
            "a worker was killed, perhaps for lack of memory. Run again, with fewer --cores."
        ) from error
    finally:
        pool.shutdown(kill_workers=bool(numbers))


def run_on_cluster[Job, Output](
    function: Callable[[Job, Any], Output], jobs: Sequence[Job], shared: Any, address: str
) -> Iterator[tuple[int, Output]]:
    """As ``run_jobs``. Each call also gets ``shared``, which is sent once to each worker."""
    with needing_extra("dask"):
        import distributed
        from distributed.client import ClosedClientError
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RadiomorphError(
            f"{address}: no Dask scheduler answers. Check the address."
        ) from error
    try:
        # As a task and not scattered, so that it outlasts any worker. So do a lost worker's jobs.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(copy.copy, shared, pure=False)
            futures = client.map(function, list(jobs), [sent] * len(jobs), pure=False)
        numbers = {future: number for number, future in enumerate(futures)}
        del futures
        for done, output in distributed.as_completed(numbers, loop=client.loop, with_results=True):
            if isinstance(output, distributed.CancelledError):  # as when the scheduler has gone
                raise output
            yield numbers.pop(done), output
            done.release()
    except (
        distributed.KilledWorker,
        distributed.CancelledError,
        ClosedClientError,
        OSError,
    ) as error:
        raise RadiomorphError(
            f"{address}: the cluster was lost, or a job failed on every worker "
            f"({type(error).__name__}). Check it, and run again. With an output, that resumes."
        ) from error
    finally:
        with suppress(TimeoutError):  # which a lost scheduler gives
            client.close(timeout=_CLOSE_SECONDS)
