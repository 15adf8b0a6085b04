"""The routes."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from html import escape
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response, UploadFile
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, BeforeValidator, Field

from radiomorph import __version__
from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import class_named
from radiomorph.core.statuses import MEANINGS
from radiomorph.service.exports import results_csv, write_labels, write_survey
from radiomorph.service.guard import Guard
from radiomorph.service.intake import add_upload
from radiomorph.service.search import Search
from radiomorph.service.store import NOT_CLASSES, Filter, NotFoundError, Order
from radiomorph.service.versions import Versions
from radiomorph.training.finetune import checked_classes

MAX_FILES, MAX_ROWS, MAX_COMMENT, MAX_WORDS = 500, 1000, 2000, 200  # ours


def _storable(value: object) -> object:
    """JSON can hold half of a surrogate pair, and UTF-8 cannot."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


Words = Annotated[str, Field(max_length=MAX_WORDS), BeforeValidator(_storable)]
Comment = Annotated[str, Field(max_length=MAX_COMMENT), BeforeValidator(_storable)]


class Source(BaseModel):
    """One image or galaxy. ``id`` is null, and ``error`` says why, if it could not be taken in."""

    id: int | None = None
    name: str
    status: str
    label: str | None = None
    probability: float | None = None
    probabilities: dict[str, float] = {}
    ra: float | None = None
    dec: float | None = None
    size: float | None = None
    flux: float | None = None
    oddness: float | None = None
    similarity: float | None = None
    model: str | None = None
    reviewed_label: str | None = None
    comment: str | None = None
    revision: int = 0
    error: str | None = None


class Feedback(BaseModel):
    """What is left out stays as it is. An empty label takes the review back."""

    label: Words | None = None
    comment: Comment | None = None
    reviewer: Words = ""
    revision: int | None = None  # the source's, as the reviewer saw it


class NewClass(BaseModel):
    name: Words


def _versions(request: Request) -> Versions:
    return request.app.state.versions


Service = Annotated[Versions, Depends(_versions)]
Number = Annotated[int, InPath(ge=0, lt=2**63)]
Count = Annotated[int, Query(ge=0, lt=2**62)]
Limit = Annotated[int, Query(ge=1, le=MAX_ROWS)]
api = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])


@api.post("/classify", response_model=list[Source])
def classify(service: Service, files: list[UploadFile]) -> Any:
    """Classify and store FITS, PNG or JPEG files, sent as the form field `files`."""
    if len(files) > MAX_FILES:
        raise HTTPException(413, f"there are over {MAX_FILES} files. Send fewer at once.")
    return [add_upload(service, file.filename or "", file.file.read()) for file in files]


@api.get("/failures")
def failures(service: Service) -> Any:
    """The uploads that failed, and have not since come again."""
    return service.store.failures()


@api.get("/sources", response_model=list[Source])
def sources(
    request: Request,
    response: Response,
    which: Annotated[Filter, Depends()],
    limit: Limit = 100,
    offset: Count = 0,
    order: Order = "oldest",
    like: Count = 0,
) -> Any:
    """The stored sources, or those most `like` one. X-Total-Count says how many match."""
    store = _versions(request).store
    if like:
        found, total = request.app.state.search.like(like, which, limit, offset)
    else:
        found, total = store.sources(limit, offset, which, order), store.count(which)
    response.headers["X-Total-Count"] = str(total)
    return found


@api.get("/queue", response_model=list[Source])
def queue(service: Service, limit: Limit = 20) -> Any:
    """Unreviewed sources, the most doubtful first."""
    return service.store.sources(limit, 0, Filter(review="waiting"), "doubtful")


@api.get("/sources/{number}")
def source(service: Service, number: Number) -> Any:
    """One source, with its measurements, the meaning of its status, and its history."""
    found, details = service.store.source(number), service.store.details(number)
    return Source(**found).model_dump() | {
        "meaning": MEANINGS.get(found["status"], ""),
        "measurements": details["measurements"],
        "has_embedding": details["embedding"] is not None,
        "has_view": bool(service.store.files(number)["view"]),
        "history": service.store.history(number),
    }


@api.get("/sources/{number}/pixels")
def pixels(service: Service, number: Number) -> Any:
    """A square around it in σ, as little-endian float32 in base64, with its outline."""
    return service.images.pixels(number)


@api.get("/sources/{number}/{kind}.png", response_class=Response)
def picture(service: Service, number: Number, kind: Literal["picture", "view"]) -> Response:
    """The image (`picture`), or what the net saw of it (`view`)."""
    return Response(getattr(service.images, kind)(number), media_type="image/png")


