"""Runs JUnit tests in one new JVM, in an order or under a condition that Surefire cannot give.

It runs on a copy of the Maven project in the current folder, and fails if the last test does.
"""

import argparse
import shlex
import sys
import threading
from pathlib import Path

from flakeproof_healer.budget import Budget
from flakeproof_healer.java import conditions
from flakeproof_healer.java.modules import Place
from flakeproof_healer.java.results import Build
from flakeproof_healer.runner import Provocation, Settings
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import pack
from flakeproof_healer.sandbox.local import LocalSandbox
from flakeproof_healer.sandbox.workspace import open_workspace
from flakeproof_shared.errors import BadInput

_SECONDS = 3600


def command(python: str, run: Provocation, place: Place, build: Build) -> str:
    """Maven's own, where that gives the same run."""
    owners = [test.partition("#")[0] for test in run.order]
    orders = {"alphabetical": sorted(set(owners)), "reversealphabetical": sorted(set(owners))[::-1]}
    fitting = [name for name, order in orders.items() if order == owners]
    if run.settings or (len(owners) > 1 and not (fitting and build.takes_run_order)):
        flags = [f"--{c.flag}={run.settings[c]}" for c in conditions.ALL if c in run.settings]
        return shlex.join([python, "-m", __name__, *flags, *run.order])
    words = ["mvn", "test", f"-Dtest={','.join(run.order)}"]
    words += [f"-Dsurefire.runOrder={fitting[0]}"] * (len(owners) > 1)
    words += ["-f", f"{place.top}/pom.xml"] * bool(place.top)
    if place.module:
        words += ["-pl", place.module, "-am"]
        words += ["-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
    return shlex.join(words)


def replay(names: list[str], settings: Settings) -> bool:
    from flakeproof_healer.java.runner import MavenRunner

    budget = Budget(_SECONDS, threading.Event())
    with (
        pack({".": Path.cwd()}, budget) as files,
        open_workspace(LocalSandbox(), files, budget) as workspace,
    ):
        runner = MavenRunner(workspace, files, sys.executable, budget)
        run = Provocation([*names[:-1], runner.find(names[-1])], settings=settings)
        trial = runner.fresh(run, {})
    for test, outcome in trial.outcomes.items():
        lines = [f"{outcome}: {test}", *trial.messages[test].splitlines()]
        print("\n    ".join("".join(filter(str.isprintable, line)) for line in lines))
    return trial.outcomes.get(run.test) == "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="+", metavar="package.Class#method")
    for each in conditions.ALL:
        choices = None if each.is_chance or each.is_rough else each.values
        parser.add_argument(f"--{each.flag}", type=int, choices=choices, help=f"sets {each.name}")
    args = vars(parser.parse_args())
    settings: Settings = {c: args[c.flag] for c in conditions.ALL if args[c.flag] is not None}
    try:
        return 0 if replay(args["tests"], settings) else 1
    except (BadInput, SandboxError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
