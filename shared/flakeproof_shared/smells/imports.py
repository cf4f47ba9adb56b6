"""Where each imported name comes from."""

from collections.abc import Iterator

from flakeproof_shared.smells.nodes import arguments, bare, dotted, field, unquoted
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.syntax import text, walk


def imported(part: Part, language: str) -> Iterator[tuple[str, str]]:
    """Pairs of a name and its origin: a dotted path, or for JavaScript the module."""
    node = part.node
    if part.kind == "assignment":
        value, names = field(node, "value"), field(node, "name")
        if not (value and names and dotted(bare(value)).partition("(")[0] == "require"):
            return
        call = next((inner for inner in walk(value) if dotted(inner) == "require"), value)
        module = next(iter(arguments(call)), None)
    elif language == "javascript":
        module, names = field(node, "source"), node
    elif language == "java":
        path = text(node).rstrip("; ").split()[-1]
        yield path.rpartition(".")[2], path
        return
    else:
        package = field(node, "module_name")
        for entry in node.children_by_field_name("name"):
            path, alias = text(field(entry, "name") or entry), text(field(entry, "alias"))
            if package or alias:
                yield alias or path, f"{text(package)}.{path}" if package else path
            else:
                yield (path.partition(".")[0],) * 2
        return
    if module:
        for name in walk(names):
            if name.type in ("identifier", "shorthand_property_identifier_pattern"):
                yield text(name), unquoted(module)
