"""The review queue, the audit ledger, quarantine, and a reviewer's decisions."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field

from flakeproof_api.access.guard import Caller, Repo, Repos, needs
from flakeproof_api.backend import Backend, Id, Paged
from flakeproof_api.decisions import (
    Correction,
    Decision,
    Fix,
    QuarantineChange,
    RepairOrder,
    Review,
)
from flakeproof_api.read_model import actions, notes
from flakeproof_api.sending import Accepted, send
from flakeproof_api.views import ActionDetail, ActionSummary, Page
from flakeproof_shared.documents import Block
from flakeproof_shared.messages.actions import Kind, State, TicketDrafted
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.quarantine import QuarantineList


class Draft(Record):
    title: Annotated[str, Field(min_length=1, max_length=1000)]
    blocks: Annotated[list[Block], Field(min_length=1, max_length=200)]


def review_routes(backend: Backend) -> APIRouter:
    router, model, decisions = APIRouter(tags=["Review"]), backend.model, backend.decisions
    reader, reviewer = [Depends(needs("read"))], [Depends(needs("review"))]

    @router.get("/actions", dependencies=reader)
    def list_actions(
        repos: Repos, paging: Paged, state: State | None = None, kind: Kind | None = None
    ) -> Page[ActionSummary]:
        """Newest first. With `state=waiting`, this is the review queue."""
        with model.reading() as store:
            return actions.page(store, store.actions, repos, paging, state=state, kind=kind)

    @router.get("/ledger", dependencies=reader)
    def ledger(repos: Repos, paging: Paged) -> Page[ActionSummary]:
        """Every step of every action, newest first."""
        with model.reading() as store:
            return actions.page(store, store.steps, repos, paging)

    @router.get("/actions/{action_id}", dependencies=reader)
    def show_action(grant: Caller, action_id: Id) -> ActionDetail:
        """`content` is all that would be sent."""
        return decisions.action(grant, action_id)

    @router.post("/actions/{action_id}/{decision}", status_code=202, dependencies=reviewer)
    async def decide(grant: Caller, action_id: Id, decision: Decision, review: Review) -> Accepted:
        """409 if the content is no longer what `content_hash` names, or it is too late."""
        return await decisions.review(grant, action_id, decision, review)

    @router.get("/quarantine")
    def list_quarantine(repo: Repo) -> QuarantineList:
        """The whole list, for any token. An entry that is only `proposed` forgives nothing."""
        with model.reading() as store:
            return QuarantineList(entries=notes.quarantine(store, repo))

    @router.post("/quarantine", status_code=202, dependencies=reviewer)
    async def change_quarantine(grant: Caller, repo: Repo, change: QuarantineChange) -> Accepted:
        """Add a test that is not proposed, or release one. A proposal is an action to approve."""
        return await decisions.quarantine(grant, repo, change)

    @router.post("/corrections", status_code=202, dependencies=reviewer)
    async def relabel(grant: Caller, repo: Repo, correction: Correction) -> Accepted:
        """Say what a failure really was."""
        return await decisions.relabel(grant, repo, correction)

    @router.post("/fixes", status_code=202, dependencies=reviewer)
    async def note_fix(grant: Caller, repo: Repo, fix: Fix) -> Accepted:
        """Say that a flaky test's fix has reached a default branch, in this commit."""
        return await decisions.fixed(grant, repo, fix)

    @router.post("/repairs", status_code=202, dependencies=reviewer)
    async def start_repair(grant: Caller, repo: Repo, order: RepairOrder) -> Accepted:
        """At the commit of the test's latest flake. 409 if the server may not heal it."""
        return await decisions.repair(grant, repo, order)

    @router.post("/drafts", status_code=202, dependencies=[Depends(needs("upload", "review"))])
    async def propose_ticket(grant: Caller, repo: Repo, draft: Draft) -> Accepted:
        """It is redacted and waits for a person, whatever the autonomy."""
        return await send(backend.bus.js, TicketDrafted(repo=repo, **vars(draft), by=grant.name))

    return router
