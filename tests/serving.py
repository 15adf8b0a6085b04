"""The real server, in a process of its own."""

import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx

TRICK = "=<img src=x onerror=alert(1)>"


@contextmanager
def serving(store, *flags):
    command = [sys.executable, "-m", "radiomorph", "serve", "--port", "0", "--store", store, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line for line in process.stdout if line.startswith("Operator")).split()[1]
            port, token = re.search(r":(\d+)/#token=(.+)", link).groups()
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False
            ) as client:
                operator = {"Authorization": f"Bearer {token}"}
                yield SimpleNamespace(
                    client=client, link=link, port=int(port), operator=operator, process=process
                )
        finally:
            process.kill()


def upload(client, files, **options):
    return client.post(
        "/api/classify", files=[("files", file) for file in files.items()], **options
    )
