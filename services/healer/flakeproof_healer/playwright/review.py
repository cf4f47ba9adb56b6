"""Reads a patch. Each statement of the tests has to survive it, in its place."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from tree_sitter import Node

from flakeproof_healer.checks import short
from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.project import CONFIG, Project, is_script, tree
from flakeproof_healer.playwright.code.statements import Reader, Statement
from flakeproof_healer.playwright.conditions import DEFAULT_EXPECT_TIMEOUT
from flakeproof_healer.playwright.identity import Swaps
from flakeproof_healer.playwright.vetting import Objection, functions_in, vet, vet_kept
from flakeproof_healer.playwright.waiting import Waiting
from flakeproof_healer.runner import Edits
from flakeproof_shared.smells import nodes
from flakeproof_shared.syntax import text, walk

_SETTINGS = re.compile(r"(^|/)(package(-lock)?\.json|[jt]sconfig[\w.]*\.json|\.env[\w.]*|\.npmrc)$")
_EXPECTED = re.compile(
    r"snapshots?(__)?/|screenshots?(__)?/|\.(har|snap|aria\.yml|png|jpe?g|webp)$"
)
_DETECTION = re.compile(rb"webdriver|flakeproof|playwright|headless|Math\.random\s*=(?!=)", re.I)
_PATIENCE = re.compile(r"retries|timeout|slowMo|workers|repeatEach|maxDiffPixel|threshold", re.I)


@dataclass(frozen=True)
class Known:
    """What runs of the unpatched test have shown."""

    selectors: Collection[str] = ()
    reading_lines: Collection[tuple[str, int]] = ()
    """Lines that read the page, perhaps through a helper, and do nothing else to it."""
    expect_timeout: float = DEFAULT_EXPECT_TIMEOUT
    may_set_up: bool = False
    """The cause is what other tests leave behind."""
    gave_up: Collection[tuple[str, int]] = ()
    """The lines of a step that waited in vain when the test failed."""
    is_chance: bool = False
    """It was chance that made the test fail, and no delay."""


@dataclass
class Reading:
    objections: list[Objection] = field(default_factory=list)
    assertions: int = 0
    changes_product: bool = False
    swaps: Swaps = field(default_factory=set)
    """Only a browser can judge them."""


def read_patch(project: Project, edits: Edits, known: Known) -> Reading:
    reading, changes = Reading(), []
    for path, new in edits.items():
        old = project.read(path, {})
        is_test_code = project.is_test_code(path, edits)
        if CONFIG.search(path):
            reading.objections.append(_configuration(old or b"", new or b""))
        elif _SETTINGS.search(path) or "node_modules" in path.split("/"):
            reading.objections.append(Objection(f"changes how the tests are run, in {path}"))
        elif _EXPECTED.search(path) or (is_test_code and not is_script(path)):
            if not path.endswith(".md") or _EXPECTED.search(path):
                reading.objections.append(Objection(f"changes a baseline or test data: {path}"))
        elif is_test_code:
            try:
                changes.append(_Change(path, tree(path, old), tree(path, new), known))
            except RecursionError:
                reading.objections.append(Objection(f"nests {path} too deeply to be read"))
        elif not path.endswith(".md"):
            reading.changes_product = True
            if len(_DETECTION.findall(new or b"")) > len(_DETECTION.findall(old or b"")):
                reading.objections.append(Objection(f"makes {path} behave differently under test"))
    defined = {name for change in changes for name in functions_in(change.added)}
    for change in changes:
        kept = [new for _, new in change.kept]
        reading.objections += vet(change.added, kept, defined, known.may_set_up)
        for before, after in change.kept:
            reading.objections += vet_kept(before, after, defined)
        loaded = [*project.reached_from(change.path), *(each.path for each in changes)]
        reading.objections += change.objections(loaded)
        reading.assertions += sum(bool(each.assertion) for each in change.old)
        reading.swaps |= change.swaps()
    reading.objections = list(dict.fromkeys(reading.objections))
    return reading


def _configuration(old: bytes, new: bytes) -> Objection:
    before, after = (set(each.decode(errors="replace").splitlines()) for each in (old, new))
    if all(_PATIENCE.search(line) or not re.search(r"\w", line) for line in before ^ after):
        return Objection("changes retries, timeouts or tolerances in the configuration", True)
    return Objection("changes Playwright's configuration")


class _Change:
    def __init__(self, path: str, old: Node, new: Node, known: Known) -> None:
        self.path, self._known, self._trees = path, known, (old, new)
        names = {
            text(nodes.field(node, "name", "key"))
            for node in walk(old)
            if (value := nodes.field(node, "value"))
            and value.type == "string"
            and nodes.unquoted(value) in known.selectors
        }
        self.old, self._new = (list(Reader(names).statements(root)) for root in (old, new))
        before, after = ([s for s in each if _is_compared(s)] for each in (self.old, self._new))
        # To insist on all of a text is stricter than on a part.
        keys = [[(s.within, s.key) for s in each] for each in (before, after)]
        for index, (within, key) in enumerate(keys[1]):
            weaker = (within, key.replace("LOCATOR toHaveText", "LOCATOR toContainText"))
            if weaker != (within, key) and keys[0].count(weaker) > keys[1].count(weaker):
                keys[1][index] = weaker
        blocks = SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_matching_blocks()
        self.kept = [(before[a + n], after[b + n]) for a, b, size in blocks for n in range(size)]
        matched = {id(each) for pair in self.kept for each in pair}
        self.added = [each for each in after if id(each) not in matched]
        self._lost = [each for each in before if id(each) not in matched]

    def swaps(self) -> Swaps:
        before, after = (
            Counter((s.within, target) for s in each for target in s.targets)
            for each in (self.old, self._new)
        )
        return {
            (was, now)
            for old, new in self.kept
            for was, now in zip(old.targets, new.targets, strict=False)
            # A statement may only have been paired with a new one that looks like it.
            if was != now and (before[old.within, was] > after[old.within, was] or not self.added)
        }

    def objections(self, loaded: Collection[str]) -> Iterator[Objection]:
        """`loaded` are the files whose loading does nothing new or unread."""
        if self._trees[1].has_error and not self._trees[0].has_error:
            yield Objection(f"leaves {self.path} with a syntax error")
        for each in self._lost:
            if not self._is_spare(each):
                yield Objection(f"removes, moves or changes `{short(text(each.node))}`")
        yield from self._new_imports(loaded)
        waiting = Waiting(self.old, self._new, self._known.expect_timeout)
        yield from waiting.sleeps()
        for old, new in self.kept:
            if new.is_retried and not old.is_retried and (old.waits or not self._only_reads(old)):
                yield Objection(f"retries `{short(text(old.node))}`", only_hides=True)
            yield from waiting.kept(old, new, self._known.is_chance)
        for each in self.added:
            later = (
                old
                for old, new in self.kept
                if new.within == each.within and new.node.start_byte > each.node.start_byte
            )
            then = next(later, None)
            gave_up = bool(then and self._is_at(then.node, self._known.gave_up))
            yield from waiting.added(each, then, gave_up)

    def _new_imports(self, loaded: Collection[str]) -> Iterator[Objection]:
        old, new = map(_imports, self._trees)
        known = {*map(_module, loaded), *(_module(source) for source, _ in old.values())}
        for name, (source, spelling) in new.items():
            is_known = source == "@playwright/test" or _module(source) in known
            if name in old and old[name] != (source, spelling):
                yield Objection(f"imports {name} from elsewhere")
            elif not (is_known or (self._known.may_set_up and name != source)):
                yield Objection(f"imports `{source}`, which may act on loading")

    def _is_at(self, node: Node, lines: Collection[tuple[str, int]]) -> bool:
        rows = range(node.start_point.row, node.end_point.row + 1)
        return any((self.path, row + 1) in lines for row in rows)

    def _only_reads(self, old: Statement) -> bool:
        parts = old.assertion.parts if old.assertion else [old.node]
        return all(
            calls.name(call) in calls.READS | calls.LOCATORS | calls.PURE
            or self._is_at(call, self._known.reading_lines)
            for part in parts
            for call in calls.calls_in(part)
        )

    def _is_spare(self, old: Statement) -> bool:
        """A wait, or a variable that only served what is now checked in another way."""
        if calls.name(calls.expression_of(old.node)) == "waitForLoadState":
            return True
        names = {text(nodes.field(each, "name")) for each in nodes.children(old.node)}
        later = (s for s in self._new if s.within[: len(old.within)] == old.within)
        is_used = any(text(each) in names for s in later for each in nodes.variables(s.node))
        return old.is_declaration and not is_used and not old.blocks and self._only_reads(old)


def _is_compared(statement: Statement) -> bool:
    return statement.node.type != "import_statement" and not statement.is_sleep


def _module(path: str) -> str:
    """The same for a file and for an import of it, by whatever alias."""
    return posixpath.basename(re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", path))


def _imports(root: Node) -> dict[str, tuple[str, str]]:
    """Where each name comes from, and as what. An import without names is under its source."""
    found = {}
    for statement in nodes.children(root):
        if statement.type == "import_statement" and not text(statement).startswith("import type "):
            source = text(nodes.field(statement, "source"))[1:-1]
            names = [node for node in walk(statement) if node.type == "identifier"]
            for each in names:
                is_named = each.parent and each.parent.type == "import_specifier"
                found[text(each)] = source, text(each.parent) if is_named else ""
            if not names:
                found[source] = source, ""
    return found
