"""The last resort, which only mitigates: the step that gave up waits longer."""

from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_healer.playwright.code import calls
from flakeproof_healer.playwright.code.assertions import WEB_FIRST, assertion_in
from flakeproof_healer.playwright.recipes import Source
from flakeproof_healer.runner import Edits
from flakeproof_healer.splicing import inserting, replacing
from flakeproof_shared.smells.nodes import arguments, field


def patches(source: Source, statement: Node, timeout: float) -> Iterator[Edits]:
    """`timeout` is how long it waited."""
    longer = f"timeout: {max(10_000, 3 * timeout):.0f}"
    call, assertion = calls.expression_of(statement), assertion_in(statement)
    given = arguments(call) if call else []
    if given and (option := calls.timeout_of(given[-1])):
        yield source.with_splices([replacing(option, longer)])
    elif assertion and assertion.matcher in WEB_FIRST and call:
        if given and given[-1].type == "object":
            splice = inserting(given[-1].start_byte + 1, f" {longer},")
        elif given:
            splice = inserting(given[-1].end_byte, f", {{ {longer} }}")
        else:
            splice = replacing(field(call, "arguments") or call, f"({{ {longer} }})")
        yield source.with_splices([splice])
