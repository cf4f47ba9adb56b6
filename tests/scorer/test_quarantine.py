import json
from datetime import timedelta

import pytest

from flakeproof_scorer.scoring import Scoring
from flakeproof_scorer.store import open_store
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.feedback import FixMerged, QuarantineDecided, VerdictCorrected
from flakeproof_shared.settings import Settings
from tests.scorer.histories import START, Builder
from tests.scorer.test_scoring import sent

FREQUENT = "f..f...f.."
DAILY = timedelta(days=1)


def proposed(history, *feedback, after=timedelta(), **policy):
    judge = history.judge(*feedback, quarantine=policy)
    return judge.quarantine(judge.timeline.times.max() + after.total_seconds())


def fix(history):
    at = history.parts[-1].details.timestamp + timedelta(minutes=1)
    return FixMerged(repo="shop", test_id=id_of_test("t"), commit="fix", at=at)


@pytest.mark.parametrize(
    ("letters", "step", "reason"),
    [
        (FREQUENT, DAILY, "its flake probability reached"),
        ("." * 60 + "f.........F...F...F.", DAILY, "it broke 3 builds in 14 days"),
        ("." * 60 + "f.F.......F.......F.", DAILY, None),
        ("." * 60 + "f...f...f...f.", DAILY, None),
        (FREQUENT + "GGG", DAILY, None),
        ("." * 30 + FREQUENT * 2 + "F" * 6, DAILY, None),
        ("....FFF", DAILY, None),
        # Between the two thresholds it stays; it goes once it is under the lower one and quiet.
        (FREQUENT + "." * 20, DAILY, "its flake probability reached"),
        (FREQUENT + "." * 58, timedelta(hours=1), "its flake probability reached"),
        (FREQUENT + "." * 58, timedelta(hours=4), None),
    ],
)
def test_what_is_proposed(letters, step, reason):
    reasons = [entry.reason for entry in proposed(Builder(step).runs(letters))]
    assert [each[: len(reason or "")] for each in reasons] == ([reason] if reason else [])


def test_an_entry_covers_only_the_known_signature_and_expires():
    history = Builder().runs(FREQUENT, codeowners="* @shop/all")
    (entry,) = proposed(history)
    known, new = (part.failures[0] for part in Builder().runs("FG").parts)
    assert (entry.objection(known, "main"), entry.owners) == (None, ["@shop/all"])
    assert "a new way" in entry.objection(new, "main")
    assert proposed(history, after=timedelta(days=29)) == [entry]
    assert proposed(history, after=timedelta(days=31)) == []


def test_the_thresholds_the_cap_and_the_never_list_are_settings():
    history = Builder().runs(FREQUENT, tests=["a[1]", "b"]).runs("f", tests=["b"])
    assert [entry.name for entry in proposed(history)] == ["b", "a[1]"]
    assert [entry.name for entry in proposed(history, most=1)] == ["b"]
    assert [entry.name for entry in proposed(history, never=["*[1]"])] == ["b"]
    assert proposed(history, propose_at=0.9) == []


def test_a_fork_can_neither_quarantine_a_test_nor_add_a_signature():
    assert proposed(Builder().runs("..").runs(FREQUENT, fork=True)) == []
    (entry,) = proposed(Builder().runs(FREQUENT).runs("g.g", fork=True))
    assert len(entry.signatures) == 1


def test_a_merged_fix_releases_it_after_a_grace_period():
    history = Builder().runs(FREQUENT)
    merged = fix(history)
    history.runs("..").runs("f", branch="stale")
    (entry,) = proposed(history, merged)
    assert (entry.fixed_in, entry.expires) == ("fix", merged.at + timedelta(days=7))
    assert proposed(history, merged, after=timedelta(days=7)) == []


def test_a_fix_that_did_not_work_is_quarantined_again():
    history = Builder().runs(FREQUENT)
    merged = fix(history)
    (entry,) = proposed(history.runs(FREQUENT), merged)
    assert entry.fixed_in is None


def test_a_signature_that_a_person_calls_a_defect_is_never_excused():
    history = Builder().runs(FREQUENT + "F.")
    said = VerdictCorrected(
        repo="shop", run_id="10", test_id=id_of_test("t"), verdict="defect", at=START
    )
    assert proposed(history, said) == []
    assert set(history.verdicts("t", said)) == {"defect"}


def test_a_sweep_announces_an_expiry_with_no_new_run(tmp_path):
    database = open_store(Settings(data_dir=tmp_path))
    scorer = Scoring(database, Settings())
    for part in Builder().runs(FREQUENT).parts:
        scorer.store(part)
    lists = []
    for days in (1, 1.5, 2, 40, 41):
        scorer.judge((START + timedelta(days)).timestamp())
        lists.append(
            [
                len(json.loads(body)["entries"])
                for kind, body in sent(database)
                if kind == "quarantine"
            ]
        )
    assert lists == [[1], [], [1], [0], []]


