"""Takes rough notes apart: labelled sections, pasted output, list items and sentences."""

import re
from collections import defaultdict

from flakeproof_shared.documents import shortened

_LABELS = {
    "title": r"title|subject|bug|issue",
    "summary": r"summary|description|describe the bug|problem|context|background",
    "steps": r"steps?(?: to repro(?:duce)?)?|repro(?:duction|duce)?(?: steps)?|str"
    r"|(?:how )?to repro(?:duce)?|what i did",
    "expected": r"expect(?:ed|ation)?(?: results?| behaviou?r| output)?|should(?: be)?|exp"
    r"|what (?:i expected|should happen)",
    "actual": r"(?:actual|observed|current)(?: results?| behaviou?r| output)?|got|result|act"
    r"|what happen(?:ed|s)|instead",
    "environment": r"env(?:ironment)?|browser|os|platform|device|(?:app )?version|build",
    "severity": r"severity|priority|sev",
    "other": r"notes?|impact|workaround|frequency|logs?|additional \w+|reporter|reported by"
    r"|from|to|cc|date|sent|contact",
}
_ANY_LABEL = "|".join(f"(?P<{name}>{words})" for name, words in _LABELS.items())
_LABEL = re.compile(
    rf"[#*_ -]{{0,8}}(?:{_ANY_LABEL})[*_?]{{0,3}}(?: ?[:=]| -(?= )|$)[*_ ]*(?P<rest>.*)", re.I
)
_LATER_LABEL = re.compile(r"(?i)(?<=[.,;]) (?=(?:steps|expected|actual|env|severity) ?:)")
_ITEM = re.compile(r"(?:[-*\u2022]|\d{1,2}[.)]|step \d{1,2}[.:])\s+(?=\S)", re.IGNORECASE)
_SPEAKER = re.compile(r"^\[?\d\d?:\d\d(?: ?[AP]M)?\]? <?[\w .@-]{1,30}[>:] (?=\w)", re.IGNORECASE)
OUTPUT = re.compile(
    r"""\s{0,40}(?:
        \[?\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d | \[?\d\d:\d\d:\d\d | Traceback\ \( | File\ "
      | at\ [\w$<][\w$.<>/\ ]{0,200}(?:\(.*\)|:\d+)\s*$
      | (?:Uncaught\ )?[\w.$]*(?:Error|Exception):\ \S
      | Caused\ by:\  | Exception\ in\ thread | E\ {3} | [=_]{5} | \#\#\[ | \x1b\[ | [$+]\ \S
      | \[(?:INFO|ERROR|WARN\w*|DEBUG|Pipeline)\] | (?:INFO|ERROR|WARN\w*|DEBUG|FATAL)[:\ ]
      | (?:---\ )?(?:FAIL(?:ED|URE)?|PASS(?:ED)?)[:\s] | ===\ RUN | npm\ (?:ERR!|error|WARN)
      | panic:\  | (?:fatal|error)(?:\[\w+\])?:\  | [\w./\\-]+\.\w{1,5}:\d+[:\ ] | >\ (?:Task\ )?\S
      | Started\ by\  | Running\ with\ gitlab | goroutine\ \d | BUILD\ FAIL | make\S*:\ \*\*\*
    )""",
    re.VERBOSE,
)
_PERSON = re.compile(
    r"(?i)(?<![\w/.-])(?:i|we|my|our|me|hi|hey|pls|please|customers?|users"
    r"|someone|seems?|should)\b(?![/=_])"
)
_LONGEST_NOTES = 2000
_LONGEST = 600
"""Characters of a sentence that are read."""


def are_notes(text: str) -> bool:
    """People begin with their own words, whatever they paste below. Otherwise it is a log."""
    lines = [line for line in text.split("\n", _LONGEST_NOTES) if line.strip()]
    printed = [bool(OUTPUT.match(line[:_LONGEST])) for line in lines]
    if text.count("\n") > _LONGEST_NOTES or not lines:
        return False
    own = [line for line, is_printed in zip(lines[:3], printed, strict=False) if not is_printed]
    if any(_PERSON.search(line) for line in own) or (not printed[0] and _LABEL.match(lines[0])):
        return True
    if any(re.match(r"(?i)\W{0,8}(?:steps|repro|to reproduce)\b", line) for line in lines[:30]):
        return True
    words = lines[0].split()
    is_prose = len(words) >= 5 and sum(w.strip(",.!?").isalpha() for w in words) > 0.7 * len(words)
    # A program says "Installing…", and ends with its error.
    is_prose &= not (printed[-1] and words[0].istitle() and words[0].endswith("ing"))
    return len(lines) < 60 and not printed[0] and (is_prose or not any(printed))


def parts_of(notes: str) -> dict[str, list[str]]:
    """Lines by label, with `output` for what was pasted, `items` and `prose` for the rest."""
    parts: dict[str, list[str]] = defaultdict(list)
    label, is_fenced, was_output, previous = "prose", False, False, ""
    for raw in _LATER_LABEL.sub("\n", notes).splitlines():
        line, is_chat = _SPEAKER.subn("", " ".join(raw.split()))
        previous = "" if is_chat else previous
        if line.startswith("```") and not line.strip("`").endswith("```"):
            is_fenced = not is_fenced
            continue
        was_output = (
            is_fenced or bool(OUTPUT.match(raw[:_LONGEST])) or (was_output and raw[:1].isspace())
        )
        if was_output:
            parts["output"].append(raw.rstrip())
            continue
        if found := _LABEL.fullmatch(line):
            label = next(name for name in _LABELS if found[name])
            # `Browser: Firefox` says little without its label.
            keeps = (
                found["rest"] and label in ("environment", "other") and line[:3].lower() != "env"
            )
            line, previous = line.strip("#*_ -") if keeps else found["rest"], ""
        elif line.startswith("# ") and not parts:
            parts["title"].append(line[2:])
            continue
        if item := _ITEM.match(line):
            parts["items" if label in ("prose", "summary") else label].append(line[item.end() :])
        elif line and 60 < len(previous) < 120 and previous[-1] not in ".!?:" and parts[label]:
            parts[label][-1] += f" {line}"  # It was wrapped.
        elif line:
            parts[label].append(line)
        is_one_line = bool(found and found["rest"]) and label in ("title", "severity", "other")
        if is_one_line or (not line and not found and parts.get(label)):
            label = "prose"
        previous = line
    return parts


def sentences(lines: list[str]) -> list[str]:
    split = (re.split(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)\s+|;\s+", line) for line in lines)
    return [
        shortened(e.strip(), _LONGEST) for pieces in split for e in pieces if re.search(r"\w", e)
    ]
