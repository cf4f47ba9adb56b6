"""A function that needs tests, and the tests drafted for it."""

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from flakeproof_healer.python.assertions import Function, parse
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.messages.advice import Gap

Author = Literal["model", "template"]

_LABELS: dict[Author, str] = {
    "model": "Tests of `{}`, written by a model. Review what they expect.",
    "template": "What `{}` does today, recorded by a template.\n\n"
    "They show that it changed, and not that it is right. Review what they expect.\n",
}


class Unfit(Exception):
    """No tests can be drafted in this way. The text says why."""


@dataclass(frozen=True)
class Target:
    gap: Gap
    source: bytes
    tree: ast.Module
    node: Function
    root: str
    """The folder from which `module` is imported."""
    module: str


def target_of(gap: Gap, files: Archive) -> Target:
    source = files.read(gap.file)
    if source is None:
        raise Unfit("its file is not in the project")
    try:
        tree = parse(source)
    except (SyntaxError, ValueError, RecursionError):
        raise Unfit("its file cannot be parsed") from None
    node = next(
        (
            node
            for node in ast.walk(tree)
            if isinstance(node, Function)
            and node.name == gap.function.rpartition(".")[2]
            and node.lineno <= gap.line <= (node.end_lineno or 0)
        ),
        None,
    )
    if node is None:
        raise Unfit("the coverage report does not fit the file")
    path = PurePosixPath(gap.file)
    packages = [each for each in path.parents if files.read(f"{each}/__init__.py") is not None]
    root = packages[-1].parent if packages else PurePosixPath("src" * (path.parts[0] == "src"))
    parts = path.with_suffix("").relative_to(root).parts
    if not all(map(str.isidentifier, parts)):
        raise Unfit("its file cannot be imported by name")
    return Target(gap, source, tree, node, str(root), ".".join(parts).removesuffix(".__init__"))


@dataclass
class Draft:
    """One new file."""

    target: Target
    author: Author
    imports: list[ast.Import | ast.ImportFrom]
    tests: dict[str, str]
    """The source of each, by its name."""
    path: str = ""
    dropped: dict[str, str] = field(default_factory=dict)
    """Why, by name."""

    def drop(self, name: str, why: str) -> None:
        del self.tests[name]
        self.dropped[name] = why

    def content(self) -> bytes:
        body = "\n\n\n".join(self.tests.values())
        used = {node.id for node in ast.walk(parse(body)) if isinstance(node, ast.Name)}
        lines = []
        for node in self.imports:
            names = [a for a in node.names if (a.asname or a.name.partition(".")[0]) in used]
            if names:
                lines.append(ast.unparse(type(node)(**{**vars(node), "names": names})) + "\n")
        label = _LABELS[self.author].format(f"{self.target.module}.{self.target.gap.function}")
        return f'"""{label}"""\n\n{"".join(dict.fromkeys(lines))}\n\n{body}\n'.encode()


def path_for(draft: Draft, tests: Sequence[str], taken: set[str]) -> str:
    """Beside the module's own tests, or else where most are, and named as they are."""
    stem = draft.target.module.rpartition(".")[2]
    files = [PurePosixPath(test.partition("::")[0]) for test in tests]
    files = [file for file in files if "test" in file.stem]
    own = [file for file in files if file.stem in (f"test_{stem}", f"{stem}_test")]
    folders = Counter(file.parent for file in own or files)
    folder = max(folders, key=folders.__getitem__, default=PurePosixPath("tests"))
    ends_in_test = 2 * sum(file.stem.endswith("_test") for file in files) > len(files)
    name = f"{stem}_{draft.target.node.name.strip('_')}"
    # Outside a package, pytest refuses two files of one name even in different folders.
    names = {path.rpartition("/")[2] for path in taken}
    while (file := f"{name}_test.py" if ends_in_test else f"test_{name}.py") in names:
        name += "_more"
    return str(folder / file)
