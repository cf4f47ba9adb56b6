"""Changes to one Java file, in its own style. A type in backticks is imported."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from flakeproof_healer import splicing
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.source import (
    FIXTURES,
    can_throw,
    fixture_kind,
    is_test,
    members,
    methods,
    modifiers,
    statements,
)
from flakeproof_healer.runner import Edits
from flakeproof_healer.splicing import Splice, inserting, line_end, line_start
from flakeproof_shared.syntax import text


class Draft:
    """In lines of code, each leading tab is a level of indentation."""

    def __init__(self, project: Project, path: str) -> None:
        self._project, self.source = project, project.source(path)
        self._content = self.source.content
        self._unit = splicing.indent_unit(self._content)
        self._splices: list[Splice] = []
        self._imports: dict[str, bool] = {}
        """Each new one, and whether it is static."""
        self._words = re.findall(r"\w+", self._content.decode(errors="replace"))
        self._taken = set(self._words)

    def edits(self) -> Edits:
        new = splicing.spliced(self._content, [*self._import_lines(), *self._splices])
        return {**self._project.edits, self.source.path: new}

    def fresh_name(self, wanted: str) -> str:
        name = next(n for end in ("", *range(2, 999)) if (n := f"{wanted}{end}") not in self._taken)
        self._taken.add(name)
        return name

    def static_import(self, name: str) -> None:
        owner = name.rpartition(".")[0]
        if not {name, f"{owner}.*"} & set(self.source.imports):
            self._imports[name] = True

    def drop_import(self, simple: str, uses: int = 1) -> None:
        """If the uses that are being removed are its only ones."""
        for name, node in self.source.imports.items():
            if name.endswith(f".{simple}") and self._words.count(simple) == uses + 1:
                ends = (
                    line_start(self._content, node.start_byte),
                    line_end(self._content, node.end_byte),
                )
                self._splices.append(Splice(*ends, ""))

    def replace(self, node: Node, code: str) -> None:
        self._splices.append(splicing.replacing(node, self._imported(code)))

    def remove(self, node: Node) -> None:
        """With the space after it."""
        rest = self._content[node.end_byte :]
        self._splices.append(Splice(node.start_byte, len(self._content) - len(rest.lstrip()), ""))

    def break_before(self, node: Node) -> None:
        """Continue on a new line from here, unless one starts here already."""
        if not self._starts_line(node):
            margin = splicing.indentation(self._content, node) + 2 * self._unit
            start = len(self._content[: node.start_byte].rstrip())
            self._splices.append(Splice(start, node.start_byte, f"\n{margin}"))

    def replace_statement(self, node: Node, lines: Sequence[str]) -> None:
        self._splices.append(splicing.replacing(node, self._lines(lines, node).strip()))

    def insert_before(self, node: Node, lines: Sequence[str]) -> None:
        """Also before the comments that introduce it."""
        while (above := node.prev_sibling) and "comment" in above.type and self._starts_line(above):
            node = above
        code = self._lines(lines, node)
        if self._starts_line(node):
            self._splices.append(inserting(line_start(self._content, node.start_byte), code))
        else:
            self._splices.append(inserting(node.start_byte, f"{code.strip()} "))

    def enclose_rest(self, node: Node, head: str, lines: Sequence[str]) -> None:
        """In place of a statement, open a block that takes in the statements after it."""
        assert node.parent
        self.replace_statement(node, [f"{head} {{", *(f"\t{line}" for line in lines)])
        brace = node.parent.children[-1]
        if not self._starts_line(brace):
            self._splices.append(inserting(brace.start_byte, "} "))
            return
        start = line_end(self._content, node.end_byte)
        end = line_start(self._content, brace.start_byte)
        filled = re.compile(rb"^(?=[ \t]*\S)", re.M).finditer(self._content, start, end)
        self._splices += [inserting(line.start(), self._unit) for line in filled]
        self._splices.append(inserting(end, self._lines(["}"], node)))

    def add_field(self, owner: Node, declaration: str) -> None:
        if fields := members(owner, "field_declaration"):
            first = min((m.start_byte for m in methods(owner)), default=len(self._content))
            if above := [field for field in fields if field.start_byte < first]:
                code = self._lines([declaration], above[-1])
                self._splices.append(inserting(line_end(self._content, above[-1].end_byte), code))
                return
        self.insert_before(statements(owner.child_by_field_name("body"))[0], [declaration, ""])

    def add_method(self, owner: Node, head: Sequence[str], body: Sequence[str]) -> None:
        """Before the first test."""
        inner = statements(owner.child_by_field_name("body"))
        first = next((m for m in methods(owner) if is_test(m)), inner[-1])
        block = first.child_by_field_name("body")
        opening = (
            [f"{head[-1]} {{"] if not (block and self._starts_line(block)) else [head[-1], "{"]
        )
        self.insert_before(first, [*head[:-1], *opening, *(f"\t{line}" for line in body), "}", ""])

    def add_to_fixture(
        self, owner: Node, kind: str, framework: str, name: str, lines: Sequence[str], throws: bool
    ) -> None:
        """The framework is JUnit3, JUnit4 or JUnit5."""
        for method in (m for m in methods(owner) if fixture_kind(m) == kind):
            throwing = can_throw(method) or not throws
            if (throwing or framework == "JUnit3") and (body := statements(method)):
                if not throwing:
                    self.declare_exceptions(method)
                if kind == "after" and not text(body[-1]).startswith("super."):
                    code = self._lines(lines, body[-1])
                    self._splices.append(self._after(body[-1], code))
                else:
                    self.insert_before(body[-1 if kind == "after" else 0], lines)
                return
        old, new, plain = FIXTURES[kind]
        clause = " throws Exception" * (throws or framework == "JUnit3")
        if framework == "JUnit3":
            body_lines = [*lines, f"super.{plain}();"]
            self.add_method(owner, ["@Override", f"protected void {plain}(){clause}"], body_lines)
            return
        tests = [method for method in methods(owner) if is_test(method)]
        is_public = framework == "JUnit4" or any("public" in modifiers(test) for test in tests)
        mark = f"@`org.junit.{old}`" if framework == "JUnit4" else f"@`org.junit.jupiter.api.{new}`"
        words = "public " * is_public + "static " * kind.endswith("all")
        self.add_method(owner, [mark, f"{words}void {self.fresh_name(name)}(){clause}"], lines)

    def declare_exceptions(self, method: Node, kind: str = "Exception") -> None:
        clause = next((child for child in method.children if child.type == "throws"), None)
        if can_throw(method) or re.search(rf"\b{kind}\b", text(clause)):
            return
        if clause and kind == "Exception":
            self.replace(clause, "throws Exception")
        elif last := clause or method.child_by_field_name("parameters"):
            self._splices.append(inserting(last.end_byte, f"{',' if clause else ' throws'} {kind}"))

    def _after(self, node: Node, code: str) -> Splice:
        block = node.parent
        if block and block.end_point[0] == node.end_point[0]:
            return inserting(node.end_byte, f" {code.strip()}")
        return inserting(line_end(self._content, node.end_byte), code)

    def _starts_line(self, node: Node) -> bool:
        return not self._content[
            line_start(self._content, node.start_byte) : node.start_byte
        ].strip()

    def _lines(self, lines: Sequence[str], like: Node) -> str:
        margin = splicing.indentation(self._content, like)
        return splicing.indented(map(self._imported, lines), margin, self._unit)

    def _imported(self, code: str) -> str:
        return re.sub(r"`([\w.$]+)`", lambda name: self._short(name[1]), code)

    def _short(self, binary: str) -> str:
        top, *inner = binary.split("$")
        package, _, simple = top.rpartition(".")
        if binary in self.source.types:
            return [simple, *inner][-1]
        known = self._project.resolve(self.source, simple)
        known = known or next((n for n in self._imports if n.endswith(f".{simple}")), "")
        if known not in ("", top):
            return binary.replace("$", ".")
        is_visible = package in (self.source.package, "java.lang", "")
        if not (known or is_visible or f"{package}.*" in self.source.imports):
            self._imports[top] = False
        return ".".join([simple, *inner])

    def _import_lines(self) -> list[Splice]:
        """Each beside the import whose name is most like its own."""
        found = []
        for name, is_static in sorted(self._imports.items()):
            line = f"import {'static ' * is_static}{name};\n"
            alike = {
                other: node
                for other, node in self.source.imports.items()
                if ("static" in text(node).split()) == is_static
            }
            family = [other for other in alike if other.partition(".")[0] == name.partition(".")[0]]
            if alike:
                earlier = [other for other in family or alike if other < name]
                node = alike[earlier[-1] if earlier else (family or list(alike))[0]]
                place = line_end if earlier else line_start
                found.append(inserting(place(self._content, node.start_byte), line))
            else:
                heads = [n for n in self.source.root.children if n.type.startswith(("pack", "imp"))]
                offset = line_end(self._content, heads[-1].end_byte) if heads else 0
                found.append(inserting(offset, "\n" * (not found) + line))
        return found
