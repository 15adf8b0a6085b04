"""Starting the service."""

import ipaddress
import socket
from contextlib import ExitStack, closing
from pathlib import Path

import python_multipart  # noqa: F401  (so that its absence is reported like FastAPI's)
import uvicorn

from radiomorph.core.atomic import locked
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.service.app import create_app
from radiomorph.service.guard import Guard, token
from radiomorph.service.intake import add_survey, complete_old_sources
from radiomorph.service.store import Store
from radiomorph.service.versions import Versions


def serve(
    folder: Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    model: str | None = None,
    queue: Path | None = None,
    held_out: Path | None = None,
    engine: str = "torch",
) -> None:
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        address, port = listener.getsockname()[:2]
        with blaming(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        stack.enter_context(locked(folder))
        store = stack.enter_context(closing(Store(folder / "store.sqlite")))
        versions = stack.enter_context(closing(Versions(store, folder, model, held_out, engine)))
        complete_old_sources(versions)
        if queue:
            print(f"Opened {add_survey(versions, queue):,} galaxies of {queue}")
        is_local = ipaddress.ip_address(address).is_loopback
        guard = Guard(
            token(folder, "operator"), None if is_local else token(folder, "user"), address
        )
        name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else address
        url = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
        print(f"Users:    {url}" + (f"#token={guard.user_token}" if guard.user_token else ""))
        print(f"Operator: {url}#token={guard.operator_token}", flush=True)
        config = uvicorn.Config(
            create_app(versions, guard), log_level="warning", timeout_graceful_shutdown=10
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise RadiomorphError(
            f"cannot listen on {host}:{port} ({error}). Try another --port."
        ) from error
    # Connections inherit this. Without it, a small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
