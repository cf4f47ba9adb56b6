"""The requests in a trace, which are HAR entries."""

import math
import re
from dataclasses import dataclass

from flakeproof_shared.redaction import bare_links
from flakeproof_shared.reports.json_fields import Fields

_DECORATION = {"image", "font", "media", "video", "audio", "ping", "manifest", "texttrack"}
_STREAMS = {"eventsource", "websocket"}
_BY_ADDRESS = re.compile(
    r"\.(ico|png|jpe?g|gif|svg|webp|avif|woff2?|ttf|mp4|webm|map)$|^wss?:"
    r"|analytics|googletagmanager|doubleclick|telemetry|sentry|/beacon|/socket\.io|hmr\b",
    re.I,
)


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    """Without credentials and query."""
    start: float
    end: float
    """Infinite if no answer came."""
    status: int
    failure: str
    matters: bool
    """A page may wait for it: it is no picture, endless stream or analytics call."""

    @classmethod
    def of(cls, entry: Fields) -> "Request":
        request, response = entry["request"], entry["response"]
        headers = {h.text("name").lower(): h.text("value") for h in request.each("headers")}
        url = bare_links(request.text("url"))
        kind = entry.text("_resourceType") or headers.get("sec-fetch-dest", "")
        types = f"{headers.get('accept')} {response['content'].text('mimeType')}"
        matters = not (
            kind in _DECORATION | _STREAMS or "event-stream" in types or _BY_ADDRESS.search(url)
        )
        start, status = entry.number("_monotonicTime"), response.count("status")
        # Closing the page aborts whatever is still on its way.
        failure = response.text("_failureText").replace("net::ERR_ABORTED", "")
        end = start + entry.number("time") if status or failure else math.inf
        return cls(request.text("method"), url, start, end, status, failure, matters)

    @property
    def has_failed(self) -> bool:
        return bool(self.failure) or self.status >= 400

    @property
    def is_outage(self) -> bool:
        return bool(self.failure) or self.status >= 500 or self.status in (408, 429)

    def __str__(self) -> str:
        return f"{self.method} {self.url}"
