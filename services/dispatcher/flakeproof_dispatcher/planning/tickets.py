"""One ticket for a cause; a comment for a duplicate; a correction when a verdict is revised."""

from collections.abc import Iterator
from contextlib import suppress

from flakeproof_dispatcher.actions import Action, Wish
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
            earlier = [filed[e.id] for e in causes if e.id in filed and _marks(e) & _marks(cause)]
            try:
                wishes.append(_wish(desk, repo, cause, ticket, earlier))
            except Later:
                is_whole = False
    why = "it no longer fails, or is no longer judged a defect"
    why = why if is_whole else f"{why}, or the tracker cannot be asked for duplicates"
    desk.actions.keep_only(repo, ("ticket", "duplicate", "correction"), wishes, why)
    return is_whole


def note_draft(desk: Desk, raw: TicketDrafted) -> None:
    """The same words again are the same ticket."""
    if sum(len(each.text) for each in raw.blocks) > _DRAFT_CHARS:
        raise BadInput(f"the ticket is longer than the limit of {_DRAFT_CHARS} characters")
    draft = redacted(raw, desk.pipeline)
    via, target, note = _destination(desk, draft.repo)
    body = [each.model_copy(update={"link": None}) for each in draft.blocks if each.text.strip()]
    fingerprint = digest(draft.repo, draft.title, *(each.text for each in body))
    details = _details(desk, draft.repo, via, fingerprint)
    title = as_title(draft.title)
    content = Content(via=via, target=target, title=title, blocks=body, details=details)
    note = "; ".join(filter(None, [f"drafted by {draft.by}", note]))
    wish = Wish(draft.repo, f"asked {fingerprint}", "ticket", content, note=note)
    desk.actions.want(wish, "waiting")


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
    related = desk.index.related(ticket.actual or ticket.excerpt, _linked(desk, repo, cause))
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


def _linked(desk: Desk, repo: str, cause: Cause) -> list[str]:
    links = desk.index.links(repo)
    return sorted({key for test_id in cause.members for key in links.get(test_id, ())})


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
    fingerprint = digest(repo, *min(_marks(cause)))
    runs = sorted({member.run_id for member in cause.members.values()})[:5]
    links = [desk.run_link(repo, run_id) for run_id in runs]
    body = ticket.as_blocks() + section("Runs", links)
    details = _details(desk, repo, via, fingerprint)
    candidates = [each.remote for each in earlier if each.content.via == via]
    candidates += _linked(desk, repo, cause) if via == "jira" else []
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
    candidates = digest(via, target, fingerprint, *keys)
    if cause.looked_at == candidates:
        return cause.duplicate_of
    found = None
    with suppress(Refused):  # Filing would be refused too, and that is reported.
        found = tracker_for(desk, via, target).open_among(keys, fingerprint)
    save(desk, repo, cause.model_copy(update={"looked_at": candidates, "duplicate_of": found}))
    return found


def _corrections(desk: Desk, repo: str, cause: Cause, filed: dict[str, Action]) -> Iterator[Wish]:
    ticket = filed[cause.id]
    if not (wrong := excused(desk, repo, cause)):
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
