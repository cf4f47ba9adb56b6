import base64
import hashlib
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from flakeproof.heal.showing import report
from flakeproof_healer.playwright.results import Ended, Run
from flakeproof_healer.playwright.screenshots.comparing import compare
from flakeproof_healer.playwright.screenshots.proposing import proposals
from flakeproof_healer.playwright.screenshots.vision import with_opinion
from flakeproof_pii_gate.images import Images
from flakeproof_pii_gate.redactor import PresidioRedactor
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.baselines import fitted
from flakeproof_shared.messages.repairs import Repair
from flakeproof_shared.model.client import ModelClient
from flakeproof_shared.settings import load_settings
from tests.healer.playwright.samples import archive_of
from tests.support.anthropic_api import answer, model_in_reach


def page(text="Total: 138", x=0.0, y=0.0, size=(300, 120), ink="#222", paper="white", gamma=1.0):
    """Drawn four times as large, so that text can lie between pixels."""
    image = Image.new("RGB", (size[0] * 4, size[1] * 4), paper)
    draw = ImageDraw.Draw(image)
    draw.text((40, 20), "Cart", font=ImageFont.load_default(64), fill="#222")
    draw.text((4 * (20 + x), 4 * (50 + y)), text, font=ImageFont.load_default(64), fill=ink)
    file = io.BytesIO()
    small = image.resize(size, Image.Resampling.BOX)
    small.point(lambda level: round(255 * (level / 255) ** gamma)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ("noise", {"x": 0.25}, "noise"),
        ("noise", {"x": 0.5, "y": 0.5}, "noise"),
        ("noise", {"gamma": 1.1}, "noise"),
        ("noise", {"paper": "#fdfefd"}, "noise"),
        ("layout", {"y": 24}, "moved by x +0 y +24"),
        ("layout", {"x": -7, "y": 3}, "moved by x -7 y +3"),
        ("layout", {"size": (300, 160)}, "from 300x120 to 300x160"),
        ("content", {"text": "Total: 188"}, "content change, within x"),
        ("content", {"text": "Total: 188", "y": 24}, "content"),
        ("content", {"text": "Total: 188", "size": (300, 160)}, "content"),
        ("content", {"text": ""}, "content"),
        ("content", {"ink": "#a00"}, "content"),
        ("content", {"paper": "#eef"}, "content"),
    ],
)
def test_noise_is_told_from_layout_and_content(change, options, words):
    difference = compare(page(), page(**options))
    assert (difference.change, words in difference.summary) == (change, True)
    colours = {
        colour for _, colour in Image.open(io.BytesIO(difference.image)).convert("RGB").getcolors()
    }
    assert ((230, 0, 0) in colours) == (change != "noise" and options != {"size": (300, 160)})


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 9), min_size=2, max_size=2, unique=True),
    st.sampled_from([0, 0.25, 0.5]),
)
def test_a_changed_digit_is_never_noise(digits, x):
    before, after = (f"Total: 1{digit}4" for digit in digits)
    assert compare(page(before), page(after, x=x)).change == "content"


@pytest.mark.parametrize("data", [b"", b"<html>", page()[:200]], ids=["empty", "text", "cut"])
def test_a_damaged_image_is_bad_input(data):
    with pytest.raises(BadInput, match="damaged"):
        compare(page(), data)


def failed(expected, actual):
    images = [
        {
            "name": f"cart-{kind}.png",
            "file": f"test-results/x/cart-{kind}.png",
            "data": base64.b64encode(data),
        }
        for kind, data in (("expected", expected), ("actual", actual))
    ]
    return Run(result=Ended(path=("mobile", "a.spec.ts", "t"), outcome="failed", images=images))


def proposed(folder, before, *drawn):
    files = {f"e2e/snapshots/cart-{name}-linux.png": before for name in ("desktop", "mobile")}
    with archive_of(folder, files) as archive:
        return list(proposals([failed(before, each) for each in drawn], archive, "mobile"))


def test_only_an_image_that_every_run_drew_is_proposed(tmp_path):
    [baseline] = proposed(tmp_path, page(), page(y=9), page(y=9))
    assert (baseline.path, baseline.change) == ("e2e/snapshots/cart-mobile-linux.png", "layout")
    assert baseline.replaces == hashlib.sha256(page()).hexdigest()
    assert base64.b64decode(baseline.after) == page(y=9)
    assert proposed(tmp_path, page(), page(y=9), page(y=10)) == []


def test_the_model_sees_only_images_that_pass_the_gate(tmp_path, monkeypatch):
    redactor = PresidioRedactor()
    with model_in_reach(monkeypatch, tmp_path) as api:
        api.script = [answer({"what_changed": "Ask kim@corp.internal.", "looks": "broken"})]
        job = ModelClient(load_settings()).job("vision", "shop")
        opinions = [
            with_opinion(*proposed(tmp_path, page(), after, after), job, redactor, Images(redactor))
            for after in (page("Mail: jane@corp.internal"), page("Total: 7"))
        ]
    assert "held: it shows EMAIL_ADDRESS" in opinions[0].opinion
    assert opinions[1].opinion.startswith("To a model it looks broken: Ask <EMAIL_ADDRESS:")
    [request] = api.requests
    assert str(request).count("image/png") == 3


def test_the_proposed_image_is_the_last_to_be_left_out_of_a_message(tmp_path):
    [whole] = proposed(tmp_path, page(), page(y=9))
    assert fitted([whole], 1 << 20) == [whole]
    [lean] = fitted([whole], len(whole.after))
    assert (lean.before, lean.after, lean.difference) == (None, whole.after, None)
    assert "too large" in lean.reason


def test_the_command_saves_the_images_and_prints_their_paths(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    baselines = proposed(tmp_path / "shop", page(), page(y=9))
    report(Repair(outcome="diagnosed", reason="It differs.", baselines=baselines), wants_json=True)
    [shown] = json.loads(capsys.readouterr().out)["baselines"]
    assert [Path(shown[name]).read_bytes() for name in ("before", "after")] == [page(), page(y=9)]
    assert Path(shown["difference"]).parent.stat().st_mode & 0o077 == 0
