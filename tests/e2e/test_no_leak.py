"""A made-up value goes into every input field, and is looked for at every exit and at rest."""

import asyncio
import io
import json
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from datetime import UTC, datetime
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin
from xml.sax.saxutils import quoteattr

import pytest
import requests

from benchmarks.redaction_values import Values
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.messages.actions import Person
from flakeproof_shared.messages.base import Opaque, Record
from flakeproof_shared.messages.feedback import FEEDBACK
from flakeproof_shared.messages.public import KINDS
from flakeproof_shared.messages.runs import ResultsReported, RunDetails
from tests.support.anthropic_api import answer, anthropic_api
from tests.support.processes import up

NOW = datetime.now(UTC)
RESET = "ConnectionResetError: [Errno 104] Connection reset by peer"


class Planter:
    def __init__(self):
        self.values, self.planted = Values(6), {}

    def text(self, place):
        """An address and a token, each known by a part that no encoding changes."""
        mailbox, token = self.values.word() + self.values.word(), self.values.text(36)
        self.planted |= {mailbox: place, token: place}
        return f"{mailbox}@corp.internal ghp_{token}"

    def record(self, model, **given):
        """Every field of the class is filled, so a new one is covered."""
        return {
            name: self.value(field.rebuild_annotation(), f"{model.__name__}.{name}")
            for name, field in model.model_fields.items()
            if name not in given
        } | given

    def value(self, kind, place):
        origin, inner = get_origin(kind), get_args(kind)
        if origin is Annotated and inner[0] is str and Opaque in inner:
            return self.values.hex(64 if "{64}" in str(inner) else 16)
        if Opaque in inner and type(None) in get_args(inner[0]):  # An image.
            return None
        if kind == Person:  # Its pattern lets a token through, but no address.
            return self.text(place).split()[1]
        if origin in (Annotated, Union, UnionType):
            return self.value(inner[0], place)
        if origin is Literal:
            return "failed" if "failed" in inner else inner[0]
        if origin in (list, tuple):
            return [self.value(each, place) for each in inner]
        if origin is dict:
            return {self.value(inner[0], place): self.value(inner[1], place)}
        if issubclass(kind, Record):
            return self.record(kind)
        if kind is str:
            return self.text(place)
        return {int: 1, float: 0.5, bool: False, datetime: NOW.isoformat()}[kind]

    def details(self):
        """As headers and query parameters carry them."""
        return RunDetails(**self.record(RunDetails)).as_headers()

    def report(self):
        def element(tag, names, body=""):
            filled = (f"{name}={quoteattr(self.text(f'{tag}.{name}'))}" for name in names.split())
            return f"<{tag} {' '.join(filled)}>{body}</{tag}>"

        def case(*tags):
            inside = (element(tag, "type message", self.text(tag)) for tag in tags)
            attached = f"<system-out>[[ATTACHMENT|{self.text('attachment')}]]</system-out>"
            return element("testcase", "name classname file", "".join(inside) + attached)

        cases = [case(tag, "system-err") for tag in ("failure", "error", "flakyFailure", "skipped")]
        settings = element("properties", "", element("property", "name value"))
        suite = element("testsuite", "name hostname", settings + "".join(cases))
        return element("testsuites", "name", suite).encode()

    def bundle(self):
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            archive.writestr("run.json", json.dumps(self.record(RunDetails)))
            archive.writestr(f"{self.text('file name')}.xml", self.report())
            archive.writestr(f"{self.text('damaged file name')}.xml", self.report()[:-20])
        return data.getvalue()

    def log(self):
        fault = "ERROR: Job failed (system failure): no space left on device"
        return f"{self.text('log')}\n{fault} {self.text('log fault')}\n".encode()


