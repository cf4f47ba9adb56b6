"""One ticket for a cause; a comment for a duplicate; a correction when a verdict is revised."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from flakeproof_dispatcher.actions import PENDING, Action, Wish
from flakeproof_dispatcher.clients.http import Later, Refused
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.planning.causes import Cause, excused, failures_of, save
from flakeproof_dispatcher.sending.trackers import FINGERPRINT, tracker_for
from flakeproof_dispatcher.tickets.failures import of_failures
from flakeproof_dispatcher.tickets.logs import Job, of_log
from flakeproof_dispatcher.tickets.ticket import Ticket, some, within_limits
from flakeproof_shared.documents import as_title, blocks, section
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.actions import Content, TicketDrafted, Via
from flakeproof_shared.redaction import redacted

_DRAFT_CHARS = 30_000


def plan_tickets(desk: Desk, repo: str, causes: list[Cause]) -> bool:
    """Returns False if a tracker could not be asked about a duplicate, and must be again."""
    is_whole = True
    filed = {cause.id: sent for cause in causes if (sent := _filed(desk, repo, cause))}
    wishes: list[Wish] = []
    for cause in causes:
        if cause.id in filed:
            wishes += _corrections(desk, repo, cause, filed)
        elif not cause.ended and (ticket := ticket_for(desk, repo, cause)):
            marks = _marks(cause)
            earlier = [
                filed[each.id]
                for each in causes
                if each.id in filed and _is_most(len(marks & _marks(each)), cause)
            ]
            try:
                wishes.append(_wish(desk, repo, cause, ticket, earlier))
            except Later:
                is_whole = False
    why = "it no longer fails, or is no longer judged a defect"
    why = why if is_whole else f"{why}, or the tracker cannot be asked for duplicates"
    desk.actions.keep_only(repo, ("ticket", "duplicate", "correction"), wishes, why)
    for draft in desk.actions.find(repo, ["ticket"], [*PENDING, "ready"]):
        if draft.key.startswith("asked ") and _has_moved(desk, draft):
            _ask(desk, repo, draft.key.removeprefix("asked "), draft.content, "")
    return is_whole


def note_draft(desk: Desk, raw: TicketDrafted) -> None:
    """The same words again are the same ticket."""
    if sum(len(each.text) for each in raw.blocks) > _DRAFT_CHARS:
        raise BadInput(f"the ticket is longer than the limit of {_DRAFT_CHARS} characters")
    draft = redacted(raw, desk.pipeline)
    body = [each.model_copy(update={"link": None}) for each in draft.blocks if each.text.strip()]
    fingerprint = digest(draft.repo, draft.title, *(each.text for each in body))
    words = Content(via="nowhere", title=as_title(draft.title), blocks=body)
    _ask(desk, draft.repo, fingerprint, words, f"drafted by {draft.by}")


def _ask(desk: Desk, repo: str, fingerprint: str, words: Content, note: str) -> None:
    via, target, obstacle = _destination(desk, repo)
    details = _details(desk, repo, via, fingerprint)
    content = words.model_copy(update={"via": via, "target": target, "details": details})
    note = "; ".join(filter(None, [note, obstacle]))
    desk.actions.want(Wish(repo, f"asked {fingerprint}", "ticket", content, note=note), "waiting")


def _has_moved(desk: Desk, ticket: Action) -> bool:
    """The settings no longer send tickets where this one goes."""
    return _destination(desk, ticket.repo)[:2] != (ticket.content.via, ticket.content.target)


def ticket_for(desk: Desk, repo: str, cause: Cause) -> Ticket | None:
    run = desk.facts.run(repo, min(member.run_id for member in cause.members.values()))
    if failures := failures_of(desk, repo, cause):
        # The first of a row of failures may still be judged by itself.
        failures = [each.model_copy(update={"verdict": "defect"}) for each in failures]
        ticket = of_failures(failures, run.branch if run else "", on_default=True)
    else:
        logs = [
            log
            for member in cause.members.values()
            for log in desk.facts.logs(repo, member.run_id)
            if log.job == member.job and log.verdict == "defect"
        ]
        if not logs:
            return None
        ticket = of_log(logs[0], Job(logs[0].job, logs[0].commit))
    linked = sorted(_linked(desk, repo, cause))
    related = desk.index.related(ticket.actual or ticket.excerpt, linked)
    # Who may read an issue on GitHub need not be allowed to read Jira.
    on_github = desk.settings.destinations(repo).tickets == "github"
    told = [each.key if on_github else str(each) for each in related]
    return within_limits(ticket.model_copy(update={"related": told}))


def owners_of(desk: Desk, repo: str, cause: Cause) -> list[str]:
    return sorted({owner for each in failures_of(desk, repo, cause) for owner in each.owners})


def _filed(desk: Desk, repo: str, cause: Cause) -> Action | None:
    action = desk.actions.get(repo, cause.key)
    return action if action and action.state == "done" else None


def _marks(cause: Cause) -> set[tuple[str, str]]:
    return {(key, member.signature) for key, member in cause.members.items()}


def _is_most(members: int, cause: Cause) -> bool:
    """One known failure among many new ones does not make them all known."""
    return members * 2 > len(cause.members)


def _linked(desk: Desk, repo: str, cause: Cause) -> Counter[str]:
    """For each incident, how many of its tests a person linked to that."""
    links = desk.index.links(repo)
    return Counter(key for test_id in cause.members for key in links.get(test_id, ()))


def _destination(desk: Desk, repo: str) -> tuple[Via, str, str]:
    """The tracker and the place in it, or else why there is none."""
    places, settings = desk.settings.destinations(repo), desk.settings
    if desk.actions.permission("ticket") == "forbidden":
        return "nowhere", "", "the settings allow no ticket to be written"
    if places.tickets == "github" and (slug := desk.on_github(repo)):
        return "github", slug, ""
    if places.tickets == "jira" and settings.jira_token and settings.jira_url:
        return "jira", places.jira_project or "", ""
    why = "the tracker's address or token is not set" if places.tickets else "tickets are off"
    return "nowhere", "", why


def _details(desk: Desk, repo: str, via: Via, fingerprint: str) -> dict[str, str]:
    issue_type = desk.settings.destinations(repo).jira_issue_type
    return {"fingerprint": fingerprint} | ({"issue_type": issue_type} if via == "jira" else {})


def _wish(desk: Desk, repo: str, cause: Cause, ticket: Ticket, earlier: list[Action]) -> Wish:
    via, target, note = _destination(desk, repo)
    fingerprint = digest(repo, *(part for mark in sorted(_marks(cause)) for part in mark))
    runs = sorted({member.run_id for member in cause.members.values()})[:5]
    links = [desk.run_link(repo, run_id) for run_id in runs]
    body = ticket.as_blocks() + section("Runs", links)
    details = _details(desk, repo, via, fingerprint)
    candidates = [each.remote for each in earlier if each.content.via == via]
    if via == "jira":
        linked = _linked(desk, repo, cause)
        candidates += sorted(key for key, tests in linked.items() if _is_most(tests, cause))
    original = via != "nowhere" and _original(
        desk, repo, cause, via, target, candidates, fingerprint
    )
    if original:
        details |= {"ticket": original, "link": links[0].link or ""}
        again = blocks("text", "This has happened again.", ticket.summary)
        body = again + blocks("code", ticket.excerpt) + links
    else:
        body += blocks("text", f"{FINGERPRINT}{fingerprint}")
    title = as_title(ticket.title)
    return Wish(
        repo,
        cause.key,
        "duplicate" if original else "ticket",
        Content(via=via, target=target, title=title, blocks=body, details=details),
        owners_of(desk, repo, cause),
        is_news=cause.is_news,
        settles=True,
        note=note,
    )


def _original(
    desk: Desk, repo: str, cause: Cause, via: Via, target: str, keys: list[str], fingerprint: str
) -> str | None:
    """An open ticket for the same failure. The tracker is asked when the candidates change."""
    action = desk.actions.get(repo, cause.key)
    # And once more on approval: the original may have been closed during the wait.
    approval = action.decided if action and action.kind == "duplicate" else 0.0
    candidates = digest(via, target, fingerprint, str(approval), *keys)
    if cause.looked_at == candidates:
        return cause.duplicate_of
    found = None
    with suppress(Refused):  # Filing would be refused too, and that is reported.
        found = tracker_for(desk, via, target).open_among(keys, fingerprint)
    save(desk, repo, cause.model_copy(update={"looked_at": candidates, "duplicate_of": found}))
    return found


def _corrections(desk: Desk, repo: str, cause: Cause, filed: dict[str, Action]) -> Iterator[Wish]:
    ticket = filed[cause.id]
    if _has_moved(desk, ticket) or not (wrong := excused(desk, repo, cause)):
        return
    is_whole = len(wrong) == len(cause.members) and cause.ended is not None
    is_shared = sum(each.remote == ticket.remote for each in filed.values()) > 1
    closes = is_whole and ticket.kind == "ticket" and not is_shared
    said = "Later runs or a person changed the verdict: " + (
        "this was no defect." if is_whole else "these were no defects, though others still are."
    )
    content = Content(
        via=ticket.content.via,
        target=ticket.content.target,
        title=as_title(f"Correction: {ticket.content.title}"),
        blocks=blocks("text", said) + blocks("item", *some(sorted(wrong.values()), 20)),
        details={"ticket": ticket.remote} | ({"close": "yes"} if closes else {}),
    )
    key = f"correction {cause.id} {'all' if is_whole else digest(*sorted(wrong))}"
    yield Wish(repo, key, "correction", content, ticket.owners, settles=True)
