"""Who is looking at the dashboard, and that a form came from it."""

import hmac
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, Form, HTTPException, Request, Response

from flakeproof_api.access.grants import Grant
from flakeproof_api.access.guard import Door
from flakeproof_api.access.tokens import SESSION_LIFE


@dataclass(frozen=True)
class Session:
    grant: Grant
    secret: str

    @property
    def form_key(self) -> str:
        """Only this session's pages hold it, so no other site can fill in one of its forms."""
        return hmac.new(self.secret.encode(), b"form", "sha256").hexdigest()


def cookie_name(request: Request) -> str:
    """A browser shares cookies between the ports of a host."""
    return f"flakeproof_{(request.scope.get('server') or ('', 0))[1]}"


def remember(request: Request, response: Response, secret: str) -> None:
    is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    seconds = int(SESSION_LIFE.total_seconds())
    response.set_cookie(cookie_name(request), secret, seconds, secure=is_https, httponly=True)


async def _session(request: Request) -> Session:
    door: Door = request.app.state.door
    secret = request.cookies.get(cookie_name(request))
    if secret and (grant := await door.admit(request, secret, "session")):
        return Session(grant, secret)
    here = f"{request.url.path}?{request.url.query}".rstrip("?")
    back = f"?{urlencode({'next': here})}" if request.method == "GET" and here != "/" else ""
    raise HTTPException(303, "sign in first", {"Location": f"/sign-in{back}"})


Viewer = Annotated[Session, Depends(_session)]


async def from_this_site(request: Request) -> None:
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is None and origin is not None:
        site = "same-origin" if urlsplit(origin).netloc == request.headers.get("host") else "other"
    if site not in (None, "same-origin"):
        raise HTTPException(403, "the form came from another site")


async def _poster(request: Request, session: Viewer, key: Annotated[str, Form()] = "") -> Session:
    await from_this_site(request)
    if not hmac.compare_digest(key.encode(), session.form_key.encode()):
        raise HTTPException(403, "the form is not from this session; reload the page")
    return session


Poster = Annotated[Session, Depends(_poster)]