def decided(history, action, *signatures):
    at = history.parts[-1].details.timestamp + timedelta(minutes=1)
    details = {
        "test_id": id_of_test("t"),
        "signatures": signatures,
        "at": at,
        "expires": at + 10 * DAILY,
    }
    return QuarantineDecided(repo="shop", action=action, **details)


def test_an_approval_holds_for_the_signatures_it_saw_and_for_a_time():
    history = Builder().runs(FREQUENT)
    (entry,) = proposed(history)
    approval = decided(history, "approve", *entry.signatures)
    (later,) = proposed(history.runs("g."), approval)
    assert (entry.state, later.state, later.signatures) == ("proposed", "active", entry.signatures)
    assert len(later.unapproved) == 1
    assert proposed(history, approval, after=11 * DAILY)[0].state == "proposed"


@pytest.mark.parametrize(("autonomy", "state"), [("manual", "proposed"), ("supervised", "active")])
def test_autonomy_decides_whether_a_person_is_asked(autonomy, state):
    judge = Builder().runs(FREQUENT).judge(autonomy=autonomy)
    assert judge.quarantine(START.timestamp())[0].state == state


def test_a_released_test_is_proposed_again_only_on_new_flakes():
    history = Builder().runs(FREQUENT)
    release = decided(history, "release")
    assert proposed(history.runs("..."), release) == []
    assert [entry.state for entry in proposed(history.runs(FREQUENT), release)] == ["proposed"]


def test_a_person_can_add_a_suspect_test_but_not_a_broken_one():
    history = Builder().runs("....F")
    addition = decided(history, "add")
    (entry,) = proposed(history, addition)
    assert (entry.state, len(entry.signatures)) == ("active", 1)
    assert proposed(history.runs("F"), addition) == []


def signatures(letters):
    return sorted(part.failures[0].signature for part in Builder().runs(letters).parts)


def test_another_error_right_after_a_flake_is_not_covered():
    (entry,) = proposed(Builder().runs("F..F..FI..F.."))
    assert entry.signatures == signatures("F")


def test_a_signature_that_was_fixed_is_not_covered_again():
    history = Builder().runs(FREQUENT)
    merged = fix(history)
    (entry,) = proposed(history.runs("g..g.."), merged)
    assert entry.signatures == signatures("G")


def test_a_person_cannot_add_what_the_rules_call_a_defect():
    history = Builder().runs("....I..F.")
    (entry,) = proposed(history, decided(history, "add"))
    assert history.verdicts() == ["defect", "unknown"]
    assert entry.signatures == signatures("F")


def test_a_test_is_proposed_again_after_its_addition_has_ended():
    history = Builder(DAILY).runs("....F.")
    addition = decided(history, "add")
    assert [entry.state for entry in proposed(history.runs(FREQUENT * 2), addition)] == ["proposed"]


def test_an_addition_does_not_approve_what_flakes_after_a_fix():
    history = Builder().runs(FREQUENT)
    addition, merged = decided(history, "add"), fix(history.runs("."))
    assert proposed(history, addition, merged)[0].signatures == signatures("F")
    (entry,) = proposed(history.runs("g..g.."), addition, merged)
    assert (entry.signatures, entry.unapproved) == ([], signatures("G"))


def test_a_failure_corrected_to_environment_is_no_flake_wherever_it_stands_in_its_streak():
    history = Builder().runs("..").runs("GF.", commit="same")
    said = VerdictCorrected(
        repo="shop", run_id="2", test_id=id_of_test("t"), verdict="environment", at=START
    )
    assert not any(set(signatures("G")) & set(each.signatures) for each in proposed(history, said))


def test_a_streak_counts_against_a_job_that_names_its_branch_by_the_whole_ref():
    history = Builder().runs(FREQUENT + "FF", branch="refs/heads/main")
    (entry,), last = proposed(history), history.parts[-1]
    assert entry.streaks == {last.details.branch: 2}


@pytest.mark.parametrize("field", ["variant", "job"])
def test_a_failure_that_spreads_in_one_job_ends_the_entry_though_another_job_passes(field):
    history = Builder()

    def build(letter, branch):
        where = {"commit": f"v{len(history.parts)}", "branch": branch}
        history.run({"t": letter}, **where, **{field: "windows"})
        history.run({"t": "."}, **where, **{field: "linux"})

    for letter in FREQUENT + "." * 5:
        build(letter, "main")
    assert len(proposed(history)) == 1
    for number in range(10):
        build("F", f"pr-{number}")
    assert (history.verdicts()[-1], proposed(history)) == ("defect", [])
    build(".", "main")
    assert len(proposed(history)) == 1


def test_an_addition_that_covers_nothing_blocks_no_proposal_and_approves_none():
    history = Builder().runs("....I..")
    addition = decided(history, "add")
    assert proposed(history, addition) == []
    (entry,) = proposed(history.runs(FREQUENT), addition)
    assert entry.state == "proposed"


def test_an_entry_names_who_reported_its_fix():
    history = Builder().runs(FREQUENT)
    (entry,) = proposed(history, fix(history).model_copy(update={"by": "reviewer"}))
    assert entry.reason.endswith("; reviewer reported a fix")
