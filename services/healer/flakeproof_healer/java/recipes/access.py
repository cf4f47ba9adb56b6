"""Works out from the sources how a test can read and write what a static field leads to."""

from dataclasses import dataclass

from tree_sitter import Node

from flakeproof_healer.java.project import Project
from flakeproof_healer.java.results import Change
from flakeproof_healer.java.source import (
    Source,
    field_named,
    find,
    members,
    methods,
    modifiers,
    name_of,
    parameters,
    part,
    plain,
    statements,
    variables,
)
from flakeproof_shared.syntax import text


@dataclass(frozen=True)
class Holder:
    """A class or an object on the way to the state, and the field in which the way goes on."""

    code: str | None
    """None if a test cannot get at it."""
    source: Source
    owner: Node
    field: Node
    is_class: bool

    @property
    def name(self) -> str:
        return name_of(self.field)

    @property
    def type(self) -> str:
        assert self.field.parent
        return part(self.field.parent, "type") + part(self.field, "dimensions")

    def callable_methods(self) -> list[Node]:
        return [
            method
            for method in methods(self.owner)
            if self.code is not None
            and "private" not in modifiers(method)
            and (("static" in modifiers(method)) == self.is_class or self._singleton())
        ]

    def callee(self, method: Node) -> str:
        is_indirect = self.is_class and "static" not in modifiers(method)
        return self.dot(f"{self._singleton()}." * is_indirect + name_of(method))

    def _singleton(self) -> str:
        """How a class hands out the instance whose methods work on its static fields."""
        for member in [*methods(self.owner), *members(self.owner, "field_declaration")]:
            is_offered = modifiers(member).keys() & {"static", "private"} == {"static"}
            if self.is_class and is_offered and part(member, "type") == name_of(self.owner):
                if field := member.child_by_field_name("declarator"):
                    return name_of(field)
                if not parameters(member):
                    return f"{name_of(member)}()"
        return ""

    def dot(self, member: str) -> str:
        return f"{self.code}.{member}" if self.code else member

    def reads(self) -> list[str]:
        getters = [
            f"{self.callee(method)}()"
            for method in self.callable_methods()
            if not parameters(method) and self._returns_it(method)
        ]
        return [*self._direct(), *getters]

    def writes(self) -> list[str]:
        """Each has `{}` for the value."""
        setters = [
            f"{self.callee(method)}({{}});"
            for method in self.callable_methods()
            if len(parameters(method)) == 1 and self._assigns_it(method)
        ]
        is_final = "final" in modifiers(self.field.parent)
        return [*(f"{each} = {{}};" for each in self._direct() if not is_final), *setters]

    def _direct(self) -> list[str]:
        is_open = self.code == "" or "private" not in modifiers(self.field.parent)
        return [self.dot(self.name)] if self.code is not None and is_open else []

    def _is_it(self, node: Node | None) -> bool:
        return node is not None and plain(node).rpartition(".")[2] == self.name

    def _returns_it(self, method: Node) -> bool:
        returned = [statements(each) for each in find(method, "return_statement")]
        return any(values and self._is_it(values[0]) for values in returned)

    def _assigns_it(self, method: Node) -> bool:
        return any(
            self._is_it(each.child_by_field_name("left"))
            and part(each, "operator") == "="
            and name_of(parameters(method)[0]) in variables(each.children[-1])
            for each in find(method, "assignment_expression")
        )


def holders(project: Project, change: Change, test_class: str) -> list[Holder]:
    """From the static field onwards, for as long as the project's sources tell."""
    found: list[Holder] = []
    owner = change.owner or ""
    is_own = any(source.types.get(owner) == node for source, node in project.lineage(test_class))
    code: str | None = "" if is_own else f"`{owner}`"
    for step in change.steps:
        declared = [(s, n, f) for s, n in project.lineage(owner) if (f := field_named(n, step))]
        if not declared:
            break
        found.append(holder := Holder(code, *declared[0], is_class=not found))
        code = next(iter(holder.reads()), None)
        value = holder.field.child_by_field_name("value")
        made = part(value, "type") if value and value.type == "object_creation_expression" else ""
        owner = project.resolve(holder.source, holder.type)
        if not project.path_of(owner) and made:
            owner, code = project.resolve(holder.source, made), None
    return found


def first_value(project: Project, holder: Holder) -> str | None:
    """The constant with which the field is declared."""
    value = holder.field.child_by_field_name("value")
    if not value:
        return "null" if holder.type[0].isupper() else None
    if value.type == "identifier" and (other := field_named(holder.owner, text(value))):
        if "private" not in modifiers(other.parent):
            return project.portable(holder.source, f"{name_of(holder.owner)}.{text(value)}")
        value = other.child_by_field_name("value")
    kinds = ("literal", "true", "false", "field_access", "unary_expression")
    is_constant = value is not None and value.type.endswith(kinds)
    return project.portable(holder.source, text(value)) if is_constant else None
