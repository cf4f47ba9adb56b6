"""flakeproof show: list and look up what the server knows."""

import argparse
from collections.abc import Sequence
from typing import get_args

from flakeproof import rows
from flakeproof.answers import row_of, rows_of_run, rows_of_test
from flakeproof.connection import add_data_dir_flag, add_repo_flag
from flakeproof.context import context_of
from flakeproof.querying import Reader
from flakeproof.terminal import print_json, progress, say
from flakeproof_api import views
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.advice import AdviceGiven
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.repairs import OddsChanged
from flakeproof_shared.messages.spend import SpendChanged
from flakeproof_shared.vocabulary import Status, Verdict

# Each is a route, with its items and its filters.
_LISTS: dict[str, tuple[str, type[Record], tuple[str, ...]]] = {
    "repositories": ("those that your token may see", views.Repository, ()),
    "runs": ("runs, newest first", views.Run, ("branch", "commit", "outcome")),
    "tests": ("tests, worst first", views.Test, ("status", "name")),
    "failures": ("failures, newest first", views.Failure, ("verdict", "module")),
    "flakes": ("flaky tests, costliest first", views.Flake, ("days",)),
    "modules": ("failures by module", views.Module, ("days",)),
    "incidents": ("many tests failing for one reason", views.DatedIncident, ()),
    "repairs": ("the server's repairs, newest first", views.DatedRepair, ()),
    "spend": ("what the server's model has cost, by day", SpendChanged, ()),
    "predictor": ("the model's odds, by kind of failure", OddsChanged, ()),
}
_LOOK_UPS = {
    "run": "one run, with the verdict on each failure",
    "test": "one test: its status, history, ways of failing and root cause",
    "advice": "tests that got slower, and outside services that are degraded",
    "health": "every service; exits 1 unless all are up",
}
_CHOICES = {"outcome": views.RunOutcome, "status": Status, "verdict": Verdict}


def configure(parser: argparse.ArgumentParser) -> None:
    things = parser.add_subparsers(dest="what", metavar="WHAT", required=True)
    for name, summary in ({name: each[0] for name, each in _LISTS.items()} | _LOOK_UPS).items():
        thing = things.add_parser(name, help=summary, description=summary)
        if name == "run":
            thing.add_argument("run_id", metavar="ID")
        elif name == "test":
            thing.add_argument("test", metavar="TEST", help="its name, the end of it, or its id")
        for field in _LISTS[name][2] if name in _LISTS else ():
            thing.add_argument(f"--{field}", choices=get_args(_CHOICES.get(field)) or None)
        add_common_flags(thing)


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="default: %(default)s")
    add_repo_flag(parser)
    parser.add_argument("--url", help="the server (default: FLAKEPROOF_URL, or the local one)")
    add_data_dir_flag(parser)
    parser.add_argument("--json", action="store_true")


def reader_of(args: argparse.Namespace) -> Reader:
    if args.limit < 1:
        raise BadInput("--limit must be 1 or more")
    settings, repo, *_ = context_of(args)
    return Reader.of(settings, repo)


def run(args: argparse.Namespace) -> int:
    reader = reader_of(args)
    if args.what in _LISTS:
        _, model, filters = _LISTS[args.what]
        query = {name: getattr(args, name) for name in filters}
        nothing = f"Nothing is known for {reader.client.repo}; --repo names another repository."
        show_items(reader.all(model, args.what, args.limit, **query), args.json, nothing)
    elif args.what == "run":
        found = reader.run(args.run_id, args.limit)
        _show(found.model_dump(mode="json"), rows_of_run(found), args.json)
    elif args.what == "test":
        test = reader.test(args.test)
        history = reader.all(views.Result, f"tests/{test.test_id}/history", args.limit)
        results = {"history": [each.model_dump(mode="json") for each in history]}
        _show(test.model_dump(mode="json") | results, rows_of_test(test, history), args.json)
        if history and not args.json:
            progress(rows.LEGEND)
    elif args.what == "advice":
        slowdowns = reader.one(AdviceGiven, "advice", question="slowdowns").slowdowns
        outages = reader.one(AdviceGiven, "advice", question="dependencies").dependencies
        show_items([*outages, *slowdowns][: args.limit], args.json, "There is no advice.")
    else:
        health = reader.one(views.Health, "health")
        letters = f"dead letters: {health.dead_letters}" if health.dead_letters else ""
        nats = rows.Row("up" if health.nats else "silent", "NATS", letters)
        _show(health.model_dump(mode="json"), [nats, *map(row_of, health.services)], args.json)
        return 0 if health.healthy else 1
    return 0


def show_items(items: Sequence[Record], as_json: bool, if_none: str) -> None:
    _show(
        {"items": [each.model_dump(mode="json") for each in items]}, [*map(row_of, items)], as_json
    )
    if not items and not as_json:
        say(if_none)


def _show(data: object, shown: list[rows.Row], as_json: bool) -> None:
    if as_json:
        print_json(data)
    else:
        for row in shown:
            rows.show(row)
