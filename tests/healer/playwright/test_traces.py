import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof.main import main
from flakeproof_healer.playwright.traces import reading
from flakeproof_healer.playwright.traces.explaining import explain
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.errors import BadInput
from tests.support.reports import zipped

TIMEOUT = "TimeoutError: locator.click: Timeout 1000ms exceeded."
MISMATCH = 'Error: expect(locator).toHaveText(expected) failed\n\nExpected: "3"\nReceived: "0"'
FOUND = "locator resolved to <p>0</p>"
BUTTON = ["BUTTON", {"id": "btn-7c6c", "data-testid": "pay"}, "Pay"]


class Recording:
    """Events as Playwright's traces of version 8 hold them. Each step takes a second."""

    def __init__(self, *body):
        self.files = {
            "test.trace": [{"type": "context-options", "version": 8, "origin": "testRunner"}],
            "0-trace.trace": [{"type": "context-options", "version": 8, "title": "pays"}],
            "0-trace.network": [],
        }
        self.time, self.snapshots = 1000, 0
        self.step("goto", html=["HTML", {}, ["HEAD", {}, ["TITLE", {}, "T"]], ["BODY", {}, *body]])

    def step(self, method, selector="", error="", log=(), html=None, is_caught=False, **params):
        times = {"startTime": self.time + 1}, {"endTime": self.time + 1000}
        failure = {"error": {"message": error}} if error else {}
        step, call = f"step@{self.time}", f"call@{self.time}"
        stack = [{"file": "/home/kim/shop/pay.spec.ts", "line": 7}]
        self.files["test.trace"] += [
            {
                "type": "before",
                "callId": step,
                "class": "Test",
                "title": method,
                "stack": stack,
                **times[0],
            },
            {"type": "after", "callId": step, **times[1], **failure},
            *([{"type": "error", "message": error}] if error and not is_caught else []),
        ]
        self.time += 1000
        if method.startswith("Expect"):
            return self
        if html:
            self.root = self.snapshots, json.dumps(html).count("[") + len(_texts(html)) - 1
        html = html or [[self.snapshots - self.root[0], self.root[1]]]
        snapshot = {
            "callId": call,
            "frameId": "f",
            "frameUrl": "http://shop.test/?sid=1",
            "html": html,
        }
        self.files["0-trace.trace"] += [
            {"type": "before", "callId": call, "stepId": step, "method": method, **times[0]}
            | {"params": {"selector": selector, **params}},
            *({"type": "log", "callId": call, "message": line} for line in log),
            {"type": "after", "callId": call, "result": {"value": "0"}, **times[1], **failure},
            {"type": "frame-snapshot", "snapshot": snapshot | {"timestamp": self.time}},
        ]
        self.snapshots += 1
        return self

    def request(self, path, status=-1, took=-1, **response):
        entry = {"request": {"method": "GET", "url": f"http://shop.test{path}"}, "time": took}
        entry |= {"response": {"status": status, **response}, "_monotonicTime": self.time - 500}
        self.files["0-trace.network"].append({"type": "resource-snapshot", "snapshot": entry})
        return self

    def thrown(self, message):
        params = {"error": {"error": {"message": message}}}
        event = {"type": "event", "method": "pageError", "time": self.time, "params": params}
        self.files["0-trace.trace"].append(event)
        return self

    def mismatch(self):
        return self.step("expect", "p", MISMATCH, [FOUND])

    def zipped(self, folder=""):
        files = {
            folder + name: "".join(json.dumps(e) + "\n" for e in events)
            for name, events in self.files.items()
        }
        return io.BytesIO(zipped(files))

    def explained(self):
        return explain(self.zipped(), PresidioRedactor())


def _texts(node):
    return [node] if isinstance(node, str) else [t for child in node[2:] for t in _texts(child)]


def damaged(compression):
    data = zipped({"test.trace": str(list(range(99)))}, compression)
    return io.BytesIO(data[:60] + b"\xff" * 9 + data[69:])


