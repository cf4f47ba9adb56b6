"""flakeproof dependencies PATH..."""

import argparse
from datetime import datetime

from flakeproof.advising import add_history_flags, read_history
from flakeproof.terminal import plain, print_json, say
from flakeproof_advisor.dependencies import find_outages
from flakeproof_shared.messages.advice import Outage
from flakeproof_shared.settings import Settings, load_settings

_TESTS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_flags(parser)
    parser.add_argument("--check", action="store_true", help="exit 1 if one is degraded now")
    parser.add_argument("--json", action="store_true")


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    outages = find_outages(read_history(args.paths, settings))
    outages = outages and _redacted(outages, settings)
    degraded = sum(each.state == "degraded" for each in outages)
    if args.json:
        print_json({"dependencies": [each.model_dump(mode="json") for each in outages]})
    else:
        for each in outages:
            _show(each)
        say(f"Degraded now: {degraded}. Recovered: {len(outages) - degraded}.")
    return int(args.check and degraded > 0)


def _redacted(outages: list[Outage], settings: Settings) -> list[Outage]:
    """What comes from failure text. Names stay as they are."""
    from flakeproof_pii_gate.redactor import redactor_for

    texts = list({text for each in outages for text in (each.dependency, each.message)})
    clean = dict(zip(texts, redactor_for(settings).redact(texts), strict=True))
    return [
        each.model_copy(
            update={"dependency": clean[each.dependency], "message": clean[each.message]}
        )
        for each in outages
    ]


def _show(outage: Outage) -> None:
    style = "bold red" if outage.state == "degraded" else "bold green"
    say(plain(outage.state, style), f"{outage.dependency} ({outage.kind})")
    span = f"  since {_when(outage.first_run, outage.since)}"
    back = outage.recovered_run
    say(span if back is None else f"{span}; back in {_when(back, outage.recovered)}")
    say(plain(f"  {'; '.join(outage.evidence)}", "dim"))
    say(plain("  " + outage.message.partition("\n")[0], "dim"))
    for test in outage.affected[:_TESTS_SHOWN]:
        say(f"    {test.name}")
    if outage.tests > _TESTS_SHOWN:
        say(f"    and {outage.tests - _TESTS_SHOWN} more")


def _when(run_id: str, at: datetime | None) -> str:
    return f"run {run_id} ({at:%F %R} UTC)" if at else f"run {run_id}"
