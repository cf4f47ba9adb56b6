"""Settings of the whole process that a test changes and does not put back."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.precautions import Precaution
from flakeproof_shared.smells.roles import parameters
from flakeproof_shared.syntax import text

# Each group is the word by which a hook that looks after the setting is known.
_CHANGES = re.compile(
    r"os\.(environ)(?:\[\]|\.update)|process\.(env)(?:\.\w+|\[\])|(?:os|process)\.(chdir)|"
    r"System\.set(Propert|Out|Err)y?|(?:.*\.)?(Locale|TimeZone)\.setDefault"
)
_ISOLATION = (
    rb"patch\.dict|Restore\w*Propert|(?i:(restore|preserve|isolate|clean|reset)d?_?(env|mod))"
)
ISOLATED = re.compile(_ISOLATION + rb"|@[\w.]*(?i:env|restor|isolat)")
_CLEANS_UP = re.compile(
    ISOLATED.pattern + rb"|finally|\bpatch[.(]|reload\(|= *(os\.getcwd|process\.cwd)\(|"
    rb"addCleanup|addfinalizer|onTestFinished|t\.after|monkeypatch\.|"
    rb"del os\.environ|environ\.(pop|clear)|delete process\.env|process\.env\s*=[^=]|clearProperty"
)


def unrestored_settings(outline: Outline) -> Iterator[Node]:
    changes: dict[tuple[Part, str, str], list[Part]] = defaultdict(list)
    for part in outline.of("assignment") + outline.of("call"):
        if part.test and outline.runner(part) is part.test and (word := _setting(part, outline)):
            changes[part.test, word, _key(part, word)].append(part)
    hooks = {
        word: Precaution(outline, re.compile(rb"%s(y|ies)?\b|%s" % (word.encode(), _ISOLATION)))
        for _, word, _ in changes
    }
    for (test, word, _), (first, *again) in changes.items():
        if not (again or outline.says(test, _CLEANS_UP) or hooks[word].covers_from_outside(first)):
            yield first.node


def _setting(part: Part, outline: Outline) -> str:
    if change := _CHANGES.fullmatch(part.name):
        return next(filter(None, change.groups()))
    # In Python, an attribute of an imported module or class: `settings.DEBUG = True`.
    if outline.language != "python" or part.kind != "assignment" or not part.function:
        return ""
    imported = part.root in outline.imports and not outline.binding(part.root, part)
    passed = part.root in parameters(part.test)
    attribute = part.name.removeprefix(f"{part.root}.")
    return attribute if imported and not passed and attribute.isidentifier() else ""


def _key(change: Part, word: str) -> str:
    """Which variable or property it sets, so that setting it again counts as putting it back."""
    if change.kind == "assignment":
        return text(nodes.field(change.node, "left"))
    return "".join(map(text, nodes.values(change.node)[:1])) if word == "Propert" else ""
