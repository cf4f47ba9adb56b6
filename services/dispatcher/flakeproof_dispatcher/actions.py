"""The actions, each from its proposal to its outcome, and the ledger of every step between."""

import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Counter
from sqlalchemy import delete, insert, select, update

from flakeproof_dispatcher.records import Records
from flakeproof_shared.autonomy import permission
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.actions import (
    DECIDABLE,
    ActionChanged,
    ActionReviewed,
    Content,
    Kind,
    State,
)
from flakeproof_shared.redaction import Redactor, redacted
from flakeproof_shared.settings import Settings, models

STEPS = Counter("flakeproof_action_steps", "Lines of the audit ledger.", ["kind", "state"])
PENDING: tuple[State, ...] = ("waiting", "approved", "failed")
_GOVERNED_AS: dict[Kind, models.Action] = {
    "quarantine": "quarantine",
    "pull_request": "pull_request",
    "baseline": "baseline",
    "ticket": "ticket",
    "duplicate": "ticket",
    "correction": "ticket",
    "comment": "notification",
    "rerun": "rerun",
    "notification": "notification",
}


@dataclass(frozen=True)
class Wish:
    """What should be done, as things stand. Wishing it again changes nothing."""

    repo: str
    key: str
    kind: Kind
    content: Content
    owners: list[str] = field(default_factory=list)
    confidence: float = 1
    is_news: bool = True
    """What follows from old runs alone always waits for a person."""
    settles: bool = False
    """Unless a person approves it, it waits a little for verdicts that would change it."""
    note: str = ""
    gist: str = ""
    """If given, only a change in this is worth putting new words before a person."""

    @property
    def version(self) -> str:
        return self.gist or self.content.hash


class Action(ActionChanged):
    key: str
    wished: str
    """The version of its wish."""
    confidence: float = 1
    is_news: bool = True
    proposed: float
    approver: str | None = None
    decided: float = 0
    due: float | None = None
    """When to send, escalate or follow it."""
    tries: int = 0
    doubted: float | None = None
    """Set before a remote call, and cleared once it is known what came of that."""
    cursor: str = ""
    """Where to start looking for it, if that call is in doubt."""
    remote: str = ""
    """Its number, key or id over there."""

    @property
    def is_editable(self) -> bool:
        return self.kind == "comment" or self.content.via == "slack"


