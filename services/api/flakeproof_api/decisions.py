"""What a reviewer can set going, from the API or the dashboard. Each is an event for its owner."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from fastapi import HTTPException
from nats.js import JetStreamContext
from pydantic import field_validator

from flakeproof_api.access.grants import Grant
from flakeproof_api.access.guard import require
from flakeproof_api.read_model import actions, runs
from flakeproof_api.read_model.paging import Paging
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.sending import Accepted, send
from flakeproof_api.views import ActionDetail, Failure
from flakeproof_shared.identity import is_commit_hash
from flakeproof_shared.messages.actions import (
    DECIDABLE,
    ActionReviewed,
    ContentHash,
    ListingRequested,
    Reason,
)
from flakeproof_shared.messages.base import Digest, Message, Record
from flakeproof_shared.messages.feedback import FixMerged, VerdictCorrected
from flakeproof_shared.messages.repairs import RepairRequested
from flakeproof_shared.messages.runs import Label
from flakeproof_shared.vocabulary import Verdict

Decision = Literal["approve", "reject"]


class Review(Record):
    content_hash: ContentHash
    """Of the content that you saw. The decision holds for no other."""
    reason: Reason = ""


class QuarantineChange(Record):
    test_id: Digest
    action: Literal["add", "release"]
    reason: Reason = ""


class Correction(Record):
    run_id: Label
    test_id: Digest
    verdict: Verdict


class Fix(Record):
    test_id: Digest
    commit: Label

    @field_validator("commit")
    @classmethod
    def _is_hash(cls, commit: str) -> str:
        """A branch moves on, and every branch behind its tip would seem to lack the fix."""
        if not is_commit_hash(commit):
            raise ValueError("give the commit's hash, of 7 to 64 hexadecimal digits")
        return commit


class RepairOrder(Record):
    test_id: Digest


class Decisions:
    def __init__(self, js: JetStreamContext, model: ReadModel, healable: Collection[str]) -> None:
        self._js, self._model = js, model
        self.healable = healable

    def action(self, grant: Grant, action_id: str) -> ActionDetail:
        with self._model.reading() as store:
            found = actions.detail(store, action_id)
        if found is None or not grant.covers(found.repo):
            raise HTTPException(404, "there is no such action")
        return found

    async def review(
        self, grant: Grant, action_id: str, decision: Decision, review: Review
    ) -> Accepted:
        action = self.action(grant, action_id)
        if action.state not in DECIDABLE[decision]:
            raise HTTPException(409, f"it is too late to {decision} it: it is {action.state}")
        if review.content_hash != action.content.hash:
            raise HTTPException(409, "its content has changed; look at it again")
        about = {"repo": action.repo, "action_id": action_id, "decision": decision}
        reviewed = ActionReviewed(**vars(review), **about, by=grant.name, at=datetime.now(UTC))
        return await self._send(grant, reviewed)

    async def quarantine(self, grant: Grant, repo: str, change: QuarantineChange) -> Accepted:
        self._failures(repo, change.test_id)
        asked = ListingRequested(**vars(change), repo=repo, by=grant.name, at=datetime.now(UTC))
        return await self._send(grant, asked)

    async def relabel(self, grant: Grant, repo: str, correction: Correction) -> Accepted:
        self._failures(repo, correction.test_id, correction.run_id)
        corrected = VerdictCorrected(
            **vars(correction), repo=repo, by=grant.name, at=datetime.now(UTC)
        )
        return await self._send(grant, corrected)

    async def fixed(self, grant: Grant, repo: str, fix: Fix) -> Accepted:
        self._failures(repo, fix.test_id)
        merged = FixMerged(**vars(fix), repo=repo, by=grant.name, at=datetime.now(UTC))
        return await self._send(grant, merged)

    async def repair(self, grant: Grant, repo: str, order: RepairOrder) -> Accepted:
        failures = [each for each in self._failures(repo, order.test_id) if each.commit]
        if repo not in self.healable:
            raise HTTPException(409, "the repository is not among the server's `repositories`")
        if not failures:
            raise HTTPException(409, "none of the test's failures names its commit")
        latest = next((each for each in failures if each.verdict == "flaky"), failures[0])
        flake = latest.model_dump(include={"test_id", "name", "signature", "commit"})
        return await self._send(grant, RepairRequested(repo=repo, **flake, asked=True))

    def _failures(self, repo: str, test_id: str, run_id: str | None = None) -> list[Failure]:
        with self._model.reading() as store:
            found = runs.failures(store, repo, Paging(20), run_id=run_id, test_id=test_id).items
        if not found:
            where = "that run" if run_id is not None else "this repository"
            raise HTTPException(404, f"no failure of that test is known in {where}")
        return found

    async def _send(self, grant: Grant, message: Message) -> Accepted:
        require(grant, "review")
        return await send(self._js, message)
