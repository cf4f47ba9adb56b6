"""What the JVM reports. It ran beside the project's code, so every field is checked."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from flakeproof_healer.python.results import parse
from flakeproof_healer.runner import Outcome

Line = Annotated[str, Field(pattern=r"^[^\r\n]*$", max_length=2000)]
ClassName = Annotated[str, Field(pattern=r"^[\w$.\-]+$", max_length=1000)]
Places = Annotated[
    list[tuple[str, int]],
    BeforeValidator(lambda lines: re.findall(r"^([\w$.]+) (\d+)$", str(lines), re.M)),
]
"""Classes and lines, the innermost first."""
_WORST_FIRST = ["failed", "passed", "skipped"]
_JVM_STATE = {
    "locale": "the default Locale",
    "zone": "the default TimeZone",
    "security": "the security manager",
    "loader": "the context class loader",
}


class Build(BaseModel):
    java: int
    frameworks: list[Literal["JUnit4", "JUnit5"]]
    classes: list[ClassName]
    jars: list[str]
    roots: dict[str, Literal["main", "test"]]
    has_nondex: bool
    forks_each_class: bool
    takes_run_order: bool


class Listed(BaseModel):
    test: Annotated[str, Field(pattern=r"^[\w$.]+#[^\t\r\n]*$")]
    framework: Literal["JUnit4", "JUnit5"]
    via: str = ""
    """The class or the suite that Surefire finds."""
    alias: str
    """As reports name it. A final `[` stands for the number of any invocation."""


class Result(BaseModel):
    step: int = 0
    outcome: Outcome = "failed"
    message: str = ""
    places: Places = []
    milliseconds: int = 0

    def is_like(self, other: "Result") -> bool:
        """The same kind of error, at the same place."""
        a, b = ((r.outcome, r.message.partition(":")[0], r.places[:1]) for r in (self, other))
        return a == b


class Change(BaseModel):
    kind: Literal[
        "field", "map", "collection", "array", "text", "box", "local",
        "jvm", "property", "file", "initialiser", "variable", "mock",
    ]  # fmt: skip
    name: Line
    """For what a static field leads to: `a.Owner#field.inner[key]`."""
    was: Annotated[str, Field(pattern=r"^(|null|empty|true|false|-?\d+L?)$")] = ""
    sites: list[list[tuple[str, int]]] = []
    """The test code's stack at each statement that changed it."""

    @property
    def id(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def owner(self) -> str | None:
        others = ("jvm", "property", "file", "initialiser", "variable", "mock")
        return None if self.kind in others else self.name.partition("#")[0]

    @property
    def steps(self) -> list[str]:
        """Names of fields, and keys in their brackets."""
        return re.findall(r"\[[^\]]*\]|[\w$]+", self.name.partition("#")[2])

    def __str__(self) -> str:
        return {
            "jvm": _JVM_STATE.get(self.name, f"System.{self.name}"),
            "property": f"the system property {self.name}",
            "variable": f"the environment variable {self.name}",
            "mock": f"a mock of {self.name} that is never closed",
            "file": "the file " + re.sub(r"^(\.\./)+tmp/", "$TMPDIR/", self.name),
            "initialiser": f"the state that the static initialiser of {self.name} captures",
        }.get(self.kind, self.name.replace("#", ".", 1))


class Traced(BaseModel):
    traced: str
    places: Places


@dataclass
class Answer:
    """What is keyed by a number is keyed by a test's place in the order."""

    results: dict[int, Result] = field(default_factory=dict)
    counts: dict[int, Counter[int]] = field(default_factory=dict)
    """How often each mark was passed. Under -1 are those outside any test."""
    events: list[dict[str, Any]] = field(default_factory=list)
    last: Result = field(default_factory=Result)
    """It has failed if it did not run."""
    stuck: int | None = None
    hung: bool = False
    uncompiled: str = ""

    def having(self, key: str) -> list[dict[str, Any]]:
        return [event for event in self.events if key in event]

    def add(self, part: "Answer", first: int) -> None:
        """`part` is one JVM's, whose first test has this place in the whole order."""
        self.events += part.events
        self.uncompiled = part.uncompiled
        started = first
        for event in part.events:
            if "started" in event:
                started = first + parse(Result, {"step": event["started"]}).step
            elif "step" in event:
                new = parse(Result, event)
                # One result for all the invocations of a test that has parameters.
                both = [self.results.get(first + new.step, new), new]
                worst = min(both, key=lambda result: _WORST_FIRST.index(result.outcome))
                self.results[first + new.step] = worst
            elif "counts" in event:
                step = parse(Result, {"step": event.get("during")}).step
                counts = self.counts.setdefault(step if step < 0 else first + step, Counter())
                for mark, times in re.findall(r"(\d{1,9})=(\d{1,10})", str(event["counts"])):
                    counts[int(mark)] += int(times)
            elif "ended" in event or "trouble" in event:
                self.stuck, self.hung = started, event.get("ended") == "hung"
                self.results[started] = Result(message="the JVM ended or hung while it ran")
