import re

import pytest

from flakeproof.main import main
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_shared.settings import Settings


def redact(text, **policy):
    redactor = redactor_for(Settings(redaction=policy))
    [once] = redactor.redact([text])
    assert redactor.redact([once]) == [once]
    return re.sub(r":[0-9a-f]{8}>", ">", once)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"EMP-\d+", "for EMP%2D1234 and EMP-\x1b[1m77", "for <STAFF_TOKEN> and <STAFF_TOKEN>"),
        (r"badge (?P<value>\S+)", "badge é7 ok", "badge <STAFF_TOKEN> ok"),
        (r"^\d{6}$", "123456", "<STAFF_TOKEN>"),
        (r"[A-Z]{5}[^,]*", "ABCDE f\nrest", "<STAFF_TOKEN>\nrest"),
    ],
)
def test_a_teams_pattern_is_redacted(pattern, text, expected):
    assert redact(text, patterns={"staff-token": pattern}) == expected


def test_the_allow_list_takes_whole_values_only():
    text = "a%40example.com b@example.com.es password=x9!a@example.com"
    expected = "a%40example.com <EMAIL_ADDRESS> password=<SECRET>"
    assert redact(text, allow=[r"\w+@example\.com"]) == expected


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('{"patterns": {"staff": "(hush"}}', "redaction.patterns.staff: not an RE2 pattern"),
        ('{"patterns": {"staff": "a*"}}', "matches an empty text"),
        ('{"patterns": {"a b": "a"}}', "a name is"),
        ('{"allow": ["a", "(?<=hush)b"]}', "redaction.allow.1"),
    ],
)
def test_a_bad_pattern_is_refused_at_the_start(policy, cause, monkeypatch, capsys):
    monkeypatch.setenv("FLAKEPROOF_REDACTION", policy)
    assert main(["redact"]) == 2
    said = capsys.readouterr().err
    assert cause in said
    assert "hush" not in said


def test_a_teams_pattern_cannot_keep_a_secrets_repeat_from_being_found():
    text = "password=Xk29fjLq0pZr7Tw\nassert Xk29fjLq0pZr7Tw"
    assert redact(text, patterns={"own": r"password=\S+"}) == "<OWN>\nassert <SECRET>"
