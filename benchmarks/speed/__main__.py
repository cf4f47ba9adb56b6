"""Times every command, endpoint and stage, and prints the tables of docs/performance.md.

python -m benchmarks.speed [--quick] [--seed N] [--flakeguard EXE] [--only PART...]
"""

import argparse
import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.speed import commands, inputs, targets
from benchmarks.speed.endpoints import endpoints
from benchmarks.speed.server import running
from benchmarks.speed.timing import FLAKEPROOF, tell, timed

PARTS = ("scan", "pipeline", "latency", "growth", "outage", "endpoints", "commands", "checkouts")
_WARM_UP = """
import importlib, flakeproof.stack, flakeproof_shared.runtime.process, alembic.command
for name in flakeproof.stack.SERVICES:
    importlib.import_module(f"flakeproof_{name}.app")
importlib.import_module("flakeproof_pii_gate.redactor").PresidioRedactor().warm_up()
"""


class Sizes(NamedTuple):
    reports: int
    tests: int
    before_growth: int
    idle_uploads: int
    failing: int
    requests: int
    files: int


FULL, QUICK = Sizes(600, 2000, 100, 100, 50_000, 11, 1000), Sizes(40, 500, 10, 5, 2000, 3, 10)


def measure(folder: Path, size: Sizes, seed: int, parts: list[str], peer: str | None) -> list[str]:
    met, tables, rows = targets.Targets(), [], commands.Rows()
    small = inputs.history(folder / "small", 20, 200, seed)
    base = inputs.history(folder / "base", size.reports, size.tests, seed)
    outage = inputs.outage(folder / "outage", size.failing, seed)
    parse_cpu = targets.parsing(met, base)
    if "scan" in parts:
        theirs = [timed(peer, "scan", each.folder) for each in (small, base) if peer]
        ours = targets.scan(met, base, parse_cpu, theirs[1] if peer else None)
        rows["scan"] = [timed(FLAKEPROOF, "scan", small.folder), ours]
        rows |= {"flakeguard scan": theirs} if peer else {}
    if "commands" in parts:
        rows |= commands.alone(folder, [small, base], outage, size.files, seed)
    if "checkouts" in parts:
        rows |= commands.of_checkouts(folder)
    with running(folder / "data") as server:
        repos = {"small": small, "base": base}
        if {"pipeline", "latency", "endpoints", "commands"} & {*parts}:
            tables.append(targets.pipeline(met, server, base, parse_cpu))
        if "latency" in parts:
            more = inputs.history(
                folder / "more", size.idle_uploads, size.tests, seed, size.reports
            )
            targets.latency(met, server, more.runs)
        if "growth" in parts:
            long = inputs.history(folder / "long", 10 * size.before_growth, size.tests, seed + 1)
            wide = inputs.history(folder / "wide", size.before_growth, 10 * size.tests, seed + 1)
            tenth = long._replace(runs=long.runs[: size.before_growth])
            targets.growth(met, server, tenth, long, wide)
            repos = {"small": small, "long": long}
        if "outage" in parts:
            targets.outage(met, server, outage)
        if {"endpoints", "commands"} & {*parts}:
            server.load("small", small.runs)
        if "commands" in parts:
            rows |= commands.with_the_server(folder, server, repos)
        if "endpoints" in parts:
            tables.append(endpoints(server, repos, size.requests, seed))
    if "commands" in parts:
        rows |= commands.after_the_server(server.data_dir)
    met.at_most("`--help`", timed(FLAKEPROOF, "--help", tries=5).wall, 0.2, "{:.2f} s")
    met.at_most("`up` until ready, on an empty data folder", server.ready, 8, "{:.1f} s")
    return [str(met), *tables, *([commands.described(rows)] if rows else [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="small inputs, only to try it")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--flakeguard", metavar="EXE", type=os.path.abspath)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    if sys.platform != "linux":
        parser.error("it reads each process's CPU time from /proc, and so needs Linux")
    with TemporaryDirectory() as scratch:
        _set_the_scene(Path(scratch))
        load, size = os.getloadavg()[0], QUICK if args.quick else FULL
        tables = measure(Path(scratch), size, args.seed, args.only, args.flakeguard)
        os.chdir(inputs.ROOT)
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    print(
        f"Seed {args.seed}, on {len(os.sched_getaffinity(0))} cores of {cpu.strip(': ' + chr(9))} "
        f"with Python {platform.python_version()}, from a load of {load:.1f}.\n"
    )
    print("The inputs were small: the targets are not for these.\n\n" * args.quick, end="")
    print("\n".join(tables), end="")
    tell("done")


def _set_the_scene(scratch: Path) -> None:
    """Default settings, no model, no outside service, and compiled code, as after an install."""
    own = ("FLAKEPROOF_TEST_", "FLAKEPROOF_BUILD_NETWORK", "FLAKEPROOF_CA_BUNDLE")
    for name in list(os.environ):
        if name.upper().startswith(("FLAKEPROOF_", "ANTHROPIC_")) and not name.startswith(own):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["FLAKEPROOF_DATA_DIR"] = str(scratch / "local")
    os.environ["FLAKEPROOF_API_REQUESTS_PER_SECOND"] = "10000"
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.chdir(scratch)
    sources = (inputs.ROOT / name for name in ("cli", "shared", "services"))
    timed(sys.executable, "-m", "compileall", "-q", "-x", "demo/project", *sources)
    timed(sys.executable, "-c", _WARM_UP)


if __name__ == "__main__":
    main()
