"""A ticket from rough notes in English. It sorts the writer's words, and adds none as fact."""

import re

from flakeproof_dispatcher.tickets.note_parts import parts_of, sentences
from flakeproof_dispatcher.tickets.ticket import Severity, Ticket
from flakeproof_shared.documents import shortened


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{pattern})(?![\w-])", re.IGNORECASE)


_VERBS = (
    r"(?:open|click|tap|press|select|enter|add|upload|download|import|export|visit|load|reload"
    r"|refresh|search|filter|sort|switch|edit|start|restart|install|call|post|scroll|wait|pick"
    r"|fill|check|uncheck|turn|attach|launch|deploy|request|view|reset|book"
    r"|invert|print)(?:s|e?d|ing)?"
    r"|(?:typ|past|creat|delet|remov|sav|chang|updat|upgrad|navigat|enabl|disabl|clos|rotat|plac"
    r"|toggl|resiz|renam|invit|mov|leav|choos|us)(?:e|es|ed|ing)|go(?:es"
    r"|ing)?|went|r[au]n(?:s|ning)?"
    r"|(?:log|sign)(?:s|g?ed|g?ing)? ?(?:in|out|up|into)|hit(?:s|ting)?|set(?:s|ting)?|sen[dt]s?"
    r"|submit(?:s|ted|ting)?|appl(?:y|ied|ies|ying)|tr(?:y|ied|ies|ying)|drag(?:ged)?|put|chose|pay"
)
_LEAD = (
    r"(?:(?:so|and|then|first|next|just|when(?:ever)?|if|after|i|we|you"
    r"|they|s?he|(?:a |the )?(?:user|customer)s?),? )"
)
_ACTION = re.compile(
    rf"(?P<lead>{_LEAD}*)(?:{_VERBS})(?![\w-])(?! (?:is|are|was|has|button|page)\b)", re.I
)
_CLAUSE = re.compile(
    r"\s*(?:-+>|=>|\u2192|, (?:and )?(?:then )?| (?:and )?then | and | -+ |: (?!<))\s*"
    r"| (?=(?:when(?:ever)?|if|after) )",
    re.IGNORECASE,
)
_WHEN = re.compile(
    r"(?i)(?:when(?:ever)?|if) (?:i|we|you|someone|(?:an? |the )?(?:user|customer|admin)s?) "
    r"(?P<done>\S+ \S+[^,]{0,80}?)(?:, | (?=(?:it|nothing|there|i get)\b|the \w+(?: \w+)? "
    r"(?:is|are|never|does|doesn't|just|goes|shows|stays|fails|crashes|hangs|freezes)\b))"
)
_UNTRIED = re.compile(
    r"(?i)\b(?:(?:did|have|has)(?:n'?t| not)|not) (?:tr[yi]|test|check|sure)[^,.\n]*"
    r"|\b(?:works|fine|ok) (?:fine )?(?:on|in) \w+"
)
_CONTRAST = re.compile(r"(?i),? (?:but|however|yet|instead(?! of)|whereas|(?=got\b)),? ?")
_WISH = _words(r"should(?:n'?t)?|expect(?:ed|ing|s)?|supposed to|ought to|meant to|used to")
_SYMPTOM = _words(
    r"\w*error\w*|\w*exception|fail\w*|crash\w*|hang\w*|freez\w+|froze\w*"
    r"|broke\w*|wrong|blank|empty"
    r"|missing|nothing|never|stuck|spin\w+|slow\w*|tim(?:es|ed|ing) ?out"
    r"|timeout|[45]\d\ds?|down|flak[ey]\w*"
    r"|duplicate\w*|double\w*|disappear\w*|vanish\w*|gone|lost|los[ei]\w+"
    r"|instead|\w+n'?t(?<=n't)|cannot|cant"
    r"|doesnt|wont|not|no longer|unable|incorrect\w*|typo|misspel\w+|overlap\w*|cut off|misaligned"
    r"|leak\w*|nan|undefined|null|still|negative|forever|off by|dies"
    r"|garbled|(?:an)?other (?:user|customer)\S*|(?<!happened )twice|^(?:i )?get"
)
_HAPPENS = _words(
    r"fail(?:s|ed|ing)?|crash\w*|hangs?|freezes|broke\w*|breaks|is|are|was|\w+n't|never|not|errors"
    r"|returns|gives|throws|causes|shows|takes|makes|does|times out"
    r"|(?<=started )(?:with|after|since|on|happening|today|yesterday)"
)
_REQUEST = re.compile(r"\b((?:GET|POST|PUT|PATCH|DELETE) /\S*\w)(?:.*?( (?:when|with|if) [^.]+))?")
_PLACE = _words(
    r"(?:chrom(?:e|ium)|firefox|safari|(?-i:Edge)|ios|android|iphone|ipad"
    r"|(?-i:Pixel)|mac ?os|windows"
    r"|linux|ubuntu|debian|python|node|java|postgres(?:ql)?)(?!://)(?: v?\d[\d.]*(?<!\.))?"
    r"|staging|prod(?:uction)?|v\d+(?:\.\d+)+|(?:version|build|release|commit) #?v?\d[\w.]*(?<!\.)"
)
_HOW_OFTEN = _words(
    r"always|every ?time|each time|sometimes|intermittent\w*|random\w*|occasional\w*|consistent\w*"
    r"|once|\d+ ?(?:of|out of|in|/) ?\d+|\d+%(?= of)|half the time|flaky"
    r"|reproducible|(?:all|every) \w+"
)
_CHATTER = re.compile(
    r"(?i)^(?:(?:hi|hey|hello|fyi|so|ok|um+|ugh|btw|(?:she|he|they) says?"
    r"|anyone else seeing)(?: team| all| folks| there)?\b[,!:. -]*)+"
)
_DENIED = re.compile(r"(?i)\b(?:no|not|never|without|nothing|isn'?t|doesn'?t)\b(?: \w+){0,2} $")
_NAMED: dict[Severity, str] = {
    "critical": r"critical|blocker|p0|sev ?[01]|s1|highest",
    "high": r"high|major|urgent|p1|sev ?2|s2",
    "medium": r"medium|normal|moderate|p2|sev ?3|s3",
    "low": r"low|minor|trivial|p[34]|sev ?4|s4",
}
_SIGNS: list[tuple[Severity, str]] = [
    (
        "critical",
        r"data loss|los[ste]\w* (?:\w+ ){0,2}(?:data|work)|(?:data"
        r"|work) (?:\w+ )?(?:lost|gone)|corrupt\w*"
        r"|wiped|security|vulnerab\w+|injection|xss|(?:other|another) (?:user"
        r"|customer|tenant)(?:'s|s')"
        r"|someone else's|(?:charg|bill)\w+ (?:\w+ ){0,2}(?:twice|double)|double.(?:charg|bill)\w+"
        r"|outage|(?:site|prod\w*|service|everything) (?:is )?down|(?:no ?one|nobody) can|p0|sev ?1"
        r"|(?:all|every) (?:users?|customers?) (?:are |is )?(?:affected|blocked"
        r"|locked|can(?:no|')?t)",
    ),
    ("low", r"low prio\w*|not urgent|cosmetic|no big deal|nitpick"),
    (
        "high",
        r"crash\w*|50[0-4]s?|hangs?|freez\w+|block(?:s|ed|ing|er)|urgent|panic\w*|no workaround"
        r"|(?:can(?:no|')?t|unable to) (?:log|sign|pay|check ?out|save|start"
        r"|open|submit|complete|place)\w*"
        r"|(?:payments?|check ?out|log ?in) (?:\w+ ){0,2}(?:fail\w*|broken)"
        r"|wrong (?:total|price|amount)",
    ),
    ("low", r"typo|misspel\w+|spelling|misalign\w+|alignment|padding|font|tooltip|minor|\d+ ?px"),
]


