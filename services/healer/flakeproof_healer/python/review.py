"""Reads a whole patch before anything is run."""

import re
from collections.abc import Callable

from flakeproof_healer.inside.layout import Layout
from flakeproof_healer.python import assertions, evasions, inputs, mitigations, weakenings
from flakeproof_healer.python.order_rule import OrderRule
from flakeproof_healer.python.results import Result
from flakeproof_healer.runner import Edits, Finding, Review

_DEADLINE = re.compile(r"within|deadline|in_?time|latency|quickly|promptly|immediately", re.I)


def review(
    finding: Finding,
    failure: Result,
    edits: Edits,
    read: Callable[[str], bytes | None],
    layout: Layout,
) -> Review:
    """`failure` is how the test fails without the patch."""
    weaker: list[str] = []
    hiding: list[str] = []
    count = 0
    for path, content in edits.items():
        versions = [read(path) or b"", content or b""]
        texts = [version.decode(errors="replace") for version in versions]
        order = OrderRule(finding, failure, path)
        if path.endswith((".md", ".rst", ".txt")):
            before, after = (list(assertions.examples_in(text)) for text in texts)
            weaker += weakenings.changed_checks(before, after, assertions.parse(""), order)
        else:
            hiding += mitigations.in_text(texts[0], texts[1], finding.cause)
        if not path.endswith(".py"):
            continue
        try:
            old, new = map(assertions.parse, versions)
        except (SyntaxError, ValueError, RecursionError):
            weaker.append(f"leaves {path} in a syntax that flakeproof's own Python cannot read")
            continue
        is_test_code = layout.is_test_code(path)
        before, after = (
            [*(assertions.checks(tree) if is_test_code else ()), *assertions.examples(tree)]
            for tree in (old, new)
        )
        count += len(before)
        weaker += weakenings.changed_checks(before, after, new, order)
        weaker += inputs.constants(old, new, before)
        if is_test_code:
            weaker += inputs.tolerances(old, new, before)
            weaker += evasions.in_test(old, new, path, failure, finding.cause)
        else:
            weaker += evasions.in_product(old, new, path, failure)
        weaker += weakenings.tricks(old, new, is_test_code)
        hiding += mitigations.in_code(old, new, finding.cause, is_test_code)
    changes_product = any(p.endswith(".py") and not layout.is_test_code(p) for p in edits)
    name = finding.failing.test.partition("[")[0].rpartition("::")[2]
    if finding.cause == "timing" and not changes_product and _DEADLINE.search(name):
        hiding.append("changes how long a test waits whose name speaks of a time limit")
    return Review(list(dict.fromkeys(weaker)), hiding, count, changes_product)
