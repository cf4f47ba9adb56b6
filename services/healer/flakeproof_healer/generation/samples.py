"""Arguments to try: by each parameter's type, and around the constants in the function."""

import ast
import random
import re
from typing import Any

from flakeproof_healer.generation.target import Target

_MOST_CALLS = 600
_KINDS = ("int", "str", "list[int]", "list[str]", "float", "dict", "bool")
_ALIASES = {"sequence": "list", "iterable": "list", "collection": "list", "mapping": "dict"}


def calls_for(target: Target) -> dict[str, str]:
    """As they stand in a call, each with the type that it gives to parameters without a hint."""
    arguments = target.node.args
    positional = [*arguments.posonlyargs, *arguments.args]
    parameters = [*positional, *arguments.kwonlyargs]
    missing = [None] * (len(positional) - len(arguments.defaults))
    defaults = [*missing, *arguments.defaults, *arguments.kw_defaults]
    pools, rng = _Pools(target), random.Random(0)
    calls: dict[str, str] = {}
    for number in range(_MOST_CALLS):
        common = _KINDS[number * 2 * len(_KINDS) // _MOST_CALLS :][:1] or _KINDS
        words, has_skipped = [], False
        for parameter, default in zip(parameters, defaults, strict=True):
            if default and parameter not in arguments.posonlyargs and rng.random() < 0.3:
                has_skipped = True
                continue
            hint = _hint(parameter, default) or rng.choice(common)
            value = rng.choice(pools.of(hint))
            is_named = has_skipped or parameter in arguments.kwonlyargs
            words.append(f"{parameter.arg}={value!r}" if is_named else repr(value))
        calls.setdefault(", ".join(words), common[0] if len(common) == 1 else "")
    return calls


def _hint(parameter: ast.arg, default: ast.expr | None) -> str:
    if parameter.annotation:
        return ast.unparse(parameter.annotation).lower()
    has_type = isinstance(default, ast.Constant) and default.value is not None
    return type(default.value).__name__ if has_type else ""  # type: ignore[union-attr]


class _Pools:
    def __init__(self, target: Target) -> None:
        used = {node.id for node in ast.walk(target.node) if isinstance(node, ast.Name)}
        tables = [
            statement
            for statement in target.tree.body
            if isinstance(statement, ast.Assign | ast.AnnAssign)
            and any(isinstance(n, ast.Name) and n.id in used for n in ast.walk(statement))
        ]
        nodes = [node for root in (target.node, *tables) for node in ast.walk(root)]
        constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
        numbers = [c for c in constants if isinstance(c, int | float) and abs(c) < 1e6][:12]
        texts = [c for c in constants if isinstance(c, str) and len(c) <= 20][:12]
        self._whole = sorted(
            {int(n) + step for n in numbers for step in (-1, 0, 1)} | {-3, 0, 2, 7}
        )
        self._real = sorted(
            {float(n) + step for n in numbers for step in (-0.5, 0, 0.5)} | {-1.5, 2.5}
        )
        self._texts = [*dict.fromkeys(["abc", "", "Hello World", " a,b ", "42", *texts])]
        self._texts += [form.format(text) for text in texts for form in ("{}7", "7{}", "a{}b")]
        self._keys = texts or ["a"]

    def of(self, hint: str) -> list[Any]:
        kind, *inner = [
            _ALIASES.get(w, w) for w in re.findall(r"\w+", hint) if w != "optional"
        ] or [""]
        may_be_none = bool(re.search(r"optional|none", hint))
        return self._of(kind, inner[-1] if inner else "int") + [None] * may_be_none

    def _of(self, kind: str, inner: str) -> list[Any]:
        if kind in ("list", "tuple", "set", "dict"):
            items = self._of(inner if inner in ("str", "float", "bool") else "int", "")
            lists = [[], *([item] for item in items), items[:3], items[::-1][:4], items[:1] * 2]
            if kind == "dict":
                pairs = (
                    zip(self._keys[n:], each * 4, strict=False) for each in lists for n in (0, 1)
                )
                return list(map(dict, pairs))
            if kind == "set":
                return [set(each[:1]) for each in lists if each]  # Longer ones print in any order.
            return [tuple(each) for each in lists] if kind == "tuple" else lists
        simple: dict[str, list[Any]] = {
            "str": self._texts,
            "bytes": [text.encode(errors="replace") for text in self._texts],
            "float": self._real,
            "bool": [True, False],
        }
        return simple.get(kind, self._whole)
