"""Times `flakeproof diagnose` against pytest-flakedoctor and detect-test-pollution.

    python benchmarks/repair_peers.py flaky-python.csv CHECKOUTS --peers DIR [--plant OWNER/NAME]

DIR holds both tools, from `pip install --no-deps --target DIR`, with hermetic-sandbox. Each runs on
a fresh copy of the checkout, in the checkout's own environment. Run this without a network.
No polluted test of the table is in a suite of 300, so a pair is also planted in larger suites.
"""

import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from repair import parser, read_cases

LARGE_SUITE = 200
POLLUTER = """

def test_planted_polluter():
    import os
    os.environ["PLANTED"] = "1"
"""
VICTIM = """

def test_planted_victim():
    import os
    assert "PLANTED" not in os.environ
"""


def peer(case: dict, peers: Path, *words: str) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "project")
        shutil.copytree(case["folder"], copy, ignore=shutil.ignore_patterns(".venv"))
        variables = os.environ | {"HOME": scratch, "PYTHONPATH": f"{peers}{os.pathsep}src"}
        command = [case["folder"] / ".venv/bin/python", *words]
        started = time.monotonic()
        done = subprocess.run(command, cwd=copy, env=variables, capture_output=True, text=True)
        return time.monotonic() - started, done.stdout


def diagnose(case: dict) -> tuple[float, float, dict]:
    """Seconds until the failure is pinned down, seconds in all, and the result."""
    words = ["diagnose", case["test"], "--repo", str(case["folder"]), "--json"]
    started, reproduced = time.monotonic(), float("inf")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "flakeproof", *words], **pipes) as process:
        for line in process.stderr:
            if line.startswith("Finding why"):
                reproduced = time.monotonic() - started
        result = json.loads(process.stdout.read())
    return reproduced, time.monotonic() - started, result


def against_flakedoctor(cases: list[dict], peers: Path) -> None:
    ratios = []
    for case in cases:
        _, ours, result = diagnose(case)
        theirs, output = peer(case, peers, "-m", "pytest", case["test"], "--doctor")
        verdict = next((line.strip() for line in output.splitlines() if "DIAGNOSIS" in line), "")
        print(f"{case['test']}: {ours:.1f} s, {result['cause']}; {theirs:.1f} s, {verdict}")
        ratios.append(theirs / ours)
    print(f"Median against pytest-flakedoctor: {statistics.median(ratios):.1f} times as fast\n")


def against_bisection(case: dict, peers: Path) -> None:
    listing = peer(case, peers, "-m", "pytest", "--collect-only")[1]
    size = max(map(int, re.findall(r"(\d+) tests? collected", listing)), default=0)
    if size >= LARGE_SUITE:
        ours, _, result = diagnose(case)
        words = ["--failing-test", case["test"], "--tests", "."]
        theirs, output = peer(case, peers, str(peers / "bin/detect-test-pollution"), *words)
        print(
            f"{case['repo']}, {size} tests: {ours:.1f} s, {result['related_test']}; "
            f"{theirs:.1f} s, {output.strip().splitlines()[-1:]}; {theirs / ours:.1f} times as fast"
        )


def planted(case: dict, copy: Path, rng: random.Random) -> dict:
    """A copy with a polluter at the end of one test file, and its victim at the end of another."""
    shutil.copytree(case["folder"], copy, ignore=shutil.ignore_patterns(".venv"))
    (copy / ".venv").symlink_to(case["folder"] / ".venv")
    files = sorted([*copy.glob("test*/**/test_*.py"), *copy.glob("test*/**/*_test.py")])
    for file, source in zip(chosen := rng.sample(files, 2), (POLLUTER, VICTIM), strict=True):
        file.write_text(file.read_text() + source)
    test = f"{chosen[1].relative_to(copy)}::test_planted_victim"
    return {"repo": f"{case['repo']}, planted", "folder": copy, "test": test}


def generated(size: int, like: dict, folder: Path) -> dict:
    """Tests that do next to nothing, in 20 files."""
    (folder / "tests").mkdir(parents=True)
    (folder / ".venv").symlink_to(like["folder"] / ".venv")
    tests = "".join(f"def test_{n}():\n    assert {n} + 1 > {n}\n" for n in range(size // 20))
    for number in range(20):
        (folder / f"tests/test_{number:02}.py").write_text(tests)
    return {"repo": "generated", "folder": folder}


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--peers", type=Path, required=True)
    flags.add_argument("--every", type=int, default=1, help="give flakedoctor every Nth test")
    flags.add_argument("--plant", nargs="+", default=[], metavar="OWNER/NAME")
    args = flags.parse_args()
    peers, cases = args.peers.absolute(), read_cases(args.table, args.checkouts, args.only)
    # pytest-flakedoctor needs Python 3.10.
    recent = [case for case in cases if case["python"] != "3.8"]
    against_flakedoctor(recent[:: args.every], peers)
    with tempfile.TemporaryDirectory() as scratch:
        hosts = [generated(size, recent[0], Path(scratch, f"of{size}")) for size in (300, 2000)]
        hosts += [next(case for case in cases if case["repo"] == repo) for repo in args.plant]
        rng = random.Random(1)
        polluted = [planted(host, Path(scratch, str(n)), rng) for n, host in enumerate(hosts)]
        for case in [*polluted, *(case for case in cases if case["category"] == "OD-Vic")]:
            against_bisection(case, peers)


if __name__ == "__main__":
    main()
