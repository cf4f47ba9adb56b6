"""A baseline's images leave only if they are found clean."""

from base64 import b64encode
from types import SimpleNamespace

from flakeproof_pii_gate.gate import without_held_images
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.repairs import RepairFinished


def test_each_image_is_passed_or_held_with_its_reason():
    gate = SimpleNamespace(why_held=lambda image: "it shows SECRET" if b"dirty" in image else None)
    clean, dirty, text = (b64encode(e).decode() for e in (b"\x89PNG", b"\x89PNG dirty", b"text"))
    about = {"path": "a.png", "replaces": "0" * 64, "change": "noise", "reason": "r"}
    baselines = [
        Baseline(**about, before=dirty, after=clean, difference=clean),
        Baseline(**about, after=text),
        Baseline(**about, difference="jane@corp.internal"),
    ]
    test = {"repo": "shop", "test_id": "0" * 16, "name": "t", "commit": "c", "sandbox": "docker"}
    repair = RepairFinished(**test, outcome="diagnosed", reason="r", baselines=baselines)
    cleared = without_held_images(repair, gate)
    assert cleared.baselines == [Baseline(**about, after=clean), *[Baseline(**about)] * 2]
    reasons = [each.partition(": ")[2] for each in cleared.held]
    assert reasons == [*["it shows SECRET"] * 2, "it is not a PNG", "it is not base64"]
