"""Advice through `flakeproof up`."""

from xml.sax.saxutils import quoteattr

from flakeproof_shared.identity import id_of_test
from tests.advisor.histories import POSTGRES
from tests.support.processes import eventually


def test_results_leave_as_columns_and_a_name_leaves_once_and_redacted(server):
    mail = "test_mail[jane.doe@acme.com]"
    for run_id in "12":
        outcomes = [("a", "passed"), ("b", "failed"), (mail, "failed"), (mail, "passed")]
        results = [{"name": name, "outcome": outcome} for name, outcome in outcomes]
        server.publish("flakeproof.in.results.columns", {"run_id": run_id, "results": results})
    first, second = server.public("results", "columns")
    assert (first["run_id"], second["run_id"], first["seconds"]) == ("1", "2", [0, 0, 0])
    assert dict(zip(first["test_ids"].split(), first["outcomes"], strict=True)) == {
        id_of_test("a"): "p",
        id_of_test("b"): "f",
        id_of_test(mail): "r",
    }
    named = server.public("names", "columns")[0]["tests"]
    assert [test["test_id"] for test in named] == [id_of_test(name) for name in ("a", "b", mail)]
    assert "jane" not in named[2]["name"]


def latest(server, repo, question):
    given = [each for each in server.public("advice", repo) if each["question"] == question]
    return max(given, key=lambda each: each["revision"], default={}).get(question)


def test_slowdowns_and_outages_are_announced_and_an_outage_excuses_nothing(server):
    def upload(run, down=False, also=""):
        failure = f"<failure message={quoteattr(f'{POSTGRES} for jane.doe@acme.com')}/>"
        cases = "".join(
            f'<testcase classname="m" name="t{n}" time="{2 if n == 9 and run > 5 else 1}">'
            f"{failure if down and n < 3 else also if n == 4 else ''}</testcase>"
            for n in range(10)
        )
        details = {"run_id": run, "commit": f"c{run}", "timestamp": f"2026-01-{run + 1:02}T00:00"}
        body = f"<testsuite>{cases}</testsuite>"
        server.post("reports", body, repo="advised", **details).raise_for_status()

    for run in (11, *range(11), 3):
        upload(run, down=run == 11)
    (outage,) = eventually(lambda: latest(server, "advised", "dependencies"))
    assert (outage["dependency"], outage["state"]) == ("PostgreSQL at db", "degraded")
    assert "<EMAIL_ADDRESS:" in outage["message"]
    (slowdown,) = eventually(lambda: latest(server, "advised", "slowdowns"))
    assert (slowdown["name"], slowdown["commit"]) == ("m::t9", "c6")

    upload(12, down=True, also='<failure message="AssertionError: assert 1 == 2"/>')
    failures = {each["name"]: each for each in server.verdicts("advised")["12"]["failures"]}
    said = "PostgreSQL at db has been failing tests since 2026-01-12 00:00 UTC"
    assert said in failures["m::t0"]["evidence"]
    assert said not in failures["m::t4"]["evidence"]
    assert failures["m::t4"]["verdict"] in ("defect", "unknown")
    upload(13)
    eventually(lambda: latest(server, "advised", "dependencies")[0]["recovered_run"] == "13")


def test_each_question_is_answered_through_the_gate(server):
    names = ["tests.test_cart::test_mail[jane.doe@acme.com]", "tests.test_tax::test_rate"]
    results = [{"name": name, "outcome": "passed"} for name in names]
    server.publish("flakeproof.in.results.asked", {"run_id": "1", "results": results})
    server.verdicts("asked")
    sleepy = "import time\ndef test_a():\n    time.sleep(1)\n    assert ready()\n"
    questions = [
        {"question": "selection", "changed_files": ["shop/cart.py"], "top": 1, "runner": "pytest"},
        {"question": "smells", "files": {"test_a.py": sleepy}},
        {"question": "gaps", "coverage": "SF:/home/jdoe/a.py\nDA:1,0\nend_of_record\n"},
        {"question": "gaps", "coverage": "nonsense"},
    ]
    for number, question in enumerate(questions):
        body = {"repo": "asked", "request_id": f"{number:016x}", **question}
        server.publish("flakeproof.feedback.question.asked", body)
    selection, smells, gaps, bad = server.public("advice", "asked")
    assert selection["arguments"] == ["tests/test_cart.py::test_mail"]
    assert [each["line"] for each in smells["smells"]] == [3]
    assert gaps["gaps"][0]["lines"] == [1]
    assert bad["error"].startswith("`coverage`: it has no line of")
    assert "jane" not in str(selection) and "jdoe" not in str(gaps)
