import pytest

from tests.scorer.histories import REFUSED, Builder

MANY = [f"m{number}" for number in range(30)]


@pytest.mark.parametrize(
    ("letters", "status", "verdicts"),
    [
        ("....F", "suspect", ["unknown"]),
        ("....F....", "suspect", ["unknown"]),
        ("F" + "." * 60, "healthy", ["unknown"]),
        ("....FFF", "broken", ["defect"] * 3),
        ("....FFF....", "healthy", ["defect"] * 3),
        ("..FFFF....FFFF....FFFF..", "healthy", ["defect"] * 12),
        ("....TTTT", "broken", ["defect"] * 4),
        ("....NNNN", "broken", ["defect"] * 4),
        ("..f...", "flaky", ["flaky"]),
        ("..F....F...F.", "flaky", ["flaky"] * 3),
        ("..F....G...T.", "suspect", ["unknown"] * 3),
        ("..f.....F", "flaky", ["flaky"] * 2),
        ("..f.....G", "flaky", ["flaky", "unknown"]),
        ("..f..f..FFFFFFFFFF", "broken", ["flaky"] * 2 + ["defect"] * 10),
        ("..I....I...I.", "suspect", ["defect"] * 3),
        ("....I", "suspect", ["defect"]),
        ("f.f.f.f.f" + "." * 100, "healthy", ["flaky"] * 5),
    ],
)
def test_one_run_a_commit(letters, status, verdicts):
    history = Builder().runs(letters)
    assert (history.standing().status, history.verdicts()) == (status, verdicts)


@pytest.mark.parametrize(
    ("letters", "status", "verdicts"),
    [
        ("F.", "flaky", ["flaky"]),
        ("FF.", "flaky", ["flaky"] * 2),
        ("..F", "suspect", ["unknown"]),
        ("....FFFF", "broken", ["defect"] * 4),
        ("......FFFFFFFF..", "suspect", ["unknown"] * 8),
    ],
)
def test_one_commit_run_many_times(letters, status, verdicts):
    history = Builder().runs(letters, commit="same")
    assert (history.standing().status, history.verdicts()) == (status, verdicts)


def test_a_rerun_of_an_old_commit_is_not_a_recovery():
    history = Builder().runs("..FF").run({"t": "."}, commit="c1")
    assert (history.standing().status, history.standing().since) == ("broken", "c2")


def test_a_pull_request_that_breaks_a_test_leaves_it_healthy():
    history = Builder().runs("....").runs("F.F.", branch="pr").runs("..")
    assert (history.standing().status, history.verdicts()) == ("healthy", ["defect"] * 2)


def test_a_test_that_many_pull_requests_break_is_not_flaky():
    history = Builder().runs("....")
    for number in range(8):
        history.runs("F.", branch=f"pr-{number}").runs(".")
    assert set(history.verdicts()) == {"defect"}


def test_branches_that_inherit_a_break_do_not_make_it_a_flake():
    history = Builder().runs("....F")
    for number in range(5):
        history.runs("F", branch=f"pr-{number}")
    assert "flaky" not in history.runs("....").verdicts()


@pytest.mark.parametrize("field", ["variant", "job"])
def test_always_failing_on_one_variant_is_a_broken_test(field):
    history = Builder()
    for number in range(4):
        history.run({"t": "F"}, commit=f"v{number}", **{field: "windows"})
        history.run({"t": "."}, commit=f"v{number}", **{field: "linux"})
    assert (history.standing().status, set(history.verdicts())) == ("broken", {"defect"})


def test_a_known_flake_failing_on_every_variant_at_once_is_not_excused():
    history = Builder()
    for number, letters in enumerate(["f...", *["...."] * 10, "FFFF"]):
        for variant, letter in enumerate(letters):
            history.run(
                {"t": letter}, run_id=f"r{number}", commit=f"v{number}", variant=str(variant)
            )
    assert history.verdicts().count("flaky") == 1


def test_a_rerun_on_another_shard_still_counts():
    history = Builder().run({"t": "F"}, run_id="r", commit="c", job="shard-1")
    history.run({"t": "."}, run_id="r", commit="c", job="shard-2", attempt=2)
    assert history.verdicts() == ["flaky"]


def test_a_pass_in_another_report_of_the_same_run_clears_nothing():
    history = (
        Builder().run({"t": "F"}, run_id="r", commit="c").run({"t": "."}, run_id="r", commit="c")
    )
    assert history.verdicts() == ["unknown"]


@pytest.mark.parametrize("letter", "NFT")
def test_an_outage_and_a_rerun_count_against_no_test(letter):
    history = Builder().runs("..", MANY).runs(f"{letter}.", MANY, commit="same")
    assert (history.standing("m0").status, history.verdicts("m0")) == ("healthy", ["environment"])
    assert [(each.verdict, each.tests) for each in history.judge().incidents()] == [
        ("environment", 30)
    ]


def test_an_outage_over_several_runs_is_one_incident_and_the_next_is_another():
    history = Builder().runs("..NNN..N.", MANY)
    assert [incident.runs for incident in history.judge().incidents()] == [["2", "3", "4"], ["7"]]
    assert set(history.verdicts("m0")) == {"environment"}


