"""The routes."""

import tempfile
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response, UploadFile
from fastapi import Path as InPath
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from radiomorph import __version__
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import class_named
from radiomorph.service.exports import results_csv, write_labels
from radiomorph.service.guard import Guard
from radiomorph.service.intake import add_upload
from radiomorph.service.store import NotFoundError
from radiomorph.service.versions import Versions

MOST_FILES, MOST_ROWS, MOST_COMMENT = 500, 1000, 2000  # ours


class Source(BaseModel):
    """One image. ``id`` is null, and ``error`` says why, if it could not be taken in."""

    id: int | None = None
    name: str
    status: str
    label: str | None = None
    probability: float | None = None
    probabilities: dict[str, float] = {}
    ra: float | None = None
    dec: float | None = None
    model: str | None = None
    reviewed_label: str | None = None
    comment: str | None = None
    error: str | None = None


class Feedback(BaseModel):
    label: str = Field(max_length=200)
    comment: str = Field("", max_length=MOST_COMMENT)


def _versions(request: Request) -> Versions:
    return request.app.state.versions


Service = Annotated[Versions, Depends(_versions)]
Number = Annotated[int, InPath(ge=0, lt=2**63)]
Limit = Annotated[int, Query(ge=1, le=MOST_ROWS)]
api = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])


@api.post("/classify", response_model=list[Source])
def classify(service: Service, files: list[UploadFile]) -> Any:
    """Classify and store FITS, PNG or JPEG files, sent as the form field `files`."""
    if len(files) > MOST_FILES:
        raise HTTPException(413, f"there are over {MOST_FILES} files. Send fewer at once.")
    return [add_upload(service, file.filename or "", file.file.read()) for file in files]


@api.get("/sources", response_model=list[Source])
def sources(
    service: Service, limit: Limit = 100, offset: Annotated[int, Query(ge=0, lt=2**63)] = 0
) -> Any:
    """The stored sources, oldest first."""
    return service.store.sources(limit, offset)


@api.get("/queue", response_model=list[Source])
def queue(service: Service, limit: Limit = 20) -> Any:
    """Unreviewed sources, the most doubtful first."""
    return service.store.queue(limit)


@api.get("/sources/{number}/{kind}.png", response_class=Response)
def picture(service: Service, number: Number, kind: Literal["picture", "view"]) -> Response:
    """The image (`picture`), or what the net saw of it (`view`)."""
    return Response(service.store.file(number, kind), media_type="image/png")


@api.post("/sources/{number}/label", response_model=Source)
def label(service: Service, number: Number, feedback: Feedback) -> Any:
    """Confirm or correct a label, with JSON that has `label` and perhaps `comment`."""
    chosen, labels = class_named(feedback.label) or feedback.label, service.model.labels
    if chosen not in labels:
        raise HTTPException(422, f"that is not a class. Use one of {', '.join(labels)}.")
    return service.store.add_feedback(number, chosen, feedback.comment)


@api.get("/results.csv", response_class=Response)
def results(service: Service) -> Response:
    """Every source with its answer and its review."""
    return Response(results_csv(service.store, service.model.labels), media_type="text/csv")


@api.get("/labels.zip", response_class=Response)
def labels(service: Service) -> Response:
    """The reviewed sources, as `radiomorph finetune --data` reads them."""

    def content() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as stream:
            write_labels(service.store, stream)
            stream.seek(0)
            yield from iter(lambda: stream.read(1 << 20), b"")

    return StreamingResponse(content(), media_type="application/zip")


@api.get("/models")
def models(service: Service) -> dict[str, Any]:
    """The classes, the versions, the active one, the state of any retraining, and the counts."""
    *earlier, active = service.store.promotions()
    return {
        "labels": service.model.labels,
        "active": active,
        "previous": earlier[-1] if earlier else None,
        "versions": service.store.versions(),
        "retraining": service.job,
        "counts": service.store.counts(),
    }


@api.post("/models/retrain", status_code=202)
def retrain(service: Service) -> dict[str, Any]:
    """Start training a new version from the feedback. For the operator."""
    service.start_retraining()
    return models(service)


@api.post("/models/{number}/promote")
def promote(service: Service, number: Number) -> dict[str, Any]:
    """Make a version active, unless it is worse on the held-out sources. For the operator."""
    service.promote(number)
    return models(service)


@api.post("/models/rollback")
def rollback(service: Service) -> dict[str, Any]:
    """Undo the last promotion. For the operator."""
    service.roll_back()
    return models(service)


def create_app(versions: Versions, guard: Guard) -> FastAPI:
    # FastAPI's own pages of docs load their scripts from another site.
    app = FastAPI(title="radiomorph", version=__version__, docs_url=None, redoc_url=None)
    app.state.versions = versions
    app.middleware("http")(guard)
    app.include_router(api)
    for kind in (RadiomorphError, OSError):
        app.add_exception_handler(kind, _explain)
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(_: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFoundError) else 507 if isinstance(error, OSError) else 409
    return JSONResponse({"detail": str(error)}, status)


def _docs(request: Request) -> HTMLResponse:
    rows = "".join(
        f"<tr><td><code>{method.upper()} {escape(path)}</code><td>{escape(route['description'])}"
        f"<td>{escape(', '.join(p['name'] for p in route.get('parameters', ())))}"
        for path, methods in request.app.openapi()["paths"].items()
        for method, route in methods.items()
    )
    return HTMLResponse(
        '<!doctype html><meta charset="utf-8"><title>radiomorph API</title>'
        '<link rel="stylesheet" href="page.css"><h1>radiomorph API</h1><p>From '
        '<a href="openapi.json">openapi.json</a>. '
        "Send a token as <code>Authorization: Bearer</code>."
        f"<table><tr><th>Request<th>Effect<th>Parameters{rows}</table>"
    )
