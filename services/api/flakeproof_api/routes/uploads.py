"""The routes by which CI hands over reports and results."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import APIRouter, Request
from nats.js import JetStreamContext

from flakeproof_api.access.guard import Repo
from flakeproof_api.room import Room
from flakeproof_api.sending import Accepted, not_stored, store
from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import Result, ResultsReported, RunDetails
from flakeproof_shared.runtime import queues

_PARAMETERS = {"repo", *RunDetails.model_fields} - {"codeowners", "order"}
# These routes stream their bodies, so FastAPI cannot describe them.
_OF_A_FILE = {
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "string"}}
        for name in sorted(_PARAMETERS - {"repo"})
    ],
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    },
}
_RESULT = Result.model_json_schema()
_EVENT = {
    "type": "object",
    "required": ["run_id"],
    "properties": {
        **{name: {"type": "string"} for name in ("run_id", "commit", "branch", "job", "variant")},
        "results": {"type": "array", "items": _RESULT},
        **_RESULT["properties"],
    },
}
_OF_AN_EVENT = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": _EVENT}}}
}


def upload_routes(js: JetStreamContext) -> APIRouter:
    router, room = APIRouter(tags=["Uploads"]), Room(js)

    @router.post("/reports", status_code=202, openapi_extra=_OF_A_FILE)
    async def upload_report(request: Request, repo: Repo) -> Accepted:
        """The body is a report, or a zip of one run's reports. The query has the run's details."""
        return await _store_file(js, room, subjects.for_repo(subjects.REPORT, repo), request)

    @router.post("/logs", status_code=202, openapi_extra=_OF_A_FILE)
    async def upload_log(request: Request, repo: Repo) -> Accepted:
        """The body is a failed job's log, plain or gzipped. The query has the run's details."""
        return await _store_file(js, room, subjects.for_repo(subjects.LOG, repo), request)

    @router.post("/results", status_code=202, openapi_extra=_OF_AN_EVENT)
    async def upload_results(request: Request, repo: Repo) -> Accepted:
        """The body has the run's details, and `results` or one test's `name` and `outcome`."""
        if request.query_params.keys() - {"repo"}:
            raise BadInput("the only parameter is repo; the run's details go in the body")
        subject = subjects.for_repo(subjects.RESULTS, repo)
        async with _body(request) as body:
            await asyncio.to_thread(ResultsReported.read, body)
            return await store(js, subject, body, {}, room)

    return router


async def _store_file(js: JetStreamContext, room: Room, subject: str, request: Request) -> Accepted:
    query = request.query_params
    if query.keys() - _PARAMETERS:
        raise BadInput(f"an unknown parameter; these are known: {', '.join(sorted(_PARAMETERS))}")
    headers = RunDetails.from_fields(query).as_headers()
    async with _body(request) as body:
        return await store(js, subject, body, headers, room)


@asynccontextmanager
async def _body(request: Request) -> AsyncIterator[IO[bytes]]:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInput("send the file itself as the body (curl --data-binary), not a form")
    with SpooledTemporaryFile(queues.INLINE_BYTES) as body:
        async for chunk in request.stream():
            try:
                body.write(chunk)
                body.flush()
            except OSError:
                raise not_stored("the server's disk is full") from None
        if not body.tell():
            raise BadInput("the body is empty")
        body.seek(0)
        yield body
