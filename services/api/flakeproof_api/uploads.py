"""The routes by which CI hands over reports and results."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO
from uuid import uuid4

import nats.errors
from fastapi import APIRouter, HTTPException, Request
from nats.js import JetStreamContext
from pydantic import BaseModel

from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.runs import MAX_EVENT_BYTES, ResultsReported, RunDetails
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.logs import CORRELATION_HEADER, correlation_id, log

MAX_REPORT_BYTES = 512 << 20
_PARAMETERS = {"repo", *RunDetails.model_fields} - {"codeowners", "order"}


class Accepted(BaseModel):
    correlation_id: str
    """Marks this upload in every service's log, and among the dead letters."""


def upload_routes(js: JetStreamContext) -> APIRouter:
    router = APIRouter()

    @router.post("/reports", status_code=202)
    async def upload_report(request: Request, repo: str) -> Accepted:
        """The body is a report, or a zip of one run's reports. The query has the run's details."""
        return await _store_file(js, subjects.for_repo(subjects.REPORT, repo), request)

    @router.post("/logs", status_code=202)
    async def upload_log(request: Request, repo: str) -> Accepted:
        """The body is a failed job's log, plain or gzipped. The query has the run's details."""
        return await _store_file(js, subjects.for_repo(subjects.LOG, repo), request)

    @router.post("/results", status_code=202)
    async def upload_results(request: Request, repo: str) -> Accepted:
        """The body is a result event, as on `flakeproof.in.results.<repo>`."""
        subject = subjects.for_repo(subjects.RESULTS, repo)
        async with _body(request, MAX_EVENT_BYTES) as body:
            await asyncio.to_thread(ResultsReported.read, body)
            return await store(js, subject, body, {})

    return router


async def _store_file(js: JetStreamContext, subject: str, request: Request) -> Accepted:
    query = request.query_params
    if query.keys() - _PARAMETERS:
        raise BadInput(f"an unknown parameter; these are known: {', '.join(sorted(_PARAMETERS))}")
    headers = RunDetails.from_fields(query).as_headers()
    async with _body(request, MAX_REPORT_BYTES) as body:
        return await store(js, subject, body, headers)


@asynccontextmanager
async def _body(request: Request, most_bytes: int) -> AsyncIterator[IO[bytes]]:
    too_large = HTTPException(413, f"the body is larger than the limit of {most_bytes >> 20} MiB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise BadInput("send the file itself as the body (curl --data-binary), not a form")
    with SpooledTemporaryFile(queues.INLINE_BYTES) as body:
        async for chunk in request.stream():
            body.write(chunk)
            if body.tell() > most_bytes:
                raise too_large
        if not body.tell():
            raise BadInput("the body is empty")
        body.seek(0)
        yield body


async def store(
    js: JetStreamContext, subject: str, body: IO[bytes], headers: dict[str, str]
) -> Accepted:
    """202 means stored: from here on, it is not lost."""
    correlation_id.set(str(uuid4()))
    try:
        await queues.send(js, subject, body, {**headers, CORRELATION_HEADER: correlation_id.get()})
    except nats.errors.Error as error:
        log.warning("not stored: %s", error)
        problem = "it was not stored: NATS is away, or the queue is full"
        raise HTTPException(503, problem, {"Retry-After": "5"}) from None
    log.info("stored")
    return Accepted(correlation_id=correlation_id.get())
