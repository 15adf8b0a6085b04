"""The four small nets that association asks. Each gives the probability of one statement."""

import hashlib
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from radiomorph.core.atomic import new_folder
from radiomorph.core.resources import bundled
from radiomorph.models.model import MANIFEST, Net, load_net, write_net

SHIPPED_JUDGES, FORMAT = "models/association", 1
# By net, what its first and its second output stand for.
LABELS = {
    "artefact": ("real", "false"),
    "sieve": ("strangers", "one galaxy"),
    "pair": ("strangers", "one galaxy"),
    "whole": ("not whole", "whole"),
}
BATCHES = (4, 16, 64)  # ours: OpenVINO prepares itself anew for each size, so there are few
_STARTED = threading.local()

Judge = Callable[..., np.ndarray]  # from a net's inputs, by example, to probabilities


@dataclass(frozen=True)
class Judges:
    artefact: Judge  # that a basin is a stripe, a sidelobe or noise
    sieve: Judge  # that two groups are one galaxy, from numbers alone
    pair: Judge  # the same, from their picture too
    whole: Judge  # that a finished group is one whole galaxy


def judge_of(net: Net) -> Judge:
    """It serves one thread, and is compiled when it is first asked."""

    @cache
    def forward() -> Callable[..., list[np.ndarray]]:
        from radiomorph.models.engines.openvino import compile_nets

        return compile_nets([net], threads=1)

    def judge(*inputs: np.ndarray) -> np.ndarray:
        chances = np.empty(len(inputs[0]))
        for start in range(0, len(chances), BATCHES[-1]):
            count = min(len(chances) - start, BATCHES[-1])
            size = min(size for size in BATCHES if size >= count)
            rows = start + np.arange(size) % count
            [outputs] = forward()(*(values[rows] for values in inputs))
            chances[start : start + count] = outputs[:count, 1]
        return chances

    return judge


def shipped_judges() -> Judges:
    """This thread's own."""
    if not hasattr(_STARTED, "judges"):
        _STARTED.judges = judges_of(read_judges(bundled(SHIPPED_JUDGES)))
    return _STARTED.judges


def judges_of(nets: Mapping[str, Net]) -> Judges:
    return Judges(**{name: judge_of(net) for name, net in nets.items()})


def read_judges(folder: Path) -> dict[str, Net]:
    entries = json.loads((folder / MANIFEST).read_bytes())["nets"]
    return {entry["name"]: load_net(entry, folder) for entry in entries}


def save_judges(nets: Mapping[str, Net], record: Mapping[str, Any], folder: Path) -> None:
    """``record`` says how they were trained, and under which terms they may be used."""
    with new_folder(folder) as draft:
        manifest = {"format": FORMAT, "nets": [write_net(net, draft) for net in nets.values()]}
        (draft / MANIFEST).write_text(json.dumps({**manifest, **record}, indent=2) + "\n")


@cache
def judges_checksum() -> str:
    files = sorted(bundled(SHIPPED_JUDGES).glob("*.caffemodel"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]
