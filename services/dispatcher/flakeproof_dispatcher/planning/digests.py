"""A nightly message of what changed, to each channel that has any of it."""

from collections import defaultdict
from collections.abc import Iterator

from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import OPEN
from flakeproof_dispatcher.planning.routes import Channel, channels, notice
from flakeproof_shared.documents import Block, blocks, counted, shortened
from flakeproof_shared.messages.actions import Kind, State
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.verdicts import Standing
from flakeproof_shared.times import DAY

_KINDS: tuple[Kind, ...] = (
    "quarantine",
    "pull_request",
    "baseline",
    "ticket",
    "duplicate",
    "correction",
    "rerun",
)
_STATES: tuple[State, ...] = ("waiting", "ready", "done", "merged", "closed", "failed")
_LISTED = 40


class Digested(Record):
    night: int
    at: float = 0
    statuses: dict[str, str] = {}
    """As last told, for the tests that were not healthy."""


def plan_digest(desk: Desk, repo: str) -> None:
    now = desk.clock()
    night = int((now - desk.settings.digest_hour * 3600) // DAY)
    last = desk.records.get(repo, "digest", "", Digested)
    if last is None:
        desk.records.put(repo, "digest", "", Digested(night=night), now, OPEN)
    if last is None or last.night >= night:
        return
    statuses = dict(last.statuses)
    news: dict[Channel, list[Block]] = defaultdict(list)
    for line, owners in _changes(desk, repo, last.at, statuses):
        for channel in channels(desk, repo, owners):
            news[channel].append(line)
    for channel, lines in news.items():
        more = blocks("text", f"and {len(lines) - _LISTED} more" * (len(lines) > _LISTED))
        title = f"{counted(len(lines), 'change')} since the last digest"
        desk.actions.want(notice(repo, f"digest {night}", channel, title, lines[:_LISTED] + more))
    unwell = {test_id: status for test_id, status in statuses.items() if status != "healthy"}
    desk.records.put(repo, "digest", "", Digested(night=night, at=now, statuses=unwell), now, OPEN)


def _changes(
    desk: Desk, repo: str, since: float, statuses: dict[str, str]
) -> Iterator[tuple[Block, list[str]]]:
    """Each with its owners. What past history alone brought is no news. Updates `statuses`."""
    live = desk.facts.failed_since(repo, (since or desk.clock() - DAY) - DAY)
    for test_id, test in desk.records.all(repo, "test", Standing).items():
        before = statuses.get(test_id, "healthy")
        # A lone failure makes a test suspect, which is too little to tell.
        if test.status not in (before, "suspect") and (test_id in live or test_id in statuses):
            statuses[test_id] = test.status
            line = f"Now {test.status}: {shortened(test.name, 200)}"
            yield Block(style="item", text=line), desk.facts.owners(repo, test_id)
    for action in desk.actions.find(repo, _KINDS, _STATES, since):
        is_news = action.is_news and not (action.escalated and action.state == "waiting")
        if action.kind == "quarantine":
            is_news &= action.content.details.get("test_id") in live
        if is_news or action.approver:
            line = f"{action.state.title()}: {action.content.title}"
            yield Block(style="item", text=line, link=action.url), action.owners
