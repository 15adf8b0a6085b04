"""How long a warm ``radiomorph serve`` takes to classify and store one image."""

import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
from measure import RADIOMORPH

from radiomorph.core.labels import FOUR_CLASSES
from radiomorph.data.simulator.cutouts import write_simulated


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
                browse(client, scratch / "store/store.sqlite")
        finally:
            server.kill()


def browse(client: httpx.Client, store: Path) -> None:
    """With the stored sources copied until there are over 100,000."""
    with closing(sqlite3.connect(store)) as database, database:
        for table, key in (("sources", "id"), ("files", "source"), ("details", "source")):
            names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            copied = {key: f"{key} + :step", "digest": "digest || :step", "content": "x''"}
            cells = ", ".join(copied.get(name, name) for name in names)
            query = f"INSERT INTO {table} SELECT {cells} FROM {table} WHERE {key} <= 200"
            database.executemany(query, [{"step": 200 * n} for n in range(1, 501)])
    for query in (
        "review=waiting&order=doubtful",
        "order=oddest&offset=90000",
        "search=FRI-7",
        "like=1",
        "like=2",
    ):
        started = time.perf_counter()
        reply = client.get(f"api/sources?limit=50&{query}").raise_for_status()
        print(
            f"{query}: {reply.headers['X-Total-Count']} match, "
            f"{1000 * (time.perf_counter() - started):.0f} ms"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
