"""A pull request for each proven fix, and for each new screenshot baseline."""

from flakeproof_dispatcher.actions import Wish
from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import change_of, key_of
from flakeproof_dispatcher.tickets.ticket import some
from flakeproof_shared.documents import Block, as_title, blocks, section, shortened
from flakeproof_shared.messages.actions import Content, Kind
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.redaction import bare_links

KINDS: tuple[Kind, ...] = ("pull_request", "baseline")


def plan_fixes(desk: Desk, repo: str) -> None:
    repairs = desk.records.all(repo, "repair", RepairFinished).values()
    latest = {each.test_id: each for each in repairs if _is_complete(each)}
    # One pull request a test at a time, and no change twice: one polluter has many victims.
    taken = {}
    for each in desk.actions.find(repo, KINDS, ["done", "rejected", "closed"]):
        for claim in ("change", "test_id") if each.state == "done" else ("change",):
            taken[each.content.details.get(claim)] = each.key
    wishes = []
    for repair in latest.values():
        key, change = f"fix {key_of(repair)}", change_of(repair)
        known = desk.actions.get(repo, key)
        if known and known.state in ("superseded", "merged"):
            continue
        if taken.get(repair.test_id, key) == key and taken.setdefault(change, key) == key:
            wishes.append(_wish(desk, repair, key))
    desk.actions.keep_only(repo, KINDS, wishes, "a later repair replaces it, or it is too old")


def _is_complete(repair: RepairFinished) -> bool:
    """The gate may have held the patch or an image. A person must see all that they approve."""
    if repair.baselines:
        return all(each.after for each in repair.baselines)
    return bool(repair.patch)


def _wish(desk: Desk, repair: RepairFinished, key: str) -> Wish:
    kind: Kind = "baseline" if repair.baselines else "pull_request"
    slug, obstacle = desk.on_github(repair.repo), ""
    if desk.actions.permission(kind) == "forbidden":
        obstacle = "the settings allow no pull request"
    elif not slug:
        obstacle = "the repository's name on GitHub, or the token, is not set"
    elif repair.sandbox != "docker" and not desk.settings.destinations(repair.repo).local_proofs:
        obstacle = "it comes from the local sandbox, and `local_proofs` is off"
    # A merge may copy the title into a commit message, where `[skip ci]` would be an order.
    name = repair.name.replace("[", "(").replace("]", ")")
    what = "Update the screenshots of" if repair.baselines else "Fix the flaky test"
    content = Content(
        via="nowhere" if obstacle else "github",
        target="" if obstacle else slug or "",
        title=as_title(f"{what} {name}"),
        blocks=_description(repair),
        details=repair.model_dump(include={"test_id", "name", "commit"})
        | {"change": change_of(repair)},
        patch=repair.patch if repair.outcome == "fixed" else None,
        baselines=repair.baselines,
    )
    owners = desk.facts.owners(repair.repo, repair.test_id)
    return Wish(repair.repo, key, kind, content, owners, repair.score or 0, note=obstacle)


def _description(repair: RepairFinished) -> list[Block]:
    facts = {
        "Test": repair.name,
        "Cause": repair.cause,
        "Related test": repair.related_test,
        "Shared state": repair.state,
        "At": repair.changed_at,
    }
    told = [f"{label}: {fact}" for label, fact in facts.items() if fact] + repair.evidence[:10]
    cause = blocks("item", *(shortened(line, 500) for line in told))
    cause += blocks("code", shortened(bare_links(repair.failure or ""), 2000))
    author = {
        "model": f"A model ({repair.model}) wrote this patch.",
        "recipe": "A fixed rule wrote this patch.",
    }
    remarks = [
        author.get(repair.author or ""),
        "It changes product code, and not only tests."
        if repair.merits and repair.merits.changes_product
        else None,
        None if repair.score is None else f"Its score is {repair.score:.2f} of 1.",
    ]
    images = [f"{each.path}: {each.reason} {each.opinion or ''}" for each in repair.baselines]
    where = f"At commit {repair.commit[:12]}, in the {repair.sandbox} sandbox."
    proof = [shortened(line, 1000) for line in some(repair.proof, 30)]
    return [
        *section("Cause", blocks("text", shortened(repair.reason, 2000)) + cause),
        *section("New baselines", blocks("item", *images)),
        *section(
            "Proof",
            blocks("text", " ".join(filter(None, [where, *remarks]))) + blocks("item", *proof),
        ),
        *section("To reproduce, without this change", blocks("code", repair.reproduce)),
    ]
