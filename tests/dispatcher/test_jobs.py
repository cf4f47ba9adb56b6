from flakeproof_dispatcher.planning.jobs import own_failures
from flakeproof_shared.messages.logs import LogJudged
from flakeproof_shared.messages.verdicts import FailureVerdict


def test_a_flake_on_one_variant_hides_no_defect_on_another():
    job = {"attempt": 1, "job": "build"}
    flake = FailureVerdict.model_construct(**job, variant="linux", passed_on_retry=False)
    linux, windows = (
        LogJudged.model_construct(**job, variant=variant, verdict="defect", evidence=[])
        for variant in ("linux", "windows")
    )
    assert own_failures([linux, windows], [flake]) == [windows]
