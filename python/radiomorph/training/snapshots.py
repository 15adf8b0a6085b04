"""A solver's snapshots, which both engines keep in Caffe's format."""

import re
from pathlib import Path

from google.protobuf.message import DecodeError

from radiomorph.models.schema import message, parse_text

TRAIN_NET = "train_val.prototxt"
PREFIX = "snapshots/net"  # relative, as a solverstate holds its weights' path: a run can be moved
_FITTED = ("Convolution", "InnerProduct")


def snapshot_paths(iteration: int) -> tuple[str, str]:
    """The solverstate and the caffemodel of one iteration, relative to the stage's folder."""
    return f"{PREFIX}_iter_{iteration}.solverstate", f"{PREFIX}_iter_{iteration}.caffemodel"


def saved_iterations(stage: Path) -> list[int]:
    names = (path.name for path in (stage / PREFIX).parent.glob("*.solverstate"))
    return sorted(int(match[1]) for name in names if (match := re.search(r"_iter_(\d+)\.", name)))


def latest_whole(stage: Path) -> int:
    """The last iteration whose snapshot is whole, or 0."""
    newest_first = reversed(saved_iterations(stage))
    return next((iteration for iteration in newest_first if _is_whole(stage, iteration)), 0)


def prune(stage: Path, reached: int) -> None:
    """Keep two snapshots from before ``reached``, in case one is damaged. Each can be 287 MB."""
    passed = [iteration for iteration in saved_iterations(stage) if iteration <= reached]
    for iteration in passed[:-2]:
        _remove(stage, iteration)


def drop_after(stage: Path, whole: int) -> None:
    """Remove the damaged snapshots, so that they are never kept in place of whole ones."""
    for iteration in saved_iterations(stage):
        if iteration > whole:
            _remove(stage, iteration)


def _remove(stage: Path, iteration: int) -> None:
    for path in snapshot_paths(iteration):
        (stage / path).unlink(missing_ok=True)


def _is_whole(stage: Path, iteration: int) -> bool:
    """Caffe writes in place: the weights, then the state, whose last field is ``current_step``.

    Weights that are cut between two layers still parse, but then lack the net's last fitted layer.
    """
    state_path, weights_path = (stage / path for path in snapshot_paths(iteration))
    try:
        state = message("SolverState").FromString(state_path.read_bytes())
        stored = message("StoredNet").FromString(weights_path.read_bytes())
    except DecodeError, FileNotFoundError:
        return False
    net = parse_text("Net", (stage / TRAIN_NET).read_text())
    last = [layer.name for layer in net.layer if layer.type in _FITTED][-1]
    has_last = any(layer.name == last and layer.blobs for layer in stored.layer)
    return state.HasField("current_step") and has_last