def test_an_outage_does_not_excuse_a_regression_beside_it():
    history = Builder().runs("..").run({"t": "F", **dict.fromkeys(MANY, "N")}).runs("FF")
    assert history.verdicts() == ["defect"] * 3


def test_network_errors_on_one_branch_alone_are_its_defect():
    history = Builder().runs("..", MANY).runs("N", MANY, branch="pr").runs(".", MANY)
    assert history.runs("N", MANY, branch="pr").verdicts("m0") == ["defect"] * 2


def test_network_errors_that_never_end_are_not_excused():
    assert "environment" not in Builder().runs("..NNNNNN", MANY).verdicts("m0")


def test_one_import_error_in_half_the_suite_is_a_defect():
    history = Builder().runs("..I", MANY)
    assert history.verdicts("m0") == ["defect"]
    assert [incident.verdict for incident in history.judge().incidents()] == ["defect"]


def test_many_timeouts_alone_are_no_outage():
    assert Builder().runs("..T", MANY).verdicts("m0") == ["unknown"]


def test_a_changed_file_in_the_trace_points_at_the_commit():
    message = 'ValueError: bad\n  File "/ci/shop/cart.py", line 3, in total'
    history = Builder().runs("...").run({"t": message}, changed_files=["shop/cart.py"])
    assert [(each.verdict, each.decided_by) for each in history.failures()] == [("defect", "rules")]


def test_the_probability_follows_the_rate_and_ignores_breaks():
    standing = Builder().runs("F........." * 10 + "G" * 30 + ".").standing()
    assert standing.flake_probability == pytest.approx(0.1, abs=0.01)
    assert 0.04 < standing.interval[0] < 0.1 < standing.interval[1] < 0.17
    assert Builder().runs("." * 20 + "FFF" + "." * 20).standing().flake_probability < 0.01


def test_a_lone_network_error_beside_an_outage_is_not_excused_by_it():
    history = (
        Builder().runs("..").run({"t": "UnknownHostException: typo", **dict.fromkeys(MANY, "N")})
    )
    assert (history.verdicts(), history.verdicts("m0")) == (["unknown"], ["environment"])


def test_an_outage_does_not_excuse_a_test_that_was_already_failing_that_way():
    history = Builder().runs("..NNN").run({"t": "N", **dict.fromkeys(MANY, "N")})
    assert history.verdicts() == ["defect"] * 4


def test_a_few_network_errors_are_an_outage_only_once_a_rerun_passes():
    history = Builder().runs("..N", MANY[:3])
    assert history.verdicts("m0") == ["unknown"]
    assert history.runs(".", MANY[:3], commit="c2").verdicts("m0") == ["environment"]


def test_an_outage_is_seen_across_shards():
    history = Builder()
    for name in MANY[:6]:
        history.run({name: "N"}, suite=0, run_id="r", commit="c", job=name)
    assert [(each.verdict, each.tests) for each in history.judge().incidents()] == [
        ("environment", 6)
    ]


def test_failing_and_passing_like_clockwork_is_two_variants_and_no_flake():
    history = Builder().runs("....")
    for number in range(14):
        history.runs("F." if number % 3 else ".F", commit=f"m{number}")
    assert "flaky" not in history.verdicts()


@pytest.mark.parametrize(
    "message",
    [
        "TypeError: connect() got an unexpected keyword argument 'connectTimeout'",
        "AttributeError: module 'requests' has no attribute 'ConnectionError'",
        "got status 503, want 200",
    ],
)
def test_a_code_error_that_mentions_the_network_is_no_outage(message):
    history = Builder().runs("....", MANY).run(dict.fromkeys(MANY, message), branch="pr")
    assert history.verdicts("m0") == ["defect"]


def test_network_errors_from_a_changed_file_are_not_excused():
    message = f'{REFUSED}\n  File "shop/db.py", line 3, in connect'
    history = (
        Builder().runs("..", MANY).run(dict.fromkeys(MANY, message), changed_files=["shop/db.py"])
    )
    assert history.verdicts("m0") == ["unknown"]


def test_one_cause_over_tests_runs_and_branches_is_one_incident():
    trace = "KeyError: 'price'\n  File \"shop/cart.py\", line 3, in total"
    broken = dict.fromkeys(["a::one", "b::two", "c::three"], trace)
    history = Builder().runs("....", [*broken, "t"], suite=200)
    for branch in ("main", "main", "pr-1", "pr-2", "main"):
        history.run({**broken, "t": "F"}, suite=200, branch=branch)
    (incident,) = history.judge().incidents()
    assert (incident.verdict, incident.tests, len(incident.runs)) == ("defect", 3, 5)


def test_a_fork_is_judged_but_is_no_evidence():
    history = Builder().runs("....").runs("ff", fork=True).runs("FFF", fork=True).runs("F")
    assert history.verdicts() == ["flaky"] * 2 + ["defect"] * 4
    assert (history.standing().status, history.standing().flake_probability < 0.01) == (
        "suspect",
        True,
    )


