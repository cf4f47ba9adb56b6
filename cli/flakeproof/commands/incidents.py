"""flakeproof incidents sync|search|show|link"""

import argparse
import time

from flakeproof.connection import add_data_dir_flag, add_repo_flag, require_servers_database
from flakeproof.terminal import complain, plain, print_json, progress, say
from flakeproof_dispatcher.incidents.index import Index, Issue
from flakeproof_shared.documents import shortened
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import is_id
from flakeproof_shared.private_files import read_private
from flakeproof_shared.settings import Settings, load_settings

_PATIENCE_SECONDS = 900


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    sync = actions.add_parser("sync", help="bring the local index up to date with Jira")
    sync.add_argument("--full", action="store_true", help="read all, and drop what Jira has lost")
    search = actions.add_parser("search", help="find incidents by their words")
    search.add_argument("words", metavar="WORD", nargs="+")
    search.add_argument("--limit", type=int, default=10, metavar="N")
    show = actions.add_parser("show", help="read an incident and its root cause")
    link = actions.add_parser("link", help="say that a test's failure belongs to an incident")
    link.add_argument("test", metavar="TEST", help="its name, the end of it, or its id")
    link.add_argument("--remove", action="store_true", help="take the link away")
    add_repo_flag(link)
    for action in (show, link):
        action.add_argument("key", metavar="KEY", type=str.upper, help="such as OPS-12")
    for action in (sync, search, show, link):
        add_data_dir_flag(action)
        action.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(data_dir=args.data_dir)
    require_servers_database(settings)
    index = Index(settings)
    if args.action != "sync" and not index.progress().source:
        raise BadInput("the index is empty; `flakeproof incidents sync` fills it")
    return {"sync": _sync, "search": _search, "show": _show, "link": _link}[args.action](
        index, settings, args
    )


def _sync(index: Index, settings: Settings, args: argparse.Namespace) -> int:
    from flakeproof_dispatcher.clients.jira import Jira
    from flakeproof_dispatcher.incidents.sync import sync
    from flakeproof_pii_gate.redactor import redactor_for

    # With the server's key, a value has the same placeholder here as in its verdicts.
    if not settings.placeholder_key and (kept := settings.data_dir / "secrets.json").exists():
        key = read_private(kept)["placeholder_key"]
        settings = load_settings(data_dir=args.data_dir, placeholder_key=key)
    jira, stored, deleted, held = Jira(settings, _PATIENCE_SECONDS), 0, 0, []
    for page in sync(index, jira, redactor_for(settings), settings, time.time(), args.full):
        stored, deleted = stored + page.stored, deleted + page.deleted
        held += page.held
        progress(f"Read {stored}")
    for key in held:
        complain(f"{key} could not be scanned completely, and is left out")
    if args.json:
        print_json({"stored": stored, "deleted": deleted, "held": held})
    else:
        say(f"Stored {stored} incidents, and dropped {deleted}.")
    return 0


def _search(index: Index, settings: Settings, args: argparse.Namespace) -> int:
    found = index.search(" ".join(args.words), max(args.limit, 0))
    if args.json:
        print_json({"incidents": [each.model_dump(exclude={"text"}) for each in found]})
        return 0
    for each in found:
        _heading(each)
        if each.root_cause:
            say(plain(f"  Root cause: {shortened(' '.join(each.root_cause.split()), 200)}", "dim"))
    if not found:
        say("No incident holds any of these words.")
    return 0


def _show(index: Index, settings: Settings, args: argparse.Namespace) -> int:
    if not (issue := index.get(args.key)):
        raise BadInput(f"{args.key} is not in the index")
    if args.json:
        print_json(issue.model_dump())
    else:
        _heading(issue)
        say(f"\nRoot cause: {issue.root_cause or 'none is recorded'}\n\n{issue.text}")
    return 0


def _link(index: Index, settings: Settings, args: argparse.Namespace) -> int:
    from flakeproof.context import context_of
    from flakeproof.querying import Reader

    repo = context_of(args).repo
    test_id = args.test if is_id(args.test) else Reader.of(settings, repo).test(args.test).test_id
    index.link(repo, test_id, args.key, undo=args.remove)
    if args.json:
        print_json({"repo": repo, "test_id": test_id, "keys": index.links(repo).get(test_id, [])})
    else:
        say(f"Test {test_id} of {repo} is {'no longer ' * args.remove}linked to {args.key}.")
    return 0


def _heading(issue: Issue) -> None:
    say(plain(issue.key, "bold"), f"[{issue.status}]", issue.title)
