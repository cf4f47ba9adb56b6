"""What kind of trouble an error's text names. A hint only: it never overrules history."""

import re
from functools import cache
from typing import Any, Literal

from flakeproof_shared.vocabulary import Category, Verdict

Symptom = Literal["code", "assertion", "infra", "network", "timeout", "data", "other"]

OUTSIDE: frozenset[Symptom] = frozenset({"network", "infra"})

# The first match wins, so an assertion that quotes "connection refused" stays an assertion.
_ASSERTION = re.compile(
    r"""
        [^\n]{0,120}?(?:
            assertion(?:failed)?(?:error|exception|failure) | comparisonfailure
            | expectation(?:notmeterror|failedexception) | did\ not\ raise | expect\(
            | (?:^|["']|:\ )assert[\ .(] | expected:?\ ?<
            | \bgot\b.{1,80}\bwant\b | \bwant\b.{1,80}\bgot\b
        )
        | expected\b
    """,
    re.VERBOSE,
)
_ASSERTION_CUES = ("assert", "expect", "comparisonfailure", "did not raise", "want")
_PATTERNS: dict[Symptom, str] = {
    "code": r"""
        (?:import|modulenotfound|syntax|indentation|name|unboundlocal|reference)error\b
        | noclassdeffounderror | classnotfoundexception | nosuch(?:method|field)(?:error|exception)
        | cannot\ find\ (?:module|symbol) | compilation\ (?:error|fail) | \[build\ failed\]
        | fixture\ '\w+'\ not\ found | error\ ts\d+
        | unexpected\ keyword\ argument | has\ no\ attribute
        | required\ positional\ argument | is\ not\ a\ (?:function|constructor)
    """,
    "infra": r"""
        no\ space\ left\ on\ device | \benospc\b | disk\ quota\ exceeded | not\ enough\ space\ on
        | cannot\ allocate\ memory | oomkilled | unable\ to\ create\ (?:new\ )?native\ thread
        | cannot\ connect\ to\ the\ docker\ daemon | could\ not\ find\ a\ valid\ docker\ environment
        | read-only\ file\ system | input/output\ error | stale\ file\ handle
        | could\ not\ start\ a\ new\ session | sessionnotcreated | chrome\ not\ reachable
    """,
    "network": r"""
        connection\ ?(?:was\ )?(?:refused|reset|aborted|timed\ out|timeout|closed|error|lost)
        | \be(?:conn(?:refused|reset|aborted)|(?:host|net)unreach|timedout|notfound|ai_again)\b
        | connect(?:exception|error|timeout|\ timed\ out) | read\ ?timeout | read\ timed\ out
        | sockettimeout | socket\ hang\ up | i/o\ timeout | tls\ handshake\ timeout | broken\ pipe
        | unknownhost | name\ or\ service\ not\ known | name\ resolution | no\ such\ host
        | could\ not\ (?:resolve|translate)\ host | getaddrinfo | gaierror | nodename\ nor\ servname
        | no\ ?route\ ?to\ ?host | (?:network|host)\ is\ unreachable | actively\ refused
        | (?:could\ not|cannot|can't|unable\ to|failed\ to)\ connect | max\ retries\ exceeded
        | server\ closed\ the\ connection | server\ has\ gone\ away | communications\ link\ failure
        | too\ many\ (?:connections|clients|requests) | the\ database\ system\ is\ (?:start|shut)
        | serverselectiontimeout | nobrokersavailable | net::err_(?:connection|name|internet)
        | bad\ ?gateway | service\ ?(?:temporarily\ )?unavailable | gateway\ ?time-?out
        | (?:http(?:error)?|status(?:\ code)?)[\ :=]{1,3}50[234]\b | \b50[234]\ server\ error
        | remotedisconnected | statuscode\.unavailable | code\ =\ unavailable
    """,
    "timeout": r"time-?out | timed\ out | deadline\ ?exceeded",
    "data": r"""
        filenotfound | nosuchfile | no\ such\ file | \benoent\b | jsondecodeerror | integrityerror
        | (?:unique|foreign\ key)\ constraint | constraintviolation | duplicate\ (?:key|entry)
        | no\ such\ (?:table|column)
    """,
}


def symptom_of(error_text: str) -> Symptom:
    """`error_text` is the error and its causes, without the source lines of a trace."""
    lowered = error_text.lower()
    if any(cue in lowered for cue in _ASSERTION_CUES) and _ASSERTION.match(lowered):
        return "assertion"
    # A None in place of an object may come by chance, unlike a name that is gone.
    lowered = lowered.replace("nonetype' object has no attribute", "nonetype")
    found = _all_patterns().Match(lowered.encode(errors="replace"))
    return list(_PATTERNS)[min(found)] if found else "other"


@cache
def _all_patterns() -> Any:
    """RE2 looks for them all in one pass."""
    import re2

    patterns = re2.Set.SearchSet()
    for pattern in _PATTERNS.values():
        patterns.Add(re.sub(r"(?<!\\)\s", "", pattern))
    patterns.Compile()
    return patterns


def category_of(verdict: Verdict, symptom: Symptom) -> Category:
    if verdict == "flaky":
        return "flaky"
    if verdict == "environment" or (verdict == "unknown" and symptom in OUTSIDE):
        return "infra" if symptom == "infra" else "environment"
    return symptom if symptom == "timeout" or symptom == "data" else "regression"
