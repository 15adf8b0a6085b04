"""Wall time and peak memory of ``radiomorph fuse`` on simulated FITS, from a cold start."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from radiomorph.simulate import write_simulated

CASES = [("openvino", 1), ("caffe", 1), ("openvino", 1000), ("caffe", 1000), ("openvino", 10_000)]


def main(scratch: Path) -> None:
    images = [str(path.relative_to(scratch)) for path in write_simulated(scratch, 34)]
    for engine, count in CASES:
        command = [sys.executable, "-m", "radiomorph", "fuse", "--engine", engine]
        command += [images[number % len(images)] for number in range(count)]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{engine} failed")
        seconds = time.perf_counter() - started
        print(f"{engine:10}{count:7,} images {seconds:7.2f} s {usage.ru_maxrss / 1024:6.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
