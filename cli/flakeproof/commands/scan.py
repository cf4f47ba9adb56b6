"""flakeproof scan PATH..."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flakeproof import rows, sandboxes
from flakeproof.heal import running, showing
from flakeproof.run_folders import codeowners_in, find_runs
from flakeproof.scan import documents
from flakeproof.scan.backtest import backtest
from flakeproof.scan.judging import Scan, scan
from flakeproof.scan.reading import read_runs
from flakeproof.scan.summary import Summary, summarise
from flakeproof.terminal import complain, plain, print_json, progress, say
from flakeproof_healer.sandbox import Sandbox
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.quarantine import QuarantineList
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.redaction import redacted
from flakeproof_shared.settings import Settings, load_settings

_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="reports, folders or globs")
    parser.add_argument("--all", action="store_true", help=f"list more than {_SHOWN} of a kind")
    parser.add_argument(
        "--backtest", action="store_true", help="replay quarantine with no hindsight"
    )
    for flag, what in (
        ("--markdown", "the result as Markdown"),
        ("--html", "the result as one page"),
        ("--write-quarantine", "the proposed quarantine list as JSON"),
    ):
        parser.add_argument(flag, type=Path, metavar="FILE", help=f"save {what}")
    parser.add_argument("--heal", action="store_true", help="go on to repair the flaky tests")
    sandboxes.add_sandbox_flags(parser)
    running.add_model_code_flag(parser)
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    sandbox = sandboxes.sandbox_from(args, settings) if args.heal else None
    readings = read_runs(find_runs(args.paths), codeowners_in(args.repo))
    # Only a backtest needs the runs twice, and pays for keeping them.
    kept = list(readings) if args.backtest else []
    result = scan(kept or readings, settings)
    parts = [reading.part for reading in kept if reading.part]
    replay = backtest(parts, result, settings) if args.backtest else None
    for name, reason in result.unreadable:
        complain(f"{name}: {reason}")
    for note in result.notes:
        progress(f"Note: {note}.")

    summary = summarise(result, replay, None if args.all else _SHOWN)
    for path, render in ((args.markdown, documents.markdown), (args.html, documents.html)):
        if path:
            _save(path, render(redacted(summary, result.redactor)))
    if args.write_quarantine:
        listed = redacted(QuarantineList(entries=result.quarantine), result.redactor)
        _save(args.write_quarantine, listed.model_dump_json(indent=2) + "\n")
    if not args.json:
        _show(summary)
    repairs = list(_repairs(result, sandbox, settings, args)) if sandbox else []
    if args.json:
        print_json({**_as_json(result), "backtest": replay and asdict(replay), "repairs": repairs})
    return 0


def _save(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="replace")
    progress(f"Saved {path}")


def _show(summary: Summary) -> None:
    for section in summary.sections:
        say(plain(section.title, "bold"))
        for row in section.rows:
            rows.show(row)
        say()
    say(summary.headline)
    if any(row.strip for section in summary.sections for row in section.rows):
        say(
            plain(
                f"Strips: {rows.LEGEND}. `flakeproof explain TEST PATH` gives the reasoning.", "dim"
            )
        )


def _repairs(
    result: Scan, sandbox: Sandbox, settings: Settings, args: argparse.Namespace
) -> Iterator[dict[str, Any]]:
    for test in result.tests:
        if test.status != "flaky":
            continue
        try:
            repair = running.heal_in_view(test.test_id, sandbox, settings, args)
        except BadInput as error:
            repair = Repair(outcome="error", reason=str(error))
        if not args.json:
            say(plain(f"\nRepair of {test.name}", "bold"))
            showing.show_repair(repair)
        yield {"name": test.name, **showing.as_json(repair)}


def _as_json(result: Scan) -> dict[str, Any]:
    return {
        "runs": len(result.judge.history.runs),
        "tests": [test.model_dump() for test in result.tests],
        "failures": [{"run": run, **failure.model_dump()} for run, failure in result.failures],
        "incidents": [incident.model_dump() for incident in result.incidents],
        "quarantine": [entry.model_dump(mode="json") for entry in result.quarantine],
        "unreadable": [{"file": name, "reason": reason} for name, reason in result.unreadable],
        "notes": result.notes,
    }
