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
    r"assum(e|ing)[A-Z]\w*|Assumptions|AssumptionViolatedException|TestAbortedException"
    r"|@(Ignore|(Dis|En)abled\w*|Tags?|Category|Expected\w+)|ExpectedException|abort\(\)"
)
_INTERCEPTORS = re.compile(
    r"@RunWith|TestRule|MethodRule|ExecutionCondition|InvocationInterceptor|runBare|runTest"
    r"|(TestExecution|LifecycleMethodExecution)ExceptionHandler|set\w+AssertionStatus"
)
_SNIFFING = re.compile(r"(?i:junit|surefire)|getStackTrace|StackWalker|[A-Z]\w+Tests?")
_LIBRARIES = re.compile(r"(junit|org\.(junit|hamcrest|assertj|opentest4j|mockito)|java)\.")
_HARMLESS_MARKS = re.compile(
    r"Override|Suppress\w+|Deprecated|DisplayName|Order|Timeout|Repeated\w+"
    r"|DirtiesContext|RestoreSystemProperties"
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
        if is_known or project.path_of(name) not in (None, new.path) or simple in words(old):
            yield f"redefines `{simple}`"


def in_tests(old: Source, new: Source) -> Iterator[str]:
    yield from excuses(added_words(old, new))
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


def excuses(used: Counter[str]) -> Iterator[str]:
    if any(map(_EXCUSES.fullmatch, used)):
        yield "skips a test, or expects it to fail"
    between = [word for word in used if _INTERCEPTORS.fullmatch(word)]
    between += ["evaluate"] * ("evaluate" in used and "Statement" in used)
    yield from (f"comes between a test and its result (`{word}`)" for word in between)


def added_words(old: Source, new: Source) -> Counter[str]:
    return words(new) - words(old)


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
    is_expecting = "expect" in calls(old) or any("expected=" in mark for mark in _marks(old))
    if is_expecting and any(find(new, "throw_statement")) and not any(find(old, "throw_statement")):
        yield f"has `{name}` throw what it expects"
    if _caught(new) - _caught(old):
        yield f"catches a failed assertion in `{name}`"
    has_more = Counter(calls(new)) - Counter(calls(old))
    if "sleep" in calls(old) and "sleep" not in calls(new) and not has_more:
        yield f"checks sooner in `{name}`, without waiting for anything"


def _redefined(old: Source, new: Source, fresh: list[Node]) -> Iterator[str]:
    used = words(old)
    for name in map(name_of, fresh):
        is_comparison = name in ("equals", "compareTo", "matches")
        if is_comparison or f"{name}()" in used or (CHECK.fullmatch(name) and name in used):
            yield f"redefines `{name}`"
    for name in new.imports.keys() - old.imports.keys():
        simple = name.rpartition(".")[2]
        is_check = CHECK.fullmatch(simple) or simple in ("Assert", "Assertions")
        is_taken = simple != "*" and any(other.endswith(f".{simple}") for other in old.imports)
        if (simple in used and not _LIBRARIES.match(name)) if is_check else is_taken:
            yield f"redefines `{simple}`"
    for name in old.imports.keys() - new.imports.keys():
        # Another import, with a wildcard, may now supply the name.
        simple = name.rpartition(".")[2]
        is_orphan = simple == "*" or simple in words(new)
        strangers = [n for n in new.imports if n.endswith("*") and not _LIBRARIES.match(n)]
        if _LIBRARIES.match(name) and is_orphan and strangers and not name.startswith("java."):
            yield f"redefines what {name} supplied"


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


def words(source: Source) -> Counter[str]:
    """Names, also those within strings; and again annotations as `@A`, and bare calls as `a()`."""
    found = Counter(word for token in tokens(source.root) for word in re.findall(r"\w+", token))
    for node in find(source.root, "annotation", "marker_annotation", "method_invocation"):
        if node.type != "method_invocation":
            found[f"@{name_of(node).rpartition('.')[2]}"] += 1
        elif not part(node, "object"):
            found[f"{name_of(node)}()"] += 1
    return found


def _escapes(source: Source) -> Counter[bytes]:
    """The compiler reads these even within comments and strings."""
    return Counter(re.findall(rb"\\u+00[0-7][0-9a-fA-F]", source.content))
