"""The API service."""

from collections.abc import Awaitable, Callable
from hmac import compare_digest
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from flakeproof_api.actions import Actions
from flakeproof_api.quarantine import quarantine_routes
from flakeproof_api.review import review_routes
from flakeproof_api.uploads import upload_routes
from flakeproof_shared.database import open_database
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.actions import ActionChanged
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def build(settings: Settings, bus: Bus) -> Service:
    rights = {settings.secret("token"): {"upload", "read"}}
    if settings.review_token:
        if settings.secret("review_token") in rights:
            raise BadInput("FLAKEPROOF_REVIEW_TOKEN must differ from the token that CI holds")
        rights[settings.secret("review_token")] = {"review", "read"}
    actions = Actions(open_database(settings.data_dir, "api", Path(__file__).parent / "migrations"))

    def needs(right: str) -> Callable[[Bearer], Awaitable[None]]:
        async def check_token(bearer: Bearer) -> None:
            given = bearer.credentials.encode() if bearer else b""
            held = [may for token, may in rights.items() if compare_digest(given, token.encode())]
            if not held:
                challenge = {"WWW-Authenticate": "Bearer"}
                raise HTTPException(401, "the token is missing or wrong", challenge)
            if right not in held[0]:
                raise HTTPException(403, f"this token may not {right}")

        return check_token

    # The documentation pages would load scripts from outside.
    web = FastAPI(title="flakeproof", version=version("flakeproof"), docs_url=None, redoc_url=None)
    for right, routes in {
        "upload": upload_routes(bus.js),
        "read": quarantine_routes(bus.js),
        "review": review_routes(bus.js, actions),
    }.items():
        web.include_router(routes, prefix="/api/v1", dependencies=[Depends(needs(right))])

    @web.exception_handler(BadInput)
    @web.exception_handler(ClientDisconnect)
    async def bad_input(request: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_code=400)

    @web.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer would quote the input."""
        problems = [f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()[:3]]
        return JSONResponse({"detail": "; ".join(problems)}, status_code=422)

    def follow(delivery: Delivery) -> None:
        actions.note(ActionChanged.parse(delivery.body.read()))

    return Service(follow=follow, web=web)