def of_notes(notes: str) -> Ticket:
    """The notes are redacted already."""
    parts = parts_of(notes)
    said = [_CHATTER.sub("", each) for each in sentences(parts["summary"] + parts["prose"])]
    said = list(filter(None, said))
    steps = [step for line in parts["steps"] for step in _listed_steps(line)]
    items = [shortened(each, 600) for each in parts["items"]]
    is_recipe = sum(bool(_ACTION.match(item)) for item in items) * 2 >= len(items)
    listed = [e for e in items if is_recipe and not _is_outcome(e)]
    told_steps, wishes, symptoms = _sorted_out([*said, *(e for e in items if e not in listed)])
    output = "\n".join(parts["output"]).strip("\n")
    errors = [line.strip() for line in parts["output"] if re.search(r"(?i)error|exception", line)]
    expected = " ".join(parts["expected"]) or " ".join(map(_sentence, wishes[:3]))
    actual = " ".join(parts["actual"]) or " ".join(map(_sentence, symptoms[:3] or said[:1]))
    leads = [each for each in said if _SYMPTOM.search(each) and len(each.split()) >= 3]
    title = next(
        filter(
            None,
            [*parts["title"], *leads[:1], *said[:1], *parts["actual"], *symptoms, *errors[-1:]],
        ),
        "",
    )
    places = parts["environment"] or list(
        {p.lower(): p for p in _PLACE.findall(_UNTRIED.sub("", notes))}.values()
    )
    requests = [f"Send {found[1]}{found[2] or ''}" for found in map(_REQUEST.search, said) if found]
    steps = steps or listed or told_steps or requests[:1]
    severity, reason = _severity(notes, " ".join(parts["severity"]))
    known = {
        "Steps to reproduce": steps,
        "What was expected": expected,
        "What happened": actual or output,
        "Where: the version, and the browser, device or environment": places,
        "How often it happens": _HOW_OFTEN.search(notes),
        "The exact error, a log or a screenshot": output
        or re.search(r"(?i)screenshot|attach", notes),
    }
    return Ticket(
        title=_capital(shortened(title or notes.strip().partition("\n")[0], 110).rstrip(".!?")),
        summary=" ".join(map(_sentence, (said or parts["title"] or symptoms or [title])[:8])),
        steps=[_capital(step.rstrip(".")) for step in steps],
        expected=_capital(expected),
        actual=_capital(actual),
        excerpt=output,
        severity=severity,
        severity_reason=reason,
        environment=places,
        evidence=[
            *said[8:],
            *(e for e in items if e not in listed and e not in actual),
            *parts["other"],
        ],
        missing=[what for what, found in known.items() if not found],
    )


