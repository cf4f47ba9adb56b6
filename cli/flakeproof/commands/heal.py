"""flakeproof heal: reproduce, patch and prove a flaky pytest test."""

import argparse
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from flakeproof import terminal
from flakeproof.sandboxes import add_sandbox_flags, sandbox_from
from flakeproof_healer.sandbox import Sandbox
from flakeproof_shared.errors import Stopped
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.settings import Settings, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_test_flags(parser)
    parser.add_argument("--apply", action="store_true", help="write a proven fix into DIR")


def add_test_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("test", metavar="TEST", help="a node id, a report's name, or its end")
    add_sandbox_flags(parser)
    parser.add_argument("--keep", action="store_true", help="leave the copy, with the last patch")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def heal_in_view(
    repo: Path, test: str, sandbox: Sandbox, settings: Settings, **options: Any
) -> Repair:
    """With progress on the terminal. A signal cleans up, and then ends the command."""
    from flakeproof_healer.healing import heal

    stop = threading.Event()
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        stop.set()

    handlers = {n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        seconds = settings.repair_seconds
        return heal(
            repo, test, sandbox, seconds=seconds, progress=terminal.progress, stop=stop, **options
        )
    except Stopped:
        sys.exit(128 + received[0])
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def investigate(args: argparse.Namespace, goal: str | bytes) -> Repair:
    settings = load_settings()
    sandbox = sandbox_from(args, settings)
    keep = Path(tempfile.mkdtemp(prefix="flakeproof-kept-")) if args.keep else None
    if keep:
        terminal.progress(f"The workspace will be left in {keep}")
    return heal_in_view(args.repo, args.test, sandbox, settings, goal=goal, keep=keep)


def report(repair: Repair, as_json: bool) -> None:
    if as_json:
        terminal.print_json(redacted(repair).model_dump())
    else:
        show_repair(repair)


def run(args: argparse.Namespace) -> int:
    repair = investigate(args, "heal")
    report(repair, args.json)
    if args.apply and repair.outcome == "fixed" and repair.patch:
        from flakeproof_healer.diffs import git_apply

        git_apply(repair.patch.encode(), args.repo)
        terminal.progress(f"Applied the patch to {args.repo}")
    return 0 if repair.outcome == "fixed" else 1


def redacted(repair: Repair) -> Repair:
    """Redact the project's output, which a reason quotes after its first line."""
    sentence, _, quoted = repair.reason.partition("\n")
    if not quoted:
        return repair
    from flakeproof_pii_gate.redactor import redactor_for

    [clean] = redactor_for(load_settings()).redact([quoted])
    return repair.model_copy(update={"reason": f"{sentence}\n{clean}"})


def show_repair(repair: Repair) -> None:
    terminal.say(terminal.word(repair.outcome), redacted(repair).reason.replace("\n", "\n    "))
    facts = {
        "cause": None if repair.cause == "unknown" else repair.cause,
        "setter" if repair.cause == "brittle" else "polluter": repair.related_test,
        "state": repair.state,
        "at": repair.changed_at,
        "reproduce": repair.reproduce,
    }
    for label, fact in facts.items():
        if fact:
            terminal.say(terminal.plain(f"  {label:<9}", "dim"), fact)
    for check in repair.proof:
        terminal.say(terminal.plain(f"  {'proof':<9}", "dim"), check)
    if repair.patch:
        terminal.say()
        _show_patch(repair.patch)


def _show_patch(patch: str) -> None:
    if not sys.stdout.isatty():
        # Byte for byte, tabs and carriage returns included, so that git can apply it.
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode())
        sys.stdout.buffer.flush()
        return
    for line in patch.removesuffix("\n").split("\n"):
        style = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")
        terminal.say(terminal.plain(line.removesuffix("\r"), style))
