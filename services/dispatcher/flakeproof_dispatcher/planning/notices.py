"""One message for an incident, kept true; and word of what was done unasked, or waits too long."""

from collections import defaultdict

from flakeproof_dispatcher.actions import Action
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import is_news
from flakeproof_dispatcher.planning.causes import Cause, excused
from flakeproof_dispatcher.planning.routes import Channel, channels, key_of, notice
from flakeproof_dispatcher.planning.tickets import owners_of, ticket_for
from flakeproof_shared.documents import Block, blocks, counted
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.actions import Kind
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.verdicts import IncidentObserved
from flakeproof_shared.redaction import bare_links
from flakeproof_shared.times import DAY

_TOLD: tuple[Kind, ...] = ("quarantine", "pull_request", "ticket", "duplicate", "correction")


class Outage(Record):
    """Incidents that are no defects and share a run. The scorer may merge or rename them."""

    runs: list[str]
    owners: list[str]


def plan_notices(desk: Desk, repo: str, causes: list[Cause]) -> None:
    if not desk.settings.notify:
        return
    for cause in causes:
        if cause.is_news:
            _of_cause(desk, repo, cause)
    _of_outages(desk, repo)
    _of_unasked(desk, repo)


def escalate(desk: Desk) -> None:
    """All that is overdue at once shares a message."""
    overdue: dict[tuple[str, Channel], list[Action]] = defaultdict(list)
    waiting = desk.actions.due("waiting")
    for action in waiting:
        if action.kind != "notification":
            for channel in channels(desk, action.repo, action.owners, escalation=True):
                overdue[action.repo, channel].append(action)
    waited = f"waited more than {desk.settings.escalate_hours:g} hours for a person"
    for (repo, channel), actions in overdue.items():
        topic = f"escalation {digest(*(f'{each.action_id} {each.proposed}' for each in actions))}"
        lines = [f"{each.action_id} {each.content.title}" for each in actions[:20]]
        body = blocks("item", *lines) + blocks("code", f"flakeproof review list --repo {repo}")
        title = f"{counted(len(actions), 'proposal')} {waited}"
        desk.actions.want(notice(repo, topic, channel, title, body))
    for action in waiting:
        desk.actions.step(action, "waiting", f"escalated: it has {waited}", escalated=True)


def _of_cause(desk: Desk, repo: str, cause: Cause) -> None:
    topic = f"defect {cause.id}"
    if cause.ended:
        is_wrong = len(excused(desk, repo, cause)) == len(cause.members)
        _end(desk, repo, topic, "It was no defect." if is_wrong else None)
        return
    to = channels(desk, repo, owners_of(desk, repo, cause))
    if to and (ticket := ticket_for(desk, repo, cause)):
        body = blocks("text", ticket.summary) + blocks("code", ticket.excerpt[:1000])
        body.append(desk.run_link(repo, min(each.run_id for each in cause.members.values())))
        if (filed := desk.actions.get(repo, cause.key)) and filed.url:
            body.append(Block(style="item", text="Its ticket", link=filed.url))
        for channel in to:
            desk.actions.want(notice(repo, topic, channel, ticket.title, body, settles=True))


def _of_outages(desk: Desk, repo: str) -> None:
    before = desk.records.all(repo, "outage", Outage)
    outages, current = dict(before), defaultdict(list)
    incidents = desk.records.all(repo, "incident", IncidentObserved)
    for incident in incidents.values():
        if incident.verdict == "defect" or not incident.tests:
            continue
        key = next((k for k, each in outages.items() if {*each.runs} & {*incident.runs}), None)
        if key is None:
            runs = filter(None, (desk.facts.run(repo, each) for each in incident.runs[-5:]))
            if not (news := [r for r in runs if is_news(r, desk.clock()) and not r.fork]):
                continue
            failures = desk.facts.failures(repo, news[0].run_id)
            owners = {
                o for each in failures if each.test_id in incident.test_ids for o in each.owners
            }
            key = incident.incident_id
            outages[key] = Outage(runs=incident.runs, owners=sorted(owners))
            # Dated early, so that it is forgotten before its incident and never seems disproved.
            desk.records.put(repo, "outage", key, outages[key], desk.clock() - DAY)
        current[key].append(incident)
    for key, outage in outages.items():
        topic, to = f"outage {key}", channels(desk, repo, outage.owners)
        if key not in current:
            _end(desk, repo, topic, "It was no outage, or was part of another.")
            continue
        worst = max(current[key], key=lambda each: (each.tests, each.incident_id))
        title = f"{counted(worst.tests, 'test')} failed together ({worst.verdict})"
        body = blocks("code", bare_links(worst.message))
        body += [desk.run_link(repo, run_id) for run_id in worst.runs[:5]]
        for channel in to:
            desk.actions.want(notice(repo, topic, channel, title, body, settles=True))


def _end(desk: Desk, repo: str, topic: str, retraction: str | None) -> None:
    """Slack's message is edited in place. A webhook hears again only if it was told wrong."""
    for sent in desk.actions.starting_with(repo, key_of(topic)):
        channel = sent.content.via, sent.content.target
        if sent.state != "done" and not sent.remote:
            desk.actions.withdraw(sent, "it ended before anyone was told")
            continue
        title = sent.content.title.removeprefix(f"{repo}: ")
        title = title.removeprefix("Over: ").removeprefix("Withdrawn: ")
        title = f"{'Withdrawn' if retraction else 'Over'}: {title}"
        body = blocks("text", retraction or "It no longer fails.")
        if sent.is_editable:
            desk.actions.want(notice(repo, topic, channel, title, body))
        elif retraction:
            desk.actions.want(notice(repo, f"withdrawal {topic}", channel, title, body))


def _of_unasked(desk: Desk, repo: str) -> None:
    an_hour_ago, live = desk.clock() - 3600, None
    for action in desk.actions.find(repo, _TOLD, ["done"], since=an_hour_ago):
        if action.approver or desk.actions.permission(action.kind) != "tell":
            continue
        to = channels(desk, repo, action.owners)
        if action.kind == "quarantine":
            live = desk.facts.failed_since(repo, an_hour_ago - DAY) if live is None else live
            to = to if action.content.details["test_id"] in live else []
        if action.kind in ("ticket", "duplicate"):  # Its incident's message gets the link.
            to = [channel for channel in to if channel[0] != "slack"]
        body = [Block(style="item", text=f"Action {action.action_id}", link=action.url)]
        for channel in to:
            title = f"done without review: {action.content.title}"
            desk.actions.want(notice(repo, f"done {action.action_id}", channel, title, body))
