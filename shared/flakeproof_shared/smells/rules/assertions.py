"""Tests that check nothing."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_assertion
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.roles import header, parameters, title
from flakeproof_shared.syntax import text

_MAY_CHECK = re.compile(
    r"(?i:assert|expect(?!ed)|verif|should|check(?!out|box|point)|ensure|validate|compare|confirm|snapshot|approv|"
    r"benchmark|raises|throws|skip|xfail|wait_?(for(?!_?timeout)|until))|"
    r"\b(until\w*|await\w*|raise_for_status|fnmatch_lines|doctest|cy\.(.*\.)?contains)\b|"
    r"(^|\.)_?(test|do_?[tT]est|run_?[tT]est)[\w]*$|(^|\.)find(All)?By[A-Z]"
)
_PROPERTY_CHECK = re.compile(
    rb"\.should\b|\.wait\(\[?.@|@ts-expect-error|\bExpect<|\bsatisfies\b|::(assert|verify|check)|"
    rb"(simplefilter|filterwarnings)\(\s*.error"
)
_NOT_RUN_OR_EXPECTS = re.compile(
    r"@(.*\.)?(skip\b(?!if)|xfail|expectedFailure|raises|abstractmethod|\w*compare|"
    r"Disabled\b|Ignore|Override|Expected)|\b(expected\w*|timeout)\s*=|enabled\s*=\s*false|@Timeout"
)
_NOT_RUN = re.compile(r"^x|\.(skip|todo|fixme|fails?|failing)\b")
_ONLY_MUST_RUN = re.compile(
    r"(?i)smoke|contextLoads|(not?|n.?t|never|without)[\W_]*(be[\W_]*|an?[\W_]+)?"
    r"(throw|rais|fail|crash|error|exception|blow|hang|leak|break|npe|deadlock)"
)
_TEST_SUPPORT = re.compile(
    r"(?i)(^|[./_@-])(tests?|testing|conftest|helpers?|\w*utils?|support|common|fixtures?|shared|"
    r"pages?|page-?objects?|po|steps)([./_-]|$)"
)
_HELPER_OBJECT = re.compile(rb"= (new )?[A-Z]\w*(Page|Test|Tester|Helper|Steps)\(")
_FRAMEWORKS = re.compile(r"(@playwright|@testing-library|node:|org\.(junit|mockito|testng)|django)")
_JAVA_LIBRARY = re.compile(r"mock|spy|when|given|do(Return|Nothing|Answer)|any\w*|eq|asList")
_CALLBACKS = {"done", "cb", "callback", "next", "fn", "end", "finish"}
_CYPRESS_ACTIONS = {"visit", "get", "wait", "log", "reload", "viewport", "intercept", "go"}


def unchecked_tests(outline: Outline) -> Iterator[Node]:
    checking = _checking_functions(outline)
    for test in outline.tests:
        if test not in checking and not _is_excused(test, outline):
            call = test.parent if outline.language == "javascript" else None
            yield call.node if call else nodes.field(test.node, "name") or test.node


def _checking_functions(outline: Outline) -> set[Part]:
    """Those that check something, or that name a function of the file which does."""
    checking: set[Part] = set()
    plain = {part.function: part for part in outline.parts if is_assertion(part, outline)}
    helpers = {
        part.method for part in outline.of("assignment") if outline.says(part, _HELPER_OBJECT)
    }
    others = (part for part in outline.parts if part.function not in plain)
    waiting = list(plain.values()) + [
        part
        for part in others
        if _may_check(part, outline) or (part.kind == "call" and part.root in helpers)
    ]
    named = set()
    while waiting:
        function = waiting.pop().function
        while function and function not in checking:
            checking.add(function)
            if function.name not in named:
                named.add(function.name)
                waiting += outline.calls.get(function.name, [])
            function = function.function
    passed_on = {
        test
        for test in outline.tests
        if test not in checking and named & set(map(text, nodes.variables(test.node))) - {test.name}
    }
    return checking | passed_on


def _may_check(part: Part, outline: Outline) -> bool:
    if part.kind != "call":
        return part.kind in ("assert", "raise")
    if any(part.within("annotation")):
        return False
    if outline.helpers(part):
        return False
    return bool(_MAY_CHECK.search(part.name)) or _is_unseen_helper(part, outline)


def _is_unseen_helper(call: Part, outline: Outline) -> bool:
    """Test code that lives in another file, and so may hold the assertions."""
    if re.fullmatch(r"(self|cls|this|super(\(\))?)\.\w+", call.name):
        return True
    if call.root == "cy":
        return call.name.split(".")[1:2] != [] and (
            call.name.split(".")[1].removesuffix("()") not in _CYPRESS_ACTIONS
        )
    if re.search(r"(?i)(\wpage|helper|tester|harness|steps)s?$", call.root):
        return not call.name.startswith("new ")
    if re.match(r"get(All)?By(Text|Role|Label|TestId|Title|Alt|Display|Placeholder)", call.method):
        return call.statement() is call
    origin = outline.imports.get(call.root)
    if origin is None and outline.language == "java":
        inherited = call.name == call.root and not _JAVA_LIBRARY.fullmatch(call.name)
        return inherited or bool(re.search(r"Test|Util", call.root))
    if origin is None:
        return call.name == call.root and call.root in parameters(call.function)
    if _FRAMEWORKS.match(origin) or origin.startswith("java."):
        return False
    sibling = outline.language == "python" and re.match(r"\.\w", origin)
    return bool(sibling or _TEST_SUPPORT.search(origin) or "Test" in origin)


def _is_excused(test: Part, outline: Outline) -> bool:
    if (
        test.node.has_error
        or not nodes.field(test.node, "body")
        or _ONLY_MUST_RUN.search(title(test))
    ):
        return True
    if outline.says(test, _PROPERTY_CHECK):
        return True
    inner = outline.inside(test)
    if any(part.kind == "comment" and _ONLY_MUST_RUN.search(text(part.node)) for part in inner):
        return True
    for part in (test, *test.outwards()):
        if part.kind == "call" and _NOT_RUN.search(part.name):
            return True
        if part.kind in ("function", "class") and _NOT_RUN_OR_EXPECTS.search(header(part)):
            return True
    if any(part.test is not test for part in inner):
        return True  # it only groups subtests
    body = nodes.field(test.node, "body")
    if outline.language == "javascript" and body:
        # To call `done` only when an event comes is to check that it comes.
        done = set(parameters(test)) & _CALLBACKS
        direct = sum(part.name in done and part.function is test for part in inner)
        if sum(text(name) in done for name in nodes.variables(body)) > direct:
            return True
    return any(part.name == "new Promise" and "setTimeout" not in text(part.node) for part in inner)
