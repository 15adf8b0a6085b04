"""The reference engine: pycaffe, in a worker under Caffe's own Python."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError
from radiomorph.models.caffe.locate import find_pycaffe
from radiomorph.models.caffemodel import encode_weights
from radiomorph.models.engines import Forward
from radiomorph.models.low_rank import expanded
from radiomorph.models.model import Net
from radiomorph.models.schema import as_text

WORKER = Path(__file__).with_name("pycaffe_worker.py")


@contextmanager
def start_worker(nets: Sequence[Net]) -> Iterator[Forward]:
    """Expand the nets to full caffemodels in a scratch folder, and have pycaffe load them."""
    python, environment = find_pycaffe()
    with tempfile.TemporaryDirectory(prefix="radiomorph-") as scratch:
        folder = Path(scratch)
        for net in nets:
            definition, weights = expanded(net.definition, net.weights)
            (folder / f"{net.name}.prototxt").write_text(as_text(definition))
            (folder / f"{net.name}.caffemodel").write_bytes(encode_weights(definition, weights))
        log = folder / "worker.log"
        with log.open("wb") as errors:
            worker = subprocess.Popen(
                [python, str(WORKER), *(net.name for net in nets)],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )

        def forward(*inputs: np.ndarray) -> list[np.ndarray]:
            assert worker.stdin and worker.stdout
            np.savez(folder / "inputs.npz", *inputs)
            with suppress(BrokenPipeError):
                worker.stdin.write(b"\n")
            if b"done\n" not in iter(worker.stdout.readline, b""):
                last_words = " ".join(log.read_text(errors="replace").splitlines()[-3:])
                raise RadiomorphError(
                    f"pycaffe stopped ({last_words}). Check your Caffe, or leave out --engine."
                )
            return [np.load(folder / f"{net.name}.npy") for net in nets]

        with worker:
            try:
                yield forward
            finally:
                worker.kill()
