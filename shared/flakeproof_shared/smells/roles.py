"""Tells what a function is for: a `test`, a `suite`, a hook run around `each` test or `once`, a
`fixture` that tests ask for, or nothing in particular."""

import re

from flakeproof_shared.smells.nodes import arguments, field
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.syntax import text

HOOKS = ("each", "once", "fixture")

_MODIFIERS = (
    r"(\.(only|skip|todo|fixme|fails?|failing|concurrent|sequential|serial|parallel|"
    r"(each|for|skipIf|runIf)\(\)))*"
)
# Matched against the name of the JavaScript call that is given the function.
_CALLERS = {
    "test": re.compile(rf"([xf]?it|x?test|specify|t\.test|Deno\.test|QUnit\.test){_MODIFIERS}"),
    "suite": re.compile(rf"(test\.)?([xf]?describe|x?context|suite){_MODIFIERS}"),
    "each": re.compile(r"(\w+\.)?(beforeEach|afterEach)(\.always)?|setup|teardown"),
    "once": re.compile(r"(\w+\.)?(before|after)(All)?(\.always)?|suiteSetup|suiteTeardown"),
}
_ANNOTATIONS = {
    "test": re.compile(r"@([\w.]+\.)?(Test|(Parameterized|Repeated|Retrying)Test|Theory)\b"),
    "each": re.compile(r"@([\w.]+\.)?(Before|After)(Each|Method)?\b|autouse\s*=\s*True"),
    "once": re.compile(r"@([\w.]+\.)?(Before|After)(All|Class|Suite|Test)\b"),
    "fixture": re.compile(r"@([\w.]+\.)?(yield_)?fixture\b"),
}
_NAMES = {
    "each": re.compile(r"(async)?(setup|teardown)(_method|_function)?", re.I),
    "once": re.compile(r"(setup|teardown)_?(class|module)", re.I),
}


def header(part: Part) -> str:
    """A function's or class's text before its body, decorators and all."""
    body = part.node.child_by_field_name("body")
    return (part.whole.text or b"")[: body.start_byte - part.start if body else None].decode(
        errors="replace"
    )


def title(test: Part) -> str:
    if test.parent and test.parent.kind == "call":
        return "".join(map(text, arguments(test.parent.node)[:1]))
    return test.name


def parameters(function: Part | None) -> list[str]:
    listed = field(function.node, "parameters", "parameter") if function else None
    return re.findall(r"[\w$]+", text(listed))


def role_of(function: Part, language: str) -> str:
    parent = function.parent
    if language == "javascript":
        if not parent or parent.kind != "call":
            return ""
        role = next((role for role, call in _CALLERS.items() if call.fullmatch(parent.name)), "")
        given = arguments(parent.node) if role else []
        # `test.skip(() => ...)` states a condition, and `test(fn)` is seldom a test.
        return role if function.node in given[role == "test" :] else ""
    if function.function or not function.name:
        return ""
    head = header(function)
    for role, annotation in _ANNOTATIONS.items():
        if annotation.search(head):
            return role
    for role, name in _NAMES.items():
        if name.fullmatch(function.name):
            return role
    owner = header(parent) if parent and parent.kind == "class" else None
    if language == "python":
        collected = owner is None or re.search(r"Test|Case\b|Mixin", owner)
        return "test" if collected and function.name.startswith("test") else ""
    if not owner or not re.search(r"\bpublic\s+void\b", head):
        return ""
    junit_3 = function.name.startswith("test") and re.search(r"extends\s+\S*TestCase", owner)
    return "test" if junit_3 or _ANNOTATIONS["test"].search(owner) else ""
