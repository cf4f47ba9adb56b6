"""JUnit XML for tests."""

import io
import json
import zipfile
from xml.sax.saxutils import escape, quoteattr


def junit(results, padding=0):
    """`results` maps `classname::name` to a failure message, or to None for a pass."""
    cases = []
    for whole_name, message in results.items():
        owner, _, name = whole_name.rpartition("::")
        failure = (
            f"<failure message={quoteattr(message)}>{escape(message)}</failure>" if message else ""
        )
        cases.append(
            f"<testcase classname={quoteattr(owner)} name={quoteattr(name)}>{failure}</testcase>"
        )
    body = f"{''.join(cases)}<system-out>{'x' * padding}</system-out>"
    return f"<testsuites><testsuite name='s'>{body}</testsuite></testsuites>".encode()


def write_run(folder, results, **details):
    folder.mkdir(parents=True)
    (folder / "junit.xml").write_bytes(junit(results))
    (folder / "run.json").write_text(json.dumps(details))
    return folder


def zipped(files, compression=zipfile.ZIP_DEFLATED, comment=b""):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        archive.comment = comment
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
