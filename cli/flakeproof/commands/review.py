"""flakeproof review list|show|approve|reject|log"""

import argparse
from base64 import b64decode
from pathlib import Path

from flakeproof.connection import add_data_dir_flag
from flakeproof.heal.showing import show_patch
from flakeproof.reviewing import Reviewer, add_reason_flag, reason_of
from flakeproof.terminal import plain, print_json, progress, say, word
from flakeproof_api.views import ActionDetail, ActionSummary
from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import private_folder, write_private
from flakeproof_shared.settings import load_settings

_ACTIONS = {
    "list": "show what waits for a person",
    "show": "show exactly what an action would send, and its history",
    "approve": "let it be sent, as you saw it",
    "reject": "turn it down",
    "log": "show the audit ledger",
}
_SHORT_HASH = 12


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        flag = action.add_argument
        if name in ("list", "log"):
            flag("--repo", help="only this repository")
            flag("--limit", type=int, default=200, metavar="N", help="default: %(default)s")
        else:
            flag("id", metavar="ID")
        if name == "list":
            flag("--all", action="store_true", help="also what is decided or done")
        elif name == "show":
            flag("--patch", action="store_true", help="print only the patch, for `git apply`")
            flag("--images", type=Path, metavar="DIR", help="save a baseline's images there")
        elif name != "log":
            flag("--hash", help="of the content that you saw (default: as `show` last showed it)")
            add_reason_flag(action)
        add_data_dir_flag(action)
        flag("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """A decision exits 1 if it did not take effect, or if what was approved failed."""
    settings = load_settings(data_dir=args.data_dir)
    reviewer = Reviewer.of(
        settings, vars(args).get("repo"), to_review=args.action in ("approve", "reject")
    )
    if args.action in ("list", "log"):
        _list(reviewer, args)
        return 0
    action = reviewer.detail(args.id)
    seen = private_folder(private_folder(settings.data_dir) / "seen") / action.action_id
    if args.action == "show":
        _show(action, args)
        write_private(seen, action.content.hash)
        return 0
    wanted = args.hash or (seen.read_text() if seen.exists() else None)
    if args.action == "approve":
        if wanted is None:
            raise BadInput(f"look at it first: `flakeproof review show {args.id}`, or give --hash")
        if len(wanted) < _SHORT_HASH or not action.content.hash.startswith(wanted):
            raise BadInput(f"that is not its content now: `flakeproof review show {args.id}`")
    review = {"content_hash": action.content.hash, "reason": reason_of(args)}
    reviewer.send(f"actions/{action.action_id}/{args.action}", review)
    after = reviewer.outcome(action)
    if args.json:
        print_json(after.model_dump(mode="json"))
    elif after.revision == action.revision:
        say("Stored, and the dispatcher has yet to take it up.")
    else:
        say(word(after.state), after.content.title)
        for line in filter(None, [after.note, after.url]):
            say(" ", line)
    took_effect = any(step.by for step in after.history if step.revision > action.revision)
    return int(after.revision > action.revision and (not took_effect or after.state == "failed"))


def _list(reviewer: Reviewer, args: argparse.Namespace) -> None:
    is_log = args.action == "log"
    query = {} if is_log or args.all else {"state": "waiting"}
    items = reviewer.all(ActionSummary, "ledger" if is_log else "actions", args.limit, **query)
    if args.json:
        print_json({"items": [each.model_dump(mode="json") for each in items]})
        return
    for each in reversed(items):
        head = f"{each.at:%F %T} " * is_log + each.action_id
        state = "escalated" if each.escalated and each.state == "waiting" else each.state
        say(plain(head, "dim"), word(state, 10), each.kind.ljust(12), each.repo, each.title)
        if is_log and (told := _told(each)):
            say(plain(f"{'':<20}{told}", "dim"))
    if not items:
        say("Nothing waits for review." if query else "Nothing has been proposed or done.")
    elif query:
        progress("`flakeproof review show ID` shows what would be sent.")


def _show(action: ActionDetail, args: argparse.Namespace) -> None:
    content = action.content
    if args.images and not content.baselines:
        raise BadInput("that action has no images")
    for number, baseline in enumerate(content.baselines if args.images else (), 1):
        args.images.mkdir(parents=True, exist_ok=True)
        for name in ("before", "after", "difference"):
            if png := getattr(baseline, name):
                (args.images / f"{number}-{name}.png").write_bytes(b64decode(png))
                progress(f"Saved {args.images / f'{number}-{name}.png'}, of {baseline.path}")
    if args.json:
        print_json(action.model_dump(mode="json"))
        return
    if args.patch:
        if not content.patch:
            raise BadInput("that action has no patch")
        show_patch(content.patch)
        return
    say(word(action.state), f"{action.kind} {action.action_id} of {action.repo}")
    facts = {"to": f"{content.via} {content.target}", "hash": content.hash[:_SHORT_HASH]}
    facts |= {"owners": " ".join(action.owners), "signatures": " ".join(content.signatures)}
    for label, fact in (facts | content.details).items():
        if fact:
            say(plain(f"  {label:<11}", "dim"), fact)
    for step in action.history:
        say(plain(f"  {step.at:%F %T}", "dim"), step.state, _told(step))
    say(plain(f"\n{content.title}\n", "bold"))
    say(action.body)
    if content.baselines and not args.images:
        progress("--images DIR saves the images.")
    if content.patch:
        show_patch(content.patch)


def _told(step: ActionSummary) -> str:
    return "; ".join(filter(None, [step.by and f"by {step.by}", step.note, step.url]))
