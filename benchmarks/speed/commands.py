"""Every command, on a small and a large input."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.speed import inputs
from benchmarks.speed.inputs import ROOT, History
from benchmarks.speed.server import Server
from benchmarks.speed.timing import FLAKEPROOF, Timing, table, tell, timed
from flakeproof.main import COMMANDS

Rows = dict[str, list[Timing]]

# Each is filled in with the small inputs, and then with the large ones.
_ALONE = [
    "scan --backtest {history}",
    "explain {flaky} {history}",
    "select {history}",
    "slowdowns {history}",
    "dependencies {history}",
    "validate {report}",
    "triage {log}",
    "bug-report {log}",
    "redact {log}",
    "check-pii {log}",
    "smells {code}",
    "gaps {code}/lcov.info --repo {code}",
    "trace {trace}",
    "incidents search timeout --data-dir {incidents}",
]
_WITH_THE_SERVER = [
    "show runs --repo {repo}",
    "show test {flaky} --repo {repo}",
    "search timeoutexception --repo {repo}",
    "quarantine list --repo {repo}",
    "review list --repo {repo}",
    "upload {run} --repo {repo}-uploads",
]
_OF_ONE_SIZE = [
    "feedback fixed {flaky} --commit abc1234 --repo {repo}",
    *("token list", "dead-letters list", "repairs", "spend"),
    *("doctor", "mcp --repo {repo}", "secrets {secrets}"),
]
_VICTIM = "tests/test_money.py::test_prices_are_in_dollars"
_FINDS_FAULT = ("check-pii", "doctor")


def alone(folder: Path, histories: list[History], outage: History, size: int, seed: int) -> Rows:
    """`size` is how many times larger the second log, trace and code are than the first."""
    rows: Rows = {}
    reports = histories[0].runs[0], outage.runs[1]
    for history, report, times in zip(histories, reports, (1, size), strict=True):
        source = ROOT / "tests/scorer" if times == 1 else ROOT / "tests"
        given = {
            "history": history.folder,
            "flaky": history.flaky,
            "report": report / "junit.xml",
            "log": inputs.job_log(folder / f"{times}.log", 200 * times, seed),
            "code": inputs.code(folder / f"code{times}", source, times // 200 or 1, seed),
            "trace": inputs.playwright_trace(folder / f"{times}.zip", 5 * times),
            "incidents": inputs.incidents(folder / f"incidents{times}", 10 * times, seed),
        }
        _time(rows, _ALONE, given)
    return rows


def with_the_server(folder: Path, server: Server, repos: dict[str, History]) -> Rows:
    os.environ["FLAKEPROOF_DATA_DIR"] = str(server.data_dir)
    rows: Rows = {}
    for (repo, history), tests in zip(repos.items(), (50, 2000), strict=True):
        given = {"repo": repo, "flaky": history.flaky, "run": history.runs[0]}
        _time(rows, _WITH_THE_SERVER, given)
        project = inputs.passing_project(folder / f"project{tests}", tests)
        pytest = [sys.executable, "-m", "pytest", "-q", "--junitxml=junit.xml"]
        wrapped = [FLAKEPROOF, "run", "--repo", "jobs", "--report", "junit.xml", "--", *pytest]
        for name, words in {"run -- pytest": wrapped, "pytest": pytest}.items():
            rows.setdefault(name, []).append(timed(*words, tries=2, cwd=project))
    _time(rows, _OF_ONE_SIZE, given | {"secrets": folder / "secrets"})
    first_line = '"$0" watch --replay --kind all --json | head -n 1'
    rows["watch --replay"] = [timed("/bin/sh", "-c", first_line, FLAKEPROOF)]
    return rows


def after_the_server(data_dir: Path) -> Rows:
    return {"restored": [timed(FLAKEPROOF, "restored", "--data-dir", data_dir)]}


def of_checkouts(folder: Path) -> Rows:
    """On the demo's project. docs/repair-benchmark.md and docs/environments.md have real ones."""
    project = shutil.copytree(ROOT / "cli/flakeproof/demo/project", folder / "shop")
    git = ["git", "-C", project, "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for step in ("init -q", "add .", "commit -qm Begin --no-gpg-sign"):
        subprocess.run([*git, *step.split()], check=True)
    log, patch = folder / "failed.log", folder / "fix.diff"
    log.write_text(f"$ pytest\nFAILED {_VICTIM} - AssertionError\n")
    given = {"test": _VICTIM, "repo": project, "python": sys.executable, "patch": patch, "log": log}
    where = "--repo {repo} --sandbox local --python {python}"
    rows: Rows = {}
    steps = ("diagnose {test}", "stabilize {log}", "heal {test} --apply")
    _time(rows, [f"{step} {where}" for step in steps], given)
    patch.write_bytes(subprocess.check_output([*git, "diff"]))
    subprocess.run([*git, "checkout", "-q", "."], check=True)
    _time(rows, [f"verify {{patch}} {{test}} {where}", "demo --sandbox local"], given)
    lcov = folder / "shop.info"
    lcov.write_text("SF:shop/orders.py\nDA:5,1\nDA:6,0\nDA:7,0\nend_of_record\n")
    _time(rows, [f"generate {{lcov}} {where}"], given | {"lcov": lcov})
    if image := os.environ.get("FLAKEPROOF_TEST_IMAGE"):
        _time(rows, ["env build {repo} --base-image {image}"], given | {"image": image})
    return rows


def described(rows: Rows) -> str:
    named = {name.split()[0] for name in rows} | {"up", "serve"}
    left = ", ".join(f"`{name}`" for name in COMMANDS if name not in named)
    shown = [[f"`{name}`", *timings, ""][:3] for name, timings in rows.items()]
    title = "Commands: wall time, CPU time and peak memory"
    return f"{table(title, ['Command', 'Small', 'Large'], shown)}\nNot timed: {left}.\n"


def _time(rows: Rows, commands: list[str], given: dict[str, object]) -> None:
    for command in commands:
        name = command.partition(" {")[0].partition(" --repo")[0].partition(" --data-dir")[0]
        words = [word.format_map(given) for word in command.split()]
        timing = timed(FLAKEPROOF, *words, worst_code=int(name in _FINDS_FAULT))
        rows.setdefault(name, []).append(timing)
        tell(f"{name}: {timing}")
