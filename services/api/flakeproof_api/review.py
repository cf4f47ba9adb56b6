"""The review queue and the audit ledger, and people's decisions on their way to the dispatcher."""

import asyncio
import io
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from nats.js import JetStreamContext

from flakeproof_api.action_views import Detail, Page
from flakeproof_api.actions import Actions
from flakeproof_api.uploads import Accepted, store
from flakeproof_shared.messages.actions import (
    DECIDABLE,
    ActionReviewed,
    Kind,
    Listing,
    ListingRequested,
    Review,
    State,
)
from flakeproof_shared.messages.base import Message
from flakeproof_shared.subjects import checked_repo

Before = Annotated[int | None, Query(ge=1, lt=2**63)]
Limit = Annotated[int, Query(ge=1, le=500)]


def review_routes(js: JetStreamContext, actions: Actions) -> APIRouter:
    router = APIRouter()

    async def send(decision: Message) -> Accepted:
        body = io.BytesIO(decision.model_dump_json().encode())
        return await store(js, decision.subject, body, {})

    @router.get("/actions")
    def list_actions(
        repo: str | None = None,
        state: State | None = None,
        kind: Kind | None = None,
        before: Before = None,
        limit: Limit = 100,
    ) -> Page:
        """With `state=waiting`, this is the review queue."""
        return actions.page("actions", before, limit, repo=repo, state=state, kind=kind)

    @router.get("/ledger")
    def ledger(repo: str | None = None, before: Before = None, limit: Limit = 100) -> Page:
        """Every step of every action."""
        return actions.page("steps", before, limit, repo=repo)

    @router.get("/actions/{action_id}")
    def show_action(action_id: str) -> Detail:
        """`content` is all that would be sent."""
        if found := actions.detail(action_id):
            return found
        raise HTTPException(404, "there is no such action")

    @router.post("/actions/{action_id}/{decision}", status_code=202)
    async def decide(
        action_id: str, decision: Literal["approve", "reject"], review: Review
    ) -> Accepted:
        """409 if the content is no longer what `content_hash` names, or it is too late."""
        action = await asyncio.to_thread(show_action, action_id)
        if action.state not in DECIDABLE[decision]:
            raise HTTPException(409, f"it is too late to {decision} it: it is {action.state}")
        if review.content_hash != action.content.hash:
            raise HTTPException(409, "its content has changed; look at it again")
        about = {"repo": action.repo, "action_id": action_id, "at": datetime.now(UTC)}
        return await send(ActionReviewed(**vars(review), **about, decision=decision))

    @router.post("/quarantine", status_code=202)
    async def change_quarantine(repo: str, listing: Listing) -> Accepted:
        """Add a test that is not proposed, or release one. A proposal is an action to approve."""
        now = datetime.now(UTC)
        return await send(ListingRequested(**vars(listing), repo=checked_repo(repo), at=now))

    return router
