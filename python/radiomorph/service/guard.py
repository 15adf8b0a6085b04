"""Who may ask the service for what, and how much. It is decided before any body is read."""

import os
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from radiomorph.core.errors import RadiomorphError

# All ours, and above any real use.
MAX_UPLOAD_BYTES, MAX_OTHER_BYTES, MAX_WAITING = 128 << 20, 64 << 10, 64
MIN_TOKEN = 16
UPLOAD_PATH, OPERATOR_PATH = "/api/classify", "/api/models"

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def token(folder: Path, role: str) -> str:
    """From the environment, or else made once and kept in a file that only its owner can read."""
    variable, path = f"RADIOMORPH_{role.upper()}_TOKEN", folder / f"{role}-token"
    if variable not in os.environ and not path.exists():
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(24))
    found = os.environ.get(variable) or path.read_text().strip()
    if len(found) < MIN_TOKEN or not (found.isascii() and found.isprintable()):
        raise RadiomorphError(
            f"the {role}'s token is weak. Give {MIN_TOKEN} or more ASCII characters."
        )
    return found


@dataclass
class Guard:
    operator_token: str
    user_token: str | None  # None on loopback, where the name in the request is checked instead
    host: str = "127.0.0.1"
    waiting: int = 0

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if refusal := self._refusal(request):
            retry = {"Retry-After": "1"} if refusal[0] == 503 else {}
            return JSONResponse({"detail": refusal[1]}, refusal[0], _HEADERS | retry)
        is_upload = request.scope["path"] == UPLOAD_PATH
        self.waiting += is_upload
        try:
            response = await call_next(request)
        finally:
            self.waiting -= is_upload
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        try:
            name, origin = (
                urlsplit(f"//{host}").hostname,
                urlsplit(headers.get("origin", f"//{host}")),
            )
        except ValueError:
            return 400, "the Host or the Origin is malformed."
        if self.user_token is None and name not in (*_LOOPBACK_NAMES, self.host):
            return 403, "this service answers only to localhost."
        if not path.startswith("/api/") and request.method == "GET":
            return None
        if origin.netloc != host or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return 403, "another site's page cannot use this service."
        given = headers.get("authorization", "").removeprefix("Bearer ").encode()
        request.state.is_operator = secrets.compare_digest(given, self.operator_token.encode())
        if not request.state.is_operator:
            if path.startswith(OPERATOR_PATH) and request.method != "GET":
                return 401, "this needs the operator's token, which the server printed."
            if self.user_token and not secrets.compare_digest(given, self.user_token.encode()):
                return 401, "this needs a token. Ask the operator for the link."
        most = MAX_UPLOAD_BYTES if path == UPLOAD_PATH else MAX_OTHER_BYTES
        if "transfer-encoding" in headers:
            return 411, "give the request a Content-Length."
        if int(headers.get("content-length", 0)) > most:
            return 413, f"the request is over {most:,} bytes. Send less at once."
        if path == UPLOAD_PATH and self.waiting >= MAX_WAITING:
            return 503, f"{MAX_WAITING} uploads are waiting. Try again shortly."
        return None
