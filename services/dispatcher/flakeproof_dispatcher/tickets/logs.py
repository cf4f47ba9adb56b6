"""A ticket for a failed job, from what triage made of its log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from flakeproof_dispatcher.tickets.failures import expectation
from flakeproof_dispatcher.tickets.ticket import Severity, Ticket, some

_CITED = re.compile(r"(.*?) \(line (\d+)\): (.*)", re.DOTALL)
_DRESSING = re.compile(r"^(?:\d+: )?(?:##\[error\]|\[ERROR\]|E {2,}|[>\s\u2502])*")
_ANNOUNCES = re.compile(r":\s*$|^--- FAIL: ")
_ENDS = re.compile(r"(?i)exit(?:ed with)? (?:code|status):? \d+\W*$")
_ERROR = re.compile(
    r"(?:Error|Exception)(?::\s+\S| at )|\bpanic: |\bexpect\(\w+\)\."
    r"|^\d+: E {2,}\S|_test\.go:\d+: \S"
)
_FAILED_TEST = re.compile(
    r"""^[ \t]{0,20}(?:
        ---\ FAIL:\ (\S+) | (?:FAILED|ERROR)\ (\S+::[^\s\[]+(?:\[.*?\](?=\ -\ |$))?)
      | (\S+\ >\ .{1,200}?)\ FAILED$ | (?:FAIL|ERROR):\ (\w+\ \([\w.]+\))
      | \[ERROR\]\ +(?!Tests\ run)(\S+)\ .{0,100}<<<\ (?:FAILURE|ERROR)!
      | test\ (\S+)\ \.\.\.\ FAILED | \u25cf\ (.{1,200}\ \u203a\ .{1,200})$ | rspec\ (\S+:\d+)\ \#
    )""",
    re.VERBOSE | re.MULTILINE,
)
_FOLDERS = re.compile(r"(?<![\w:/])(?:/[\w.@-]+){3,}/")
_STEP = re.compile(r"(?:##\[group\]Run |\$ |\+ )(\S.*)")
_COMMIT = re.compile(
    r"(?:log -1 --format=\S+\n'?|Checking out (?:Revision )?|HEAD is now at )([0-9a-f]{7,40})\b"
)
_PLATFORM = re.compile(
    r"^(?:(?:Image|Environment): (?=ubuntu|windows|macos)|Using Docker executor with image "
    r"|Building (?:remotely )?on |platform (?=\w+ -- ))(\S+(?: -- Python [\d.]+)?)",
    re.MULTILINE,
)
_SEVERITIES: dict[str, tuple[Severity, str]] = {
    "defect": ("high", "the job fails until something is changed"),
    "environment": ("medium", "the cause is outside the repository, and a rerun can pass"),
    "unknown": ("medium", "the job failed, and the log does not settle why"),
}


class Finding(Protocol):
    @property
    def verdict(self) -> str: ...
    @property
    def category(self) -> str: ...
    @property
    def evidence(self) -> Sequence[str]: ...
    @property
    def excerpt(self) -> str: ...
    @property
    def next_action(self) -> str: ...


@dataclass(frozen=True)
class Job:
    name: str = ""
    commit: str = ""
    command: str = ""
    platform: list[str] = field(default_factory=list)
    failed_tests: list[str] = field(default_factory=list)


def job_in(log: str, finding: Finding) -> Job:
    """`log` is as triage read it. What is taken from it is raw, and is never cut short."""
    cited = next(filter(None, map(_CITED.fullmatch, finding.evidence)), None)
    lines = re.split(r"(?<!\r)\n", log)[: int(cited[2]) + 1 if cited else None]
    return Job(
        commit=next(iter(_COMMIT.findall(log)), ""),
        command=_last_command(lines),
        platform=list(dict.fromkeys(_PLATFORM.findall(log)))[:3],
        failed_tests=list(dict.fromkeys(map("".join, _FAILED_TEST.findall(log)))),
    )


def _last_command(lines: list[str]) -> str:
    steps = [(at, found) for at, line in enumerate(lines) if (found := _STEP.match(line))]
    # On GitHub, a line that begins like a prompt is output within a step.
    on_github = [step for step in steps if step[1][0].startswith("##")]
    if not steps:
        return ""
    at, found = (on_github or steps)[-1]
    command, (second, third, *_) = found[1].strip(), [*lines[at + 1 : at + 3], "", ""]
    if on_github and second.startswith(("with:", "env:", "##[endgroup]")):
        return f"the action {command}"
    if on_github and second.strip() == command and not third.startswith(("shell:", "##[")):
        return f"the step whose script begins with: {command}"
    return "" if command.startswith(("cat ", "echo ")) else command


def _telling(quoted: str, excerpt: list[str]) -> str:
    """A line that only announces an error, or only ends the job, gives way to its neighbour."""
    if quoted not in excerpt:
        return quoted
    at = excerpt.index(quoted)
    if _ANNOUNCES.search(quoted):
        return next(filter(_says_something, excerpt[at + 1 :]), quoted)
    if _ENDS.search(quoted):
        return next(filter(_says_something, reversed(excerpt[:at])), quoted)
    return quoted


def _says_something(line: str) -> bool:
    is_frame = _ANNOUNCES.search(line) or _ENDS.search(line) or line.startswith("##[")
    return len(re.findall(r"[^\W\d_]{2,}", line)) > 2 and not is_frame


def of_log(finding: Finding, job: Job) -> Ticket:
    """The finding is redacted already, since pieces of it lose the words that mark a secret."""
    cited = next(filter(None, map(_CITED.fullmatch, finding.evidence)), None)
    lines = [_DRESSING.sub("", line) for line in finding.excerpt.split("\n")]
    quoted = _telling(_DRESSING.sub("", cited[3]), lines) if cited else ""
    reason = cited[1] if cited and cited[0] == finding.evidence[0] else "The job failed"
    errors = filter(_ERROR.search, finding.excerpt.split("\n"))
    error, tests = _DRESSING.sub("", next(errors, "")), job.failed_tests
    title = f"{reason}: {quoted}".removesuffix(": ")
    if reason != "The job failed" and len(title) > 150:
        title = f"{reason}: {quoted.rpartition(': ')[2]}"  # The innermost cause comes last.
    if tests and finding.verdict != "environment":
        title = f"{tests[0]} and {len(tests) - 1} more fail" if tests[1:] else f"{tests[0]} fails"
        error = error or quoted
        error = error.partition(" - ")[2] if tests[0] in error else error
        title, quoted = f"{title}: {error}".removesuffix(": "), error or quoted
    to_run = job.command or (f"the job {job.name}" if job.name else "".join(tests[:1]))
    severity, why = _SEVERITIES[finding.verdict]
    is_outside = finding.verdict == "environment"
    return Ticket(
        title=_FOLDERS.sub("", title),
        summary=f"{reason}{f' in {job.name}' * bool(job.name)}. "
        f"The verdict is {finding.verdict} ({finding.category}). {finding.next_action}",
        steps=[f"Check out commit {job.commit}"] * bool(job.commit)
        + [f"Run {to_run}"] * bool(to_run),
        expected=expectation(finding.excerpt, "The tests pass." if tests else "The job succeeds."),
        actual=quoted,
        excerpt=finding.excerpt,
        severity=severity,
        severity_reason=why,
        environment=job.platform,
        evidence=[*finding.evidence, *some([f"Fails: {name}" for name in tests], 20)],
        missing=[
            *["The error: the log says only that it failed"] * bool(_ENDS.search(quoted)),
            *["The commit that was tested"] * (not job.commit),
            *["The command that failed"] * (not job.command and not job.name),
            *["The platform on which it ran"] * (not job.platform and not job.name),
            "Whether a rerun passes" if is_outside else "The last commit at which it passed",
        ],
    )
