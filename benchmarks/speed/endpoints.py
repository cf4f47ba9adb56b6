"""Every route of the API and page of the dashboard, on a small and a large repository."""

import random
import re
import time
from statistics import median

import requests

from benchmarks.speed.inputs import History, name_of
from benchmarks.speed.server import Server
from benchmarks.speed.timing import table
from flakeproof_api.access.tokens import Tokens
from flakeproof_api.views import ActionDetail
from flakeproof_shared.identity import id_of_test
from flakeproof_shared.settings import Settings

_API = "/api/v1/"
_QUERIES = """
    repositories runs runs?outcome=passed runs/{run_id} failures failures?verdict=defect tests
    tests?name=test_{number} tests/{flaky} tests/{flaky}/history tests/{test_id}/history?limit=500
    flakes modules trends search?q=timeoutexception search?q=test+{number} search?q=nowhere
    incidents quarantine actions ledger repairs predictor spend advice?question=slowdowns health
    token
"""
_PAGES = """
    / /runs /run?id={run_id} /tests /tests/{flaky} /flakes /search?q=timeoutexception
    /search?module=org.example.module1.Case0Test /incidents /quarantine /review /server /changes
"""


def endpoints(server: Server, repos: dict[str, History], tries: int, seed: int) -> str:
    rng, url, session = random.Random(seed), server.connection["url"], requests.Session()
    tokens = Tokens(Settings(data_dir=server.data_dir))
    session.headers["Authorization"] = f"Bearer {tokens.lend()}"
    session.post(f"{url}/sign-in", {"code": tokens.link()}).raise_for_status()
    uploader = {"headers": {"Authorization": f"Bearer {server.connection['token']}"}}

    def first(path: str, repo: str) -> dict[str, str]:
        items = session.get(url + _API + path, params={"repo": repo}).json()["items"]
        return items[0] if items else {}

    def requests_of(repo: str, history: History) -> dict[str, dict[str, object] | None]:
        """Each with what it sends. Uploads go to another repository."""
        failure, action, incident = (first(e, repo) for e in ("failures", "actions", "incidents"))
        failed = {key: failure[key] for key in ("run_id", "test_id")}
        upload = {**uploader, "params": {"repo": f"{repo}-uploads"}}
        results = [{"name": name_of(number), "outcome": "passed"} for number in range(100)]
        question = {"json": {"question": "selection", "top": 100}}
        answer = session.post(f"{url}{_API}advice", params={"repo": repo}, **question).json()
        known.update(action | incident | answer)
        review = None
        if waiting := first("actions?state=waiting", repo):
            known["waiting"] = waiting["action_id"]
            shown = session.get(f"{url}{_API}actions/{waiting['action_id']}").content
            review = {"json": {"content_hash": ActionDetail.parse(shown).content.hash}}
        listing = {"test_id": failure["test_id"], "action": "add"}
        return {
            **{f"GET {_API}{path}": {} for path in _QUERIES.split()},
            f"GET {_API}actions/{{action_id}}": {} if action else None,
            f"GET {_API}incidents/{{incident_id}}": {} if incident else None,
            **{f"GET {path}": {} for path in _PAGES.split()},
            f"GET {_API}advice/{{request_id}}": {},
            f"GET {_API}events": {"stream": True},
            f"POST {_API}advice": question,
            f"POST {_API}quarantine": {"json": listing},
            f"POST {_API}reports": {"data": (history.runs[0] / "junit.xml").read_bytes(), **upload},
            f"POST {_API}results": {"json": {"run_id": "1", "results": results}, **upload},
            f"POST {_API}logs": {"data": b"$ make\nerror: no rule\n", **upload},
            f"POST {_API}drafts": {
                "json": {"title": "A", "blocks": [{"style": "text", "text": "B"}]}
            },
            f"POST {_API}corrections": {"json": {**failed, "verdict": "flaky"}},
            f"POST {_API}fixes": {"json": {"test_id": failure["test_id"], "commit": "abc1234"}},
            f"POST {_API}actions/{{waiting}}/{{decision}}": review,
        }

    def cell(request: str, sent: dict[str, object], repo: str, history: History) -> str:
        method, path = request.split()
        waits = []
        for _ in range(tries if method == "GET" else 1 if "{decision}" in path else 3):
            number = rng.randrange(history.tests)
            ids = {"test_id": id_of_test(name_of(number)), "flaky": id_of_test(history.flaky)}
            ids |= {"number": str(number), "run_id": str(rng.randrange(len(history.runs)))}
            options = {"params": {"repo": repo}, "allow_redirects": False} | sent
            began = time.perf_counter()
            answer = session.request(method, url + path.format_map(known | ids), **options)
            waits.append(1000 * (time.perf_counter() - began))
            answer.close()
            if answer.status_code >= 300:
                return f"**{answer.status_code}**"
        return f"{median(waits):.0f}, {max(waits):.0f}"

    rows: dict[str, list[str]] = {}
    for method in ("GET", "POST"):
        for repo, history in repos.items():
            known = {"decision": "reject"}
            for request, sent in requests_of(repo, history).items():
                if request.startswith(method):
                    figures = "none stored" if sent is None else cell(request, sent, repo, history)
                    rows.setdefault(request, []).append(figures)

    def shape(request: str) -> str:
        return re.sub(r"\{\w+\}", "ID", request.partition("?")[0])

    described = session.get(f"{url}/openapi.json").json()["paths"]
    routes = [f"{method.upper()} {path}" for path in described for method in described[path]]
    left = [f"`{each}`" for each in routes if shape(each) not in map(shape, rows)]
    heads = ["Request", *(f"{history.results:,} results" for history in repos.values())]
    shown = [[f"`{request}`", *cells] for request, cells in rows.items()]
    title = "Endpoints: the median and the slowest, in milliseconds"
    return f"{table(title, heads, shown)}\nNot timed: {', '.join(left)}.\n"
