"""Puts the scorer's proposals to a person. This is the one way for an entry to be approved."""

from flakeproof_dispatcher.actions import PENDING, Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_shared.documents import as_title, blocks, counted
from flakeproof_shared.messages.actions import Content, ListingRequested
from flakeproof_shared.messages.quarantine import QuarantineEntry, QuarantineProposed
from flakeproof_shared.messages.verdicts import Standing


def plan_quarantine(desk: Desk, repo: str) -> None:
    with desk.records.transaction():
        _plan(desk, repo)


def _plan(desk: Desk, repo: str) -> None:
    listed = desk.records.get(repo, "quarantine", "", QuarantineProposed)
    known = desk.actions.find(repo, ["quarantine"], [*PENDING, "done", "rejected"])
    wished, proposed = {each.key: each.wished for each in known}, set()
    for entry in listed.entries if listed else ():
        asks = entry.state == "proposed" or bool(entry.unapproved)
        # The scorer says which decision it knows of, so one on its way is not asked for twice.
        key = f"quarantine {entry.test_id} {'proposed' if asks else 'active'} {entry.decided}"
        ways = sorted({*entry.signatures, *entry.shapes, *entry.unapproved})
        gist = " ".join([*ways, str(desk.settings.quarantine.expiry_days)])
        if asks:
            proposed.add(key)
        if (asks or not entry.decided) and wished.get(key) != gist:
            content = _proposal(desk, repo, entry, ways)
            wish = Wish(repo, key, "quarantine", content, entry.owners, gist=gist)
            desk.actions.want(wish, None if asks else "done")
    for action in known:
        if action.key not in proposed and not action.key.startswith("asked "):
            desk.actions.withdraw(action, "the scorer no longer proposes it")


def note_listing(desk: Desk, request: ListingRequested) -> None:
    test = desk.records.get(request.repo, "test", request.test_id, Standing)
    name = test.name if test else f"test {request.test_id}"
    by, reason = desk.pipeline.redact([request.by, request.reason])
    content = Content(
        via="scorer",
        title=as_title(f"{'Quarantine' if request.action == 'add' else 'Release'} {name}"),
        blocks=blocks("text", reason),
        details={"test_id": request.test_id, "action": request.action, "reason": reason}
        | {"at": request.at.isoformat()},
    )
    key = f"asked {request.test_id} {request.at.timestamp()}"
    desk.actions.want(Wish(request.repo, key, "quarantine", content), "approved", by)


def _proposal(desk: Desk, repo: str, entry: QuarantineEntry, ways: list[str]) -> Content:
    days = desk.settings.quarantine.expiry_days
    new = counted(len(entry.unapproved), "way")
    failures = desk.facts.latest_failures(repo, entry.test_id, 50)
    messages = {each.signature: each.message for each in failures if each.verdict == "flaky"}
    return Content(
        via="scorer",
        title=as_title(f"Quarantine {entry.name}"),
        blocks=blocks(
            "text",
            f"{entry.name} is flaky: {entry.reason}.",
            f"It is quarantined already, and has since failed in {new} more."
            * bool(entry.unapproved),
            f"For up to {days:g} days it blocks no merge when it fails in a known way "
            f"({len(ways)} in all). Any other failure still does.",
        )
        + blocks("code", *sorted(messages.values())[:5]),
        details={"test_id": entry.test_id, "action": "approve"},
        signatures=ways,
    )
