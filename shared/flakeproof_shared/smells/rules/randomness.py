"""Random values that no seed fixes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_meant_to_fail
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.parts import Part
from flakeproof_shared.smells.precautions import Precaution

_MOCKED = rb"|(patch|setattr|spyOn|stub|mock\w*|replace)[.(][^\n]{0,80}[rR]andom|Math\.random\s*="
_NO_SEED = rb"None\s*\)|[\w.(]*(time(_ns)?|now|currentTimeMillis|nanoTime)\("
_SEEDED = rb"\((?!\s*(\)|" + _NO_SEED + rb"))"
# A draw from a global generator, and what makes it repeatable.
_DRAWS = [
    (
        r"random\.(random|rand(int|range|bytes)|choices?|sample|shuffle|uniform|gauss|"
        r"getrandbits|triangular|\w+variate)",
        rb"(?<!np\.random\.)(?<!numpy\.random\.)(?<![a-z])seed(_\w+)?" + _SEEDED + rb"|setstate",
    ),
    (
        r"numpy\.random\.(?!seed|default_rng|[gs]et_state)[a-z_]+|"
        r"torch\.rand(n|int|perm)?(_like)?",
        rb"seed(_\w+)?" + _SEEDED + rb"|set_state",
    ),
    (
        r"(java\.lang\.)?Math\.random|crypto\.randomInt|(_|lodash)\.(random|shuffle|sample|sampleSize)",
        rb"seedrandom",
    ),
    (r"faker\.(number|datatype|date|helpers)\.\w+", rb"seed" + _SEEDED),
    (r"(.*\.)?(ThreadLocalRandom\.current|RandomUtils\.next\w+)", rb"(?!)"),
]
_SOURCES = [(re.compile(draw), re.compile(seed + _MOCKED)) for draw, seed in _DRAWS]
# These take their seed, or their generator, as the last of so many arguments.
_GENERATORS = {
    1: re.compile(
        r"random\.Random|numpy\.random\.(default_rng|RandomState)|"
        r"new (java\.util\.)?(Splittable)?Random"
    ),
    2: re.compile(r"(java\.util\.)?Collections\.shuffle"),
}
_RESEEDED = re.compile(rb"\.(setSeed|seed)" + _SEEDED)
_NAME_MAKER = re.compile(r"(?i:unique|nonce|name|port|(make|gen\w*|rand\w*|new)_?(uu)?id)$")
_IDENTITY = re.compile(r"((\b|_)(id|name|path|port)|[a-z](Id|ID|Name|Path|Port))$")
_UNIQUE_NAME = re.compile(rb"toString\((16|32|36)\)|ascii_|hexdigits|random\(\)\.toString\(")


def unseeded_draws(outline: Outline) -> Iterator[Node]:
    if (
        not re.search(rb"[rR]and|shuffle|sample|faker", outline.source)
        or b"@Benchmark" in outline.source
    ):
        return
    sources = [(draw, Precaution(outline, seed)) for draw, seed in _SOURCES]
    reseeded = Precaution(outline, _RESEEDED)
    for call in outline.of("call"):
        seed = next((seed for draw, seed in sources if draw.fullmatch(call.name)), None)
        for needed, generator in _GENERATORS.items():
            if generator.fullmatch(call.name) and not _is_given_seed(call, needed):
                seed = reseeded
        if seed and not seed.covers(call) and not _is_harmless(call, outline):
            yield call.node


def _is_given_seed(call: Part, position: int) -> bool:
    given = nodes.values(call.node)[position - 1 :]
    return bool(given) and not re.match(_NO_SEED, (given[0].text or b"") + b")")


def _is_harmless(call: Part, outline: Outline) -> bool:
    """A name that is meant to be unique, the jitter of a pause, or input that is refused."""
    statement = call.statement()
    if not outline.tests and not outline.is_step(call):
        return True  # a script, or a helper whose callers may well set a seed
    around = [statement, *call.within("call")]
    if any(_IDENTITY.search(part.name) or "expectType" in part.name for part in around):
        return True
    if call.function and not call.test and _NAME_MAKER.search(call.function.name):
        return True
    if outline.says(statement, _UNIQUE_NAME) or re.search(r"sleep|setTimeout", statement.name):
        return True
    return is_meant_to_fail(call, outline) or nodes.is_in_text(call.node)
