import gzip
import io
import json

import pytest

from flakeproof.run_folders import find_runs
from flakeproof.uploading import pack
from flakeproof_ingest.recording import record
from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports import bundle as bundles
from flakeproof_shared.reports.bundle import read_upload
from tests.shared.reports.writers import WRITERS, read
from tests.support.reports import zipped

REPORT = WRITERS["junit"]([("t", False)])
OTHERS = {
    "package.json": '{"name": "shop", "tests": "jest"}',
    "tsconfig.json": '// comment\n{"include": [],}',
    "numbers.json": "[1, 2]",
    "events.jsonl": '{"a": 1}\n{"a": 2}\n',
    "large.json": json.dumps({"lines": list(range(50_000))}),
    "coverage.xml": "<coverage><unclosed>",
    "assembly.xml": "<assembly><id>bin</id></assembly>",
    "notes.txt": "ok then",
    "empty.out": "",
    "renamed-trace.zip": zipped({"test.trace": "", "resources/1.json": '{"cut": '}),
}


def saved(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    (run,) = find_runs([str(folder)])
    return run


def test_a_folder_reads_the_same_here_and_on_the_server(tmp_path):
    reports = {f"{name}.txt": write([(name, False)]) for name, write in WRITERS.items()}
    packed = {
        "a.xml.gz": gzip.compress(REPORT.encode()),
        "b.zip": zipped({"r.xml": REPORT, **OTHERS}),
    }
    damaged = {
        "cut.json": WRITERS["jest-json"]([("t", False)])[:-9],
        "cut.xml.gz": gzip.compress(REPORT.encode())[:-9],
        "cut.zip": packed["b.zip"][:-9],
        "empty.tap": "",
        "mangled.json": WRITERS["ctrf"]([("t", False)]).replace(":", "", 2),
    }
    run = saved(tmp_path, {"run.json": '{"run_id": 1}', **reports, **packed, **damaged, **OTHERS})
    here, body = run.read(), io.BytesIO()
    pack(body, here.details, run.reports)
    body.seek(0)
    there = read_upload(body)
    assert (len(here.reports), here.reports, here.details) == (13, there.reports, there.details)
    assert [name for name, _ in there.unreadable] == list(damaged)
    assert [name for name, _ in here.unreadable] == [str(tmp_path / name) for name in damaged]
    assert set(here.ignored) == {str(tmp_path / name) for name in OTHERS}


def test_a_zip_on_the_command_line_brings_its_details(tmp_path):
    run = saved(tmp_path, {"a.zip": zipped({"r.xml": REPORT, "run.json": '{"commit": "abc"}'})})
    assert run.read().details.commit == "abc"


def test_archives_past_their_limits_are_refused(monkeypatch):
    nested = REPORT.encode()
    for _ in range(6):
        nested = zipped({"a.zip": nested})
    with pytest.raises(BadInput, match="nest deeper"):
        read(nested)
    monkeypatch.setattr(bundles, "MAX_UNPACKED_BYTES", 10_000)
    large = gzip.compress(b" " * 6000 + REPORT.encode())
    for bomb in (gzip.compress(b" " * 20_000), zipped({"a.xml.gz": large, "b.xml.gz": large})):
        with pytest.raises(BadInput, match="unpacks to more"):
            read(bomb)


@pytest.mark.parametrize(
    ("also_failed", "failures"), [("", ["C::t[1]"]), ("<failure/>", ["C::t[1]", "C::u"])]
)
def test_one_run_in_two_formats_counts_once_and_loses_no_failure(tmp_path, also_failed, failures):
    surefire = (
        "<testsuite><testcase classname='C' name='t[1](0)'><failure/></testcase>"
        f"<testcase classname='C' name='u'>{also_failed}</testcase></testsuite>"
    )
    own = WRITERS["testng"]([("t[1]", False), ("u", True)])
    run = record(
        "shop", saved(tmp_path, {"TEST-C.xml": surefire, "testng-results.xml": own}).read(), "1"
    )
    assert (len(run.test_ids), [failure.name for failure in run.failures]) == (2, failures)
