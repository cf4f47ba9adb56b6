import html
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.redaction_held_out import HELD_OUT
from benchmarks.redaction_tools import TOOL_FORMS
from benchmarks.redaction_values import BEGIN, END, FORMS, Values, leaks
from flakeproof_pii_gate import scanner
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.errors import BadInput

redactor = PresidioRedactor(b"one key")
other = PresidioRedactor(b"another key")


def redact(text):
    return redactor.redact([text])[0]


def kinds(text):
    return re.sub(r":[0-9a-f]{8}>", ">", redact(text))


@pytest.mark.parametrize(("kind", "form"), FORMS + HELD_OUT + TOOL_FORMS)
def test_a_planted_value_is_gone(kind, form):
    values = Values(7)
    for value in (getattr(values, kind)() for _ in range(5)):
        assert not leaks(value, form, redact(form.replace("§", value)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tests.user::test_login[jane@corp.internal]", "tests.user::test_login[<EMAIL_ADDRESS>]"),
        ("b'jane@corp.internal'", "b'<EMAIL_ADDRESS>'"),
        (r'"to\njane@corp.internal"', r'"to\n<EMAIL_ADDRESS>"'),
        ("postgres://app:p@ss@db.corp.com/x", "postgres://app:<SECRET>@db.corp.com/x"),
        ("?password=a%26b%20c&page=2", "?password=<SECRET>&page=2"),
        (r'{"password": "a\"b c", "n": 1}', '{"password": "<SECRET>", "n": 1}'),
        (r"C:\Users\tom hill\repo", r"C:\Users\<USER_NAME>\repo"),
        ("Ana de la Cruz <ana@corp.es>", "<PERSON> <<EMAIL_ADDRESS>>"),
        ("password=hunter22\nlogin('hunter22')", "password=<SECRET>\nlogin('<SECRET>')"),
        ("the api key is\n  9f8a7b6c5d4e3f2a1b0c\n", "the api key is\n  <SECRET>\n"),
        ("Password:\r\nq7Rz2LmX9vKp4TnB", "Password:\r\n<SECRET>"),
        ("password:\n  required_for_all_users\n", "password:\n  required_for_all_users\n"),
        ('"lastName": "Clement"', '"lastName": "<PERSON>"'),
        ('"fullName": "Marta Page"', '"fullName": "<PERSON>"'),
        ("Justin Case <jc@corp.es>", "<PERSON> <<EMAIL_ADDRESS>>"),
        ("full_name: MARTA OKAFOR", "full_name: <PERSON>"),
        ("Author: J. R. Okafor", "Author: <PERSON>"),
        ("first_name=marta age=3", "first_name=<PERSON> age=3"),
        ("docker run -v/home/mokafor:/x", "docker run -v/home/<USER_NAME>:/x"),
        ("GET /home/mokafor/a.js", "GET /home/<USER_NAME>/a.js"),
        ("phone2=612345678", "phone2=<PHONE_NUMBER>"),
        ('"contact_number": "612345678"', '"contact_number": "<PHONE_NUMBER>"'),
        ("['docker', 'login', '-p', 'tulips']", "['docker', 'login', '-p', '<SECRET>']"),
        ("['curl', '-u', 'ci:tulips']", "['curl', '-u', 'ci:<SECRET>']"),
        ("curl -sSfu ci:tulips", "curl -sSfu ci:<SECRET>"),
        ("curl \\\n  -u ci:Zk29xPq1 \\", "curl \\\n  -u ci:<SECRET> \\"),
        ('mysql -e "select 1;" -ptulips', 'mysql -e "select 1;" -p<SECRET>'),
        ("unzip -P tulips a.zip", "unzip -P <SECRET> a.zip"),
        ("mvn -Dsonar.login=9f86d081884c7d659a2f", "mvn -Dsonar.login=<SECRET>"),
        ("[\n  'keep=zk29xpq1b; Path=/',", "[\n  'keep=<SECRET>; Path=/',"),
        ('Cookie: prefs={"x":1}; keep=zk29xpq1b', "Cookie: <SECRET>"),
        ("\ud800 \0jane@corp.internal\0\udcff", "\ud800 \0<EMAIL_ADDRESS>\0\udcff"),
    ],
)
def test_only_the_value_is_replaced(text, expected):
    assert kinds(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "17283746501",
        "commit 4111111111111111 seed=5500005555555559",
        "550e8400-e29b-41d4-a716-446655440000 at 1700000000123, 2027-01-02T08:08:26+01:00",
        "git@github.com:acme/shop.git logo@2x.png actions/checkout@v4 react@18.2.0",
        "127.0.0.1 10.0.0.7 ::1 Version=4.0.0.0 Chrome/120.0.6099.109 guava-1.2.3.4.jar",
        "io.jsonwebtoken:jjwt-api:0.11.5 google-auth==2.3.1",
        "/home/runner/work src/home/Header.tsx https://example.com/Users/42",
        "--- PASS: TestToken (0.00s)",
        "tests/test_password.py::test_reset[password-short] - KeyError: 'token'",
        "token = get_token()",
        "password=password",
        "    connect(user=user, password=self.password)",
        "    def login(self, password: str, token: Token | None = None):",
        '    headers = {"Authorization": f"Bearer {token}"}',
        "DB_PASSWORD=${DB_PASSWORD} token: *** max_tokens=1024 PWD=/builds/shop",
        "Invalid password: too short",
        '["first_name", "last_name", "email"] jquery@latest.min.js test_token ........ PASSED',
        '<label for="password">Password</label> assert "expired" == reply.token',
        "https://gitlab-ci-token:[MASKED]@gitlab.com/acme/shop.git",
        "Successfully installed types-requests-2.31.0.20 types-PyYAML-6.0.12.12",
        "Requirement already satisfied: opencv-python in ./lib (4.8.1.78)",
        "Linux 5.15.153.1-microsoft-standard-WSL2",
        "com.google.auth:google-auth-library-credentials:jar:1.19.0",
        "docker run --name mongo -p 27017:27017 -u 1000:1000 mongo:7",
        "mysql --version; mkdir -pv out && curl -fsSL https://example.com",
        "GET /home/dashboard 200, GET /Users/42 404",
        "['mysql', '-p', 'shop']",
        "error reading secret: NotFound",
        "first_name: Mapped[str]",
        "User(first_name=first, last_name=last)",
        '{"fullName": "Login Page", "name": "Checkout Page"}',
        "getByRole('button', { name: 'Place Order' })",
    ],
)
def test_ordinary_output_is_left_alone(text):
    assert redact(text) == text


