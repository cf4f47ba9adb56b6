"""Heals many tests, or one many times, and sums up by model."""

import argparse
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flakeproof import terminal
from flakeproof.heal.cases import Case, chosen, read_cases
from flakeproof.heal.running import apply, heal_in_view, interruptible
from flakeproof.heal.showing import as_json, show_repair
from flakeproof.sandboxes import sandbox_from
from flakeproof_healer.root_cause import finish, markdown
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.survey import survey
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.private_files import private_folder, write_private
from flakeproof_shared.redaction import Redacted
from flakeproof_shared.settings import Settings


@dataclass(frozen=True)
class Run:
    case: int
    model: str
    number: int
    repair: Repair


def pass_at(k: int, runs: int, fixed: int) -> float:
    """The chance that k of the runs, drawn at random, hold a fix."""
    return 1 - math.comb(runs - fixed, k) / math.comb(runs, k)


def heal_many(args: argparse.Namespace, by_model: dict[str, Settings]) -> int:
    settings = next(iter(by_model.values()))
    cases = chosen(_cases(args, settings), args)
    if not cases and (args.cases or not args.all):
        raise BadInput("there is no case, or the filters leave none")
    if args.dry_run:
        _show_plan(cases, list(by_model), settings, args)
        return 0
    runs, patched, is_done = [], set[Path](), set()
    for run in _runs(cases, by_model, args):
        runs.append(run)
        case = cases[run.case]
        if not args.json:
            which = f" ({run.model}, run {run.number})" if args.runs * len(by_model) > 1 else ""
            terminal.say(terminal.plain(f"\n{case.test}{which}", "bold"))
            show_repair(run.repair)
        # One patch often cures several victims.
        if run.repair.outcome == "fixed" or (
            case.repo in patched and run.repair.outcome == "not_reproduced"
        ):
            is_done.add(run.case)
        if args.apply and apply(run.repair, case.repo):
            patched.add(case.repo)
    summary = [_summary(name, runs, len(cases), args.runs) for name in by_model]
    if args.json:
        results = [{**as_json(run.repair), **_about(cases[run.case], run)} for run in runs]
        terminal.print_json({"results": results, "summary": summary})
    else:
        _show_summary(summary)
    return 0 if len(is_done) == len(cases) else 1


def _cases(args: argparse.Namespace, settings: Settings) -> list[Case]:
    if args.cases:
        return read_cases(args.cases, args)
    tests = [args.test]
    if args.all:
        sandbox, seconds = sandbox_from(args, settings), settings.repair_seconds
        with interruptible() as stop:
            try:
                tests = survey(
                    args.repo, sandbox, seconds=seconds, progress=terminal.progress, stop=stop
                )
            except SandboxError as error:
                raise BadInput(redactor_for(settings).redact([str(error)])[0]) from None
    return [Case(test, args.repo, args.python, args.image, {}) for test in tests]


def _runs(
    cases: Sequence[Case], by_model: dict[str, Settings], args: argparse.Namespace
) -> Iterator[Run]:
    for index, case in enumerate(cases):
        own: dict[str, Any] = {"repo": case.repo, "python": case.python, "image": case.image}
        # Runs that are compared must not learn from each other.
        own["memory"] = args.memory is not False and args.runs * len(by_model) == 1
        flags = argparse.Namespace(**vars(args) | own)
        for number in range(1, args.runs + 1):
            for model, settings in by_model.items():
                try:
                    sandbox = sandbox_from(flags, settings)
                    repair, where = heal_in_view(case.test, sandbox, settings, flags), sandbox.name
                except BadInput as error:
                    repair, where = Repair(outcome="error", reason=str(error)), ""
                run = Run(index, model, number, repair)
                if args.out:
                    news = finish(repair, "local", where, name=case.test, model=model, baselines=[])
                    cleared = Redacted(news, redactor_for(settings))
                    folder = private_folder(args.out)
                    with (folder / "results.jsonl").open("a", encoding="utf-8") as file:
                        file.write(cleared.record.model_dump_json() + "\n")
                    if repair.reproduce:
                        own_folder = folder / (repair.id or digest(str(run)))
                        report = private_folder(own_folder) / "report.md"
                        write_private(report, markdown(cleared))
                yield run


def _about(case: Case, run: Run) -> dict[str, Any]:
    return {"name": case.test, "repo": str(case.repo), "model": run.model, "run": run.number}


def _summary(model: str, runs: Sequence[Run], cases: int, each: int) -> dict[str, Any]:
    own = [run for run in runs if run.model == model]
    fixed = Counter(run.case for run in own if run.repair.outcome == "fixed")
    return {
        "model": model,
        "tests": cases,
        "outcomes": Counter(run.repair.outcome for run in own),
        "model_results": Counter(filter(None, (run.repair.model_result for run in own))),
        "pass_at": {
            k: sum(pass_at(k, each, count) for count in fixed.values()) / max(cases, 1)
            for k in range(1, each + 1)
        },
        "dollars": sum(run.repair.dollars for run in own),
    }


def _show_summary(summary: Sequence[dict[str, Any]]) -> None:
    def counted(counts: Counter[str]) -> str:
        return ", ".join(f"{count} {name}" for name, count in counts.most_common())

    if not summary[0]["tests"]:
        terminal.say("No flaky test was found or chosen.")
        return
    for row in summary:
        rates = ", ".join(f"pass@{k} {rate:.0%}" for k, rate in row["pass_at"].items())
        terminal.say(f"\nTests: {row['tests']}. Runs: {counted(row['outcomes'])}. {rates}.")
        if row["model_results"]:
            terminal.say(f"{row['model']}: {counted(row['model_results'])}; ${row['dollars']:.4f}.")


def _show_plan(
    cases: Sequence[Case], models: list[str], settings: Settings, args: argparse.Namespace
) -> None:
    runs = len(cases) * len(models) * args.runs
    budgets = settings.budgets
    if args.json:
        listed = [{"name": case.test, "repo": str(case.repo)} for case in cases]
        plan = {"models": models, "runs": runs, "most_dollars": runs * budgets.job}
        terminal.print_json({"cases": listed, **plan})
        return
    for case in cases:
        terminal.say(terminal.plain(str(case.repo), "dim"), case.test)
    terminal.say(
        f"Repairs to run: {runs}. A model's repairs would cost at most "
        f"${runs * budgets.job:g}, and no more than ${budgets.day:g} a day."
    )
