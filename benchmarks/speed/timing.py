"""Times a command, and prints tables as Markdown."""

import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

FLAKEPROOF = Path(sys.executable).with_name("flakeproof")
_BEGAN = time.monotonic()
# A process starts with its parent's peak of memory, so that parent must be a small one.
_LAUNCHER = """
import os, sys, time
quiet = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
began = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[quiet])
_, end, used = os.wait4(child, 0)
print(time.perf_counter() - began, sum(used[:2]), used.ru_maxrss, os.waitstatus_to_exitcode(end))
"""


class Timing(NamedTuple):
    wall: float
    cpu: float
    """With that of its own children."""
    megabytes: float
    """The peak of its largest process."""
    problem: str

    def __str__(self) -> str:
        return self.problem or f"{self.wall:.2f} s, {self.cpu:.2f} s, {self.megabytes:.0f} MB"


def timed(*words: object, tries: int = 1, cwd: Path | None = None, worst_code: int = 0) -> Timing:
    """The quickest of the tries."""
    timings, launch = [], [sys.executable, "-IS", "-c", _LAUNCHER, *map(str, words)]
    for _ in range(tries):
        done = subprocess.run(launch, cwd=cwd, input="", capture_output=True, text=True)
        if not done.stdout:
            raise SystemExit(f"{words[0]} could not be started")
        wall, cpu, kilobytes, code = map(float, done.stdout.split())
        if problem := "" if 0 <= code <= worst_code else f"**exit {code:.0f}**":
            tell(f"{words[1:3]} failed: {done.stderr[-500:]}")
        timings.append(Timing(wall, cpu, kilobytes / 1024, problem))
    return min(timings)


def tell(news: str) -> None:
    print(f"[{time.monotonic() - _BEGAN:3.0f} s] {news}", file=sys.stderr, flush=True)


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heads, *rows)]
    return "\n".join([f"### {title}\n", lines[0], "|---" * len(heads) + "|", *lines[1:], ""])
