"""flakeproof dead-letters list|replay|drop"""

import argparse
import asyncio
from dataclasses import asdict

import nats.errors

from flakeproof.connection import add_data_dir_flag, nats_of
from flakeproof.terminal import plain, print_json, say
from flakeproof_shared.errors import BadInput
from flakeproof_shared.runtime.dead_letters import drop, letters, replay
from flakeproof_shared.settings import Settings, load_settings

_ACTIONS = {
    "list": "show each with its reason",
    "replay": "send them to their services again",
    "drop": "delete them for good",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary)
        if name != "list":
            action.add_argument("ids", metavar="ID", type=int, nargs="*")
            action.add_argument("--all", action="store_true")
        add_data_dir_flag(action)
        action.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings(data_dir=args.data_dir)
    asyncio.run(_list(settings, args) if args.action == "list" else _settle(settings, args))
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


async def _settle(settings: Settings, args: argparse.Namespace) -> None:
    if bool(args.ids) == args.all:
        raise BadInput(f"give the ids to {args.action}, or --all")
    act, done = (replay, "replayed") if args.action == "replay" else (drop, "dropped")
    left = []
    async with nats_of(settings) as client:
        js = client.jetstream()
        held = {letter.id async for letter in letters(js)}
        ids = sorted(set(args.ids) or held)
        if unknown := set(ids) - held:
            raise BadInput(f"there is no dead letter {min(unknown)}; none was {done}")
        for letter_id in ids:
            try:
                await act(js, letter_id)
            except BadInput as error:
                left.append(str(error))
            except nats.errors.TimeoutError:  # All that comes of a subject that is barred.
                left.append(
                    f"NATS did not take {letter_id} (a review decision has to be made again)"
                )
    if left:
        raise BadInput(f"{done} {len(ids) - len(left)} of {len(ids)}; {'; '.join(left[:5])}")
    if args.json:
        print_json({done: ids})
    else:
        again = " Any that fail again come back with new ids." * (act is replay)
        say(f"{done.capitalize()} {len(ids)}.{again}")
