"""Picks the command, and imports only that one."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from flakeproof_shared.errors import BadInput, DatabaseAway

COMMANDS = {
    "demo": "run a small project's history through the whole pipeline",
    "run": "run the tests, upload, and apply quarantine to the exit code",
    "scan": "judge a history of reports, with no server",
    "explain": "show the reasoning about one test of a history",
    "triage": "judge failed job logs, with no server",
    "diagnose": "reproduce and explain a flaky test",
    "heal": "reproduce, patch and prove a flaky test",
    "verify": "prove anyone's fix for a flaky test",
    "repairs": "show past repairs, what they taught, and the odds for the next",
    "env": "build a repository's test environment",
    "trace": "explain a Playwright trace",
    "smells": "find test code that is prone to flake",
    "select": "rank the tests of a history by risk",
    "slowdowns": "find the tests that got slower, and the commit",
    "dependencies": "find the outside services that take tests down",
    "gaps": "rank untested code by risk",
    "generate": "write pytest tests for untested code",
    "stabilize": "judge one failure, then patch it or draft its ticket",
    "bug-report": "turn a log or rough notes into a redacted ticket",
    "validate": "read one report and count its tests",
    "redact": "print a text without its personal data and secrets",
    "check-pii": "check that files hold no personal data or secrets",
    "up": "start NATS and every service on this machine",
    "serve": "run one service",
    "secrets": "make the passwords and certificates for Compose or Kubernetes",
    "upload": "send reports and logs to the server",
    "token": "make, list or revoke the server's tokens",
    "show": "list or look up the server's runs, tests and advice",
    "search": "search the server's failures",
    "mcp": "serve flakeproof's tools to a coding agent",
    "watch": "follow verdicts as they are published",
    "quarantine": "list, add or release quarantined tests",
    "review": "list, show, approve or reject what waits for a person",
    "incidents": "sync, search and link past incidents",
    "backfill": "fetch past reports and logs from GitHub Actions",
    "spend": "show what the model has cost",
    "feedback": "correct a verdict, or say that a fix was merged",
    "dead-letters": "list, replay or drop the messages that could not be handled",
    "restored": "make databases from a backup safe to start on",
    "doctor": "check the set-up",
}


def main(argv: Sequence[str] | None = None) -> int:
    # A report makes thousands of small objects and no cycles; the default spends a fifth on GC.
    gc.set_threshold(100_000)
    words = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="flakeproof",
        description="Tell defects, flaky tests and outages apart, and repair flaky tests.",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words and words[0] == name:
            module = import_module(f"flakeproof.commands.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args, extra = parser.parse_known_args(words)
    if extra:  # Left to argparse, this shows the usage of no command.
        commands.choices.get(words[0], parser).error(f"unrecognized arguments: {' '.join(extra)}")
    return _run(args)


def _run(args: argparse.Namespace) -> int:
    try:
        return int(args.run(args))
    except BrokenPipeError:
        # The reader left, as `head` does. Keep the flush at exit from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (BadInput, DatabaseAway, OSError) as error:
        from flakeproof.terminal import complain

        if isinstance(error, OSError) and error.filename:
            complain(f"{error.filename}: {error.strerror}")
        else:
            complain(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