def _is_outcome(text: str) -> bool:
    return bool(_WISH.search(text) or _SYMPTOM.search(text))


def _listed_steps(line: str) -> list[str]:
    numbered = re.split(r"(?:^|\s)\d[.)]\s+", line)
    if len(numbered) > 1:
        return [each.strip(" ,") for each in numbered if each.strip()]
    return re.split(rf"(?i)\s*(?:-+>|\u2192|,? (?:and )?then |[,;.] (?=(?:{_VERBS})\b))\s*", line)


def _sorted_out(said: list[str]) -> tuple[list[str], list[str], list[str]]:
    """What was done, what should have happened, and what did."""
    steps: list[str] = []
    wishes: list[str] = []
    symptoms: list[str] = []
    for sentence in said:
        halves = [half for half in _CONTRAST.split(_UNTRIED.sub("", sentence), maxsplit=1) if half]
        for number, half in enumerate(halves):
            done, rest = _actions_in(half)
            steps += done
            if wish := _WISH.search(rest):
                before = re.match(r"(.*)[,(] ?(?=.{0,30}$)", rest[: wish.start()])
                wishes.append(rest[before.end() :].rstrip(").") if before else rest)
                symptoms += [before[1].strip()] if before else []
            elif rest and (_SYMPTOM.search(rest) or (number and wishes) or (done and rest != half)):
                symptoms.append(rest)
                if instead := re.search(r"(?i)\binstead of (.+)", rest):
                    wishes.append(instead[1])
    return list(dict.fromkeys(steps)), wishes, symptoms


def _actions_in(text: str) -> tuple[list[str], str]:
    """Its clauses that are something done, and what is left of it."""
    done, kept, start = [], "", 0
    if (opening := _WHEN.match(text)) and not _is_outcome(opening["done"]):
        done, start = [opening["done"]], opening.end()
    for gap in [*_CLAUSE.finditer(text, start), None]:
        clause = text[start : gap.start() if gap else None]
        action = _ACTION.match(clause)
        step = clause[action.end("lead") :] if action else ""
        # "Upload fails" names a thing, and "it broke after login" names no step.
        is_step = action and " " in step and (action["lead"] or len(kept.split()) < 4)
        if is_step and not _HAPPENS.search(clause) and not _WISH.search(clause):
            done.append(step)
        else:
            kept += clause + (gap[0] if gap else "")
        start = gap.end() if gap else start
    return done, kept.strip(" ,:-")


def _severity(notes: str, named: str) -> tuple[Severity, str]:
    for severity, names in _NAMED.items():
        if _words(names).search(named):
            return severity, "as the notes rate it"
    for severity, signs in _SIGNS:
        for found in _words(signs).finditer(notes):
            if not _DENIED.search(notes[max(found.start() - 40, 0) : found.start()]):
                return severity, f'the notes say "{found[0]}"'
    return "medium", "the notes say nothing that makes it graver or milder"


def _capital(text: str) -> str:
    """A name in code keeps its case."""
    return text[0].upper() + text[1:] if re.match(r"[a-z']+(?:[ ,]|$)", text) else text


def _sentence(text: str) -> str:
    return _capital(text) + "." * (text[-1:] not in ".!?:")
