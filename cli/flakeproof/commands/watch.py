"""flakeproof watch"""

import argparse
import asyncio
import json
from contextlib import suppress

from flakeproof.announcements import Feed
from flakeproof.connection import add_data_dir_flag, nats_of
from flakeproof.following import follow
from flakeproof.stack.signals import interrupt_once
from flakeproof.terminal import print_json, progress
from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.runtime.queues import PUBLIC
from flakeproof_shared.settings import load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", help="only this repository")
    parser.add_argument("--kind", choices=[*KINDS, "all"], default="verdict")
    parser.add_argument("--replay", action="store_true", help="start from the oldest message kept")
    add_data_dir_flag(parser)
    parser.add_argument("--json", action="store_true", help="one line a message")


def run(args: argparse.Namespace) -> int:
    interrupt_once()
    with suppress(KeyboardInterrupt):
        asyncio.run(_follow(args))
    return 0


async def _follow(args: argparse.Namespace) -> None:
    if args.kind in ("results", "names") and not args.json:
        raise BadInput(f"{args.kind} are for programs; add --json")
    prefix = f"{subjects.PUBLIC}.{'*' if args.kind == 'all' else args.kind}"
    subject = subjects.for_repo(prefix, args.repo) if args.repo else f"{prefix}.*"
    async with nats_of(load_settings(data_dir=args.data_dir)) as client:
        last = (await client.jetstream().stream_info(PUBLIC.stream)).state.last_seq
        progress(f"Watching {subject}")
        feed = Feed()
        async for message in follow(client, subject, after=0 if args.replay else last):
            kind = str(message.subject).split(".")[2]
            if args.json:
                told = json.loads(message.data or b"")
                # An action has a kind of its own.
                own = {"action": told.pop("kind")} if "kind" in told else {}
                print_json({"kind": kind, **own, **told})
            elif kind in KINDS:
                feed.show(KINDS[kind].parse(message.data or b""))
