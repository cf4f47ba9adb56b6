"""flakeproof token create|list|revoke|link, on the server's own database."""

import argparse
import json
from datetime import UTC, datetime, timedelta
from typing import get_args

from flakeproof.connection import (
    SECRETS_FILE,
    add_data_dir_flag,
    local_server,
    sign_in_link,
    tokens_of,
)
from flakeproof.terminal import plain, print_json, progress, say
from flakeproof_api.access.grants import Scope
from flakeproof_api.access.tokens import DEFAULT, Tokens
from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import read_private, write_private
from flakeproof_shared.settings import Settings, load_settings

_ACTIONS = {
    "create": "make a token, and print it once",
    "list": "show each token's name, scopes and repositories",
    "revoke": "end a token and its sessions, at once",
    "link": "print a link that signs one browser in to the dashboard",
}
_MOST_DAYS = 3650


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        flag = action.add_argument
        if name == "link":
            flag("name", metavar="NAME", nargs="?", help="as this token (default: as the owner)")
        elif name != "list":
            flag("name", metavar="NAME", help="who or what holds it")
        if name == "create":
            many = {"action": "append", "required": True}
            flag("--scope", choices=get_args(Scope), **many, help="repeat it for more")  # type: ignore[arg-type]
            where = action.add_mutually_exclusive_group(required=True).add_argument
            where("--repo", action="append", help="a repository that it is for; repeat it for more")
            where("--all-repos", action="store_true")
            flag("--days", type=int, metavar="N", help="until it expires (default: never)")
        add_data_dir_flag(action)
        flag("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(data_dir=args.data_dir)
    if args.action == "link":
        url = settings.url or local_server(settings, "FLAKEPROOF_URL")["url"]
        link = sign_in_link(settings, url, args.name)
        _tell(args, {"link": link}, link, "It works once, within an hour.")
        return 0
    tokens = tokens_of(settings)
    if args.action == "create":
        if args.days is not None and not 0 < args.days <= _MOST_DAYS:
            raise BadInput(f"--days is from 1 to {_MOST_DAYS}")
        life = timedelta(days=args.days) if args.days else None
        secret = tokens.create(args.name, args.scope, args.repo, life)
        where = "FLAKEPROOF_DATABASE_URL" if settings.database_url else settings.data_dir
        note = f"It works on the server of {where}, and cannot be shown again."
        _tell(args, {"name": args.name, "token": secret}, secret, note)
    elif args.action == "revoke":
        tokens.revoke(args.name)
        note = _forget_default(settings) if args.name == DEFAULT else ""
        _tell(args, {"revoked": args.name}, f"Revoked {args.name}.", note)
    else:
        _list(tokens, args.json)
    return 0


def _tell(args: argparse.Namespace, as_json: object, text: str, note: str) -> None:
    if args.json:
        print_json(as_json)
    else:
        say(text)
    if note:
        progress(note)


def _forget_default(settings: Settings) -> str:
    path = settings.data_dir / SECRETS_FILE
    if not path.exists():
        return "A new FLAKEPROOF_TOKEN for the api service becomes the next one."
    kept = {name: value for name, value in read_private(path).items() if name != "token"}
    write_private(path, json.dumps(kept, indent=2))
    return "`flakeproof up` makes a new one when it next starts, unless FLAKEPROOF_TOKEN is set."


def _list(tokens: Tokens, as_json: bool) -> None:
    grants = tokens.listed()
    if as_json:
        print_json({"tokens": [grant.model_dump(mode="json") for grant in grants]})
        return
    width = max((len(grant.name) for grant in grants), default=0)
    for grant in grants:
        ends = ""
        if grant.expires:
            word = "expires" if grant.expires > datetime.now(UTC) else "expired"
            ends = f"; {word} {grant.expires:%F}"
        repos = ", ".join(grant.repos or ["all repositories"])
        dates = plain(f"(made {grant.created:%F}{ends})", "dim")
        say(plain(grant.name.ljust(width), "bold"), ", ".join(grant.scopes).ljust(13), repos, dates)
    if not grants:
        say("There is no token; `flakeproof token create` makes one.")
