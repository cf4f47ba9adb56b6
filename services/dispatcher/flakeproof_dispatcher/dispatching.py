"""The dispatcher's round: plan from the facts, send what is due, and see to the chores."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice

from flakeproof_dispatcher.clients.http import Later
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.fetching import fetch_new_runs
from flakeproof_dispatcher.forgetting import forget_old
from flakeproof_dispatcher.incidents.sync import sync
from flakeproof_dispatcher.planning import fixes
from flakeproof_dispatcher.planning.causes import update_causes
from flakeproof_dispatcher.planning.comments import plan_comments
from flakeproof_dispatcher.planning.digests import plan_digest
from flakeproof_dispatcher.planning.hints import send_hints
from flakeproof_dispatcher.planning.notices import escalate, plan_notices
from flakeproof_dispatcher.planning.quarantine import note_listing, plan_quarantine
from flakeproof_dispatcher.planning.reruns import plan_reruns
from flakeproof_dispatcher.planning.tickets import note_draft, plan_tickets
from flakeproof_dispatcher.sending import courier
from flakeproof_shared.errors import BadInput, Stopped
from flakeproof_shared.messages.actions import ActionReviewed, ListingRequested, TicketDrafted
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.times import DAY

Decision = ActionReviewed | ListingRequested | TicketDrafted

# After this long, news gets its turn before anything more is sent.
_SENDING_SECONDS = 5
_SYNC_PAGES = 5


class Dispatcher:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._not_before: dict[str, float] = {}
        self._links: dict[str, dict[str, list[str]]] = {}
        with self._alone():
            # The settings may have changed.
            for repo in {repo for kind in ("run", "repair") for repo in desk.records.repos(kind)}:
                desk.facts.touch(repo, desk.clock())

    def note(self, repo: str, messages: Sequence[tuple[Announcement, float]]) -> None:
        with self._alone():
            self.desk.facts.note(repo, messages)

    def decide(self, decision: Decision) -> None:
        desk = self.desk
        with self._alone():
            desk.facts.touch(decision.repo, desk.clock())
            if isinstance(decision, ActionReviewed):
                desk.actions.decide(decision)
            elif isinstance(decision, TicketDrafted):
                note_draft(desk, decision)
            else:
                note_listing(desk, decision)
            desk.actions.announce(desk.pipeline.publish)

    def act(self) -> None:
        """Call it only when up to date with the public subjects."""
        desk = self.desk
        with self._alone():
            unplanned = {r for r in desk.records.repos("touched") if not self._plan(r)}
            escalate(desk)
            deadline = time.monotonic() + _SENDING_SECONDS
            for action in desk.actions.due("approved"):
                # What could not be planned again may no longer be wanted.
                if action.repo not in unplanned and time.monotonic() < deadline:
                    courier.carry_out(desk, action)
            desk.actions.announce(desk.pipeline.publish)

    def do_chores(self) -> None:
        desk, deadline = self.desk, time.monotonic() + _SENDING_SECONDS
        with self._alone():
            for name, seconds, chore in self._chores():
                if desk.clock() >= self._not_before.get(name, 0) and time.monotonic() < deadline:
                    self._not_before[name] = desk.clock() + seconds
                    _guarded(name, chore)
            desk.actions.announce(desk.pipeline.publish)

    def _plan(self, repo: str) -> bool:
        desk = self.desk

        def plan() -> None:
            runs = desk.facts.touched_runs(repo)
            plan_quarantine(desk, repo)
            fixes.plan_fixes(desk, repo)
            plan_reruns(desk, repo, runs)
            plan_comments(desk, repo, runs)
            send_hints(desk, repo, runs)
            causes = update_causes(desk, repo)
            is_whole = plan_tickets(desk, repo, causes)
            plan_notices(desk, repo, causes)
            with desk.records.transaction():
                desk.records.drop(repo, "touched")
                if not is_whole:
                    desk.facts.touch(repo, desk.clock())

        return _guarded(f"planning for {repo}", plan)

    def _chores(self) -> Iterator[tuple[str, float, Callable[[], object]]]:
        """Each with the seconds between two turns of it."""
        desk, settings = self.desk, self.desk.settings
        for action in desk.actions.due("done"):
            yield f"following {action.action_id}", 0, partial(courier.follow, desk, action)
        for repo in desk.records.repos("run") if settings.notify else ():
            yield f"the digest of {repo}", 60, partial(plan_digest, desk, repo)
        for repo, places in settings.dispatch.items():
            if slug := desk.on_github(repo):
                for action in desk.actions.find(repo, fixes.KINDS, ["waiting"]):
                    if action.content.via == "github":
                        check = partial(courier.check_proof, desk, action)
                        yield f"checking {action.action_id}", 900, check
                if places.fetch:
                    yield f"fetching {repo}", 60, partial(fetch_new_runs, desk, repo, slug)
        if settings.incident_query and settings.jira_token:
            yield "syncing incidents", 900, self._sync
        for repo in settings.dispatch:
            if self._links.get(repo, {}) != (links := desk.index.links(repo)):
                # A ticket that waits may have become a duplicate.
                desk.facts.touch(repo, desk.clock())
                self._links[repo] = links
        yield "forgetting", DAY, partial(forget_old, desk)

    def _sync(self) -> None:
        desk = self.desk
        pages = sync(desk.index, desk.connections.jira, desk.pipeline, desk.settings, desk.clock())
        if len(list(islice(pages, _SYNC_PAGES))) == _SYNC_PAGES:
            del self._not_before["syncing incidents"]

    def _alone(self) -> AbstractContextManager[bool]:
        return self.desk.records.database.alone("dispatching")


def _guarded(name: str, job: Callable[[], object]) -> bool:
    """One repository's trouble holds up no other."""
    try:
        job()
    except Stopped:
        raise
    except (BadInput, Later) as error:
        log.warning("%s: %s", name, error)
    except Exception:
        log.exception("%s failed", name)
    else:
        return True
    return False
