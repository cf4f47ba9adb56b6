"""Finds the test runner in package.json's scripts, and makes it write a report."""

import re
from collections.abc import Container, Iterator
from typing import Any

from flakeproof_healer.environment.project import at
from flakeproof_healer.environment.recipe import REPORTS

_XML, _JSON, _TAP = (f"{REPORTS}/NUMBER.{ending}" for ending in ("xml", "json", "tap"))
_JEST = f"--ci --coverage=false --watchAll=false --json --outputFile={_JSON}"
# The package, how a script calls it, and the call with a report. `{}` is the script's arguments.
_RUNNERS = [
    ("vitest", r"vitest(?: run| watch)?", f"vitest run {{}} --reporter=junit --outputFile={_XML}"),
    ("jest", r"jest(?:\.js)?", f"jest {{}} {_JEST}"),
    ("react-scripts", r"react-scripts test", f"react-scripts test {{}} {_JEST}"),
    ("mocha", r"_?mocha", f"mocha {{}} --exit --reporter xunit --reporter-options output={_XML}"),
    ("ava", r"ava", f"ava {{}} --tap > {_TAP}"),
    ("tap", r"tap", f"tap {{}} --reporter=tap > {_TAP}"),
    ("tape", r"tape", f"tape {{}} > {_TAP}"),
    ("qunit", r"qunit", f"qunit {{}} > {_TAP}"),
    ("", r"node(?= (?:.* )?--test(?: |$))", f"node --test-reporter=tap {{}} > {_TAP}"),
    ("tsx", r"tsx(?= (?:.* )?--test(?: |$))", f"tsx --test-reporter=tap {{}} > {_TAP}"),
    (
        "@playwright/test",
        r"playwright test",
        f"PLAYWRIGHT_JUNIT_OUTPUT_NAME={_XML} playwright test {{}} --reporter=junit",
    ),
]
_CALL = re.compile(r"\b(?:npm|pnpm|yarn|node --run)(?: run(?:-script)?)?(?: -s| --silent)? (\S+)")
_SEVERAL = re.compile(r"\b(?:run-[sp]|npm-run-all) (.*)")
_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'[^']*+'|\\."""
_COMMAND = re.compile(rf"{_QUOTED}|[<>]&|[^&|;\n])++")
_WORD = rf"{_QUOTED}|\S)++"
_UNWANTED = re.compile(
    rf" (?:(?:--(?:test-)?reporters?(?:-destination|-options?)?|-R|--outputFile)[ =]{_WORD}"
    rf"|--coverage(?:{_WORD})?|--(?:watch\w*|bail|ui|headed|)(?!\S))"
)
_ONE_FILE = re.compile(r"(?<![*\w])[\w/-]{1,200}\.(test|spec)\b")
_MOST_CALLS = 5


def scripts_of(package: Any) -> Iterator[str]:
    """The simple commands that `npm test` comes down to."""
    scripts = at(package, dict, "scripts")
    seen: set[str] = set()

    def expand(name: str) -> Iterator[str]:
        if name in seen or len(seen) > 100:
            return
        seen.add(name)
        whole = f"{at(scripts, str, f'pre{name}')};{at(scripts, str, name)}"
        for command in _COMMAND.findall(whole):
            yield " ".join(command.split())
            for called in [*_CALL.findall(command), *" ".join(_SEVERAL.findall(command)).split()]:
                start, star, _ = called.strip("'\"").partition("*")
                for other in scripts:
                    if other.startswith(start) if star else other == start:
                        yield from expand(other)

    for name in ["test"] if "test" in scripts else [n for n in scripts if n.startswith("test")]:
        yield from expand(name)


def test_command(package: Any, dependencies: Container[str], manager: str) -> str:
    calls = list(dict.fromkeys(filter(None, map(_with_report, scripts_of(package)))))
    known = [template.format("") for name, _, template in _RUNNERS if name in dependencies]
    # A call that names one file, beside one that does not, only repeats it under other settings.
    broad = [call for call in calls if not _ONE_FILE.search(call)]
    chosen = broad or calls or known[:1] or [f"{manager} test > {_TAP}"]
    commands = [
        call.replace(f"{REPORTS}/NUMBER", f"{REPORTS}/{number}")
        for number, call in enumerate(chosen[:_MOST_CALLS], 1)
    ]
    return "; ".join(['export CI=true PATH="$PWD/node_modules/.bin:$PATH"', *commands])


def _with_report(command: str) -> str | None:
    for _, call, template in _RUNNERS:
        if found := re.search(rf"(?:^|[ /])(?:{call})(?= |$)", command):
            variables = re.findall(rf"(?<!\S)[A-Z_]+={_WORD}", command[: found.start()])
            arguments = _UNWANTED.sub("", command[found.end() :]).strip()
            return " ".join([*variables, template.format(arguments)])
    return None
