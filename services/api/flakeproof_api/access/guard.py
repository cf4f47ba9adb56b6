"""Lets a request under /api/ in, before any of its body is read."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from fastapi.security.utils import get_authorization_scheme_param
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection

from flakeproof_api.access.grants import Grant, Scope
from flakeproof_api.access.rates import Rates
from flakeproof_api.access.tokens import Tokens
from flakeproof_shared.errors import DatabaseAway
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.subjects import checked_repo

_REFUSALS_PER_SECOND = 10
_NAME = Query(description="Up to 200 letters, digits and . _ - /")


class Door:
    """Counts requests by token, and refusals by address: a good token is never locked out."""

    def __init__(self, tokens: Tokens, per_second: float) -> None:
        self.tokens = tokens
        self._granted, self._refused = Rates(per_second), Rates(_REFUSALS_PER_SECOND)

    async def admit(
        self, request: Request, secret: str, *kinds: Literal["token", "loan", "session"]
    ) -> Grant | None:
        try:
            grant = await run_in_threadpool(self.tokens.grant_of, secret, *kinds)
        except DatabaseAway as error:
            raise come_back_later(error) from None
        if grant:
            self._granted.spend(grant.name)
        else:
            self.note_refusal(request)
        return grant

    def note_refusal(self, request: Request) -> None:
        self._refused.spend(request.client.host if request.client else "")


class Guard:
    def __init__(self, app: ASGIApp, door: Door) -> None:
        self._app, self._door = app, door

    async def __call__(self, scope: Connection, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and f"{scope['path']}/".startswith("/api/"):
            request = Request(scope)
            try:
                request.state.grant = await self._door.admit(
                    request, bearer_of(request), "token", "loan"
                )
                if request.state.grant is None:
                    problem = "the token is missing, wrong, expired or revoked"
                    raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
            except HTTPException as refusal:
                app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive, send)


def come_back_later(error: DatabaseAway) -> HTTPException:
    """The caller may be anyone, so only the log and readiness say why."""
    log.warning("%s", error)
    return HTTPException(503, "the database is away; try again shortly", {"Retry-After": "5"})


def bearer_of(request: Request) -> str:
    scheme, secret = get_authorization_scheme_param(request.headers.get("authorization"))
    return secret if scheme.lower() == "bearer" else ""


async def _caller(request: Request) -> Grant:
    grant: Grant = request.state.grant
    return grant


Caller = Annotated[Grant, Depends(_caller)]


def require(grant: Grant, *scopes: Scope) -> None:
    if not {*scopes} & {*grant.scopes}:
        held = " and ".join(grant.scopes)
        raise HTTPException(403, f"this token may not {' or '.join(scopes)}; it may {held}")


def needs(*scopes: Scope) -> Callable[[Grant], Awaitable[None]]:
    """Any one of them will do."""

    async def check(grant: Caller) -> None:
        require(grant, *scopes)

    return check


async def _repo(grant: Caller, repo: Annotated[str, _NAME]) -> str:
    if not grant.covers(checked_repo(repo)):
        raise HTTPException(403, "this token is for other repositories")
    return repo


async def _repos(grant: Caller, repo: Annotated[str | None, _NAME] = None) -> list[str] | None:
    return [await _repo(grant, repo)] if repo else grant.repos


Repo = Annotated[str, Depends(_repo)]
Repos = Annotated[list[str] | None, Depends(_repos)]
"""The one that was asked for, or else all of the token's. None is every repository."""