class Actions:
    def __init__(
        self, records: Records, settings: Settings, redactor: Redactor, clock: Callable[[], float]
    ) -> None:
        self._records, self._settings, self._redactor = records, settings, redactor
        self._table, self._ledger = records.tables["actions"], records.tables["ledger"]
        self._clock = clock

    def permission(self, kind: Kind, confidence: float = 1) -> models.Permission:
        given = permission(self._settings, _GOVERNED_AS[kind], confidence)
        # No setting lets a baseline by.
        return "ask" if kind == "baseline" and given != "forbidden" else given

    def want(self, wish: Wish, state: State | None = None, by: str | None = None) -> None:
        """Give a `state` for what is decided already."""
        old, now = self.get(wish.repo, wish.key), self._clock()
        if old and not _gives_way(old, wish):
            return
        asks = self.permission(wish.kind, wish.confidence) == "ask" or not wish.is_news
        state, note = state or ("waiting" if asks else "approved"), wish.note
        try:
            content = redacted(wish.content, self._redactor)
        except BadInput as error:
            content = Content(via="nowhere", title="Held by the PII gate", blocks=[])
            state, note = "failed", str(error)
        goes_on = old is not None and old.state == state
        same_place = old is not None and _place(old.content) == _place(content)
        action = Action(
            **vars(wish) | {"content": content, "note": note},
            **old.model_dump(include={"remote", "url", "doubted"}) if old and same_place else {},
            action_id=old.action_id if old else secrets.token_hex(8),
            revision=old.revision if old else 0,
            state=state,
            at=datetime.fromtimestamp(now, UTC),
            content_hash=content.hash,
            wished=wish.version,
            proposed=old.proposed if old and goes_on else now,
            escalated=bool(old and goes_on and old.escalated),
            approver=by,
        )
        due = self._escalation(action) if state == "waiting" else None
        if state == "approved":
            due = action.proposed + self._settings.settle_seconds * wish.settles
        self.step(action, state, note, by, due=due)

    def withdraw(self, action: Action, why: str) -> None:
        """Unless it may have been sent. Its repository is planned again once that is known."""
        if action.state in PENDING and not action.doubted:
            self.step(action, "withdrawn", why)

    def keep_only(self, repo: str, kinds: Collection[Kind], wishes: list[Wish], why: str) -> None:
        """Want these, and withdraw any other that has not been carried out."""
        for wish in wishes:
            self.want(wish)
        keys = {wish.key for wish in wishes}
        for action in self.find(repo, kinds, PENDING):
            if action.key not in keys and not action.key.startswith("asked "):
                self.withdraw(action, why)

    def decide(self, review: ActionReviewed) -> None:
        found = self._where(self._table.c.action_id == review.action_id, repo=review.repo)
        if not found:
            raise BadInput("the review names no action of that repository")
        action, at = found[0], review.at.timestamp()
        if at <= action.decided:
            return
        by, reason = self._redactor.redact([review.by, review.reason])
        approves = review.decision == "approve"
        obstacle = None
        if review.content_hash != action.content_hash:
            obstacle = "its content has changed"
        elif action.state not in DECIDABLE[review.decision]:
            obstacle = f"it is {action.state}"
        elif action.doubted and not approves:
            obstacle = "it may have been sent"
        if obstacle:
            note = f"{by} could not {review.decision} it: {obstacle}"
            self.step(action, action.state, note, due=action.due, decided=at)
        elif approves:
            self.step(action, "approved", reason, by, approver=by, decided=at, due=self._clock())
        else:
            self.step(action, "rejected", reason, by, approver=None, decided=at)

    def ask_first(self, action: Action) -> None:
        self.step(action, "waiting", "the settings now ask a person", due=self._escalation(action))

    def step(
        self, action: Action, state: State, note: str = "", by: str | None = None, **changes: Any
    ) -> Action:
        """The action and its line of the ledger are stored together, or not at all."""
        at = datetime.fromtimestamp(self._clock(), UTC)
        revision = self._records.database.next_revision(action.revision)
        line = {"revision": revision, "state": state, "note": note, "by": by, "at": at}
        with self._records.transaction():
            action = self.save(action, **{"due": None, "tries": 0, **line, **changes})
            body = ActionChanged(**vars(action)).model_dump_json()
            self._records.run(
                insert(self._ledger), {"announced": False, "at": at.timestamp(), "body": body}
            )
        STEPS.labels(action.kind, state).inc()
        return action

    def save(self, action: Action, **changes: Any) -> Action:
        action = action.model_copy(update=changes)
        row = action.model_dump(include={"action_id", "repo", "key", "kind", "state", "due"})
        row |= {"changed": action.at.timestamp(), "body": action.model_dump_json()}
        with self._records.transaction():
            self._records.run(delete(self._table).filter_by(action_id=action.action_id))
            self._records.run(insert(self._table), row)
        return action

    def get(self, repo: str, key: str) -> Action | None:
        return next(iter(self._where(repo=repo, key=key)), None)

    def starting_with(self, repo: str, key: str) -> list[Action]:
        return self._where(self._table.c.key.between(key, f"{key}~"), repo=repo)

    def find(
        self, repo: str, kinds: Collection[Kind], states: Collection[State], since: float = 0
    ) -> list[Action]:
        """Those that last changed after `since`, oldest first."""
        columns = self._table.c
        wanted = columns.kind.in_(kinds), columns.state.in_(states), columns.changed > since
        return self._where(*wanted, repo=repo)

    def due(self, state: State) -> list[Action]:
        return self._where(self._table.c.due <= self._clock(), state=state)

    def announce(self, publish: Callable[[ActionChanged], None]) -> None:
        unannounced = select(self._ledger).filter_by(announced=False).order_by(self._ledger.c.id)
        while rows := self._records.run(unannounced.limit(50)):
            for row in rows:
                publish(ActionChanged.parse(row.body))
            said = self._ledger.c.id.in_([row.id for row in rows])
            self._records.run(update(self._ledger).where(said).values(announced=True))

    def _escalation(self, action: Action) -> float | None:
        return None if action.escalated else action.proposed + self._settings.escalate_hours * 3600

    def _where(self, *conditions: Any, **equal: str) -> list[Action]:
        query = select(self._table.c.body).filter_by(**equal).where(*conditions)
        rows = self._records.run(query.order_by(self._table.c.changed, self._table.c.id))
        return [Action.parse(row.body) for row in rows]


def _place(content: Content) -> tuple[str, str]:
    return content.via, content.target


def _gives_way(old: Action, wish: Wish) -> bool:
    """What a person approved is sent as they saw it, or else is put to them again."""
    if old.state == "withdrawn":
        return True
    if old.wished == wish.version or old.state == "rejected":
        return False
    if old.is_editable:
        return True
    if old.doubted:
        return False
    if _place(old.content) != _place(wish.content):
        return old.state in (*PENDING, "ready")
    return old.state in PENDING and (not old.approver or old.kind != wish.kind)
