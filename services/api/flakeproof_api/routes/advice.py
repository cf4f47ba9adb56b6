"""What the advisor says unasked, and questions for it."""

import asyncio
import secrets
import time
from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from flakeproof_api.access.guard import Repo
from flakeproof_api.backend import Backend, Id, found
from flakeproof_api.read_model import notes
from flakeproof_api.sending import send
from flakeproof_shared.messages.advice import AdviceGiven, AdviceRequested, Question

_WAIT_SECONDS = 10


def advice_routes(backend: Backend) -> APIRouter:
    router = APIRouter(tags=["Advice"])

    def advice(repo: str, key: str) -> AdviceGiven | None:
        with backend.model.reading() as store:
            given = notes.one(store, repo, AdviceGiven, key)
        if given and given.error:
            raise HTTPException(400, given.error)
        return given

    @router.get("/advice")
    def standing_advice(repo: Repo, question: Literal["slowdowns", "dependencies"]) -> AdviceGiven:
        """Which tests got slower, or which outside services are degraded."""
        return advice(repo, question) or AdviceGiven(repo=repo, question=question, revision=0)

    late = {"model": AdviceGiven, "description": "No answer yet: look it up by `request_id`"}

    @router.post("/advice", responses={202: late})
    async def ask(repo: Repo, question: Question, response: Response) -> AdviceGiven:
        """Rank the tests for a change, or find smells or gaps. It waits 10 s for the answer."""
        request = AdviceRequested(**vars(question), repo=repo, request_id=secrets.token_hex(8))
        await send(backend.bus.js, request)
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            if given := advice(repo, request.request_id):
                return given
        response.status_code = 202
        return AdviceGiven(
            **request.model_dump(include={"repo", "question", "request_id"}), revision=0
        )

    @router.get("/advice/{request_id}")
    def answer(repo: Repo, request_id: Id) -> AdviceGiven:
        """404 until it has come. It is kept for a day."""
        return found(advice(repo, request_id), "answer")

    return router
