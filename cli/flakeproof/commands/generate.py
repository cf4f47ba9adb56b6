"""flakeproof generate COVERAGE... [--diff FILE]"""

import argparse
import threading
from pathlib import Path

from flakeproof.advising import add_gap_flags, count, read_gaps
from flakeproof.heal.running import add_model_code_flag, interruptible, name_of
from flakeproof.sandboxes import add_sandbox_flags, sandbox_from
from flakeproof.terminal import complain, plain, print_json, progress, say
from flakeproof_healer.generation import Generated, Writer, generate
from flakeproof_healer.generation.writing import by_model
from flakeproof_shared.model import why_no_model
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.settings import Settings, load_settings

_REFUSALS_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_gap_flags(parser)
    parser.add_argument(
        "--top", metavar="N", type=count, default=5, help="how many gaps to fill (default: 5)"
    )
    parser.add_argument("--only", metavar="TEXT", default="", help="a part of FILE::FUNCTION")
    add_sandbox_flags(parser)
    add_model_code_flag(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the patch")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    gaps = [
        gap
        for gap in read_gaps(args)
        if gap.file.endswith(".py") and gap.function and gap.lines
        if args.only in f"{gap.file}::{gap.function}"
    ]
    result = Generated()
    if gaps:
        sandbox = sandbox_from(args, settings)
        with interruptible() as stop:
            result = generate(
                args.repo,
                gaps,
                args.top,
                sandbox,
                seconds=settings.repair_seconds,
                progress=progress,
                stop=stop,
                by_model=_model(args, sandbox.name, settings, stop),
            )
    else:
        progress("No Python function of the project has untested lines in these reports.")
    if result.error:
        result = result.model_copy(update={"error": _gate(settings).redact([result.error])[0]})
    if args.out and result.patch:
        args.out.write_bytes(result.patch.encode())
        progress(f"Saved {args.out}")
    if args.json:
        print_json(result.model_dump())
    else:
        _show(result)
    return 0 if result.tests else 1


def _gate(settings: Settings) -> Redactor:
    from flakeproof_pii_gate.redactor import redactor_for

    return redactor_for(settings)


def _model(
    args: argparse.Namespace, sandbox: str, settings: Settings, stop: threading.Event
) -> Writer | None:
    why = why_no_model(settings, "repair")
    if not why and sandbox != "docker" and not args.allow_model_code:
        why = "a model's code runs only in Docker, or with --allow-model-code"
    if why:
        progress(f"Only the template is used: {why}.")
        return None
    from flakeproof_shared.model.client import ModelClient

    job = ModelClient(settings, stop).job("repair", name_of(args.repo, settings))
    gate = _gate(settings)
    return lambda target: by_model(target, job, gate)


def _show(result: Generated) -> None:
    for each in result.dropped[:_REFUSALS_SHOWN]:
        what = f"dropped {each.test}" if each.test else f"skipped {each.function}"
        say(plain(f"{what}: {each.reason}", "dim"))
    for kept in result.tests:
        lines = ", ".join(map(str, kept.new_lines))
        say(plain("kept", "bold green"), kept.test, f"(by the {kept.author})")
        say(plain(f"  runs {kept.file}:{lines}; fails when {kept.mutant}", "dim"))
    if result.patch:
        say(f"\n{result.patch}")
    if result.error:
        complain(result.error)
    say(f"Tests kept: {len(result.tests)}.")
