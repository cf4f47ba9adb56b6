"""flakeproof repairs [list|show|recipes|odds]"""

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from flakeproof.connection import add_data_dir_flag, require_servers_database
from flakeproof.terminal import plain, print_json, progress, say, word
from flakeproof_healer.learning.memory import Lesson, Memory, open_healer_database
from flakeproof_healer.learning.odds import Predictor
from flakeproof_healer.root_cause import markdown
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.repairs import Odds
from flakeproof_shared.redaction import Redacted
from flakeproof_shared.settings import load_settings

_SHOWN = 50


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="?",
        choices=["list", "show", "recipes", "odds"],
        default="list",
        help="the latest repairs; one's root cause; the patches tried first; the model's odds",
    )
    parser.add_argument("id", metavar="ID", nargs="?", help="the repair to show")
    parser.add_argument("--repo", metavar="NAME", help="only this repository's")
    parser.add_argument("--all", action="store_true", help=f"list more than {_SHOWN} repairs")
    parser.add_argument("--export", type=Path, metavar="DIR", help="save each recipe as a patch")
    add_data_dir_flag(parser)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    if (args.what == "show") != bool(args.id) or (args.export and args.what != "recipes"):
        raise BadInput("an ID goes with `show`, and --export with `recipes`")
    settings = load_settings(data_dir=args.data_dir)
    require_servers_database(settings)
    database = open_healer_database(settings)
    memory, only = Memory(database), {"repo": args.repo} if args.repo else {}
    if args.what == "odds":
        _show_odds(Predictor(database, settings.agent).all(), args.json)
    elif args.what == "show":
        found = memory.lessons(id=args.id)
        if not found:
            raise BadInput(f"no repair has the id {args.id}")
        if args.json:
            print_json(_as_json(found[0]))
        else:
            say(markdown(Redacted(found[0].repair, redactor_for(settings))))
    elif args.what == "recipes":
        recipes = memory.recipes(**only)
        _show(recipes, "recipes", args.json)
        if args.export:
            _export(recipes, args.export)
    else:
        _show(memory.lessons(None if args.all else _SHOWN, **only), "repairs", args.json)
    return 0


def _as_json(lesson: Lesson) -> dict[str, Any]:
    finished = datetime.fromtimestamp(lesson.finished, UTC).isoformat(timespec="seconds")
    learned = lesson.model_dump(include={"shape", "error", "changes"})
    return {**lesson.repair.model_dump(), "finished": finished, **learned}


def _show(lessons: list[Lesson], what: str, as_json: bool) -> None:
    if as_json:
        print_json({what: list(map(_as_json, lessons))})
        return
    for lesson in lessons:
        repair, merits = lesson.repair, lesson.repair.merits
        facts = [
            _as_json(lesson)["finished"][:10],
            repair.cause,
            lesson.error,
            repair.state,
            repair.author and f"by a {repair.author}",
            repair.remembered and "remembered",
            merits and f"score {repair.score:.2f}",
            merits and merits.fate,
            merits and merits.recurred and "flaked again",
            repair.dollars and f"${repair.dollars:.4f}",
        ]
        say(plain(lesson.id, "dim"), word(repair.outcome, 9), repair.repo, repair.name)
        say("   ", ", ".join(str(fact) for fact in facts if fact))
    if not lessons:
        say(f"No {what} yet. Without an API key, `heal TEST` keeps its repair only with --memory.")


def _export(recipes: list[Lesson], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in recipes:
        name = f"{lesson.repair.cause}-{lesson.id}.patch"
        (folder / name).write_bytes((lesson.repair.patch or "").encode())
    progress(f"Patches saved in {folder}: {len(recipes)}")


def _show_odds(table: list[Odds], as_json: bool) -> None:
    if as_json:
        print_json({"odds": [odds.model_dump() for odds in table]})
        return
    for odds in table:
        plan = "is asked" if odds.asks_next else "is skipped"
        detail = f"{odds.model} fixed {odds.fixed} of {odds.tries}, and {plan} next time"
        say(plain(f"{odds.chance:4.0%}", "bold"), odds.cause, odds.error, plain(detail, "dim"))
    say("A kind of failure that is not listed has odds of 50%.")
