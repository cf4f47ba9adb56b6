"""A loopback HTTP service. A stand-in shows our side of a protocol, and no more."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

LOST = object()
"""As a fault: the request is carried out, and its answer never comes."""
UPSTREAM_WORDS = "words of the upstream service"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


def route(method, pattern):
    def mark(handler):
        handler.route = method, pattern
        return handler

    return mark


def stamp(seconds=None):
    at = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return f"{at:%FT%TZ}"


class StandIn:
    """A route returns a status and a body, and perhaps headers."""

    def __init__(self):
        self.requests, self.faults = [], []
        self._routes = [
            (*each.route, each) for each in vars(type(self)).values() if hasattr(each, "route")
        ]

    def fail(self, method, ending, how, times=1):
        """`how` is a reply to give instead, LOST, or a function to call before the answer goes."""
        self.faults += [(method, ending, how)] * times

    def sent(self, method, ending):
        return [r for r in self.requests if r.method == method and r.path.endswith(ending)]

    def refusal(self, request):
        return None

    def answer(self, request):
        self.requests.append(request)
        fits = (f for f in self.faults if f[0] == request.method and request.path.endswith(f[1]))
        if fault := next(fits, None):
            self.faults.remove(fault)
        how = fault and fault[2]
        if isinstance(how, tuple):
            return how
        reply = self.refusal(request) or self._routed(request)
        if callable(how):
            how()
        return None if how is LOST else reply

    def _routed(self, request):
        for method, pattern, handler in self._routes:
            if method in (request.method, "*") and (found := re.fullmatch(pattern, request.path)):
                return handler(self, request, *found.groups())
        return 404, {"message": UPSTREAM_WORDS}

    def __enter__(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url = urlsplit(self.path)
                data = self.rfile.read(int(self.headers["Content-Length"] or 0))
                query = dict(parse_qsl(url.query))
                reply = service.answer(Request(self.command, url.path, query, self.headers, data))
                if reply is None:
                    return
                status, body, *headers = reply
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(data)

            do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
