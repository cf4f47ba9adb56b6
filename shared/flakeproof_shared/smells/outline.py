"""One file, as the rules see it: its parts, its tests, and what a name stands for."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.imports import imported
from flakeproof_shared.smells.parts import Part, find_parts
from flakeproof_shared.smells.roles import HOOKS, role_of
from flakeproof_shared.syntax import parse, text

# A function given to one of these runs as a step of its caller. Any other is a stand-in or a
# worker, where a sleep or a catch plays a part that the test wants played.
_STEPS = re.compile(r"step|then|act|within|each|forEach|Promise|waitFor|toPass|assertAll")
_LOOK_AHEAD = 300
_OWN = re.compile(r"^(self|cls|this)\.")


class Outline:
    def __init__(self, grammar: str, source: bytes, setups: Sequence["Outline"] = ()) -> None:
        self.language = grammar if grammar in ("python", "java") else "javascript"
        self.source = source
        self.setups = setups
        self.root = parse(grammar, source)
        self.parts = find_parts(grammar, self.root)
        self.imports: dict[str, str] = {}
        self.functions: dict[str, list[Part]] = defaultdict(list)
        self.calls: dict[str, list[Part]] = defaultdict(list)  # by the method's name
        self._said: dict[tuple[Part, re.Pattern[bytes]], bool] = {}
        self._starts = [part.start for part in self.parts]
        self._kinds: dict[str, list[Part]] = defaultdict(list)
        self._assigned: dict[tuple[Part | None, str], list[Part]] = defaultdict(list)
        for part in self.parts:
            self._add(part)
        self.tests = [part for part in self.of("function") if part.role == "test"]

    def _add(self, part: Part) -> None:
        self._kinds[part.kind].append(part)
        parent = part.parent
        part.test = parent and parent.test
        if part.kind == "call":
            if self.language != "javascript" and part.name.startswith(part.root):
                origin = self.imports.get(part.root, part.root)
                part.name = origin + part.name.removeprefix(part.root)
            self.calls[part.method].append(part)
        elif part.kind == "function":
            part.role = role_of(part, self.language)
            if part.role == "test":
                part.test = part
            elif not part.name and parent and parent.kind == "assignment":
                part.name = parent.method
            if part.name:
                self.functions[part.name].append(part)
        elif part.kind == "assignment":
            name = _OWN.sub("", part.name)
            self._assigned[part.function if name == part.name else None, name].append(part)
        if part.kind == "import" or (part.kind == "assignment" and self.language == "javascript"):
            self.imports.update(imported(part, self.language))

    def of(self, kind: str) -> list[Part]:
        return self._kinds[kind]

    def calling(self, methods: re.Pattern[str]) -> Iterator[Part]:
        for method, calls in self.calls.items():
            if methods.fullmatch(method):
                yield from calls

    def inside(self, part: Part) -> list[Part]:
        return self.parts[part.inner.start : part.inner.stop]

    def between(self, start: int, end: int) -> list[Part]:
        """The parts that begin in this span, as far as a rule has reason to look ahead."""
        first = bisect_left(self._starts, start)
        return self.parts[first : min(first + _LOOK_AHEAD, bisect_left(self._starts, end))]

    def at(self, offset: int) -> Part | None:
        """The innermost part that holds this byte."""
        position = bisect_right(self._starts, offset)
        part = self.parts[position - 1] if position else None
        while part and part.end <= offset:
            part = part.parent
        return part

    def mentions(self, word: str) -> list[Part | None]:
        """The innermost part around each place where the word stands, in a string too."""
        return [self.at(offset) for offset in self._words.get(word.encode(), ())]

    def users(self, variable: str) -> Iterator[Part]:
        """The same, but only where the word is an identifier."""
        for offset in self._words.get(variable.encode(), ()):
            node = self.root.descendant_for_byte_range(offset, offset + 1)
            if node and node.type in nodes.IDENTIFIERS and (part := self.at(offset)):
                yield part

    @cached_property
    def _words(self) -> dict[bytes, list[int]]:
        offsets = defaultdict(list)
        for word in re.finditer(rb"[\w$\x80-\xff]+", self.source):
            offsets[word[0]].append(word.start())
        return offsets

    def says(self, part: Part, pattern: re.Pattern[bytes]) -> bool:
        if (part, pattern) not in self._said:
            self._said[part, pattern] = bool(pattern.search(self.source, part.start, part.end))
        return self._said[part, pattern]

    def runner(self, part: Part) -> Part | None:
        """The function of which this part is a step."""
        function = part.function
        while function and not function.role and (call := function.parent):
            if call.kind != "call" or not _STEPS.fullmatch(call.method):
                break
            function = function.function
        return function

    def is_step(self, part: Part) -> bool:
        """Whether a test or a hook runs it as a step of its own."""
        runner = self.runner(part)
        return bool(runner and (runner.role == "test" or runner.role in HOOKS))

    def helpers(self, call: Part) -> list[Part]:
        """The functions of this file that a call may mean."""
        return self.functions.get(_OWN.sub("", call.name), [])

    def assignments(self, function: Part, name: str) -> list[Part]:
        return self._assigned.get((function, name), [])

    def binding(self, name: str, user: Part) -> Part | None:
        """The last assignment to a name before its use, in the nearest scope that has one."""
        scope, name = user.function, _OWN.sub("", name)
        while True:
            found = self._assigned.get((scope, name), [])
            if scope is user.function:
                found_before = bisect_left(found, user.start, key=lambda part: part.end - 1)
                if found_before:
                    return found[found_before - 1]
            elif found:
                return found[-1]
            if not scope:
                return None
            scope = scope.function

    def value(self, node: Node, user: Part) -> Node:
        """What an expression stands for, through a few plain variables."""
        for _ in range(4):
            node = nodes.bare(node)
            if not node.type.endswith("identifier") and node.type not in nodes.MEMBERS:
                break
            binding = self.binding(nodes.dotted(node), user)
            assigned = binding and nodes.field(binding.node, "right", "value")
            if not binding or not assigned:
                break
            node, user = assigned, binding
        return node

    def string(self, node: Node, user: Part) -> str:
        """A string's text as far as it is known from its start, with constants filled in."""
        for _ in range(8):
            node = self.value(node, user)
            if node.type in nodes.STRINGS:
                written = nodes.unquoted(node)
                for hole in (inner for inner in node.named_children if inner.type in nodes.HOLES):
                    filling = self.value(next(iter(nodes.children(hole)), hole), user)
                    if nodes.is_literal(filling):
                        written = written.replace(text(hole), nodes.unquoted(filling))
                return written
            if nodes.operator(node) in ("+", "%"):
                node = nodes.children(node)[0]
            elif nodes.dotted(node).endswith(".format") and (template := nodes.receiver(node)):
                node = template
            else:
                break
        return ""
