"""flakeproof dead-letters list|replay"""

import argparse
import asyncio
from dataclasses import asdict

import nats.errors

from flakeproof.connection import add_data_dir_flag, nats_of
from flakeproof.terminal import plain, print_json, say
from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime.dead_letters import letters, replay
from flakeproof_shared.settings import Settings, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="show each with its reason")
    replaying = actions.add_parser("replay", help="send them to their services again")
    replaying.add_argument("ids", metavar="ID", type=int, nargs="*")
    replaying.add_argument("--all", action="store_true")
    for action in (listing, replaying):
        add_data_dir_flag(action)
        action.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(data_dir=args.data_dir)
    asyncio.run(_list(settings, args) if args.action == "list" else _replay(settings, args))
    return 0


async def _list(settings: Settings, args: argparse.Namespace) -> None:
    async with nats_of(settings) as client:
        held = [letter async for letter in letters(client.jetstream())]
    if args.json:
        print_json({"dead_letters": [asdict(letter) for letter in held]})
        return
    for letter in held:
        say(
            plain(f"{letter.id:>4}", "bold"), letter.received, letter.service, letter.correlation_id
        )
        say("    ", letter.reason)
    if not held:
        say("No dead letters.")


async def _replay(settings: Settings, args: argparse.Namespace) -> None:
    if bool(args.ids) == args.all:
        raise BadInput("give the ids to replay, or --all")
    async with nats_of(settings) as client:
        js = client.jetstream()
        ids = args.ids or [letter.id async for letter in letters(js)]
        unsent = []
        for letter_id in ids:
            try:
                await replay(js, letter_id)
            except nats.errors.TimeoutError:  # All that comes of a subject that is barred.
                unsent.append(str(letter_id))
    if unsent:
        raise BadInput(
            f"replayed {len(ids) - len(unsent)}; NATS did not take the ids {', '.join(unsent)}. "
            "A review decision cannot be replayed: make it again"
        )
    if args.json:
        print_json({"replayed": ids})
    else:
        say(f"Replayed {len(ids)}. Any that fail again come back with new ids.")
