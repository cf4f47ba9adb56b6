import base64
import gzip
import io
import json
import os
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

from flakeproof.main import main
from flakeproof_pii_gate import inspection
from tests.support.components import require
from tests.support.reports import zipped

ADDRESS = "buyer@corp.internal"
TEXT = f"first\nmail for {ADDRESS}\n"


@pytest.fixture
def check(tmp_path, capsys):
    def run(files, *flags):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        code = main(["check-pii", "--json", *flags, str(tmp_path)])
        out = capsys.readouterr().out
        assert "buyer" not in out
        report = json.loads(out)
        assert code == (0 if report["clean"] and report["complete"] else 1)
        return report

    return run


def nested(data, depth):
    return nested(zipped({"inner.zip": data}), depth - 1) if depth else data


def screenshot(text, form="PNG", paper="white", ink="black"):
    image, data = Image.new("RGB", (640, 200), paper), io.BytesIO()
    ImageDraw.Draw(image).text((20, 40), text, ink, ImageFont.load_default(16))
    image.save(data, form)
    return data.getvalue()


def test_clean_files_may_leave(check, tmp_path):
    (tmp_path / "link").symlink_to("a.log")
    files = {"a.log": b"\x1b[1mto <EMAIL_ADDRESS:0123abcd>", "logo@2x.zip": zipped({"d/": b""})}
    report = check({**files, "empty": b"", "a.gz": gzip.compress("é".encode("utf-16"))})
    assert (report["clean"], report["complete"], report["findings"]) == (True, True, [])


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        gzip.compress(b"") + gzip.compress(TEXT.encode()),
        nested(gzip.compress(TEXT.encode()), 4),
        zipped({}, comment=TEXT.encode()),
        b'<a href="data:application/zip;base64,%b">' % base64.b64encode(zipped({"a": TEXT})),
    ],
    ids=["UTF-8", "UTF-16", "no mark", "gzip", "nested", "comment", "embedded"],
)
def test_a_value_is_found_however_it_is_packed(check, data):
    report = check({"item": data})
    assert report["complete"]
    assert [(found["kind"], found["line"]) for found in report["findings"]] == [
        ("EMAIL_ADDRESS", 2)
    ]


def test_names_are_scanned_and_never_show_a_value(check):
    report = check(
        {
            f"{ADDRESS}.log": b"",
            "t.zip": zipped({"home/buyer/a": b"", "b": b"password=buyer-77x"}),
            "Buyer_77x.bin": b"\0\1\2",
        }
    )
    assert sorted((found["kind"], found["where"]) for found in report["findings"]) == [
        ("EMAIL_ADDRESS", "name"),
        ("SECRET", "text"),
        ("USER_NAME", "name"),
    ]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\x7fELF\2\1\1\0", "binary"),
        ("café".encode("cp1252"), "neither UTF-8"),
        (b"%PDF-1.4\n", "binary"),
        (zipped({"a": "text"})[:-9], "damaged"),
        (zipped({"a": "text"}) + b"appended", "outside the files"),
        (zipped({"a": TEXT}) + zipped({"b": ""}), "outside the files"),
        (zipped({"a": ""}).replace(b"\x14\0\0\0\x08", b"\x14\0\1\0\x08"), "encrypted"),
        (gzip.compress(b"text")[:-3], "cut short"),
        (gzip.compress(b"a" * 9000), "larger than the limit"),
        (nested(b"", 6), "nested deeper"),
        (screenshot("text")[:200], "damaged"),
        (screenshot("text"), "Tesseract is not installed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_scanned_is_held_with_its_reason(check, monkeypatch, data, reason):
    monkeypatch.setattr(inspection, "MOST_FILE_BYTES", 8000)
    monkeypatch.setenv("PATH", os.devnull + "-absent")
    [gap] = check({"item": data})["incomplete"]
    assert reason in gap["reason"]


def test_links_that_escape_or_dangle_and_pipes_are_incomplete(check, tmp_path):
    (tmp_path / "a").symlink_to(tmp_path.parent)
    (tmp_path / "b").symlink_to("b")
    os.mkfifo(tmp_path / "c")
    reasons = [gap["reason"].partition(":")[0] for gap in check({})["incomplete"]]
    assert reasons == ["a symlink that leads out of the folder", "unreadable", "not a regular file"]


def test_running_out_of_time_or_files_is_incomplete(check, monkeypatch):
    assert "time" in check({"a": b""}, "--timeout", "0")["incomplete"][0]["reason"]
    monkeypatch.setattr(inspection, "MOST_FILES", 3)
    assert not check({"a": zipped(dict.fromkeys("abc", ""))})["complete"]


def test_a_missing_path_is_bad_input(capsys):
    assert main(["check-pii", ADDRESS]) == 2
    assert "buyer" not in capsys.readouterr().err


def test_screenshots_are_read(check):
    require(shutil.which("tesseract"), "tesseract")
    report = check(
        {
            "a.png": screenshot(f"Signed in as {ADDRESS}"),
            "b.zip": zipped({"b": screenshot("Card 4111 1111 1111 1111", "JPEG", "navy", "white")}),
            "c.png": screenshot("Toy Shop"),
        }
    )
    assert report["complete"]
    assert [found["kind"] for found in report["findings"]] == ["EMAIL_ADDRESS", "CREDIT_CARD"]


def test_real_playwright_traces_are_scanned_completely(check, public_data):
    require(shutil.which("tesseract"), "tesseract")
    report = check({path.name: path.read_bytes() for path in public_data.glob("ci-logs/*.zip")})
    assert report["complete"]
    assert {found["kind"] for found in report["findings"]} == {"USER_NAME"}