def test_one_value_has_one_placeholder_however_it_is_written():
    forms = ["jane@corp.internal", "Jane%40corp.internal", "jane\x1b[1m@corp.internal"]
    assert len(set(redactor.redact(forms))) == 1
    assert re.fullmatch(r"<EMAIL_ADDRESS:[0-9a-f]{8}>", redact(forms[0]))
    assert redact(forms[0]) not in (redact("john@corp.internal"), *other.redact(forms))


def test_a_key_that_was_cut_short_does_not_take_the_rest_of_the_log():
    text = f"{BEGIN}\n{Values(1).key_body()}\nTraceback (most recent call last):\n  boom"
    assert kinds(text) == "<SECRET>\nTraceback (most recent call last):\n  boom"


def test_utf16_read_as_utf8_is_still_scanned():
    text = "to jane@corp.internal now".encode("utf-16-le").decode()
    assert kinds(text).replace("\0", "") == "to <EMAIL_ADDRESS> now"


@st.composite
def texts(draw):
    values = Values(draw(st.integers(0, 1000)))
    planted = st.sampled_from(FORMS + TOOL_FORMS).map(
        lambda f: f[1].replace("§", getattr(values, f[0])())
    )
    loose = st.sampled_from([kind for kind, _ in FORMS]).map(lambda kind: getattr(values, kind)())
    glue = st.sampled_from([*"\n \0\\\"'@:=%<>/\ud800é", "\x1b[0m", "password=", BEGIN, END])
    return "".join(draw(st.lists(planted | loose | glue | st.text(max_size=4), max_size=6)))


@settings(max_examples=300)
@given(texts())
def test_redacting_twice_changes_nothing_under_any_key(text):
    once = redact(text)
    assert redact(once) == other.redact([once])[0] == once


def test_a_placeholder_is_still_one_in_html():
    page = html.escape(redact("password=hunter2secret"))
    assert (redact(page), list(redactor.find(page))) == (page, [])
    assert "12345678" not in redact("password=&lt;PASSWORD:12345678&gt;")


@settings(max_examples=200)
@given(st.lists(texts(), max_size=5))
def test_texts_in_a_batch_do_not_affect_each_other(batch):
    assert redactor.redact(batch) == [redact(text) for text in batch]


def test_threads_share_a_redactor():
    values = Values(3)
    batches = [[f"{values.email()} {values.token()}" for _ in range(50)] for _ in range(8)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(redactor.redact, batches)) == list(map(redactor.redact, batches))


def test_a_timeout_inside_presidio_refuses_the_text(monkeypatch):
    monkeypatch.setattr("presidio_analyzer.pattern_recognizer.REGEX_TIMEOUT_SECONDS", 0)
    with pytest.raises(BadInput, match="TimeoutError"):
        redact("jane@corp.internal")


def test_a_scanner_error_refuses_the_text_without_quoting_it(monkeypatch):
    class Broken:
        def scan(self, data, timeout):
            raise RuntimeError(data)

    monkeypatch.setattr(scanner, "_load", Broken)
    with pytest.raises(BadInput) as refusal:
        redact("confidential words")
    assert "confidential" not in str(refusal.value)


def test_presidio_loads_late():
    script = """
import sys
from flakeproof_pii_gate.redactor import PresidioRedactor

PresidioRedactor().redact(["test_login failed on 127.0.0.1 for git@github.com"])
assert "presidio_analyzer" not in sys.modules
PresidioRedactor().warm_up()
assert "presidio_analyzer" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_card_number_that_is_the_whole_text_is_no_id():
    assert redact("4111111111111111").startswith("<CREDIT_CARD:")
