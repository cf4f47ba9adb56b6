"""flakeproof heal: reproduce, patch and prove flaky tests."""

import argparse
from pathlib import Path

from flakeproof.heal.running import add_model_code_flag, add_test_flags, apply, investigate
from flakeproof.heal.showing import report
from flakeproof_shared.errors import BadInput
from flakeproof_shared.model import why_no_model
from flakeproof_shared.settings import Settings, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_test_flags(parser, nargs="?")
    parser.add_argument("--apply", action="store_true", help="write a proven fix into DIR")
    parser.add_argument(
        "--memory",
        action=argparse.BooleanOptionalAction,
        help="try past patches first and keep this one (default: with a key, or many tests)",
    )

    add_model_code_flag(parser)
    model = parser.add_argument
    model("--model", action="append", default=[], help="the model to ask; repeat it to compare")
    model("--model-only", action="store_true", help="try neither memory nor recipes")

    many = parser.add_argument_group("many tests").add_argument
    many("--all", action="store_true", help="find the project's flaky tests, and heal each")
    many(
        "--cases", type=Path, metavar="FILE", help="CSV with the columns test, repo, python, image"
    )
    many("--match", action="append", default=[], metavar="TEXT", help="only names that hold this")
    many("--where", action="append", default=[], metavar="COLUMN=VALUE", help="only such cases")
    many("--limit", type=_positive, metavar="N", help="only the first so many")
    many("--runs", type=_positive, default=1, metavar="K", help="repeat each, for pass@k")
    many("--dry-run", action="store_true", help="list the tests and the highest cost, and stop")
    many("--out", type=Path, metavar="DIR", help="save redacted results, reports and attempts")


def run(args: argparse.Namespace) -> int:
    if bool(args.test) + bool(args.cases or args.all) != 1:
        raise BadInput("give either a TEST, or --all or --cases")
    by_model = _by_model(args)
    is_repeated = args.runs * len(by_model) > 1
    if is_repeated and args.apply:
        raise BadInput("--apply would change the project between runs that are compared")
    filters = args.match or args.where or args.limit
    if is_repeated or filters or args.dry_run or args.out or not args.test:
        from flakeproof.heal.bulk import heal_many

        if args.report:
            raise BadInput("--report is for one repair; --out saves a report for each")
        return heal_many(args, by_model)
    repair = investigate(args, "heal", *by_model.values())
    report(repair, args.json)
    if args.apply:
        apply(repair, args.repo)
    return 0 if repair.outcome == "fixed" else 1


def _by_model(args: argparse.Namespace) -> dict[str, Settings]:
    settings = load_settings()
    by_model = {
        name: settings.model_copy(update={"models": {**settings.models, "repair": name}})
        for name in args.model or [settings.model_for("repair")]
    }
    for each in by_model.values() if (args.model or args.model_only) and not args.dry_run else ():
        if why := why_no_model(each, "repair"):
            raise BadInput(f"the model cannot be asked: {why}")
    return by_model


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)
