"""Rebuilds the page from a trace's snapshots, each of which refers to parts of earlier ones."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flakeproof_shared.errors import BadInput
from flakeproof_shared.reports.json_fields import Fields

MOST_NODES = 1_000_000
_ENOUGH_TEXT = 1000
_UNSEEN = {"head", "script", "style", "noscript", "svg"}
_CONTROLS = {"a", "button", "input", "select", "textarea", "dialog", "iframe"}
SHOWN = ("id", "class", "role", "name", "type", "aria-label", "aria-busy", "disabled", "hidden")


@dataclass(eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    text: str = ""
    """Its own, without that of the elements in it."""

    def is_notable(self, test_id: str) -> bool:
        named = self.attributes.keys() & {"id", "role", "aria-busy", test_id}
        return bool(self.text or named or self.tag in _CONTROLS)

    def markup(self, test_id: str) -> str:
        """Never what was typed into it."""
        names = [name for name in (*SHOWN, test_id) if name in self.attributes]
        shown = "".join(f' {name}="{self.attributes[name]}"' for name in names)
        return f"<{self.tag}{shown}>{'' if self.tag == 'textarea' else self.text}"


@dataclass(frozen=True)
class Page:
    url: str
    elements: list[Element]
    """Of all its frames, in the order of the document."""


class Snapshots:
    def __init__(self) -> None:
        self._frames: dict[str, list[tuple[Fields, bytes]]] = {}
        self._nodes: dict[tuple[str, int], list[Any]] = {}

    def add(self, snapshot: Fields, line: bytes) -> None:
        """Few are ever looked at, and text takes a fraction of the room of a tree."""
        snapshot.raw.pop("html", None)
        self._frames.setdefault(snapshot.text("frameId"), []).append((snapshot, line))

    def page_at(self, call_id: str, time: float) -> Page | None:
        """The last snapshot of this call, or else the last before this time."""
        taken = [
            (snapshot, frame, index)
            for frame, snapshots in self._frames.items()
            for index, (snapshot, _) in enumerate(snapshots)
        ]
        taken.sort(key=lambda each: each[0].number("timestamp"))
        chosen = [each for each in taken if each[0].text("callId") == call_id]
        if not chosen:
            earlier = [each for each in taken if each[0].number("timestamp") <= time]
            chosen = [e for e in earlier if e[0].text("callId") == earlier[-1][0].text("callId")]
        frames = {frame: (snapshot, index) for snapshot, frame, index in chosen}
        if not frames:
            return None
        order = sorted(frames, key=lambda frame: not frames[frame][0].raw.get("isMainFrame"))
        elements = [each for frame in order for each in self._elements(frame, frames[frame][1])]
        return Page(frames[order[0]][0].text("frameUrl"), elements)

    def _elements(self, frame: str, index: int) -> Iterator[Element]:
        waiting = [(self._own_nodes(frame, index)[-1], index, Element("", {}))]
        for _ in range(MOST_NODES):
            if not waiting:
                return
            node, index, parent = waiting.pop()
            match node:
                case str() if len(parent.text) < _ENOUGH_TEXT:
                    parent.text = " ".join([parent.text, *node.split()]).strip()
                case [[int(back), int(number)]] if 0 < back <= index and number >= 0:
                    for referred in self._own_nodes(frame, index - back)[number : number + 1]:
                        waiting.append((referred, index - back, parent))
                case [str(tag), *rest] if tag.lower() not in _UNSEEN:
                    given = Fields(rest[0] if rest else {})
                    element = Element(tag.lower(), {name: given.text(name) for name in given.raw})
                    yield element
                    waiting += [(child, index, element) for child in reversed(rest[1:])]
        raise BadInput(f"a page in the trace has more than {MOST_NODES} nodes")

    def _own_nodes(self, frame: str, index: int) -> list[Any]:
        """As references number them: children before their parent. The root comes last."""
        if (frame, index) not in self._nodes:
            root = json.loads(self._frames[frame][index][1])["snapshot"].get("html")
            nodes, waiting = list[Any](), [root]
            while waiting:
                node = waiting.pop()
                if isinstance(node, str):
                    nodes.append(node)
                elif isinstance(node, list) and node and isinstance(node[0], str):
                    nodes.append(node)
                    waiting += node[2:]
            self._nodes[frame, index] = nodes[::-1] or [root]
        return self._nodes[frame, index]
