"""Reads a patch. Each statement of the tests has to survive it, in its place."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from tree_sitter import Node

from flakeproof_healer.checks import short
from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import WEB_FIRST, web_first
from flakeproof_healer.playwright.code.project import CONFIG, Project, is_script, tree
from flakeproof_healer.playwright.code.statements import Reader, Statement
from flakeproof_healer.playwright.conditions import DEFAULT_EXPECT_TIMEOUT
from flakeproof_healer.playwright.vetting import Objection, functions_in, vet
from flakeproof_healer.runner import Edits
from flakeproof_shared.smells import nodes
from flakeproof_shared.syntax import text, walk

_SETTINGS = re.compile(r"(^|/)(package(-lock)?\.json|[jt]sconfig[\w.]*\.json|\.env[\w.]*|\.npmrc)$")
_EXPECTED = re.compile(r"snapshots?(__)?/|screenshots?(__)?/|\.(har|snap|aria\.yml)$")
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


@dataclass
class Reading:
    objections: list[Objection] = field(default_factory=list)
    assertions: int = 0
    changes_product: bool = False
    swaps: set[tuple[str, str]] = field(default_factory=set)
    """Each locator that is replaced, with its replacement. Only a browser can judge them."""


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
        reading.objections += change.objections()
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
        self._path, self._known, self._trees = path, known, (old, new)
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

    def swaps(self) -> set[tuple[str, str]]:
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

    def objections(self) -> Iterator[Objection]:
        if self._trees[1].has_error and not self._trees[0].has_error:
            yield Objection(f"leaves {self._path} with a syntax error")
        for each in self._lost:
            if not self._is_spare(each):
                yield Objection(f"removes, moves or changes `{short(text(each.node))}`")
        old_imports, new_imports = map(_imports, self._trees)
        for name, source in new_imports.items():
            if name in old_imports and old_imports[name] != source:
                yield Objection(f"imports {name} from elsewhere")
            elif name not in old_imports and not source:
                yield Objection(f"imports {name} for what it does on loading")
        yield from self._sleeps()
        for old, new in self.kept:
            shown = f"`{short(text(old.node))}`"
            is_safe = not _waits(old) and self._only_reads(old)
            if new.is_retried and not old.is_retried and not is_safe:
                yield Objection(f"retries {shown}", only_hides=True)
            by_default = [self._known.expect_timeout] * bool(old.timeouts)
            if self._is_too_patient(new.timeouts or by_default, new, old):
                yield Objection(f"lengthens the timeout of {shown}", only_hides=True)
        for each in self.added:
            # To wait for the same element twice is a longer timeout in disguise.
            is_doubled = each.targets and any(
                _waits(old) and new.targets == each.targets
                for old, new in self.kept
                if new.node == each.node.next_named_sibling
            )
            if is_doubled or self._is_too_patient(each.timeouts, each):
                yield Objection(f"waits longer, with `{short(text(each.node))}`", only_hides=True)

    def _is_too_patient(
        self, timeouts: list[float], new: Statement, old: Statement | None = None
    ) -> bool:
        """The time that a test no longer sleeps, it may wait."""
        freed = max(0, _slept(self.old, new.within) - _slept(self._new, new.within))
        allowed = max(old.timeouts if old else [], default=self._known.expect_timeout)
        is_new_wait = not old or (old.assertion and old.assertion.is_one_shot)
        least = DEFAULT_EXPECT_TIMEOUT if is_new_wait else 0
        is_kept = bool(old and old.timeouts == new.timeouts)
        return not is_kept and max(timeouts, default=0) > max(allowed + freed, least)

    def _sleeps(self) -> Iterator[Objection]:
        before, after = (
            Counter((s.within, text(s.node).rstrip(";")) for s in each if _is_sleep(s))
            for each in (self.old, self._new)
        )
        for _, written in after - before:
            yield Objection(f"adds or changes a sleep: `{short(written)}`", only_hides=True)
        for old, new in self.kept:
            claim = old.assertion and (web_first(old.assertion) or old.assertion)
            was, now = _waits_before(old, self.old), _waits_before(new, self._new)
            if claim and claim.is_absence and any(map(_is_sleep, was)) and not now:
                shown = short(text(old.node))
                yield Objection(f"no longer waits before `{shown}`, which then holds at once")

    def _only_reads(self, old: Statement) -> bool:
        parts = old.assertion.parts if old.assertion else [old.node]
        return all(
            calls.name(call) in calls.READS | calls.LOCATORS | calls.PURE
            or any((self._path, row + 1) in self._known.reading_lines for row in _rows(call))
            for part in parts
            for call in calls.calls_in(part)
        )

    def _is_spare(self, old: Statement) -> bool:
        """A wait, or a variable that only served what is now checked in another way."""
        if calls.name(calls.expression_of(old.node)) == "waitForLoadState":
            return True
        names = {text(nodes.field(each, "name")) for each in nodes.children(old.node)}
        is_used = any(
            names & set(s.words) for s in self._new if s.within[: len(old.within)] == old.within
        )
        return _is_declaration(old) and not is_used and not old.blocks and self._only_reads(old)


def _waits(statement: Statement) -> bool:
    claim = statement.assertion
    return bool(statement.timeouts or (claim and claim.matcher in WEB_FIRST))


def _rows(node: Node) -> range:
    return range(node.start_point.row, node.end_point.row + 1)


def _is_declaration(statement: Statement) -> bool:
    return statement.node.type in calls.DECLARATIONS


def _is_sleep(statement: Statement) -> bool:
    return calls.sleep_in(statement.node) is not None


def _is_compared(statement: Statement) -> bool:
    return statement.node.type != "import_statement" and not _is_sleep(statement)


def _slept(statements: Sequence[Statement], within: tuple[str, ...]) -> float:
    lengths = (calls.sleep_in(s.node) or 0 for s in statements if s.within == within)
    return sum(min(length, 60_000) for length in lengths)


def _waits_before(statement: Statement, statements: Sequence[Statement]) -> list[Statement]:
    """What lets time pass between the last action and this statement."""
    found = []
    index = next(n for n, each in enumerate(statements) if each is statement)
    for each in reversed(statements[:index]):
        claim = each.assertion
        is_wait = _is_sleep(each) or "waitFor" in each.key or re.fullmatch(r"await \w+", each.key)
        if each.within != statement.within or not (claim or is_wait or _is_declaration(each)):
            break
        if is_wait or (claim and claim.matcher in WEB_FIRST and not claim.is_absence):
            found.append(each)
    return found


def _imports(root: Node) -> dict[str, str]:
    """Where each name comes from. An import without names is under its own, with nothing."""
    found = {}
    for statement in nodes.children(root):
        if statement.type == "import_statement":
            source = text(nodes.field(statement, "source"))[1:-1]
            names = [node for node in walk(statement) if node.type == "identifier"]
            for each in names:
                is_named = each.parent and each.parent.type == "import_specifier"
                found[text(each)] = f"{source} {text(each.parent) if is_named else ''}"
            if not names:
                found[f"`{source}`"] = ""
    return found
