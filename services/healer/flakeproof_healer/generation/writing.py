"""Asks a model to draft tests, and keeps only what has the shape of a test."""

import ast
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from flakeproof_healer.generation.target import Draft, Target, Unfit
from flakeproof_healer.python.assertions import parse
from flakeproof_shared.messages.base import Record
from flakeproof_shared.model import NoAnswer
from flakeproof_shared.redaction import PLACEHOLDER, Redacted, Redactor

if TYPE_CHECKING:
    from flakeproof_shared.model.client import Job

_MOST_TESTS = 12
_WHOLE_FILE_BYTES = 40_000
_INSTRUCTIONS = """\
You write pytest tests for the lines of one Python function that no test runs yet.

The user's message is a JSON object: the module's name and source, the function, and the text of \
its untested lines. Answer with a test file of up to 12 tests. It may hold only imports and plain \
`def test_...` functions, each of which stands alone. pytest's own fixtures are there to use.

A test is kept only if it passes, runs an untested line that the tests before it do not, and \
fails when the function returns a wrong value. It must also pass in any order, twice in a row, at \
any date, in any time zone and with any seed, and it has no network. So assert exact results, do \
not sleep, and leave nothing changed. Never write a placeholder."""


class _Request(Record):
    module: str
    function: str
    untested_lines: list[str]
    source: str


class TestFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    code: str = Field(max_length=50_000)


def by_model(target: Target, job: "Job", redactor: Redactor) -> Draft:
    text = target.source.decode(errors="replace")
    # Redacted whole, as a line or a function on its own may hide what a value is.
    rows = [row.strip() for row in text.split("\n")]
    (clean,) = redactor.redact([text])
    if len(target.source) > _WHOLE_FILE_BYTES:
        clean = _around(clean, rows[target.node.lineno - 1])
    lines = [rows[n - 1] for n in target.gap.lines if n <= len(rows) and rows[n - 1] in clean]
    request = _Request(
        module=target.module, function=target.gap.function, untested_lines=lines[:200], source=clean
    )
    try:
        code = job.ask(_INSTRUCTIONS, TestFile, Redacted(request, redactor), seconds=180).code
        tree = parse(code)
    except NoAnswer as error:
        raise Unfit(str(error)) from None
    except (SyntaxError, ValueError, RecursionError):
        raise Unfit("the model's tests are not Python") from None
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    # Written anew from the tree, so that what is reviewed is just what ran.
    tests = {
        node.name: ast.unparse(node)
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    }
    draft = Draft(target, "model", imports, dict(list(tests.items())[:_MOST_TESTS]))
    for name in [name for name, source in draft.tests.items() if PLACEHOLDER.search(source)]:
        draft.drop(name, "it holds a placeholder for a redacted value")
    if not tests:
        raise Unfit("the model wrote no test function")
    return draft


def _around(source: str, first_line: str) -> str:
    """The top of a long file, with its imports, and the part with the function."""
    quarter = _WHOLE_FILE_BYTES // 4
    top = source[:quarter].rpartition("\n")[0]
    start = source.rfind("\n", 0, max(len(top), source.find(first_line) - quarter) + 1)
    return "\n...".join([top, source[start : start + 3 * quarter].rpartition("\n")[0]])
