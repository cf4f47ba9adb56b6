"""Prints the AsyncAPI document of the subjects that outsiders use. `make docs` saves it."""

import json
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from flakeproof_shared import subjects
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.feedback import FixMerged, VerdictCorrected
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.messages.runs import ResultsReported, RunDetails

_FEEDBACK = (VerdictCorrected, FixMerged)
_REPO = {"description": "The repository's name, with each dot written as a tilde."}


def document() -> dict[str, Any]:
    models: list[tuple[type[Record], JsonSchemaMode]] = [
        (ResultsReported, "validation"),
        (RunDetails, "validation"),
        *((model, "validation") for model in _FEEDBACK),
        *((model, "serialization") for model in KINDS.values()),
    ]
    _, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    report = {
        "description": "A test report, or a zip of them. See docs/subjects.md for large ones.",
        "contentType": "application/octet-stream",
        "headers": _schema(RunDetails),
        "payload": {"type": "string", "format": "binary"},
    }
    messages: dict[str, dict[str, Any]] = {
        subjects.RESULTS: {"payload": _schema(ResultsReported)},
        subjects.REPORT: report,
        subjects.LOG: {**report, "description": "A failed job's log, plain or gzipped."},
        **{model.PREFIX: {"payload": _schema(model)} for model in _FEEDBACK},
        **{
            f"{subjects.PUBLIC}.{kind}": {"payload": _schema(model)}
            for kind, model in KINDS.items()
        },
    }
    channels, operations = {}, {}
    for prefix, message in messages.items():
        name = prefix.removeprefix("flakeproof.").replace(".", "_")
        address = f"{prefix}.{{repo}}"
        channels[name] = {
            "address": address,
            "parameters": {"repo": _REPO},
            "messages": {name: message},
        }
        action = "send" if prefix.startswith(subjects.PUBLIC) else "receive"
        operations[name] = {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "flakeproof", "version": version("flakeproof")},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas["$defs"]},
    }


def _schema(model: type[Record]) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{model.__name__}"}


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))
