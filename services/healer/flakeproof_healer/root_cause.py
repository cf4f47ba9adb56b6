"""The account of why a test fails, whether or not it was fixed."""

import re
from typing import Any

from flakeproof_healer.runner import Explanation, Finding
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.repairs import Repair, RepairFinished
from flakeproof_shared.redaction import Redacted
from flakeproof_shared.vocabulary import Cause

_MOST_FAILURE = 4_000
_ERROR = re.compile(
    r"\b[A-Z]\w{0,60}?(?:Error|Exception|Failure)\b|\bError\b|^(?:E\s+)?assert\b", re.M
)
_ADVICE: dict[Cause, str] = {
    "polluted": "Have {related} put {state} back when it ends, also when it fails.",
    "brittle": "Have the test set up {state} itself, in place of relying on {related}.",
    "non_idempotent": "Have the test put {state} back when it ends, or work on a copy.",
    "iteration_order": "Compare without regard to order, or sort where the order arises.",
    "random": "Find the draws that fail. Stop drawing them if they are invalid, or handle them.",
    "clock": "Read the clock once or pass the moment in, and name the time zone.",
    "timing": "Wait for the event itself, in place of a length of time.",
    "selector": "Find the element by its role, label or test id.",
    "network": "Serve the outside answer from the test, and use free ports.",
    "unknown": "Repeat the command until it fails, and compare that run with one that passes.",
}


def account(cause: Cause, found: Finding, why: Explanation, failure: str) -> dict[str, Any]:
    """Fields of a repair."""
    rate = f" ({found.failures} of {found.runs} trials)" if found.failures < found.runs else ""
    evidence = [f"It fails {found.failing}{rate}."]
    if str(found.passing) != str(found.failing):
        evidence.append(f"It passes {found.passing}.")
    if why.state:
        evidence.append(f"What differs between the two: {why.state}.")
    if why.changed_at:
        evidence.append(f"It {'fails' if found.condition else 'changes'} at {why.changed_at}.")
    advice = _ADVICE[cause].format(
        related=found.related or "the other test", state=why.state or "the shared state"
    )
    return {
        "test": found.failing.test,
        "evidence": evidence,
        "failure": whole_lines(failure, _MOST_FAILURE),
        "suggestion": f"Change the product: {why.product_fault}." if why.product_fault else advice,
    }


def error_class(failure: str) -> str:
    found = _ERROR.search(failure)
    return "other" if not found else "AssertionError" if "assert" in found[0] else found[0]


def whole_lines(text: str, most: int) -> str:
    """The start of unredacted text. A cut within a line could leave half a secret unnoticed."""
    text = text.encode(errors="replace").decode()
    return text if len(text) <= most else text[:most].rpartition("\n")[0] + "\n[cut]"


def finish(repair: Repair, repo: str, sandbox: str, **known: Any) -> RepairFinished:
    """The form in which a repair can pass the gate, which may hold its patch back.

    Redacting does not read a baseline's images, so leave `baselines` out of what is saved.
    """
    name = known.get("name") or repair.test or ""
    about = {"repo": repo, "sandbox": sandbox, "name": name, "commit": ""}
    return RepairFinished(**{**repair.model_dump(), **about, "test_id": id_of_test(name), **known})


def markdown(cleared: Redacted[RepairFinished]) -> str:
    """Whatever came from the project or a model is fenced, and so stays text."""
    repair = cleared.record
    score = "" if repair.score is None else f"; score {repair.score:.2f}"
    sections = {
        "Test": repair.name,
        "Summary": repair.reason,
        "Evidence": "\n".join(repair.evidence),
        "Failure": repair.failure,
        "Reproduce": repair.reproduce,
        "Suggested fix": repair.suggestion,
        "Patch": repair.patch or "\n".join(f"Held: {why}" for why in repair.held),
        "Proof": "\n".join(repair.proof),
        "Model": repair.model_note,
    }
    parts = [f"# Root cause: `{repair.cause}`\n\nOutcome: `{repair.outcome}`{score}."]
    for title, text in sections.items():
        if text:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            kind = "diff" if text == repair.patch else "text"
            parts.append(f"## {title}\n\n{fence}{kind}\n{text.removesuffix(chr(10))}\n{fence}")
    return "\n\n".join(parts) + "\n"
