"""How large a request's body may be."""

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flakeproof_shared.messages.runs import MAX_EVENT_BYTES

MAX_BODY_BYTES = 1 << 20
MAX_REPORT_BYTES = 512 << 20
_LARGER = {
    "/api/v1/reports": MAX_REPORT_BYTES,
    "/api/v1/logs": MAX_REPORT_BYTES,
    "/api/v1/results": MAX_EVENT_BYTES,
    "/api/v1/advice": 32 << 20,
}


def with_size_limits(app: ASGIApp) -> ASGIApp:
    """FastAPI's own limit would answer in plain text, and not say what the limit is."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        most, read = _LARGER.get(scope["path"], MAX_BODY_BYTES), 0
        declared = int(Headers(scope=scope).get("content-length", 0))

        async def receive_within_limit() -> Message:
            nonlocal read
            if declared <= most:
                message = await receive()
                if (read := read + len(message.get("body", b""))) <= most:
                    return message
            raise HTTPException(413, f"the body is larger than the limit of {most >> 20} MiB")

        await app(scope, receive_within_limit, send)

    return serve
