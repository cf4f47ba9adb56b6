"""flakeproof stabilize: judge one failure, then patch it or draft its ticket. It sends nothing."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from flakeproof import drafting
from flakeproof.heal.running import add_model_code_flag, apply, heal_in_view
from flakeproof.heal.showing import redacted, show_repair
from flakeproof.sandboxes import add_sandbox_flags, sandbox_from
from flakeproof.terminal import print_json, say, word
from flakeproof_classifier.logs.reading import MAX_BYTES
from flakeproof_dispatcher.tickets.failures import of_failures, with_diagnosis
from flakeproof_dispatcher.tickets.ticket import Ticket
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.messages.verdicts import FailureVerdict
from flakeproof_shared.settings import Settings, load_settings


@dataclass(frozen=True)
class Triaged:
    verdict: str
    evidence: list[str]
    ticket: Ticket
    test: str | None
    """The one to reproduce, if it might be flaky."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", help="a failed job's log, or reports that end with it"
    )
    parser.add_argument("--test", help="which failure, if there are several; needs no PATH")
    add_sandbox_flags(parser)
    add_model_code_flag(parser)
    parser.add_argument("--apply", action="store_true", help="write a proven fix into DIR")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    """Exit 0 for a proven patch, and 1 for a ticket or a rerun."""
    settings = load_settings()
    triaged = _triage(args, settings)
    args.test, repair, verdict = triaged.test, None, triaged.verdict
    if triaged.test:
        try:
            repair = heal_in_view(triaged.test, sandbox_from(args, settings), settings, args)
        except BadInput as error:
            if not args.paths:
                raise
            repair = Repair(outcome="error", reason=str(error))
        repair = redacted(repair)
        verdict = "flaky" if repair.reproduce and repair.outcome != "always_fails" else verdict
    is_fixed = repair is not None and repair.outcome == "fixed"
    action = "patch" if is_fixed else "rerun" if verdict == "environment" else "ticket"
    ticket = None
    if action == "ticket":
        ticket = with_diagnosis(triaged.ticket, repair) if repair else triaged.ticket
        ticket = drafting.finished(ticket, settings, redactor_for(settings))
    if args.json:
        print_json(
            {
                "verdict": verdict,
                "evidence": triaged.evidence,
                "action": action,
                "repair": repair and repair.model_dump(),
                "ticket": ticket and drafting.as_json(ticket),
            }
        )
    else:
        say(word(verdict), "; ".join(triaged.evidence))
        if ticket:
            drafting.show_ticket(ticket)
        elif repair:
            show_repair(repair)
        else:
            say("Run the job again: nothing in the repository needs to change.")
    if repair and args.apply:
        apply(repair, args.repo)
    return 0 if is_fixed else 1


def _triage(args: argparse.Namespace, settings: Settings) -> Triaged:
    if not args.paths:
        return _of_failures([_only_named(args.test)], "", settings)
    first = Path(args.paths[0])
    if len(args.paths) == 1 and first.is_file():
        with first.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if not drafting.is_report(data):
            finding, tests, ticket = drafting.from_log(data, redactor_for(settings))
            # A log cannot tell a flaky test from a broken one. Running it can.
            test = args.test or (tests[0] if len(tests) == 1 else None)
            is_outside = finding.verdict == "environment"
            return Triaged(finding.verdict, finding.evidence, ticket, None if is_outside else test)
    failures, branch = drafting.failures_in(args.paths, settings, args.test)
    if len(failures) > 1 and {e.verdict for e in failures} not in ({"defect"}, {"environment"}):
        names = ", ".join(each.name for each in failures[:5])
        raise BadInput(f"{len(failures)} tests failed; choose one with --test: {names}")
    return _of_failures(failures, branch, settings)


def _of_failures(failures: list[FailureVerdict], branch: str, settings: Settings) -> Triaged:
    first = failures[0]
    ticket = of_failures(failures, branch, branch in settings.default_branches)
    evidence = redactor_for(settings).redact(first.evidence)
    test = first.name if first.verdict in ("flaky", "unknown") else None
    return Triaged(first.verdict, evidence, ticket, test)


def _only_named(test: str | None) -> FailureVerdict:
    if not test:
        raise BadInput("give a log or reports, or --test")
    unknown = dict.fromkeys(("commit", "job", "variant", "message"), "")
    return FailureVerdict.model_validate(
        unknown
        | {"test_id": id_of_test(test), "signature": id_of_test(""), "name": test, "attempt": 1}
        | {"verdict": "unknown", "category": "regression", "decided_by": "rules"}
        | {"evidence": ["no report was given"], "status": "suspect", "flake_probability": 0}
        | {"passed_on_retry": False}
    )