@api.post("/sources/{number}/label", response_model=Source)
def label(service: Service, number: Number, feedback: Feedback) -> Any:
    """Give a `label`, a `comment` or both. With a `revision`, it is refused if that is stale."""
    chosen = feedback.label and (class_named(feedback.label) or feedback.label)
    if chosen and chosen not in (choices := (*service.classes(), *NOT_CLASSES)):
        raise HTTPException(422, f"that is not a class. Use one of {', '.join(choices)}.")
    if chosen and chosen not in NOT_CLASSES:
        service.images.content(number)
    return service.store.add_feedback(
        number, chosen, feedback.comment, feedback.reviewer, feedback.revision
    )


@api.post("/classes")
def add_class(request: Request, new: NewClass) -> dict[str, Any]:
    """Add a class, with JSON that has its `name`."""
    service, name = _versions(request), class_named(new.name) or new.name.strip()
    if not name or name.lower() in NOT_CLASSES:
        raise HTTPException(422, "that cannot be a class. Give another name.")
    checked_classes({*service.classes(), name})
    service.store.add_class(name)
    return models(request)


@api.get("/results.csv", response_class=Response)
def results(service: Service) -> Response:
    """Every source with its answer and its review, and every failed upload."""
    return Response(results_csv(service.store, service.classes()), media_type="text/csv")


@api.get("/labels.zip", response_class=Response)
def labels(service: Service) -> Response:
    """The sources that were given a class, as `radiomorph finetune --data` reads them."""
    return _zip(lambda stream: write_labels(service, stream))


@api.get("/surveys/{number}.zip", response_class=Response)
def reviewed_survey(service: Service, number: Number) -> Response:
    """A survey's two tables, with the reviewed label and the comment on each galaxy and row."""
    return _zip(lambda stream: write_survey(service, number, stream))


@api.get("/models")
def models(request: Request) -> dict[str, Any]:
    """The classes, the versions, any retraining, the counts, and what the caller can do now."""
    service = _versions(request)
    *earlier, active = service.store.promotions()
    return {
        "labels": service.model.labels,
        "classes": service.classes(),
        "statuses": list(MEANINGS),
        "active": active,
        "previous": earlier[-1] if earlier else None,
        "versions": service.store.versions(),
        "retraining": service.job,
        "counts": service.store.counts(),
        "surveys": service.store.surveys(),
        "obstacles": service.obstacles() if request.state.is_operator else None,
    }


@api.post("/models/retrain", status_code=202)
def retrain(request: Request) -> dict[str, Any]:
    """Start training a new version from the feedback. For the operator."""
    _versions(request).start_retraining()
    return models(request)


@api.post("/models/{number}/promote")
def promote(request: Request, number: Number) -> dict[str, Any]:
    """Make a version active, unless it is worse on the held-out sources. For the operator."""
    _versions(request).promote(number)
    return models(request)


@api.post("/models/rollback")
def rollback(request: Request, active: Count = 0) -> dict[str, Any]:
    """Undo the last promotion, if `active` is left out or is still active. For the operator."""
    _versions(request).roll_back(active)
    return models(request)


def _zip(write: Callable[[IO[bytes]], None]) -> Response:
    """Written before the reply starts, so that a failure is an error and not a broken file."""
    with ExitStack() as stack:
        write(stream := stack.enter_context(tempfile.TemporaryFile()))
        stream.seek(0)
        closing = stack.pop_all()

    def content() -> Iterator[bytes]:
        with closing:
            yield from iter(lambda: stream.read(1 << 20), b"")

    return StreamingResponse(content(), media_type="application/zip")


def create_app(versions: Versions, guard: Guard) -> FastAPI:
    # FastAPI's own pages of docs load their scripts from another site.
    app = FastAPI(title="radiomorph", version=__version__, docs=None)
    app.state.versions, app.state.search = versions, Search(versions.store)
    app.middleware("http")(guard)
    app.include_router(api)
    for kind in (RadiomorphError, OSError):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(RequestValidationError, _explain_invalid)
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(_: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFoundError) else 507 if isinstance(error, OSError) else 409
    return JSONResponse({"detail": str(error)}, status)


def _explain_invalid(_: Request, error: Any) -> Response:
    """FastAPI's own reply repeats the input, which may not be valid text."""
    faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    return JSONResponse({"detail": _storable("; ".join(faults))}, 422)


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