def send_inputs(server, plant):
    """Good and bad inputs by every door. Yields the API's replies."""
    for route, subject, body in [
        ("reports", "report", plant.report),
        ("reports", "report", plant.bundle),
        ("reports", "report", lambda: f"<testsuite><{plant.text('bad XML')}".encode()),
        ("logs", "log", plant.log),
    ]:
        yield server.post(route, body(), repo="shop", **plant.details())
        others = {name: plant.text(name) for name in ("correlation_id", "Other")}
        server.publish(f"flakeproof.in.{subject}.shop", body(), **plant.details(), **others)
    yield server.post("results", json.dumps(plant.record(ResultsReported)), repo="shop")
    server.publish("flakeproof.in.results.shop", plant.record(ResultsReported))
    server.publish(f"flakeproof.in.results.{plant.text('subject').split()[0]}", b"{}")
    for name in ResultsReported.model_fields:
        wrong = {"run_id": "1", "results": [], name: [{"name": [plant.text(f"bad {name}")]}]}
        yield server.post("results", json.dumps(wrong), repo="shop")
        server.publish("flakeproof.in.results.shop", wrong)
    for name in ("repo", "token", "other", "timestamp", "attempt"):
        yield server.post("reports", b"<a/>", **{"repo": "shop", name: plant.text(f"bad {name}")})

    # A history that leads to a question for the model, a flake with owners, and an incident.
    asked, flaky = (f"test[{plant.text('test name')}]" for _ in range(2))
    outage = {f"test_{n}": f"{RESET} {plant.text('outage')}" for n in range(10)}
    names, owners = [asked, flaky, *outage], f"* {plant.text('owner')}"
    flake = {flaky: f"assert {plant.text('flake')}"}
    reset = {asked: f"{RESET} {plant.text('question')}"}
    for number, failures in enumerate([flake, {}, flake, {}, outage, {}, reset]):
        results = [
            {"name": name, "outcome": "failed", "message": failures[name], "trace": failures[name]}
            if name in failures
            else {"name": name, "outcome": "passed"}
            for name in names
        ]
        run = {"run_id": number, "commit": min(number // 2, 2) + (number > 4) * number}
        run |= {"branch": "main", "results": results, "codeowners": owners}
        server.publish("flakeproof.in.results.history", run)
    server.verdicts("history")
    for prefix, model in FEEDBACK.items():
        feedback = plant.record(model, repo="history", test_id=id_of_test(flaky))
        if "expires" in feedback:  # Only the dispatcher sends that one.
            listing = {
                "test_id": id_of_test(flaky),
                "action": "add",
                "reason": plant.text("reason"),
            }
            yield server.review("quarantine", listing, repo="history")
            continue
        model.parse(json.dumps(feedback))
        server.publish(f"{prefix}.history", feedback)
        server.publish(f"{prefix}.history", feedback | {"at": plant.text("bad feedback")})


async def announce(server, plant):
    """Each kind as a service would hand it to the gate, the healer's with a patch."""
    async with server.client() as client:
        for model in KINDS.values():
            message = model.parse(
                json.dumps(plant.record(model, repo="direct", held=[], baselines=[], outcomes="p"))
            )
            await client.jetstream().publish(message.subject, message.model_dump_json().encode())


def cells(path):
    with closing(sqlite3.connect(path)) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            for row in database.execute(f'SELECT * FROM "{table}"').fetchall():
                for cell in row:
                    with suppress(TypeError, zlib.error):
                        cell = zlib.decompress(cell)
                    yield str(cell)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """The planted values, and the text of each place where none may be."""
    plant, folder = Planter(), tmp_path_factory.mktemp("no_leak") / "data"
    with anthropic_api() as api, up(folder, **api.variables) as server:
        opinion = {"reason": plant.text("model reply"), "quote": "Connection reset"}
        api.reply = answer(opinion | {"verdict": "environment", "confidence": 0.9})
        replies = list(send_inputs(server, plant))
        asyncio.run(announce(server, plant))
        public = server.public("*", "*")
        url, token = server.connection["url"], server.connection["token"]
        paths = requests.get(f"{url}/openapi.json", timeout=10).json()["paths"]
        replies += [
            requests.get(
                url + path, {"repo": repo}, headers={"Authorization": f"Bearer {token}"}, timeout=10
            )
            for path in paths
            for repo in ("shop", "history", "direct")
            if "get" in paths[path]
            and not path.endswith("/events")  # That is `public`, without end.
        ]
        places = {
            "public subjects": public,
            "API replies": [(reply.headers, reply.text) for reply in replies],
            "model requests": api.requests,
            "dead letters": server.dead_letters(),
            "metrics": [requests.get(url, timeout=10).text for url in server.connection["metrics"]],
            "logs": [file.read_text() for file in folder.glob("logs/*")],
            "database files": [file.read_bytes() for file in folder.glob("*.db*")],
            "database rows": [cell for file in folder.glob("*.db") for cell in cells(file)],
        }
    return plant.planted, {place: str(found) for place, found in places.items()}


def test_no_planted_value_leaves_or_rests(seen):
    planted, places = seen
    leaks = {(planted[v], place) for v in planted for place, text in places.items() if v in text}
    assert sorted(leaks) == []


def test_the_values_reached_each_exit_as_placeholders(seen):
    _, places = seen
    for place in ("public subjects", "API replies", "model requests", "database rows"):
        assert "<EMAIL_ADDRESS:" in places[place], place
    assert "correlation_id" in places["logs"]


def test_a_held_patch_is_counted_and_listed_with_its_reason(seen):
    _, places = seen
    assert 'flakeproof_held_total{item="field"} 1.0' in places["metrics"]
    assert "held patch: " in places["dead letters"]
    assert "'held': ['patch: " in places["public subjects"]
