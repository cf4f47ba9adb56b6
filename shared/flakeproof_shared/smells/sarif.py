"""Findings as SARIF 2.1.0, which code scanning tools read."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from flakeproof_shared.smells import Finding
from flakeproof_shared.smells.catalog import SMELLS


def as_sarif(findings: Iterable[Finding], unread: dict[str, str]) -> dict[str, object]:
    rules = [
        {"id": name, "shortDescription": {"text": smell.message}, "help": {"text": smell.remedy}}
        for name, smell in SMELLS.items()
    ]
    results = [
        {
            "ruleId": found.smell,
            "level": "warning",
            "message": {"text": f"{found.message} {found.remedy}"},
            "locations": [_location(found.file, region={"startLine": found.line})],
        }
        for found in findings
    ]
    notes = [
        {"level": "error", "message": {"text": reason}, "locations": [_location(file)]}
        for file, reason in unread.items()
    ]
    run = {
        "tool": {
            "driver": {"name": "flakeproof", "version": version("flakeproof"), "rules": rules}
        },
        "invocations": [{"executionSuccessful": not unread, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _location(file: str, **more: object) -> dict[str, object]:
    """Relative to the working folder where it can be, as code scanning needs."""
    path = Path(file).absolute()
    if path.is_relative_to(Path.cwd()):
        uri = quote(path.relative_to(Path.cwd()).as_posix(), errors="surrogateescape")
    else:
        uri = path.as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **more}}
