"""Prints a repair."""

import sys
from typing import Any

from flakeproof import terminal
from flakeproof.heal import baselines
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.settings import load_settings


def report(repair: Repair, wants_json: bool) -> None:
    if wants_json:
        terminal.print_json(as_json(repair))
    else:
        show_repair(repair)


def as_json(repair: Repair) -> dict[str, Any]:
    files = [baselines.saved(each).model_dump() for each in repair.baselines]
    return redacted(repair).model_dump() | {"baselines": files}


def redacted(repair: Repair) -> Repair:
    """Redact the project's output: the failure, and what a reason quotes after its first line."""
    if repair.outcome == "fixed":  # Not worth loading the gate for.
        repair = repair.model_copy(update={"failure": None})
    sentence, _, quoted = repair.reason.partition("\n")
    if not quoted and not repair.failure:
        return repair
    from flakeproof_pii_gate.redactor import redactor_for

    quoted, failure = redactor_for(load_settings()).redact([quoted, repair.failure or ""])
    reason = f"{sentence}\n{quoted}" if quoted else sentence
    return repair.model_copy(update={"reason": reason, "failure": failure or None})


def show_repair(repair: Repair) -> None:
    repair = redacted(repair)
    terminal.say(terminal.word(repair.outcome), repair.reason.replace("\n", "\n    "))
    author = f"a {repair.author}" if repair.author else "someone else"
    cost = f"{repair.model}, ${repair.dollars:.4f}. " if repair.model else ""
    facts = [
        ("cause", None if repair.cause == "unknown" else repair.cause),
        ("setter" if repair.cause == "brittle" else "polluter", repair.related_test),
        ("state", repair.state),
        ("at", repair.changed_at),
        ("failure", (repair.failure or "").partition("\n")[0]),
        ("reproduce", repair.reproduce),
        ("fix", None if repair.outcome == "fixed" else repair.suggestion),
        ("model", repair.model_note and f"{cost}{repair.model_note}"),
        *(("proof", check) for check in repair.proof),
    ]
    if repair.score is not None:
        again = ", for an earlier failure" if repair.remembered else ""
        facts.append(("score", f"{repair.score:.2f}; written by {author}{again}"))
    for label, fact in facts:
        if fact:
            # A command may be a script, which indenting would break.
            text = fact if label == "reproduce" else fact.replace("\n", "\n" + " " * 12)
            terminal.say(terminal.plain(f"  {label:<9}", "dim"), text)
    for baseline in repair.baselines:
        baselines.show(baselines.saved(baseline))
    if repair.patch:
        terminal.say()
        show_patch(repair.patch)


def show_patch(patch: str) -> None:
    if not sys.stdout.isatty():
        # Byte for byte, tabs and carriage returns included, so that git can apply it.
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode())
        sys.stdout.buffer.flush()
        return
    for line in patch.removesuffix("\n").split("\n"):
        style = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")
        terminal.say(terminal.plain(line.removesuffix("\r"), style))
