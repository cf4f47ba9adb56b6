import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.durations import commit_of, seeded
from flakeproof.main import main
from flakeproof_advisor.history import History, Notes, Part, Place
from flakeproof_advisor.slowdowns import find_slowdowns


def steady(runs=60, tests=12):
    noise = np.random.default_rng(1).normal(0, 0.05, (runs, tests))
    return np.exp(noise) * np.geomspace(0.05, 20, tests)


def parts_of(seconds, branch="main", job=""):
    roster = np.arange(seconds.shape[1]).astype(">u8").tobytes()
    return [
        Part(
            Notes(place=place, time=at + 1, changed_files=[], failures=[]), roster, np.float32(row)
        )
        for at, row in enumerate(seconds)
        for place in [Place(f"{branch}{at}", 1, job, "", f"c{at}", branch, False)]
    ]


def found_in(*lanes):
    found = find_slowdowns(History([part for lane in lanes for part in lane], {}, ["main"]))
    return [(int(each.test_id, 16), each.commit) for each in found]


def test_a_doubling_is_found_on_a_runner_that_is_slow_too():
    seconds = steady()
    seconds[50:] *= 3
    seconds[55:, 4] *= 2
    assert found_in(parts_of(seconds)) == [(4, "c55")]


@pytest.mark.parametrize(
    ("cells", "factor"),
    [
        (np.s_[30:], 2.5),  # Slower machines.
        (np.s_[30:, 1:], 0.4),  # Quicker ones, which the first test does not feel.
        (np.s_[57:, 3], 20),  # Outliers.
        (np.s_[20:45, 3], 2),  # A revert.
        (np.s_[30:, 3], 0.5),
        (np.s_[30:, 3], 1.2),
        (np.s_[:], 0),
    ],
)
def test_what_is_no_slowdown(cells, factor):
    seconds = steady()
    seconds[cells] *= factor
    assert found_in(parts_of(seconds)) == []


def test_two_steps_are_two_findings_and_an_instant_test_can_slow_down():
    seconds = steady(120)
    seconds[30:, 2] *= 2
    seconds[80:, 2] *= 2
    seconds[:100, 0] = 0
    assert sorted(found_in(parts_of(seconds))) == [(0, "c100"), (2, "c30"), (2, "c80")]


def test_branches_and_jobs_are_kept_apart():
    slow = steady()
    slow[30:, 5] *= 3
    assert found_in(parts_of(steady()), parts_of(slow, branch="topic")) == []
    assert found_in(parts_of(steady(), job="a"), parts_of(slow, job="b")) == [(5, "c30")]


@settings(max_examples=4)
@given(st.integers(0, 99))
def test_harsh_histories(seed):
    truth = seeded(seed, tests=200, runs=80)
    parts = [part for run in truth.parts for part in run]
    found = find_slowdowns(History(parts, truth.names, ["main"]))
    said = {(each.test_id, each.variant): each for each in found}
    lasting = {key: start for key, (start, end) in truth.doubled.items() if end >= 80}
    right = [
        k for k, start in lasting.items() if k in said and commit_of(start) in said[k].suspects
    ]
    assert len(right) >= 0.75 * len(lasting)
    assert len(said.keys() - truth.doubled.keys()) <= 2


def test_the_command_names_the_commit(tmp_path, capsys):
    seconds = steady(20, 5)
    seconds[15:, 2] *= 2
    for at, row in enumerate(seconds):
        cases = (f'<testcase classname="m" name="t{n}" time="{s:.3f}"/>' for n, s in enumerate(row))
        (tmp_path / str(at)).mkdir()
        (tmp_path / f"{at}/junit.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
        (tmp_path / f"{at}/run.json").write_text(json.dumps({"run_id": at, "commit": f"c{at}"}))
    assert main(["slowdowns", str(tmp_path), "--json", "--check"]) == 1
    (found,) = json.loads(capsys.readouterr().out)["slowdowns"]
    assert (found["name"], found["last_fast_commit"], found["suspects"]) == (
        "m::t2",
        "c14",
        ["c15"],
    )
    assert (found["before"], found["after"]) == pytest.approx((1, 2), rel=0.1)
    assert main(["slowdowns", str(tmp_path)]) == 0
    assert "since c15, for 5 runs" in capsys.readouterr().out
