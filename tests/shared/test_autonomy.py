from typing import get_args

import pytest

from flakeproof_shared.autonomy import acts_unasked, permission
from flakeproof_shared.settings import Settings, load_settings
from flakeproof_shared.settings.models import Action


def test_manual_does_nothing_unasked():
    manual = Settings(autonomy="manual")
    assert [action for action in get_args(Action) if acts_unasked(manual, action)] == []


@pytest.mark.parametrize(
    ("autonomy", "expected"), [("gated", "ask"), ("supervised", "tell"), ("autonomous", "log")]
)
def test_each_mode_has_its_way_with_writes_and_none_changes_a_baseline(autonomy, expected):
    settings = Settings(autonomy=autonomy)
    assert {permission(settings, a) for a in ("quarantine", "pull_request", "ticket")} == {expected}
    assert permission(settings, "baseline") == "ask"


def test_doubt_asks_a_person_and_every_cell_can_be_overridden(monkeypatch):
    monkeypatch.setenv("FLAKEPROOF_PERMISSIONS__RERUN", "forbidden")
    monkeypatch.setenv("FLAKEPROOF_LEAST_CONFIDENCE__TICKET", "0.2")
    settings = load_settings(autonomy="autonomous")
    found = [permission(settings, action, 0.3) for action in ("pull_request", "ticket", "rerun")]
    assert found == ["ask", "log", "forbidden"]
