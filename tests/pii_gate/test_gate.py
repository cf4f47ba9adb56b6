import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from flakeproof_healer.diffs import unified_diff
from flakeproof_pii_gate.gate import announcement, pages_of
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_pii_gate.remembering import Remembering
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.repairs import RepairFinished
from flakeproof_shared.messages.verdicts import Standing, StatusesChanged
from flakeproof_shared.redaction import Redacted, redacted

ADDRESS = "buyer7@corp.internal"
REDACTOR = PresidioRedactor()


def released(message, most_bytes=1 << 20):
    parsed = announcement(message.subject, message.model_dump_json().encode())
    pages = pages_of(Redacted(parsed, REDACTOR).record, most_bytes)
    assert max(map(len, pages)) <= most_bytes
    return [json.loads(page) for page in pages]


def repair(patch):
    details = {"test_id": "0" * 16, "name": f"t[{ADDRESS}]", "commit": "c", "sandbox": "docker"}
    return RepairFinished(repo="shop.js", outcome="fixed", reason="", patch=patch, **details)


def test_a_field_added_later_is_redacted_by_default():
    class Inner(Record):
        pairs: dict[str, tuple[str, int]]

    class Later(Record):
        inner: list[Inner | None]

    record = Later(inner=[None, Inner(pairs={ADDRESS: (ADDRESS, 1)})])
    assert redacted(record, REDACTOR).model_dump_json().count("<EMAIL_ADDRESS:") == 2


def test_a_remembered_text_is_scanned_once_and_a_refused_one_every_time():
    asked = []

    def scan(texts):
        asked.append(texts)
        if "odd" in texts:
            raise BadInput("not scanned")
        return REDACTOR.redact(texts)

    gate = Remembering(SimpleNamespace(redact=scan), most_chars=400)
    for texts in (["a", ADDRESS, "a"], [ADDRESS, "b"], ["a", "c"], ["a"]):
        assert gate.redact(texts) == REDACTOR.redact(texts)
    for _ in range(2):
        with pytest.raises(BadInput):
            gate.redact(["a", "odd"])
    assert asked == [["a", ADDRESS], ["b"], ["c"], ["a"], ["odd"], ["odd"]]


def test_a_field_that_cannot_be_walked_does_not_pass():
    class Later(Record):
        place: Path

    with pytest.raises(TypeError, match="cannot be redacted"):
        redacted(Later(place=Path(ADDRESS)), REDACTOR)


def test_links_in_evidence_lose_their_credentials_and_query():
    class Ticket(Record):
        evidence: list[str]

    links = ["(see https://ci/a?t=x&b=1).", "ftp://ana:pw1@host/f", "https://ci/a#L3 x://y#k=v"]
    once = redacted(Ticket(evidence=links), REDACTOR)
    assert once.evidence == ["(see https://ci/a).", "ftp://host/f", "https://ci/a#L3 x://y"]
    assert redacted(once, REDACTOR) == once


def test_a_clean_patch_passes_byte_for_byte():
    patch = "--- a/t.py\r\n+++ b/t.py\r\n@@ -1 +1 @@\r\n-\tx = 'é'\r\n+\tx = 'http://h/?a=1'\r\n"
    (message,) = released(repair(patch))
    assert (message["patch"], message["held"]) == (patch, [])
    assert ADDRESS not in message["name"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("a\n", f"to = '{ADDRESS}'\n", "it adds EMAIL_ADDRESS"),
        ("- name: DB_PASSWORD\n", "- name: DB_PASSWORD\n  value: k3Jx9q2Lw\n", "it adds SECRET"),
        (f"{ADDRESS}\na\n", f"{ADDRESS}\nb\n", "its context or removed lines hold EMAIL_ADDRESS"),
        ("DB_PASSWORD=k3Jx9q2Lw\n", "a\n", "its context or removed lines hold SECRET"),
        ("é\n", "è\n", "it is binary, and cannot be scanned"),
    ],
)
def test_a_patch_is_held_with_its_reason_and_never_rewritten(old, new, reason):
    patch = unified_diff({"t": old.encode("latin-1")}, {"t": new.encode("latin-1")})
    (message,) = released(repair(patch))
    assert (message["patch"], message["held"]) == (None, [f"patch: {reason}"])
    assert REDACTOR.redact(message["held"]) == message["held"]


def test_a_long_list_is_paged_without_loss():
    record = {
        "status": "flaky",
        "flake_probability": 0,
        "interval": (0, 1),
        "runs": 1,
        "failures": 1,
    }
    tests = [
        Standing(
            test_id=f"{n:016x}", name="é" * n, since=None, signature="0" * 16, evidence=[], **record
        )
        for n in range(200)
    ]
    pages = released(StatusesChanged(repo="shop", revision=3, tests=tests), most_bytes=4000)
    assert [test["name"] for page in pages for test in page["tests"]] == [t.name for t in tests]
    assert [(p["revision"], p["page"], p["pages"]) for p in pages] == [
        (3, number + 1, len(pages)) for number in range(len(pages))
    ]


def test_an_unknown_kind_does_not_leave():
    with pytest.raises(BadInput, match="no public kind"):
        announcement("flakeproof.internal.outbound.raw.shop", b"{}")


def test_mypy_refuses_unredacted_text_at_both_exits(tmp_path):
    uses = """\
from flakeproof_classifier.model import Evidence
from flakeproof_pii_gate.gate import publish
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.model.client import Conversation
from flakeproof_shared.redaction import Redacted, redacted
from flakeproof_shared.runtime.bus import Bus
def use(bus: Bus, claude: Conversation, log: LogJudged, evidence: Evidence) -> None:
    publish(bus, [Redacted(log, bus)])
    claude.send(Redacted(evidence, bus))
    publish(bus, [log])  # wrong
    claude.send(evidence)  # wrong
    claude.send("text")  # wrong
    Redacted(log, bus).record = log  # wrong
class Forged(Redacted[Evidence]): ...  # wrong
"""
    (tmp_path / "uses.py").write_text(uses)
    command = [sys.executable, "-m", "mypy", "cli", "shared", "services", tmp_path / "uses.py"]
    said = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    refused = set(map(int, re.findall(r"uses\.py:(\d+): error", said.stdout)))
    assert refused == {n for n, line in enumerate(uses.splitlines(), 1) if "# wrong" in line}


def test_the_gate_makes_no_network_call_from_a_cold_start(tmp_path):
    script = """
import os, sys

def refuse_network(event, arguments):
    if event.startswith(("socket.connect", "socket.get", "socket.send", "urllib.")):
        if event != "socket.gethostname":
            print(event, flush=True)
            os._exit(1)

sys.addaudithook(refuse_network)
from benchmarks.redaction_values import FORMS, Values
from flakeproof_pii_gate.app import build
from flakeproof_shared.settings import Settings
import json

assert "presidio_analyzer" not in sys.modules
answer = build(Settings(placeholder_key="key"), bus=None).replies["flakeproof.redact"]
texts = [form.replace("§", getattr(Values(1), kind)()) for kind, form in FORMS]
assert len(json.loads(answer(json.dumps({"texts": texts})))["texts"]) == len(texts)
"""
    cold = dict.fromkeys(("KF_RULE_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(tmp_path))
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], env=os.environ | cold, cwd=root, check=True)
    assert any(tmp_path.iterdir())
