"""What a reviewer's buttons do. Each leads back to a page, which says what happened."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import RedirectResponse

from flakeproof_api.backend import Backend, Id
from flakeproof_api.dashboard.rendering import url
from flakeproof_api.dashboard.sessions import Poster, Session
from flakeproof_api.decisions import Correction, Decision, QuarantineChange, RepairOrder, Review

_WAIT_SECONDS = 5


def form_routes(backend: Backend) -> APIRouter:
    router, decisions = APIRouter(), backend.decisions

    @router.post("/review/{action_id}/{decision}")
    async def decide(
        session: Poster, action_id: Id, decision: Decision, review: Annotated[Review, Form()]
    ) -> RedirectResponse:
        before = decisions.action(session.grant, action_id).revision
        await decisions.review(session.grant, action_id, decision, review)
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(0.1)
            steps = decisions.action(session.grant, action_id).history
            if new := [step for step in steps if step.revision > before]:
                took_effect = any(step.by for step in new)
                return _back(f"/review/{action_id}", done=decision if took_effect else None)
        return _back(f"/review/{action_id}", done="late")

    @router.post("/quarantine")
    async def change_quarantine(
        session: Poster, repo: str, change: Annotated[QuarantineChange, Form()]
    ) -> RedirectResponse:
        await decisions.quarantine(session.grant, _own(session, repo), change)
        return _back("/quarantine", repo=repo, done=change.action)

    @router.post("/relabel")
    async def relabel(
        session: Poster, repo: str, correction: Annotated[Correction, Form()]
    ) -> RedirectResponse:
        await decisions.relabel(session.grant, _own(session, repo), correction)
        return _back("/run", repo=repo, id=correction.run_id, done="relabel")

    @router.post("/repair")
    async def repair(
        session: Poster, repo: str, order: Annotated[RepairOrder, Form()]
    ) -> RedirectResponse:
        await decisions.repair(session.grant, _own(session, repo), order)
        return _back(f"/tests/{order.test_id}", repo=repo, done="repair")

    return router


def _own(session: Session, repo: str) -> str:
    if not session.grant.covers(repo):
        raise HTTPException(403, "your token is for other repositories")
    return repo


def _back(path: str, **query: str | None) -> RedirectResponse:
    return RedirectResponse(url(path, **query), 303)
