"""Jira Cloud, and the Atlassian Document Format in which it keeps text."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from typing import Any

from flakeproof_dispatcher.clients.http import Remote
from flakeproof_shared.documents import Block, address, pieces, printable
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings

ISSUE_KEY = r"[A-Z][A-Z0-9_]*-[1-9][0-9]*"
_BATCH = 100
_LISTS = {"item": "bulletList", "step": "orderedList"}


class Jira:
    def __init__(self, settings: Settings, patience: float = 0) -> None:
        if not settings.jira_url:
            raise BadInput("the setting `jira_url` is missing")
        token = settings.secret("jira_token").strip()
        login = b64encode(f"{settings.jira_user}:{token}".encode()).decode()
        headers = {"Authorization": f"Basic {login}" if settings.jira_user else f"Bearer {token}"}
        self._site = settings.jira_url.rstrip("/")
        self._remote = Remote("Jira", f"{self._site}/rest/api/3", headers, patience)

    def address_of(self, key: str) -> str:
        return f"{self._site}/browse/{key}"

    def get(self, path: str, **query: object) -> Any:
        return self._remote.call("GET", path, query=query).body

    def post(self, path: str, **body: object) -> Any:
        return self._remote.call("POST", path, body).body

    def search(
        self, jql: str, fields: Sequence[str], most: int = 50, token: str | None = None
    ) -> tuple[list[Any], str | None]:
        """A page, and the token of the next. The index may lag behind writes by any time."""
        paging = {"nextPageToken": token} if token else {}
        page = self.post("/search/jql", jql=jql, fields=fields, maxResults=most, **paging)
        return page["issues"], page.get("nextPageToken")

    def fetch(self, keys: Sequence[str], fields: Sequence[str]) -> list[Any]:
        """Those that exist, as they are now."""
        return list(self.post("/issue/bulkfetch", issueIdsOrKeys=keys, fields=fields)["issues"])

    def after(self, project: str, number: int, fields: Sequence[str]) -> Iterator[Any]:
        """The issues made since that one. Their keys count up, so this needs no index."""
        for start in count(number + 1, _BATCH):
            keys = [f"{project}-{each}" for each in range(start, start + _BATCH)]
            if not (issues := self.fetch(keys, fields)):
                return
            yield from issues

    def comments(self, key: str) -> Iterator[Any]:
        start = 0
        while True:
            page = self.get(f"/issue/{key}/comment", startAt=start, maxResults=_BATCH)
            yield from page["comments"]
            start += len(page["comments"])
            if not page["comments"] or start >= page["total"]:
                return


def is_done(status: Any) -> bool:
    return bool(status["statusCategory"]["key"] == "done")


def as_document(blocks: Iterable[Block]) -> dict[str, Any]:
    content: list[dict[str, Any]] = []
    for style, group in groupby(blocks, key=lambda block: block.style):
        nodes = [_node(block) for block in group]
        if style in _LISTS:
            items = [{"type": "listItem", "content": [node]} for node in nodes]
            nodes = [{"type": _LISTS[style], "content": items}]
        content += nodes
    return {"version": 1, "type": "doc", "content": content}


def _node(block: Block) -> dict[str, Any]:
    if block.style == "code":
        return {"type": "codeBlock", "content": [{"type": "text", "text": printable(block.text)}]}
    link = [{"type": "link", "attrs": {"href": url}}] if (url := address(block)) else []
    texts: list[dict[str, Any]] = []
    for text, is_risky in pieces(block.text):
        # Jira makes links of addresses and issue keys in plain text, and not in code.
        marks = [{"type": "code"}] * is_risky + link
        texts.append({"type": "text", "text": text, **({"marks": marks} if marks else {})})
    if block.style == "heading":
        return {"type": "heading", "attrs": {"level": 3}, "content": texts}
    return {"type": "paragraph", "content": texts}


def as_text(node: Any) -> str:
    """The words of a document or of another field. A mention loses its person's name."""
    if isinstance(node, list):
        return "".join(map(as_text, node))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    match node.get("type"):
        case "text" | None:
            return as_text(node.get("text") or node.get("value"))
        case "mention":
            return "(a person)"
        case "hardBreak":
            return "\n"
        case "heading":
            return f"# {as_text(node.get('content'))}\n"
        case "paragraph" | "codeBlock":
            return f"{as_text(node.get('content'))}\n"
    return as_text(node.get("content"))
