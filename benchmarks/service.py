"""How long a warm ``radiomorph serve`` takes to classify and store one image."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from measure import RADIOMORPH

from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.data.simulate import write_simulated


def main(scratch: Path) -> None:
    paths = write_simulated(scratch / "images", 50, seed=7, labels=FOUR_CLASSES)
    command = [*RADIOMORPH, "serve", "--port", "0", "--store", scratch / "store"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:

                def milliseconds(path: Path) -> float:
                    files, started = {"files": (path.name, path.read_bytes())}, time.perf_counter()
                    client.post("api/classify", files=files).raise_for_status()
                    return 1000 * (time.perf_counter() - started)

                milliseconds(paths[0])
                median, slow = np.percentile(list(map(milliseconds, paths)), [50, 95])
                print(f"One client: median {median:.0f} ms, 95th percentile {slow:.0f} ms")
                with ThreadPoolExecutor(32) as pool:
                    started = time.perf_counter()
                    done = list(pool.map(milliseconds, paths * 2))
                print(f"32 clients: {len(done) / (time.perf_counter() - started):.0f} requests/s")
        finally:
            server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
