"""Answers what the API asks."""

import io
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from flakeproof_advisor.gaps import find_gaps
from flakeproof_advisor.gaps.coverage import read_coverage
from flakeproof_advisor.gaps.diff import changed_lines
from flakeproof_advisor.history import History
from flakeproof_advisor.selection import GONE, choose, rank
from flakeproof_advisor.selection.arguments import arguments_for
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.advice import AdviceGiven, AdviceRequested, Question, Smell
from flakeproof_shared.messages.base import Record
from flakeproof_shared.redaction import Redactor
from flakeproof_shared.smells import find_smells

R = TypeVar("R", bound=Record)

# Placeholders may lengthen a message, and a plain NATS server takes 1 MiB.
_MOST_BYTES = 400_000
_MOST_SOURCE_CHARS = 5_000_000


def answer(asked: AdviceRequested, history: Callable[[], History], gate: Redactor) -> AdviceGiven:
    try:
        if sum(map(len, asked.files.values())) > _MOST_SOURCE_CHARS:
            raise BadInput(f"`files` is larger than the limit of {_MOST_SOURCE_CHARS:,} characters")
        if asked.question == "selection":
            found = _selection(asked, history(), gate)
        else:
            found = _smells(asked) if asked.question == "smells" else _gaps(asked)
    except BadInput as error:
        found = {"error": str(error)}
    request = asked.model_dump(include={"repo", "question", "request_id"})
    return AdviceGiven(**request, **found)


def fitted(key: str, findings: Sequence[R]) -> dict[str, Any]:
    """The first findings, as many as one message holds."""
    room = _MOST_BYTES
    for count, finding in enumerate(findings):
        if (room := room - len(finding.as_bytes())) < 0:
            return {key: findings[:count], "left_out": len(findings) - count}
    return {key: findings}


def _selection(asked: Question, history: History, gate: Redactor) -> dict[str, Any]:
    if not history.ids:
        raise BadInput("no run of this repository has been stored")
    changed = gate.redact(asked.changed_files)  # As those in the history were.
    tests = choose(rank(history, changed), asked.top, asked.budget_seconds)
    if not asked.runner:
        return fitted("tests", tests)
    names = [test.name for test in tests if GONE not in test.reasons]
    arguments = arguments_for(asked.runner, names, changed)
    if len("".join(arguments).encode()) > _MOST_BYTES:
        raise BadInput("the arguments are too long for one message; give `top` or a budget")
    return {**fitted("tests", tests), "arguments": arguments}


def _smells(asked: Question) -> dict[str, Any]:
    if not asked.files:
        raise BadInput("`files` holds no test file")
    smells = [
        Smell(**found._asdict())
        for path, source in sorted(asked.files.items())
        for found in find_smells(path, source.encode())
    ]
    return fitted("smells", smells[: asked.top])


def _gaps(asked: Question) -> dict[str, Any]:
    try:
        coverage = read_coverage(io.BytesIO(asked.coverage.encode()))
    except BadInput as error:
        raise BadInput(f"`coverage`: {error}") from None
    sources = {path: source.encode() for path, source in asked.files.items()}
    gaps = find_gaps(coverage, changed_lines(asked.diff), sources, sources.get)
    return fitted("gaps", gaps[: asked.top])