@pytest.mark.parametrize(("repeated", "verdict"), [(True, "unknown"), (False, "flaky")])
def test_a_name_that_fails_and_passes_in_every_report_may_be_two_tests(repeated, verdict):
    history = Builder().runs("...." + "f" * 14)
    history.parts = [
        part.model_copy(
            update={
                "failures": [f.model_copy(update={"repeated": repeated}) for f in part.failures]
            }
        )
        for part in history.parts
    ]
    assert set(history.verdicts()) == {verdict}


def test_a_flake_that_fails_on_branch_after_branch_is_not_excused():
    history = Builder().runs("..f.......f...")
    for number in range(10):
        history.runs("F", branch=f"pr-{number}")
    assert history.verdicts() == ["flaky"] * 2 + ["defect"] * 10
    assert history.judge().quarantine(0) == []


def test_a_flake_is_not_excused_on_a_branch_cut_while_it_always_failed():
    history = Builder().runs("..f.......f...")
    for number in range(7):
        history.runs("F").runs("F", branch=f"new-{number}").runs(".", branch="old")
    assert history.verdicts().count("flaky") == 2


def test_a_flake_that_mostly_fails_is_still_a_flake():
    history = Builder().runs(".FF.FFF.FF.FFFF.FFF..FF.FFF.")
    assert (history.standing().status, set(history.verdicts())) == ("flaky", {"flaky"})


def test_many_timeouts_in_their_own_words_and_a_rerun_are_an_outage():
    errors = {
        name: f"Timeout while waiting for {'x' * (at + 1)}" for at, name in enumerate(MANY[:8])
    }
    history = Builder().runs("...", MANY, suite=200).run(errors, suite=220, commit="c")
    history.runs(".", MANY, suite=200, commit="c")
    assert (history.standing("m0").status, history.verdicts("m0")) == ("healthy", ["environment"])


def test_network_errors_that_stay_with_one_pull_request_are_not_excused():
    history = Builder().runs("..", MANY).runs("NNN", MANY, branch="pr")
    assert history.verdicts("m0") == ["unknown"] * 3
    assert set(history.runs("N", MANY).verdicts("m0")) == {"environment"}


def test_an_outage_ends_at_the_next_pass_though_another_failure_came_between():
    history = Builder().runs("..N", MANY).runs(".", MANY, branch="pr").runs("N", MANY)
    history.run({"m0": "F"}).runs("...", MANY)
    assert history.standing("m0").status == "suspect"


def test_passes_on_another_branch_do_not_confirm_an_outage():
    history = Builder().runs("..", MANY)
    for message in ["N"] * 3 + ["UnknownHostException: typo"] * 3:
        history.run(dict.fromkeys(MANY, message), branch="pr").runs(".", MANY)
    assert "environment" not in history.verdicts("m0")


@pytest.mark.parametrize(("before", "after", "branch"), [("NN", "N", "pr"), ("NN", "NN", "main")])
def test_a_fork_does_not_confirm_an_outage(before, after, branch):
    history = Builder().runs("..", MANY).runs(before, MANY, branch=branch)
    history.runs("N", MANY, fork=True).runs(after, MANY, branch=branch)
    assert history.verdicts("m0").count("environment") == 1


def test_forks_do_not_make_an_outage_look_usual():
    history = Builder().runs("..", MANY).runs("N" * 9, MANY[20:29], suite=60, fork=True)
    history.runs("N.", MANY[:8], suite=60, commit="same")
    assert history.verdicts("m0") == ["environment"]


def test_a_retry_on_a_fork_does_not_break_a_streak():
    history = Builder().runs("..f.......f...")
    for number in range(10):
        history.runs("F", branch=f"pr-{number}").runs("f", fork=True)
    assert history.verdicts()[2::2] == ["defect"] * 10


@pytest.mark.parametrize("field", ["variant", "job"])
def test_passes_on_one_variant_do_not_break_a_streak_on_another(field):
    history = Builder()
    for number, letter in enumerate("..f.......f..." + "F" * 10):
        where = {"commit": f"v{number}", "branch": f"pr-{number}" if letter == "F" else "main"}
        history.run({"t": letter}, **where, **{field: "windows"})
        history.run({"t": "."}, **where, **{field: "linux"})
    assert history.verdicts() == ["flaky"] * 2 + ["defect"] * 10


def test_short_breaks_that_every_branch_saw_are_no_flake():
    history = Builder().runs("....")
    for turn in range(3):
        history.runs("F")
        for number in range(6):
            history.runs("F", branch=f"pr-{turn}-{number}")
        history.runs("." * 10)
    assert "flaky" not in history.verdicts()


def test_a_commit_that_passed_and_then_failed_with_every_branch_is_no_flake():
    history = Builder().runs("..").runs(".F", commit="same")
    for number in range(6):
        history.runs("F", branch=f"pr-{number}")
    assert "flaky" not in history.runs("..").verdicts()


def test_an_outage_does_not_excuse_a_flake_that_is_broken_for_a_second_time():
    history = Builder().runs("..n" + ("." * 20 + "N" * 6) * 2)
    assert history.run({"t": "N", **dict.fromkeys(MANY, "N")}).verdicts()[-1] == "defect"
