"""Measures what has a target, and says of each whether it is met."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.speed.inputs import History
from benchmarks.speed.server import Server
from benchmarks.speed.timing import FLAKEPROOF, Timing, table, tell, timed

_PARSE_ONLY = """
import pathlib, sys, xml.etree.ElementTree as xml
for path in pathlib.Path(sys.argv[1]).glob("*/*.xml"):
    cases = xml.parse(path).iter("testcase")
    [(case.get("classname"), case.get("name"), len(case)) for case in cases]
"""
_A_BILLION_A_DAY = 1e9 / 86_400


@dataclass
class Targets:
    rows: list[list[str]] = field(default_factory=list)

    def at_most(self, work: str, figure: float, target: float, form: str) -> None:
        self.add(work, form.format(figure), f"At most {form.format(target)}", figure <= target)

    def add(self, work: str, figure: str, target: str = "", is_met: bool | None = None) -> None:
        self.rows.append([work, figure, target, {None: "", True: "yes", False: "**no**"}[is_met]])
        tell(f"{work}: {figure}")

    def __str__(self) -> str:
        return table("Targets", ["Work", "Measured", "Target", "Met"], self.rows)


def parsing(targets: Targets, history: History) -> float:
    cpu = timed(sys.executable, "-c", _PARSE_ONLY, history.folder, tries=3).cpu
    targets.add(f"Only parsing {_size(history)}", f"{cpu:.1f} s of CPU")
    return cpu


def scan(targets: Targets, history: History, parse_cpu: float, peer: Timing | None) -> Timing:
    ours = _scanned(history, tries=2)
    targets.at_most("`scan` of them: CPU against parsing", ours.cpu / parse_cpu, 4, "{:.1f} times")
    if peer and not peer.problem:
        ratio = peer.wall / ours.wall
        figure = f"{ratio:.1f} times faster ({peer.cpu / ours.cpu:.1f} by CPU)"
        targets.add("`scan` against flakeguard", figure, "At least 3 times", ratio >= 3)
    return ours


def pipeline(targets: Targets, server: Server, history: History, parse_cpu: float) -> str:
    """Returns the table of stages."""
    empty = server.stored()
    load, results = server.load("base", history.runs), history.results
    ratio, rate = load.cpu.total() / parse_cpu, results / load.wall
    targets.at_most("The pipeline: CPU against parsing", ratio, 8, "{:.1f} times")
    targets.add("The pipeline: results a second", f"{rate:,.0f}", "About 100,000", rate >= 90_000)
    stored, megabytes = server.stored() - empty, server.megabytes()
    ((largest, most),) = stored.most_common(1)
    form = "{:.0f} bytes a result"
    targets.at_most(f"The largest database (`{largest}`)", most / results, 30, form)
    targets.at_most("All databases", stored.total() / results, 60, form)
    stages = [(f"`{name}`", cpu, megabytes[name], stored[name]) for name, cpu in load.cpu.items()]
    stages.append(("All", load.cpu.total(), sum(megabytes.values()), stored.total()))
    heads = ["Process", "CPU, s", "µs a result", "Peak MB", "Bytes a result"]
    rows = [
        [
            *(name, f"{cpu:.1f}", f"{1e6 * cpu / results:.2f}", f"{peak:.0f}"),
            *(f"{size / results:.1f}", f"{cpu / results * _A_BILLION_A_DAY:.3f}"),
        ]
        for name, cpu, peak, size in stages
    ]
    return table(f"Stages, on {_size(history)}", [*heads, "Cores for a billion a day"], rows)


def latency(targets: Targets, server: Server, runs: list[Path]) -> None:
    waits = server.waits("base", runs)
    work = f"One more report when idle, to public verdicts: 99th percentile of {len(runs)}"
    targets.at_most(work, 1000 * waits[-(len(waits) // 100) - 1], 250, "{:.0f} ms")
    targets.add("The same: median", f"{1000 * waits[len(waits) // 2]:.0f} ms")


def growth(targets: Targets, server: Server, base: History, long: History, wide: History) -> None:
    """`base` is the first tenth of `long`, and `wide` has ten times its tests."""
    first = server.load("long", base.runs).cpu
    peaks = [sum(server.megabytes().values())]
    used: dict[str, Counter[str]] = {}
    for repo, runs in {"long": long.runs[len(base.runs) :], "wide": wide.runs}.items():
        used[repo] = server.load(repo, runs).cpu
        peaks.append(sum(server.megabytes().values()))
        tell(f"CPU by process: { ({name: round(cpu, 1) for name, cpu in used[repo].items()}) }")
    scans = [_scanned(history) for history in (base, long, wide)]
    costs = (first + used["long"]).total(), used["wide"].total()
    for what, cost, larger in zip(("history", "tests"), costs, scans[1:], strict=True):
        work = f"Ten times the {what} of {_size(base)}: CPU a result"
        targets.at_most(f"{work}, pipeline", cost / first.total() / 10, 1.3, "{:.2f} times")
        targets.at_most(f"{work}, `scan`", larger.cpu / scans[0].cpu / 10, 1.3, "{:.2f} times")
    for what, sizes in {"the pipeline": peaks, "`scan`": [e.megabytes for e in scans]}.items():
        work = f"Peak memory of {what}: at first, with that history, with those tests"
        targets.add(work, ", ".join(f"{size:,.0f}" for size in sizes) + " MB")


def outage(targets: Targets, server: Server, history: History) -> None:
    server.load("outage", history.runs[:1])
    load, work = server.load("outage", history.runs[1:]), f"{history.tests:,} tests all fail"
    times = list(load.incidents.values())
    figure = f"{len(times)}, after {max(times, default=0):.1f} s"
    targets.add(f"{work}: incidents", figure, "1, within 10 s", len(times) == 1 and times[0] <= 10)
    targets.at_most(f"{work}: every verdict public", load.wall, 10, "{:.1f} s")
    tell(f"CPU by process: { ({name: round(cpu, 1) for name, cpu in load.cpu.items()}) }")


def _scanned(history: History, tries: int = 1) -> Timing:
    timing = timed(FLAKEPROOF, "scan", *history.runs, tries=tries)
    if timing.problem:
        raise SystemExit("`scan` failed")
    return timing


def _size(history: History) -> str:
    return f"{len(history.runs):,} reports of {history.tests:,} tests"
