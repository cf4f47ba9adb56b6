"""Hashes that are equal when two failures are the same failure."""

import re
from functools import lru_cache
from typing import NamedTuple

from flakeproof_shared.identity import digest
from flakeproof_shared.symptoms import Symptom, symptom_of

_ERROR_CHARS = 1000
_FRAMES = 5
_ONES = bytes.maketrans(b"023456789", b"1" * 9)

_VOLATILE = re.compile(
    r"""
    (?= \d | \b[^\W\d]*+[\d-] | (?<=@) ) (?:  # Only for speed: where any of these can begin
      \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b                 # UUID
    | \b0x[0-9a-f]+\b | (?<=@)[0-9a-f]{5,}\b                          # object address
    | \b\d{4}-\d\d-\d\d | (?<!\d)\d\d?:\d\d:\d\d(?:[.,]\d+)?          # date, time of day
    | \b(?=[a-f]{0,40}\d)(?=\d{0,40}[a-f])[0-9a-f]{7,}\b              # hash
    | \b(?=\w{8})[a-z_]{0,40}\d+[a-z_]{1,40}\d\w*(?<!error)(?<!exception)\b  # random id
    | \d+(?:\.\d+){2,} | \d+\.\d{3,}(?:e-?\d+)? | \d{4,}              # address, measure, port
    | \d+(?:\.\d+)?(?=\ ?(?:[mnµ]?s|secs?|seconds?|millis\w*|minutes?)\b)  # duration
    | (?:(?<=\w:)|(?<=[a-z]-)|(?<=[a-z]_)|(?<=\#)|(?<=\bline\ )|(?<=\bid[=\ ])|(?<=\bpid\ ))\d+
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# Folders differ from runner to runner; the file's own name stays. A URL's path is not a folder.
_FOLDERS = re.compile(r"(?<![\w/:.\\])(?:[A-Za-z]:)?(?:[/\\]{1,2}[\w.@+~-]{1,100})+[/\\]")
_TEMPORARY = re.compile(r"\btmp\w{6,}|\bpytest-\d+[/\\](?:popen-gw\d+[/\\])?\w+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# Whatever else varies in a flake, zero and an HTTP client error are another story.
_TELLING_NUMBER = re.compile(r"0(?:\.0+)?|4(?:0[0-69]|1[05]|22)")
_TOKEN = re.compile(r"\w+|[#-]")
_FRAME = re.compile(
    r"""^(?:
        [\ \t]*at\ (?!(?:org\.)?(?:junit|opentest4j)|java\.|jdk\.|sun\.|.*node(?:_modules|:))(.+)
      | [\ \t]*File\ (".+)
      | >[\ \t]+(\S.*)
      | (?:[^\s:]*[/\\])?([^\s:/\\]+\.py:\d+:.*)
    )""",
    re.VERBOSE | re.MULTILINE,
)
_CAUSE = re.compile(r"^(?:Caused by: |E {3})(\S.*)", re.MULTILINE)
_CAUSED_BY = re.compile(r"^Caused by: ([\w.$]+)", re.MULTILINE)
_ERROR_NAME = re.compile(r"(?:Error|Exception)\b")
_ERROR_LINE = re.compile(r"^[ \t]*[\w.\\]*(?:Error|Exception)(?::|$)", re.MULTILINE)
_PYTEST_EXPLANATION = re.compile(r"(?:^E {3}.*\n?)+", re.MULTILINE)
_FIRST_FRAME = re.compile(r"^[ \t]*(?:at |File \")", re.MULTILINE)
_RUNNER_CHATTER = re.compile(r"^[ \t]*(?:=== [A-Z]+|--- FAIL:) .*\n", re.MULTILINE)


class Fingerprint(NamedTuple):
    signature: str
    shape: str
    error: str
    symptom: Symptom


def headline(message: str, trace: str) -> str:
    """The error's own words. Some runners put only "Failed" or the test's title in the message."""
    first_line = message.partition("\n")[0]
    if _ERROR_NAME.search(first_line) or (" " in first_line and first_line in trace):
        return message
    if explained := _PYTEST_EXPLANATION.findall(trace):
        return "\n".join(line[1:].strip() for line in explained[-1].splitlines())
    error_line = _ERROR_LINE.search(trace)
    told = trace[error_line.start() :] if error_line else _RUNNER_CHATTER.sub("", trace)
    before_frames = _FIRST_FRAME.split(told, maxsplit=1)[0].strip()
    parts = [before_frames, message] if error_line else [message, before_frames]
    return "\n".join(filter(None, parts))


@lru_cache(maxsize=1024)
def fingerprint(message: str, trace: str) -> Fingerprint:
    """`message` is a headline."""
    error = _masked(message[:_ERROR_CHARS])
    # Go's error comes after all that the test logged.
    ending = _masked(rest[-_ERROR_CHARS:]) if (rest := message[_ERROR_CHARS:]) else ""
    where, causes = _where(trace)
    shape, error_id = _shape_and_id(error, ending)
    return Fingerprint(
        signature=digest(error, ending, where),
        shape=digest(shape, where),
        error=error_id,
        symptom=symptom_of(f"{message[:_ERROR_CHARS]}\n{causes[:_ERROR_CHARS]}"),
    )


def _where(trace: str) -> tuple[str, str]:
    """Its frames, masked, and its last causes."""
    frames = ["".join(groups)[:300] for groups in _FRAME.findall(trace)]
    # Python lists the innermost frame last, and the others first.
    ends = frames[:_FRAMES] + frames[-1:]
    ends += _CAUSED_BY.findall(trace)[-3:] if "Caused by: " in trace else []
    causes = _CAUSE.findall(trace)[-3:] if "Caused by: " in trace or "E   " in trace else []
    # Their numbers are all masked in the end, so frames that differ only there are masked once.
    return "\n".join([_masked_frame(_digits_alike(frame)) for frame in ends]), "\n".join(causes)


@lru_cache(maxsize=16_384)
def _masked_frame(frame: str) -> str:
    return _NUMBER.sub("#", _masked(frame))


@lru_cache(maxsize=1024)
def _shape_and_id(error: str, ending: str) -> tuple[str, str]:
    """Messages that differ mostly come to the same once they are masked."""
    lines = error.split("\n", 2)[: 1 if _ERROR_NAME.search(error[:200]) else 2]
    return _shape(f"{error}{ending}"), digest(*lines)


def _shape(error: str) -> str:
    """Its words in any order, most numbers masked: what a race or a set's order leaves alike."""
    first_line = error.partition("\n")[0]
    # pytest's further lines only repeat a comparison, from wherever it first differs.
    told = first_line if "assert " in first_line and " == " in first_line else error
    masked = _NUMBER.sub(
        lambda found: found[0] if _TELLING_NUMBER.fullmatch(found[0]) else "#", told
    )
    return " ".join(sorted(_TOKEN.findall(masked)))


def _masked(text: str) -> str:
    if "tmp" in text or "pytest-" in text:
        text = _TEMPORARY.sub("tmp", text)
    if "/" in text or "\\" in text:
        text = _FOLDERS.sub("", text)
    return "#".join([text[piece] for piece in _steady_pieces(_digits_alike(text))])


@lru_cache(maxsize=1024)
def _steady_pieces(text: str) -> list[slice]:
    ends = [0, *(end for found in _VOLATILE.finditer(text) for end in found.span()), len(text)]
    return list(map(slice, ends[::2], ends[1::2]))


def _digits_alike(text: str) -> str:
    """Only `0x` tells one digit from another in `_VOLATILE`, and most failures differ in digits."""
    if "0x" in text or "0X" in text or not text.isascii():
        return text
    return text.encode().translate(_ONES).decode()  # Several times quicker than `str.translate`.
