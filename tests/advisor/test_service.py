"""Advice through `flakeproof up`."""

from flakeproof_shared.identity import id_of_test


def test_results_leave_as_columns_and_a_name_leaves_once_and_redacted(server):
    mail = "test_mail[jane.doe@acme.com]"
    for run_id in "12":
        outcomes = [("a", "passed"), ("b", "failed"), (mail, "failed"), (mail, "passed")]
        results = [{"name": name, "outcome": outcome} for name, outcome in outcomes]
        server.publish("flakeproof.in.results.columns", {"run_id": run_id, "results": results})
    first, second = server.public("results", "columns")
    assert (first["run_id"], second["run_id"], first["seconds"]) == ("1", "2", [0, 0, 0])
    assert dict(zip(first["test_ids"], first["outcomes"], strict=True)) == {
        id_of_test("a"): "p",
        id_of_test("b"): "f",
        id_of_test(mail): "r",
    }
    named = server.public("names", "columns")[0]["tests"]
    assert [test["test_id"] for test in named] == [id_of_test(name) for name in ("a", "b", mail)]
    assert "jane" not in named[2]["name"]
