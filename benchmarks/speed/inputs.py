"""Seeded inputs of any size."""

import json
import random
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from benchmarks.simulation import FLAKES, fill
from flakeproof_dispatcher.incidents.index import Index, Issue, Progress
from flakeproof_shared.settings import Settings

ROOT = Path(__file__).parents[2]
_DURATIONS_A_TEST = 8
_LOG_LINES = [
    "[INFO] Downloaded from central: org/example/lib{n}/1.{n}/lib.jar (4{n} kB at 1.2 MB/s)",
    "2026-03-0{d}T10:1{d}:2{d}.{n}Z INFO  OrderService - order {n} accepted in {d}{d} ms",
    "[INFO] Tests run: {n}, Failures: 0, Errors: 0, Skipped: 0 - in org.example.Case{n}Test",
    "2026-03-0{d}T10:1{d}:2{d}.{n}Z DEBUG Pool - connection {n} to 10.0.{d}.{d}:5432 returned",
]


class History(NamedTuple):
    runs: list[Path]
    """Each a folder with junit.xml and run.json."""
    tests: int
    flaky: str
    """The name of the test that flakes most."""

    @property
    def folder(self) -> Path:
        return self.runs[0].parent

    @property
    def results(self) -> int:
        return len(self.runs) * self.tests


def name_of(number: int) -> str:
    return f"org.example.module{number % 40}.Case{number // 20}Test::test_{number}"


def history(folder: Path, reports: int, tests: int, seed: int, first: int = 0) -> History:
    """A run every 20 minutes until now. A tenth of the tests flake: 1.5% of all results fail.

    With `first`, the runs follow as many of the same seed.
    """
    rng = random.Random(seed)
    flakes = {
        number: (rng.uniform(0, 0.3), rng.choice(FLAKES))
        for number in rng.sample(range(tests), tests // 10)
    }
    passes = [
        [_case(number, usual * rng.lognormvariate(0, 0.1)) for _ in range(_DURATIONS_A_TEST)]
        for number in range(tests)
        for usual in [rng.lognormvariate(-4, 1.5)]
    ]
    rng, now, runs = random.Random(f"{seed} {first}"), datetime.now(UTC), []
    for run in range(reports):
        picks = zip(passes, rng.randbytes(tests), strict=True)
        cases = [ways[pick % _DURATIONS_A_TEST] for ways, pick in picks]
        for number, (rate, template) in flakes.items():
            if rng.random() < rate:
                cases[number] = _case(number, 1, *fill(template, name_of(number), rng))
        began = now + timedelta(seconds=run) if first else now - timedelta(hours=reports - run) / 3
        runs.append(_save(folder, first + run, began, cases, rng))
    return History(runs, tests, name_of(max(flakes, key=flakes.__getitem__)))


def outage(folder: Path, tests: int, seed: int) -> History:
    """A green run, and then one in which every test fails, each with its own port and trace."""
    rng, now = random.Random(seed), datetime.now(UTC)
    refused = "java.net.ConnectException: Connection refused: db/10.0.0.{digit}:{port}"
    green = [_case(number, 0.01) for number in range(tests)]
    red = [_case(number, 0.01, *fill(refused, name_of(number), rng)) for number in range(tests)]
    runs = [_save(folder, 0, now - timedelta(hours=1), green, rng), _save(folder, 1, now, red, rng)]
    return History(runs, tests, name_of(0))


def _case(number: int, seconds: float, message: str = "", trace: str = "") -> str:
    owner, _, own = name_of(number).partition("::")
    body = message and f"<failure message={quoteattr(message)}>{escape(message + trace)}</failure>"
    return f'<testcase classname="{owner}" name="{own}" time="{seconds:.3f}">{body}</testcase>'


def _save(folder: Path, run: int, began: datetime, cases: list[str], rng: random.Random) -> Path:
    place = folder / f"{run:06}"
    place.mkdir(parents=True)
    (place / "junit.xml").write_text("\n".join(['<testsuite name="all">', *cases, "</testsuite>"]))
    details = {"run_id": str(run), "commit": rng.randbytes(20).hex(), "branch": "main"}
    (place / "run.json").write_text(json.dumps(details | {"timestamp": began.isoformat()}))
    return place


def job_log(path: Path, lines: int, seed: int) -> Path:
    """One line in 500 holds an address, and the job ends with a failed test."""
    rng = random.Random(seed)
    said = [
        rng.choice(_LOG_LINES).format(n=rng.randrange(9999), d=rng.randrange(1, 10))
        + f" for buyer{number}@corp.internal" * (number % 500 == 0)
        for number in range(lines)
    ]
    ending = "[ERROR] Tests run: 9, Failures: 1, Errors: 0 <<< FAILURE! - in org.example.CartTest"
    path.write_text("\n".join(["$ mvn verify", *said, ending, "[INFO] BUILD FAILURE\n"]))
    return path


def code(folder: Path, source: Path, copies: int, seed: int) -> Path:
    """Copies of some of this project's own files, with an LCOV report of random coverage."""
    for copy in range(copies):
        shutil.copytree(source, folder / f"tests{copy}", ignore=shutil.ignore_patterns("*.pyc"))
    rng, records = random.Random(seed), []
    for file in sorted(folder.rglob("*.py")):
        numbers = range(1, file.read_bytes().count(b"\n") + 1)
        hits = [f"DA:{number},{int(rng.random() < 0.8)}" for number in numbers]
        records += [f"SF:{file.relative_to(folder)}", *hits, "end_of_record"]
    (folder / "lcov.info").write_text("\n".join(records))
    return folder


def playwright_trace(path: Path, steps: int) -> Path:
    """Clicks on a page of 100 rows, of which the last times out."""
    rows = [["LI", {"id": f"row-{number}"}, f"Item {number}"] for number in range(100)]
    events: list[dict[str, object]] = [{"type": "context-options", "version": 8, "title": "pays"}]
    for step in range(steps):
        call, at = {"callId": f"call@{step}"}, 1000 * step
        failure = {"error": {"message": "Timeout 1000ms exceeded."}} if step == steps - 1 else {}
        page = {"frameId": "f", "frameUrl": "", "html": ["HTML", {}, ["BODY", {}, *rows]]}
        click = {"method": "click", "params": {"selector": f"#row-{step}x"}}
        events += [
            {"type": "before", **call, **click, "startTime": at + 1},
            {"type": "after", **call, "endTime": at + 1000, **failure},
            {"type": "frame-snapshot", "snapshot": call | page | {"timestamp": at + 1000}},
        ]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0-trace.trace", "\n".join(map(json.dumps, events)))
    return path


def incidents(data_dir: Path, count: int, seed: int) -> Path:
    """An index as a sync with Jira leaves it, with each incident about one of the flakes."""
    rng, issues = random.Random(seed), []
    for number in range(count):
        title, text = fill(rng.choice(FLAKES), name_of(number), rng)
        about = {"status": "Done", "is_open": False, "updated": "", "root_cause": ""}
        issues.append(Issue(id=number, key=f"OPS-{number}", title=title, text=text, **about))
    Index(Settings(data_dir=data_dir)).store(issues, 0, Progress(source="bench"), sweep=False)
    return data_dir


def passing_project(folder: Path, tests: int) -> Path:
    folder.mkdir()
    for file in range(max(tests // 50, 1)):
        bodies = (f"def test_{number}():\n    assert {number} >= 0\n" for number in range(50))
        (folder / f"test_{file}.py").write_text("\n".join(bodies))
    return folder
