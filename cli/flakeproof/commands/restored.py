"""flakeproof restored: after databases are restored, and before any service starts on them."""

import argparse
import time
from importlib.resources import files
from pathlib import Path

from flakeproof.connection import add_data_dir_flag
from flakeproof.terminal import print_json, say
from flakeproof_api.access.tokens import Tokens
from flakeproof_shared.database import open_database
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import load_settings

# The databases that count revisions, each with the package of its migrations.
_COUNTING = {
    "scorer": "flakeproof_scorer",
    "advisor": "flakeproof_advisor",
    "healer": "flakeproof_healer",
    "dispatcher": "flakeproof_dispatcher",
    "spend": "flakeproof_shared.model",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_data_dir_flag(parser)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(data_dir=args.data_dir)
    if not settings.database_url and not (settings.data_dir / "scorer.db").exists():
        raise BadInput(f"no database in {settings.data_dir}, and no FLAKEPROOF_DATABASE_URL")
    for name, package in _COUNTING.items():
        migrations = Path(str(files(package))) / "migrations"
        open_database(settings, name, migrations).note_restore(time.time())
    tokens = Tokens(settings)
    tokens.end_sessions()
    names = [grant.name for grant in tokens.listed()]
    if args.json:
        print_json({"tokens": names})
        return 0
    say("Revisions will leap, and what was pending is looked for before it is sent.")
    say("Every dashboard session has ended. Start the services, or restart any that run.")
    if names:
        say(f"These tokens work. Revoke again any that you had revoked: {', '.join(names)}")
    return 0
