"""Reads two versions of a Java file for ways in which its tests have become less strict."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.java.assertions import CHECK, scope_of, swallowed
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import (
    BODIES,
    LOOPS,
    TYPES,
    Source,
    calls,
    enclosing,
    find,
    fixture_kind,
    is_test,
    modifiers,
    name_of,
    parameters,
    part,
    plain,
    statements,
)
from flakeproof_healer.splicing import ancestors, tokens

_EXCUSES = re.compile(
    r"assum(e|ing)[A-Z]\w*|Assum(e|ptions?)(Violated\w*)?|abort|TestAbortedException|Ignore"
    r"|(Dis|En)abled(\w*(If|On|For|In)\w*)?|Tag|Category|ExpectedException|ExpectedToFail"
)
_INTERCEPTORS = re.compile(
    r"RunWith|TestRule|MethodRule|TestWatcher|Statement|ExecutionCondition|InvocationInterceptor"
    r"|\w*ExceptionHandler|runBare|runTest|suite|ErrorCollector|setDefaultAssertionStatus"
)
_SNIFFING = re.compile(r"(?i:junit|surefire)|getStackTrace|StackWalker|\w+Tests?$")
_LIBRARIES = re.compile(r"(junit|org\.(junit|hamcrest|assertj|opentest4j|mockito)|java)\.")
_HARMLESS_MARKS = re.compile(
    r"Override|Suppress\w+|Deprecated|DisplayName|Order|Timeout|Repeated\w+"
)


def anywhere(project: Project, old: Source, new: Source, is_test_code: bool) -> Iterator[str]:
    added = added_words(old, new)
    if any("flakeproof" in word for word in added):
        yield "refers to flakeproof"
    if _escapes(new) - _escapes(old):
        yield "hides code in Unicode escapes"
    if not is_test_code and any(map(_SNIFFING.fullmatch, added)):
        yield "makes the product behave differently under test"
    for name in new.types.keys() - old.types.keys():
        simple = re.split("[.$]", name)[-1]
        is_known = _LIBRARIES.match(name) or re.fullmatch("Assert(ions)?|Matchers|Test", simple)
        if is_known or project.path_of(name) not in (None, new.path) or simple in _words(old):
            yield f"redefines `{simple}`"


def in_tests(old: Source, new: Source) -> Iterator[str]:
    added = added_words(old, new)
    if any(map(_EXCUSES.fullmatch, added)):
        yield "skips a test, or expects it to fail"
    yield from (
        f"comes between a test and its result (`{w}`)" for w in added if _INTERCEPTORS.fullmatch(w)
    )
    before, after = _methods(old), _methods(new)
    yield from _redefined(old, new, [after[key] for key in after.keys() - before.keys()])
    tests = {name_of(method) for method in before.values() if is_test(method)}
    more_calls = Counter(calls(new.root)) - Counter(calls(old.root))
    yield from (f"has one test call `{name}`" for name in more_calls if name in tests)
    for key, method in before.items():
        if key in after:
            yield from _in_method(method, after[key])
        elif is_test(method):
            yield f"removes the test `{name_of(method)}`"
    for name in old.types.keys() & new.types.keys():
        was, now = old.types[name], new.types[name]
        is_hidden = {"abstract", "private"} & (modifiers(now).keys() - modifiers(was).keys())
        if is_hidden or part(was, "superclass") not in ("", part(now, "superclass")):
            yield f"changes what kind of class `{name_of(was)}` is"


def added_words(old: Source, new: Source) -> Counter[str]:
    return _words(new) - _words(old)


def _in_method(old: Node, new: Node) -> Iterator[str]:
    name = name_of(old)
    if _marks(old) != _marks(new) and is_test(old):
        yield f"changes the annotations of `{name}`"
    if not fixture_kind(old) and calls(old) and not set(calls(old)) & set(calls(new)):
        yield f"empties `{name}`"
    known = Counter(plain(node) for node in _simple(old))
    loops = {_head(loop) for loop in find(old, *LOOPS)}
    if len(list(_exits(new, loops))) > len(list(_exits(old, loops))):
        yield f"lets `{name}` end early"
    if _guarded(new, known) - _guarded(old, known):
        yield f"puts code of `{name}` under a new condition or handler"
    if _caught(new) - _caught(old):
        yield f"catches a failed assertion in `{name}`"
    waits = [c for c in calls(new) if re.fullmatch(r"sleep|join|await\w*|get|wait|until\w*", c)]
    if "sleep" in calls(old) and not (Counter(waits) - Counter(calls(old)) or "sleep" in waits):
        yield f"checks sooner in `{name}`, without waiting for anything"


def _redefined(old: Source, new: Source, fresh: list[Node]) -> Iterator[str]:
    used = set(calls(old.root))
    known = {name_of(method) for method in find(old.root, "method_declaration")}
    for name in map(name_of, fresh):
        is_used = name in used and (CHECK.fullmatch(name) or name not in known)
        is_bare = any(
            name_of(c) == name and not part(c, "object")
            for c in find(old.root, "method_invocation")
        )
        if name in ("equals", "compareTo", "matches") or (
            is_used and (is_bare or CHECK.fullmatch(name))
        ):
            yield f"redefines `{name}`"
    for name in new.imports.keys() - old.imports.keys():
        simple = name.rpartition(".")[2]
        is_check = CHECK.fullmatch(simple) or simple in ("Assert", "Assertions", "Test")
        is_other = any(other.endswith(f".{simple}") for other in old.imports) and simple != "*"
        if (is_other or (is_check and simple in _words(old))) and not (
            is_check and simple != "Test" and _LIBRARIES.match(name)
        ):
            yield f"redefines `{simple}`"


def _methods(source: Source) -> dict[tuple[str, ...], Node]:
    return {
        (scope_of(method), *(part(each, "type") for each in parameters(method))): method
        for method in find(source.root, "method_declaration")
    }


def _marks(method: Node) -> set[str]:
    """A time limit is for the mitigations to judge."""
    marks = (
        node for name, node in modifiers(method).items() if not _HARMLESS_MARKS.fullmatch(name)
    )
    texts = (plain(node) for node in marks if "annotation" in node.type)
    return {re.sub(r"(, )?timeout=\w+(, )?", "", text).removesuffix("()") for text in texts}


def _simple(method: Node) -> Iterator[Node]:
    return find(method, "expression_statement", "local_variable_declaration")


def _head(node: Node) -> str:
    bodies = [node.child_by_field_name(field) for field in ("body", "consequence", "alternative")]
    return " ".join(plain(each) for each in statements(node) if each not in bodies)


def _exits(method: Node, loops: set[str]) -> Iterator[Node]:
    """A new loop may be left as it likes."""
    for node in find(method, "return_statement", "break_statement", "continue_statement"):
        if node.type == "return_statement":
            body = enclosing(node, *BODIES)
            if body == method or (body and any(map(CHECK.fullmatch, calls(body)))):
                yield node
        elif statements(node) or not (loop := enclosing(node, *LOOPS)) or _head(loop) in loops:
            yield node


def _guarded(method: Node, known: Counter[str]) -> Counter[tuple[str, str]]:
    """Each of the old statements, with each thing that may keep it from running or failing."""
    found: Counter[tuple[str, str]] = Counter()
    for node in _simple(method):
        if (code := plain(node)) not in known or calls(node)[:1] == ["sleep"]:
            continue
        for outer in ancestors(node):
            if outer.type == "if_statement" and not fixture_kind(method):
                found[code, _head(outer)] += 1
            elif outer.type.startswith("try"):
                found.update((code, caught) for caught in swallowed(outer))
            elif outer.type in TYPES:
                break
    return found


def _caught(method: Node) -> Counter[str]:
    attempts = find(method, "try_statement", "try_with_resources_statement")
    kinds = (kind for attempt in attempts for kind in swallowed(attempt))
    return Counter(kind for kind in kinds if re.search(r"Error|Throwable|ComparisonFailure", kind))


def _words(source: Source) -> Counter[str]:
    """Names, also those within strings."""
    return Counter(word for token in tokens(source.root) for word in re.findall(r"\w+", token))


def _escapes(source: Source) -> Counter[bytes]:
    """The compiler reads these even within comments and strings."""
    return Counter(re.findall(rb"\\u+00[0-7][0-9a-fA-F]", source.content))
