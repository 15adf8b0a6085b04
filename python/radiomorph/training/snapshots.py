"""A solver's snapshots, which both engines keep in Caffe's format."""

import re
from pathlib import Path

from google.protobuf.message import DecodeError

from radiomorph.models.schema import message

PREFIX = "snapshots/net"  # relative, as a solverstate holds its weights' path: a run can be moved


def snapshot_paths(iteration: int) -> tuple[str, str]:
    """The solverstate and the caffemodel of one iteration, relative to the stage's folder."""
    return f"{PREFIX}_iter_{iteration}.solverstate", f"{PREFIX}_iter_{iteration}.caffemodel"


def saved_iterations(stage: Path) -> list[int]:
    names = (path.name for path in (stage / PREFIX).parent.glob("*.solverstate"))
    return sorted(int(match[1]) for name in names if (match := re.search(r"_iter_(\d+)\.", name)))


def latest_whole(stage: Path) -> int:
    """The last iteration whose snapshot was written to the end, or 0.

    Caffe writes in place: the weights, then the state, whose last field is ``current_step``.
    """
    for iteration in reversed(saved_iterations(stage)):
        state_path, weights_path = (stage / path for path in snapshot_paths(iteration))
        try:
            state = message("SolverState").FromString(state_path.read_bytes())
        except DecodeError:
            continue
        if state.HasField("current_step") and weights_path.exists():
            return iteration
    return 0


def prune(stage: Path, reached: int) -> None:
    """Drop what the last snapshot before ``reached`` has superseded: each can be 287 MB."""
    passed = [iteration for iteration in saved_iterations(stage) if iteration <= reached]
    for iteration in passed[:-1]:
        for path in snapshot_paths(iteration):
            (stage / path).unlink(missing_ok=True)