def clicked():
    return Recording(BUTTON).step("click", "button")


def rows():
    return Recording(*(["LI", {"id": f"row-{n}"}, "x"] for n in (1, 2)))


CASES = {
    "selector unstable_selector": [
        Recording(BUTTON).request("/poll").step("click", "#btn-1f9c", TIMEOUT),
        Recording(["A", {"class": "link css-9k2xq"}]).step("click", "a.link.css-1ab3z", TIMEOUT),
        Recording(["P", {"id": ":r4:"}]).step("click", '[id=":r1:"]', TIMEOUT),
        Recording(BUTTON).step("click", "div > p:nth-child(3)", TIMEOUT),
    ],
    "selector ambiguous_selector": [
        rows().step(
            "click", "li", "Error: strict mode violation: locator('li') resolved to 2 elements"
        )
    ],
    "unknown missing_element": [
        Recording(BUTTON).step("click", "#delete", TIMEOUT),
        rows().step("click", "#row-3", TIMEOUT),
    ],
    "timing pending_request": [
        clicked().request("/api").mismatch(),
        clicked().request("/api", 200, 9000).step("click", "#next", TIMEOUT),
        clicked().request("/api", _failureText="net::ERR_ABORTED").mismatch(),
    ],
    "timing one_shot_read": [
        clicked().step("textContent", "p").step('Expect "toBe"', error=MISMATCH)
    ],
    "timing fixed_wait": [
        clicked()
        .step("waitForTimeout")
        .step("innerText", "p")
        .step('Expect "toBe"', error=MISMATCH)
    ],
    "timing still_loading": [
        Recording(["P", {}, "Loading…"]).step("click", "#next", TIMEOUT),
        clicked().step("expect", "p", MISMATCH.replace("0", "Loading…"), [FOUND]),
    ],
    "timing not_actionable": [
        clicked().step("click", "p", TIMEOUT, [FOUND, "<div></div> intercepts pointer events"])
    ],
    "network failed_request": [
        clicked().request("/api", 503, 5).mismatch(),
        clicked().request("/api", _failureText="net::ERR_CONNECTION_RESET").mismatch(),
    ],
    "network unreachable": [
        clicked().step("goto", error="page.goto: net::ERR_CONNECTION_REFUSED at x")
    ],
    "unknown page_error": [clicked().thrown("pay is not defined").mismatch()],
    "unknown wrong_value": [
        clicked().request("/api", 200, 5).mismatch(),
        Recording(["B", {}, "Loading ads…"]).mismatch(),
        clicked().request("/favicon.ico").request("/logo.png", 500, 5).mismatch(),
        clicked().request("/api", 503, 5).request("/api", 200, 5).mismatch(),
        clicked().request("/old").step("reload").mismatch(),
        clicked().step("click", "#btn-1f9c", TIMEOUT, is_caught=True).mismatch(),
    ],
    "unknown passed": [clicked(), clicked().step("click", "#banner", TIMEOUT, is_caught=True)],
}


@pytest.mark.parametrize(
    ("expected", "recording"), [(name, each) for name, cases in CASES.items() for each in cases]
)
def test_the_cause_is_named(expected, recording):
    explained = recording.explained()
    assert f"{explained.cause} {explained.kind}" == expected


def test_the_page_is_rebuilt_from_references_to_earlier_snapshots():
    explained = clicked().step("hover", "p").step("click", "#btn-1f9c", TIMEOUT).explained()
    assert explained.dom == ['<button id="btn-7c6c" data-testid="pay">Pay']
    assert (explained.action, explained.location) == ("click", "pay.spec.ts:7")
    assert (explained.selector_resolved, explained.suggested_locator) == (
        False,
        'getByTestId("pay")',
    )


