"""The dashboard as a whole: signing in and out, its files, and its errors."""

import re
from collections.abc import Mapping
from mimetypes import guess_type
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from flakeproof_api.backend import Backend
from flakeproof_api.dashboard.forms import form_routes
from flakeproof_api.dashboard.pages import page_routes
from flakeproof_api.dashboard.rendering import STATIC, render
from flakeproof_api.dashboard.sessions import Poster, cookie_name, from_this_site, remember

_OWN_PAGE = re.compile(r"/[a-z0-9/]*(\?[!-~]*)?")
_SPENT = "That link has been used, or is over an hour old."
_Field = Annotated[str, Form()]


def site(backend: Backend) -> APIRouter:
    router, door = APIRouter(), backend.door

    def let_in(request: Request, session: str | None, next: str, problem: str) -> Response:
        if session is None:
            door.note_refusal(request)
            return render("sign_in", 401, next=next, problem=problem, link=None)
        is_own = _OWN_PAGE.fullmatch(next) and not next.startswith("//")
        response = RedirectResponse(next if is_own else "/", 303)
        remember(request, response, session)
        return response

    @router.get("/sign-in")
    def sign_in_page(request: Request, code: str = "", next: str = "/") -> Response:
        """Only the page's button uses a link up, since chats and mail scanners fetch links too."""
        if not code:
            return render("sign_in", next=next, problem=None, link=None)
        if grant := door.tokens.grant_of(code, "link"):
            return render("sign_in", next=next, problem=None, link=(code, grant.name))
        # The same browser may follow its link again.
        if door.tokens.grant_of(request.cookies.get(cookie_name(request), ""), "session"):
            return RedirectResponse("/", 303)
        return let_in(request, None, next, _SPENT)

    @router.post("/sign-in", dependencies=[Depends(from_this_site)])
    def sign_in(
        request: Request, token: _Field = "", code: _Field = "", next: _Field = "/"
    ) -> Response:
        if code:
            return let_in(request, door.tokens.sign_in(code, "link"), next, _SPENT)
        session = door.tokens.sign_in(token.strip(), "token")
        return let_in(request, session, next, "That token is wrong, has ended, or may not read.")

    @router.post("/sign-out")
    def sign_out(request: Request, session: Poster) -> Response:
        door.tokens.sign_out(session.secret)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(cookie_name(request))
        return response

    @router.get("/static/{name}")
    async def static_file(name: str) -> Response:
        """Pages name a file with its hash, so it can be kept for good."""
        if name not in STATIC:
            raise HTTPException(404)
        headers = {"Cache-Control": "public, max-age=31536000, immutable"}
        return Response(STATIC[name], headers=headers, media_type=guess_type(name)[0])

    router.include_router(page_routes(backend))
    router.include_router(form_routes(backend))
    return router


def error_page(status: int, problem: str, headers: Mapping[str, str] | None) -> HTMLResponse:
    return render("error", status, headers, code=status, problem=problem)
