"""HTTP with credentials: deadlines, size caps and rate limits, and errors that quote no reply."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from io import BytesIO
from typing import IO, Any

import httpx2

from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings.dispatch import checked_url, is_loopback

JSON_BYTES = 16 << 20
SECONDS: float = 30
_DOWNLOAD_SECONDS = 300
_SILENCE_SECONDS = 15
_ERROR_BYTES = 64 << 10
_LONGEST_WAIT = 3600
_CHECK: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Refused(BadInput):
    """It was not done, and asking again would not help."""

    def __init__(self, reason: str, status: int = 0) -> None:
        super().__init__(reason)
        self.status = status


class Later(OSError):
    """It was not done, and may be asked for again."""

    def __init__(self, reason: str, seconds: float = 0, status: int = 0) -> None:
        super().__init__(reason)
        self.seconds, self.status = seconds, status


class InDoubt(Later):
    """It may or may not have been done."""


@dataclass(frozen=True)
class Answer:
    status: int
    body: Any
    next_page: str | None
    location: str | None


@contextmanager
def before_each_call(check: Callable[[], None]) -> Iterator[None]:
    """Whatever `check` raises keeps the call from being made."""
    earlier = _CHECK.set(check)
    try:
        yield
    finally:
        _CHECK.reset(earlier)


class Remote:
    """One service. Its credentials go to its own address, and follow no redirect."""

    def __init__(
        self, name: str, url: str, headers: Mapping[str, str], patience: float = 0
    ) -> None:
        """Within `patience` seconds, a rate limit is waited out and raises nothing."""
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise BadInput(f"the credential for {name} holds a character that no token has")
        self.name, self.url, self._headers = name, checked_url(url), headers
        self._patience, self._limited_until = patience, 0.0

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        allow: Collection[int] = (),
    ) -> Answer:
        """`path` may be a link that it gave. Statuses in `allow` raise nothing."""
        url = path if "://" in path else self.url.rstrip("/") + path if path else self.url
        if _origin(url) != _origin(self.url):
            raise Refused(f"{self.name} linked to another address")
        request = httpx2.Request(
            method,
            url,
            params=query,
            headers={**self._headers, **(headers or {})},
            content=body if isinstance(body, bytes) else None,
            json=None if isinstance(body, bytes) else body,
        )
        reply, data = self._send_within_limits(request, allow)
        parsed = None
        if data and reply.is_success and not isinstance(body, bytes):
            try:
                parsed = json.loads(data)
            except ValueError:
                raise InDoubt(f"{self.name} did not answer in JSON") from None
        next_page = reply.links.get("next", {}).get("url")
        return Answer(reply.status_code, parsed, next_page, reply.headers.get("location"))

    def download(self, path: str, into: IO[bytes], most_bytes: int) -> None:
        """For a route that redirects to a signed address, which gets no credentials."""
        location = self.call("GET", path, allow=[302]).location or ""
        try:
            if is_loopback(checked_url(location)) and not is_loopback(self.url):
                raise ValueError
        except ValueError:
            raise Refused(f"{self.name} gave no safe address to download from") from None
        reply = self._send(httpx2.Request("GET", location), into, most_bytes, _DOWNLOAD_SECONDS)
        self._check(reply.status_code)
        into.seek(0)

    def _send_within_limits(
        self, request: httpx2.Request, allow: Collection[int]
    ) -> tuple[httpx2.Response, bytes]:
        patience = self._patience
        while True:
            if (wait := self._limited_until - time.time()) > 0:
                if (patience := patience - wait) < 0:
                    raise Later(f"{self.name} is rate-limited or silent", wait)
                time.sleep(wait)
            if check := _CHECK.get():
                check()
            data = BytesIO()
            reply = self._send(request, data, JSON_BYTES, SECONDS)
            wait = _wait_asked(reply.headers)
            # GitHub's secondary limits may say so only in the body.
            limited = reply.status_code == 429 or (
                reply.status_code == 403 and (wait or b"rate limit" in data.getvalue().lower())
            )
            if wait or limited:
                self._limited_until = time.time() + min(wait or 60, _LONGEST_WAIT)
            if not limited:
                if reply.status_code not in allow:
                    self._check(reply.status_code)
                return reply, data.getvalue()

    def _send(
        self, request: httpx2.Request, into: IO[bytes], most_bytes: int, seconds: float
    ) -> httpx2.Response:
        deadline = time.monotonic() + seconds
        request.headers.update({"User-Agent": "flakeproof", "Accept-Encoding": "identity"})
        request.extensions["timeout"] = httpx2.Timeout(min(seconds, _SILENCE_SECONDS)).as_dict()
        try:
            reply = self._client.send(request, stream=True)
            try:
                for chunk in reply.iter_raw():
                    into.write(chunk)
                    if not reply.is_success and into.tell() > _ERROR_BYTES:
                        break
                    if into.tell() > most_bytes:
                        raise Refused(f"{self.name}'s answer is over {most_bytes >> 20} MiB")
                    if time.monotonic() > deadline:
                        raise InDoubt(f"{self.name} took more than {seconds:g} s")
            finally:
                reply.close()
        except httpx2.HTTPError as error:
            if isinstance(error, httpx2.TimeoutException):  # Each further call would wait as long.
                self._limited_until = time.time() + 2 * _SILENCE_SECONDS
            if isinstance(error, _NEVER_SENT):
                raise Later(f"cannot reach {self.name} ({type(error).__name__})") from None
            raise InDoubt(f"no whole answer from {self.name} ({type(error).__name__})") from None
        return reply

    def _check(self, status: int) -> None:
        if status >= 500 or status == 408:
            raise InDoubt(f"{self.name} answered {status}", status=status)
        if status >= 300:
            hint = ": check the token and its permissions" if status in (401, 403, 404) else ""
            hint = ", a redirect, which is not followed" if status < 400 else hint
            raise Refused(f"{self.name} answered {status}{hint}", status)

    @cached_property
    def _client(self) -> httpx2.Client:
        # Plain HTTP is allowed on loopback because it stays there, which it would not by proxy.
        return httpx2.Client(trust_env=not is_loopback(self.url))


def _origin(url: str) -> tuple[str, bytes]:
    parsed = httpx2.URL(url)
    return parsed.scheme, parsed.netloc


def _wait_asked(headers: httpx2.Headers) -> float:
    asked, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if asked.isdecimal():
        return max(float(asked), 1)
    with suppress(ValueError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 1)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset) - time.time(), 1)
    return 0