def test_nothing_personal_or_secret_is_quoted():
    token = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"
    recording = Recording(["P", {}, "x " * 140 + token], ["B", {}, "jane@corp.internal"])
    recording.step("fill", "#password", value="tulip-garden").request("/api?key=opensesame")
    recording.step("expect", "#password", MISMATCH.replace("0", "tulip-garden"), [FOUND])
    said = recording.explained().model_dump_json()
    assert "http://shop.test/api" in said and "<EMAIL_ADDRESS:" in said
    assert not any(part in said for part in ("a1B2", "jane", "tulip", "opensesame", "sid=", "kim"))


@pytest.mark.parametrize(
    "recording",
    [
        Recording().step("expect", "a", MISMATCH.replace("0", "plum"), expression="to.have.value"),
        Recording(["P", {}, "plum"]).step("fill", "#api-key", value="plum").mismatch(),
        Recording(["P", {}, "plum"])
        .step("click", "#pin")
        .step("keyboardType", text="plum")
        .mismatch(),
        Recording().request("/reset/plum3Qp9XbT7mWc2LrV8nHd4Ys").mismatch(),
        Recording().step("goto", "", TIMEOUT, url="/login?otp=plum"),
        Recording().step("click", "a", TIMEOUT, ["locator resolved to <textarea>plum</textarea>"]),
        Recording().step("click", "a", TIMEOUT, ['locator resolved to <a href="?c=plum">Go</a>']),
    ],
)
def test_a_value_that_the_gate_could_not_know_is_not_quoted(recording):
    explained = recording.explained()
    assert explained.failed and "plum" not in explained.model_dump_json()


def test_a_trace_without_the_test_runner_or_in_a_folder_is_read():
    recording = Recording(BUTTON).step("click", "#btn-1f9c", TIMEOUT)
    del recording.files["test.trace"]
    assert explain(recording.zipped("trace/"), PresidioRedactor()).cause == "selector"


@pytest.mark.parametrize(
    ("file", "why"),
    [
        (io.BytesIO(b""), "not a zip"),
        (io.BytesIO(clicked().zipped().getvalue()[:-30]), "cut short"),
        (io.BytesIO(zipped({"report.xml": ""})), "no Playwright trace"),
        (io.BytesIO(zipped({"a/test.trace": "", "b/test.trace": ""})), "several traces"),
        (io.BytesIO(zipped({"test.trace": ""})), "no action"),
        (io.BytesIO(zipped({"results/trace.zip": ""})), "unpack it"),
        (damaged(zipfile.ZIP_BZIP2), "damaged"),
        (damaged(zipfile.ZIP_LZMA), "damaged"),
        (io.BytesIO(zipped({"test.trace": "[" * 100_000 + "\n"})), "not JSON"),
        (io.BytesIO(zipped({"test.trace": "\n" * 3_000_000})), "larger than 2 MiB"),
    ],
)
def test_what_is_no_whole_trace_is_bad_input(file, why, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BYTES", 2 << 20)
    with pytest.raises(BadInput, match=why):
        explain(file, PresidioRedactor())


def fields_of(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from fields_of(value[key])


@given(st.data())
def test_a_field_of_any_type_is_survived(data):
    recording = clicked().request("/api").thrown("x").step("click", "#btn-1f9c", TIMEOUT, [FOUND])
    owner, key = data.draw(st.sampled_from(list(fields_of(list(recording.files.values())))[1:]))
    owner[key] = data.draw(st.sampled_from([[], {}, "", "\ud800", [[1, 10**9]], [[0, 0]], [None]]))
    try:
        assert recording.explained().evidence
    except BadInput as error:
        assert str(error)


@pytest.mark.parametrize(
    ("name", "cause", "shown"),
    [("selector", "selector", "#btn-1f9c never resolved"), ("race", "timing", "/api/items")],
)
def test_the_public_traces_are_explained(public_data, capsys, name, cause, shown):
    assert main(["trace", str(public_data / f"ci-logs/playwright-{name}.trace.zip"), "--json"]) == 0
    explained = json.loads(capsys.readouterr().out)
    assert (explained["cause"], shown in " ".join(explained["evidence"])) == (cause, True)
    assert "<h1>Toy Shop" in explained["dom"]
