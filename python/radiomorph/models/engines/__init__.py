"""The runtimes that turn prepared pixels into probabilities. Each only interprets the prototxt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.model import Net

# From an array for each input blob, by example, to one array (example, label) for each net.
Forward = Callable[..., list[np.ndarray]]

ENGINES = ("openvino", "caffe")


@contextmanager
def open_engine(name: str, nets: Sequence[Net], threads: int = 0) -> Iterator[Forward]:
    if name == "openvino":
        from radiomorph.models.engines.openvino import compile_nets

        yield compile_nets(nets, threads)
    elif name == "caffe":
        from radiomorph.models.engines.pycaffe import start_worker

        with start_worker(nets) as forward:
            yield forward
    else:
        raise RadiomorphError(f"there is no engine {name!r}. Use {' or '.join(ENGINES)}.")
