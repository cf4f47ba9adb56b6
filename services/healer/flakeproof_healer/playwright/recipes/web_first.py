"""A one-shot read, and the fixed wait before it, become an assertion that waits."""

from collections.abc import Collection, Iterator

from tree_sitter import Node

from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import Assertion, assertion_in, web_first
from flakeproof_healer.playwright.recipes import Source
from flakeproof_healer.runner import Edits
from flakeproof_healer.splicing import ancestors, replacing
from flakeproof_shared.smells.nodes import arguments, children, field, variables
from flakeproof_shared.syntax import text


def patches(
    source: Source, statement: Node, reading_lines: Collection[tuple[str, int]], patience: float
) -> Iterator[Edits]:
    """`patience` is how long the project's assertions wait."""
    old = assertion_in(statement)
    function = next((node for node in ancestors(statement) if node.type in calls.FUNCTIONS), None)
    is_async = function and any(child.type == "async" for child in function.children)
    if not (old and old.is_one_shot and is_async):
        return
    lines = [(source.path, part.start_point.row + 1) for part in old.parts]
    if not (old.only_reads or any(line in reading_lines for line in lines)):
        return
    new = web_first(old)
    spare = [each for _, each in old.sources if _is_used_only_in(each, statement)]
    removed = [calls.statement_of(each) for each in dict.fromkeys(spare)]
    # "It is not there" holds at once, so such a check still needs its sleep.
    sleep = None if (new or old).is_absence else _sleep_before(statement)
    slept = min(calls.sleep_in(sleep) or 0, 60_000) if sleep else 0
    # The sleep was part of the time that the page had.
    timeout = [f"timeout: {slept + patience:.0f}"] if 2 * slept >= patience else []
    written = _waiting(new, timeout) if new else _polling(old, timeout)
    if written:
        splices = [replacing(children(statement)[0], written)]
        splices += map(source.removing, [*removed, *([sleep] if sleep else [])])
        yield source.with_splices(splices)


def _waiting(new: Assertion, options: list[str]) -> str:
    subject = text(new.subject) + (f".locator({text(new.selector)})" if new.selector else "")
    start = ", ".join([subject, *map(text, arguments(new.start)[1:])])
    options = ["useInnerText: true"] * new.by_inner_text + options
    given = [*map(text, new.expected), *([f"{{ {', '.join(options)} }}"] if options else [])]
    matcher = f"{'not.' * new.is_negated}{new.matcher}"
    matcher = {"not.toBeVisible": "toBeHidden"}.get(matcher, matcher)
    return f"await {text(field(new.start, 'function'))}({start}).{matcher}({', '.join(given)})"


def _polling(old: Assertion, options: list[str]) -> str | None:
    if calls.name(old.start) != "expect" or old.matcher.endswith("Snapshot"):
        return None
    options = [f"message: {text(each)}" for each in arguments(old.start)[1:]] + options
    reading = old.reading
    if reading.count("await ") == 1 and reading.startswith("await "):
        reading = reading.removeprefix("await ")
    reading = f"({reading})" if reading.startswith("{") else reading
    poll = f"{'async ' * ('await ' in reading)}() => {reading}"
    poll += f", {{ {', '.join(options)} }}" if options else ""
    expected = ", ".join(map(text, old.expected))
    return f"await expect.poll({poll}).{'not.' * old.is_negated}{old.matcher}({expected})"


def _is_used_only_in(declarator: Node, statement: Node) -> bool:
    declaration, name = calls.statement_of(declarator), text(field(declarator, "name"))
    uses = [each for each in variables(declaration.parent or declaration) if text(each) == name]
    is_alone = len(children(declaration)) == 1
    return is_alone and all(calls.statement_of(use) in (declaration, statement) for use in uses)


def _sleep_before(statement: Node) -> Node | None:
    """Unless another check lies between, which may have needed it too."""
    own = assertion_in(statement)
    reads = [calls.statement_of(part) for part in own.parts] if own else []
    node = statement.prev_named_sibling
    while node and (node.type == "comment" or node in reads):
        node = node.prev_named_sibling
    if not node or calls.sleep_in(node) is None:
        return None
    later = statement.next_named_sibling
    while later and (later.type in {"comment", *calls.DECLARATIONS} or assertion_in(later)):
        claim = assertion_in(later)
        if claim and (web_first(claim) or claim).is_absence:
            return None
        later = later.next_named_sibling
    return node
