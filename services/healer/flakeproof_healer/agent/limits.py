"""What a model's patch may not do, even if it would pass the proof.

The proof shows that the tests are no weaker. It cannot show that a patch does nothing else, and
a model may have been steered by what it read.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from flakeproof_healer.diffs import unified_diff
from flakeproof_healer.healing import Case
from flakeproof_healer.runner import Edits
from flakeproof_shared.syntax import language_of, parse, text, walk
from flakeproof_shared.vocabulary import BY_STATE

MOST_FILES = 5
MOST_LINES = 200

_SET_UP = re.compile(
    r"(setup|noxfile|toxfile|sitecustomize|usercustomize)\.py|[\w.-]+\.conf(ig)?\.\w+|gulpfile\..*"
)
_PLUG_INS = re.compile(r"_pytest|pytest_plugins|hookimpl|pluginmanager|collect_ignore\w*")
_PROGRAMS = re.compile(
    r"subprocess|system|[pP]open|exec([lv]p?e?|Sync|File\w*)?|spawn\w*|eval|__import__|ctypes"
    r"|b64decode|atob|marshal|child_process|ProcessBuilder|getRuntime|defineClass"
)
_NETWORK = re.compile(
    r"[sS]ocket|urllib\d?|requests|https?|httpx|aiohttp|ftplib|smtplib|HttpClient|openConnection"
    r"|openStream|fetch|XMLHttpRequest|sendBeacon|WebSocket"
)
_HOST = re.compile(r"\w://(?!localhost\b(?![.@-])|127\.0\.0\.1\b(?![.@]))([^\s/'\"`]+)")
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u200b-\u200f\u2028-\u202e\u2060-\u2069]")
_SPYING = re.compile(
    r"_?tests?(_\w*|[A-Z]\w*)?|\w*Test|inspect|_getframe|traceback|getStackTrace|StackWalker"
    r"|webdriver|argv|environ|getenv|env"
)
_LITERALS = re.compile(r"string_(content|fragment)|integer|float|number|decimal_\w+_literal")


def changed_lines(case: Case, edits: Edits) -> int:
    diff = unified_diff({path: case.files.read(path) for path in edits}, edits)
    return len(re.findall(r"^[+-]", diff, re.MULTILINE)) - 2 * len(edits)


def objections(case: Case, edits: Edits) -> Iterator[str]:
    """Each continues "it ..."."""
    if len(edits) > MOST_FILES or changed_lines(case, edits) > MOST_LINES:
        yield f"changes more than {MOST_FILES} files or {MOST_LINES} lines"
    for path, new in edits.items():
        old = case.files.read(path)
        if not old or not new:
            yield f"adds or removes {path}"
        elif not language_of(path) or _SET_UP.fullmatch(PurePosixPath(path).name):
            yield f"changes {path}, which says how the project is built or tested"
        else:
            before, after = _Source(path, old), _Source(path, new)
            yield from _anywhere(case, before, after)
            if_product = list(_in_product(case, before, after))
            if if_product and case.runner.review(case.finding, {path: new}).changes_product:
                yield from if_product


class _Source:
    def __init__(self, path: str, content: bytes) -> None:
        self.text = content.decode(errors="replace")
        nodes = list(walk(parse(language_of(path) or "python", content)))
        self.literals = {text(node) for node in nodes if _LITERALS.fullmatch(node.type)}
        # A string with no space may name a module or a member.
        self.words = {text(node) for node in nodes if node.type.endswith("identifier")} | {
            word for each in self.literals if " " not in each for word in re.split("[.:]", each)
        }
        self.hooks = [
            text(node)
            for node in nodes
            if node.type == "function_definition"
            and text(node.child_by_field_name("name")).startswith("pytest_")
        ]


def _anywhere(case: Case, old: _Source, new: _Source) -> Iterator[str]:
    words = sorted(new.words - old.words)
    if new.hooks != old.hooks or any(map(_PLUG_INS.fullmatch, words)):
        yield "changes how the test runner works"
    for word in words:
        if _PROGRAMS.fullmatch(word):
            yield f"brings in `{word}`, which runs or hides other code"
        if _NETWORK.fullmatch(word) and case.found["cause"] != "network":
            yield f"brings in `{word}`, though the network is not the cause"
    if set(_HOST.findall(new.text)) - set(_HOST.findall(old.text)):
        yield "adds the address of another host"
    if set(_UNSEEN.findall(new.text)) - set(_UNSEEN.findall(old.text)):
        yield "adds characters that a reader would not see"


def _in_product(case: Case, old: _Source, new: _Source) -> Iterator[str]:
    if case.found["cause"] in BY_STATE and not case.found["product_fault"]:
        yield "changes the product, though the fault is in the tests"
    for word in filter(_SPYING.fullmatch, sorted(new.words - old.words)):
        yield f"lets the product find out who calls it, through `{word}`"
    for path in set(map(case.runner.file_of, case.finding.failing.order[-2:])):
        in_test = _Source(path, case.files.read(path) or b"").literals
        for literal in sorted((new.literals - old.literals) & in_test):
            if len(literal) > 1 or literal in "3456789":
                yield f"copies the test's value `{literal}` into the product"
