"""Wraps the one test in a small new fixture."""

import libcst as cst
import libcst.matchers as m

from flakeproof_healer.python.restoring import Target, save_and_restore
from flakeproof_healer.python.source import DoesNotApply, statements


def apply(target: Target) -> None:
    if target.site.role != "test":
        raise DoesNotApply
    source, function = target.source, target.function
    wish, body = _name_and_body(target)
    pytest = source.use("pytest")

    # Another polluter in this file may have got the same fixture already.
    same = m.FunctionDef(m.Name(wish), body=m.MatchIfTrue(body.deep_equals))
    if any(m.matches(statement, same) for statement in source.module.body):
        name = wish
    else:
        name = source.new_name(wish)
        marker = cst.Decorator(cst.parse_expression(f"{pytest}.fixture"))
        fixture = cst.FunctionDef(cst.Name(name), cst.Parameters(), body, [marker])
        source.insert_before(source.top_level(function), fixture)
    use = cst.Decorator(cst.parse_expression(f"{pytest}.mark.usefixtures({source.literal(name)})"))
    source.replace(function, function.with_changes(decorators=[use, *function.decorators]))


def for_all(target: Target) -> None:
    """One fixture that every test in the file gets."""
    source = target.source
    wish, body = _name_and_body(target)
    marker = cst.Decorator(cst.parse_expression(f"{source.use('pytest')}.fixture(autouse=True)"))
    fixture = cst.FunctionDef(cst.Name(source.new_name(wish)), cst.Parameters(), body, [marker])
    definitions = (s for s in source.module.body if isinstance(s, cst.FunctionDef | cst.ClassDef))
    source.insert_before(next(definitions, source.top_level(target.function)), fixture)


def _name_and_body(target: Target) -> tuple[str, cst.IndentedBlock]:
    undos = target.undos(inside=False)
    saving, restoring = save_and_restore(undos)
    name = f"restore_{undos[0].label if len(undos) == 1 else 'state'}"
    return name, cst.IndentedBlock(statements([*saving, "yield", *restoring]))
