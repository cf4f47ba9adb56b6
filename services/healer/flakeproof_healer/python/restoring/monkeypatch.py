"""Has pytest's monkeypatch make the change, or at least remember the old value."""

from typing import Any

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.changes import Change
from flakeproof_healer.python.restoring import Target
from flakeproof_healer.python.source import DoesNotApply, Source, prepend

_ANY: Any = m.DoNotCare()


def apply(target: Target) -> None:
    site, source, function = target.site, target.source, target.function
    if site.role != "function fixture" and (site.role != "test" or site.is_unittest):
        raise DoesNotApply
    guards = []
    for change, where in target.made:
        statement = source.statement(where.line)
        call = as_call(statement, change, source) if statement else None
        if statement and call:
            rewritten = statement.with_changes(body=[cst.Expr(call)])
            function = cst.ensure_type(_swap(function, statement, rewritten), cst.FunctionDef)
        elif guard := target.undo(change, where).guard:
            guards.append(guard)
        else:
            raise DoesNotApply
    source.replace(target.function, with_parameter(prepend(function, guards), "monkeypatch"))


def _swap(tree: cst.CSTNode, old: cst.CSTNode, new: cst.CSTNode) -> Any:
    # By value: an earlier swap has rebuilt every node.
    return m.replace(tree, m.MatchIfTrue(old.deep_equals), new)


def as_call(line: cst.SimpleStatementLine, change: Change, source: Source) -> Any:
    """The call to monkeypatch that does what this statement does, if there is one."""

    def call(method: str, *arguments: Any, **flags: bool) -> cst.Call:
        tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
        given = [cst.Arg(_argument(argument)) for argument in arguments]
        given += [cst.Arg(cst.Name(str(v)), cst.Name(k), tight) for k, v in flags.items()]
        return cst.Call(cst.Attribute(cst.Name("monkeypatch"), cst.Name(method)), given)

    if len(line.body) != 1:
        return None
    node: Any = line.body[0]
    if m.matches(node, m.Assign([m.AssignTarget()])):
        verb, place, value = "set", node.targets[0].target, [node.value]
    elif isinstance(node, cst.Del):
        verb, place, value = "del", node.target, []
    else:
        if change.kind == "cwd" and _calls(node, "chdir", _ANY):
            return call("chdir", node.value.args[0].value)
        if change.name == "sys.path" and _calls(node, "insert", m.Integer("0"), _ANY):
            return call("syspath_prepend", node.value.args[1].value)
        if change.kind == "env" and _calls(node, "pop", _ANY, _ANY):
            return call("delenv", node.value.args[0].value, raising=False)
        return None

    if change.kind == "attr" and m.matches(place, m.Attribute(attr=m.Name(str(change.key)))):
        name = cst.SimpleString(source.literal(change.key))
        flags = {} if change.existed else {"raising": False}
        return call(f"{verb}attr", place.value, name, *value, **flags)
    if m.matches(place, m.Subscript(slice=[m.SubscriptElement(m.Index())])):
        key = place.slice[0].slice.value
        if change.kind == "env" and source.code(place.value).endswith("environ"):
            return call(f"{verb}env", key, *value)
        is_module = change.kind == "module" and source.code(place.value).endswith("modules")
        if is_module or (change.kind in ("item", "contents") and change.container == "dict"):
            return call(f"{verb}item", place.value, key, *value)
    return None


def _calls(node: cst.CSTNode, name: str, *arguments: Any) -> bool:
    plain = [m.Arg(argument, keyword=None, star="") for argument in arguments]
    return m.matches(node, m.Expr(m.Call(m.Name(name) | m.Attribute(attr=m.Name(name)), plain)))


def _argument(value: Any) -> Any:
    if isinstance(value, cst.Tuple | cst.Yield) and not value.lpar:
        return value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return value


def with_parameter(function: cst.FunctionDef, name: str) -> cst.FunctionDef:
    parameters = list(function.params.params)
    if m.findall(function.params, m.Param(m.Name(name))):
        return function
    new = cst.Param(cst.Name(name))
    at = sum(parameter.default is None for parameter in parameters)
    if at and at == len(parameters) and isinstance(parameters[-1].comma, cst.Comma):
        # A trailing comma: continue the list in the way that it is laid out.
        last = parameters[-1]
        opening = cst.Comma(whitespace_after=function.whitespace_before_params)
        new = new.with_changes(comma=last.comma, whitespace_after_param=last.whitespace_after_param)
        if isinstance(opening.whitespace_after, cst.SimpleWhitespace):
            opening = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
        nothing = cst.SimpleWhitespace("")
        parameters[-1] = last.with_changes(comma=opening, whitespace_after_param=nothing)
    parameters.insert(at, new)
    return function.with_changes(params=function.params.with_changes(params=parameters))
