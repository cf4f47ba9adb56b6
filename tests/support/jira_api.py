"""Jira Cloud, from its OpenAPI description: the JQL that we write, on an index that can lag."""

import re
import time
from base64 import b64encode

from tests.support.stand_in import UPSTREAM_WORDS, StandIn, route, stamp

USER, TOKEN, API = "robot", "stand-in-jira-credential", "/rest/api/3"
OPEN = {"name": "To Do", "statusCategory": {"key": "new"}}
DONE = {"name": "Done", "statusCategory": {"key": "done"}}
WONT_DO = {"name": "Won't Do", "statusCategory": {"key": "done"}}
_TRANSITIONS = {"11": OPEN, "21": DONE, "31": WONT_DO}
_CHILDREN = {
    "doc": {"paragraph", "heading", "codeBlock", "bulletList", "orderedList"},
    **dict.fromkeys(("bulletList", "orderedList"), frozenset({"listItem"})),
    "listItem": {"paragraph"},
    **dict.fromkeys(("paragraph", "heading", "codeBlock"), frozenset({"text"})),
}


def error(status):
    return status, {"errorMessages": [UPSTREAM_WORDS], "errors": {}}


def document(*paragraphs):
    content = [{"type": "paragraph", "content": [{"type": "text", "text": t}]} for t in paragraphs]
    return {"version": 1, "type": "doc", "content": content}


def is_valid(node):
    if node["type"] == "text":
        return bool(node["text"])
    return all(e["type"] in _CHILDREN[node["type"]] and is_valid(e) for e in node["content"])


class JiraApi(StandIn):
    page_size = 2

    def __init__(self):
        super().__init__()
        self.issues, self.links, self.made = {}, {}, 0
        self.lags, self.unindexed, self.epoch = False, set(), 0
        """While it lags, search misses new issues. A new `epoch` expires every page token."""

    def add(self, summary, project="SHOP", comments=(), at=None, **fields):
        self.made += 1
        key, at = f"{project}-{self.made}", at or time.time()
        said = [each if "body" in each else {"body": document(each)} for each in comments]
        known = {"summary": summary, "status": OPEN, "labels": [], "description": None}
        self.issues[key] = {"id": str(10_000 + self.made), "key": key, "at": at, "said": said}
        self.issues[key]["fields"] = known | {"updated": stamp(at)} | fields
        if self.lags:
            self.unindexed.add(key)
        return key

    def _is_known(self, request):
        login = b64encode(f"{USER}:{TOKEN}".encode()).decode()
        return request.headers["Authorization"] == f"Basic {login}"

    def refusal(self, request):
        """Anyone may search, and finds nothing."""
        if self._is_known(request):
            return None
        is_open = request.path.endswith(("/jql", "/bulkfetch"))
        return (200, {"issues": [], "isLast": True}) if is_open else error(401)

    def _shown(self, issue, fields):
        comment = {"comments": issue["said"][: self.page_size], "total": len(issue["said"])}
        known = issue["fields"] | {"comment": comment}
        return {"id": issue["id"], "key": issue["key"], "fields": {f: known.get(f) for f in fields}}

    @route("GET", f"{API}/myself")
    def myself(self, request):
        return 200, {"accountId": "1"}

    @route("POST", f"{API}/search/jql")
    def search(self, request):
        given = request.json
        where, _, order = given["jql"].partition(" ORDER BY ")
        found = [issue for key, issue in self.issues.items() if key not in self.unindexed]
        for clause in where.split(" AND "):
            match re.fullmatch(r'\(?(\w+) (=|>=) "?([\w-]+)"?\)?', clause).groups():
                case "project", "=", project:
                    found = [each for each in found if each["key"].startswith(f"{project}-")]
                case "labels", "=", label:
                    found = [each for each in found if label in each["fields"]["labels"]]
                case "updated", ">=", milliseconds:
                    found = [each for each in found if each["at"] * 1000 >= int(milliseconds)]
                case _:
                    return error(400)
        epoch, start, jql = given.get("nextPageToken", f"{self.epoch}|0|{where}").split("|")
        if (int(epoch), jql) != (self.epoch, where):
            return error(400)
        found = found[:: -1 if order.endswith("DESC") else 1]
        end = int(start) + min(given["maxResults"], self.page_size)
        issues = [self._shown(each, given["fields"]) for each in found[int(start) : end]]
        more = {"nextPageToken": f"{epoch}|{end}|{where}"} if end < len(found) else {}
        return 200, {"issues": issues, "isLast": not more, **more}

    @route("POST", f"{API}/issue/bulkfetch")
    def bulk_fetch(self, request):
        keys, fields = request.json["issueIdsOrKeys"], request.json["fields"]
        if not 0 < len(keys) <= 100:
            return error(400)
        found = [self._shown(self.issues[key], fields) for key in keys if key in self.issues]
        return 200, {"issues": found, "issueErrors": []}

    @route("POST", f"{API}/issue")
    def create(self, request):
        fields = request.json["fields"]
        summary, project = fields.pop("summary"), fields.pop("project")["key"]
        is_fit = len(summary) < 256 and "\n" not in summary and " " not in "".join(fields["labels"])
        if not (
            is_fit and is_valid(fields["description"]) and fields["issuetype"]["name"] == "Bug"
        ):
            return error(400)
        key = self.add(summary, project, **fields)
        return 201, {"id": self.issues[key]["id"], "key": key}

    @route("GET", rf"{API}/issue/([A-Z]+-\d+)")
    def issue(self, request, key):
        return 200, self._shown(self.issues[key], request.query["fields"].split(","))

    @route("*", rf"{API}/issue/([A-Z]+-\d+)/comment")
    def comments(self, request, key):
        said = self.issues[key]["said"]
        if request.method == "GET":
            start = int(request.query["startAt"])
            return 200, {"comments": said[start : start + self.page_size], "total": len(said)}
        if not is_valid(request.json["body"]):
            return error(400)
        said.append(request.json)
        return 201, {"id": str(len(said))}

    @route("POST", rf"{API}/issue/([A-Z]+-\d+)/remotelink")
    def remote_link(self, request, key):
        self.links[key, request.json["globalId"]] = request.json["object"]["url"]
        return 201, {"id": len(self.links)}

    @route("*", rf"{API}/issue/([A-Z]+-\d+)/transitions")
    def transitions(self, request, key):
        if request.method == "GET":
            ways = [{"id": n, "name": to["name"], "to": to} for n, to in _TRANSITIONS.items()]
            return 200, {"transitions": ways}
        self.issues[key]["fields"]["status"] = _TRANSITIONS[request.json["transition"]["id"]]
        return 204, b""
