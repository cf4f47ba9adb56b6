"""The web application: the API's routes, the dashboard, and how each answers an error."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flakeproof_api.access.grants import Grant
from flakeproof_api.access.guard import Caller, Guard, come_back_later, needs
from flakeproof_api.access.sizes import with_size_limits
from flakeproof_api.backend import Backend
from flakeproof_api.dashboard.site import error_page, site
from flakeproof_api.routes.advice import advice_routes
from flakeproof_api.routes.events import event_routes
from flakeproof_api.routes.review import review_routes
from flakeproof_api.routes.runs import run_routes
from flakeproof_api.routes.tests import test_routes
from flakeproof_api.routes.uploads import upload_routes
from flakeproof_api.views import Health, Problem
from flakeproof_shared.errors import BadInput, DatabaseAway

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The request can never work",
        401: "The token is missing, wrong, expired or revoked",
        403: "The token lacks the scope or the repository",
        404: "There is no such thing",
        409: "Not in its present state",
        413: "The body is too large",
        422: "A parameter or a field is wrong",
        429: "Too many requests: see Retry-After",
        503: "NATS or the database is away, or the queue is full: see Retry-After",
    }.items()
}


def application(backend: Backend) -> ASGIApp:
    # The documentation pages would load scripts from outside.
    web = FastAPI(
        title="flakeproof",
        version=version("flakeproof"),
        description="Every route needs a bearer token, which `flakeproof token create` makes.",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    # The guard checks the token. `HTTPBearer` only describes it.
    described = Depends(HTTPBearer(auto_error=False))
    api = APIRouter(prefix="/api/v1", dependencies=[described], responses=_PROBLEMS)
    api.include_router(upload_routes(backend.bus.js), dependencies=[Depends(needs("upload"))])
    for routes in (run_routes(backend.model), test_routes(backend.model)):
        api.include_router(routes, dependencies=[Depends(needs("read"))])
    api.include_router(review_routes(backend))
    for routes in (advice_routes(backend), event_routes(backend)):
        api.include_router(routes, dependencies=[Depends(needs("read"))])

    @api.get("/health", tags=["Server"], dependencies=[Depends(needs("read"))])
    async def health() -> Health:
        """Of every service. It answers 200 either way; see `healthy`."""
        return await backend.pulse.health()

    @api.get("/token", tags=["Server"])
    async def show_token(grant: Caller) -> Grant:
        """What this token may do."""
        return grant

    web.state.door = backend.door
    web.include_router(api)
    web.include_router(site(backend), include_in_schema=False)
    for kind in (BadInput, DatabaseAway, ClientDisconnect, RequestValidationError, HTTPException):
        web.add_exception_handler(kind, _explain)
    return _with_headers(Guard(with_size_limits(web), backend.door))


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, DatabaseAway):
        error = come_back_later(error)
    status, problem = 400, str(error)
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        status, problem, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        # FastAPI's own answer would quote the input.
        problems = map(_what_is_wrong, error.errors()[:3])
        status, problem = 422, "; ".join(problems).encode(errors="replace").decode()
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": problem}, status, headers)
    return error_page(status, problem, headers)


def _what_is_wrong(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        return "the body is not valid JSON"
    if len(problem["loc"]) == 1:
        return "the body must be a JSON object, sent with Content-Type: application/json"
    return f"{'.'.join(map(str, problem['loc'][1:])):.60}: {problem['msg']}"


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return serve
