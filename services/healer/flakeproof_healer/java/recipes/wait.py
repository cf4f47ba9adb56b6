"""Waits for what an assertion needs, in place of a fixed sleep or of no wait at all."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from tree_sitter import Node

from flakeproof_healer.java.assertions import chain, checks, compared
from flakeproof_healer.java.draft import Draft
from flakeproof_healer.java.explanation import Site, Situation
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.recipes.failing import one_by_one
from flakeproof_healer.java.source import (
    arguments,
    calls,
    enclosing,
    find,
    name_of,
    part,
    statements,
    variables,
)
from flakeproof_healer.runner import Edits
from flakeproof_shared.syntax import text

_MILLISECONDS = 10_000
_MESSAGES = ("string_literal", "lambda_expression")
_EQUAL = ("{0} == {1}", "`java.util.Objects`.equals({0}, {1})")
# What each assertion or matcher waits for, given the actual value and its own argument.
_CONDITIONS = {
    r"assertTrue|isTrue": ("{0}",),
    r"assertFalse|isFalse": ("!{0}",),
    r"assertNotNull|isNotNull|notNullValue": ("{0} != null",),
    r"assertNull|isNull|nullValue": ("{0} == null",),
    r"assertEquals|isEqualTo|is|equalTo": _EQUAL,
    r"hasSize": ("{0}.size() == {1}",),
    r"contains|hasItem|containsString": ("{0}.contains({1})",),
    r"isEmpty|empty": ("{0}.isEmpty()",),
    r"isNotEmpty": ("!{0}.isEmpty()",),
}


def patches(situation: Situation, works: Callable[[Edits], bool]) -> Iterator[Edits]:
    return one_by_one(situation, partial(_mend, situation))


def _mend(situation: Situation, project: Project, site: Site) -> Iterator[Edits]:
    method = enclosing(site.statement, "method_declaration")
    block = statements(site.statement.parent)
    earlier = block[: block.index(site.statement)]
    # The sleep that was meant for this assertion, or else the first read of its values.
    reads = _reads(earlier, site.statement)
    sleeps = [node for node in earlier[len(earlier) - len(reads) - 1 :][:1] if _is_sleep(node)]
    # To repeat a wait would only lengthen its time limit.
    if not method or any(re.match("await|wait|tryAcquire", name) for name in calls(site.statement)):
        return

    def patch(write: Callable[[Draft], list[str]], throws: str = "InterruptedException") -> Edits:
        draft = Draft(project, site.source.path)
        if sleeps:
            draft.replace_statement(sleeps[0], write(draft))
        else:
            draft.insert_before([*reads, site.statement][0], write(draft))
        draft.declare_exceptions(method, throws)
        return draft.edits()

    for node in (node for node in earlier if node.type == "local_variable_declaration"):
        name = name_of(node.children_by_field_name("declarator")[0])
        if part(node, "type") == "Thread":
            yield patch(partial(_line, f"{name}.join({_MILLISECONDS});"))
        elif re.match(r"\w*Future\b", part(node, "type")):
            unit = "`java.util.concurrent.TimeUnit`.MILLISECONDS"
            yield patch(partial(_line, f"{name}.get({_MILLISECONDS}, {unit});"), "Exception")
    values = {
        name_of(declarator): part(declarator, "value")
        for node in reads
        for declarator in node.children_by_field_name("declarator")
    }
    for check in checks(site.statement)[:1]:
        for condition in _conditions(check.node, values):
            # A condition that never holds would make the wait a long sleep.
            trial = patch(partial(_polling, condition, f"if (!({condition})) throw new Error();"))
            answer = situation.probing.ask(situation.finding.failing, trial)
            if not answer.uncompiled and not answer.last.message.startswith("java.lang.Error"):
                yield patch(partial(_polling, condition, ""))


def _line(code: str, draft: Draft) -> list[str]:
    return [code]


def _polling(condition: str, then: str, draft: Draft) -> list[str]:
    deadline = draft.fresh_name("deadline")
    if re.fullmatch(r"![\w.()]+", condition):
        waiting = condition[1:]
    elif found := re.fullmatch(r"([\w.()]+) ([=!])= ([\w.()]+)", condition):
        waiting = f"{found[1]} {'!' if found[2] == '=' else '='}= {found[3]}"
    else:
        waiting = f"!({condition})" if re.search(r" [=!]= ", condition) else f"!{condition}"
    return [
        f"long {deadline} = System.currentTimeMillis() + {_MILLISECONDS};",
        f"while ({waiting} && System.currentTimeMillis() < {deadline}) {{",
        "\tThread.sleep(10);",
        "}",
        *filter(None, [then]),
    ]


def _is_sleep(statement: Node) -> bool:
    return statement.type == "expression_statement" and calls(statement)[:1] == ["sleep"]


def _reads(earlier: list[Node], statement: Node) -> list[Node]:
    """The declarations just before an assertion that fetch what it checks."""
    found: list[Node] = []
    for node in reversed(earlier):
        declarators = node.children_by_field_name("declarator")
        is_read = {name_of(each) for each in declarators} & variables(statement) and calls(node)
        if not is_read or any(find(node, "lambda_expression", "object_creation_expression")):
            break
        found.insert(0, node)
    return found


def _conditions(check: Node, values: dict[str, str]) -> Iterator[str]:
    links = chain(check)
    verb, given = name_of(links[-1]), arguments(links[0])
    if sides := compared(check):
        operands = sides[::-1]
    elif len(links) == 2:
        operands = [*given, *arguments(links[1])]
    elif verb == "assertThat" and len(given) > 1:
        verb, operands = name_of(given[-1]), [given[-2], *arguments(given[-1])]
    else:
        operands = [value for value in given if value.type not in _MESSAGES][:1]

    def code(value: Node) -> str:
        whole = re.sub(r"(?<![\w.])\w+(?![\w(])", lambda m: values.get(m[0], m[0]), text(value))
        return f"({whole})" if value.type.endswith("_expression") else whole

    is_primitive = any(
        re.search("(integer|point|character)_literal|true|false", v.type) for v in operands
    )
    for names, forms in _CONDITIONS.items():
        for form in forms[:: 1 if is_primitive else -1] if re.fullmatch(names, verb) else ():
            if len(operands) > ("{1}" in form):
                yield form.format(*map(code, operands))
