"""Runs every rule over the right view of a batch."""

from collections.abc import Callable, Iterable, Iterator

from flakeproof_pii_gate import addresses, names, numbers, shaped_secrets
from flakeproof_pii_gate.findings import Finding, Prefilter
from flakeproof_pii_gate.labelled_secrets import labelled_secrets
from flakeproof_pii_gate.paired_secrets import paired_secrets
from flakeproof_pii_gate.policy import TeamRules
from flakeproof_pii_gate.private_keys import private_keys
from flakeproof_pii_gate.scanner import provider_tokens
from flakeproof_pii_gate.values import looks_random
from flakeproof_pii_gate.views import View, decoded, only_lines, undressed

# Of two findings with the same extent, the earlier rule's gives the kind.
_LINE_RULES = {
    numbers.shaped_numbers: numbers.number_candidates,
    numbers.labelled_numbers: numbers.number_labels,
    addresses.ip_addresses: addresses.ip_candidates,
    shaped_secrets.shaped_secrets: shaped_secrets.secret_starts,
    shaped_secrets.prefixed_tokens: shaped_secrets.token_candidates,
    names.labelled_names: names.name_labels,
    names.property_users: names.user_properties,
}
# Few lines concern the rules above, and one search for them all is quicker than one each.
_line_candidates = Prefilter(b"|".join(b"(?:%b)" % each.pattern for each in _LINE_RULES.values()))
_TEXT_RULES = (
    addresses.emails,
    labelled_secrets,
    paired_secrets,
    private_keys,
    provider_tokens,
    names.home_users,
    names.mailbox_names,
)
# Decoding `password=a%20b` would end the value early, so these also read the escapes as written.
_RULES_BEFORE_DECODING = (labelled_secrets, paired_secrets, shaped_secrets.shaped_secrets)
# Each costs one search of the text, so their number is bounded.
_MOST_REPEATED = 100


def detect(data: bytes, team: TeamRules) -> list[Finding]:
    """The findings in order, with those that overlap made one."""
    plain = undressed(data, team.kinds)
    readable = decoded(plain.data)
    lines = only_lines(readable.data, (start for start, _ in _line_candidates(readable.data)))
    built_in = [
        *readable.in_source(_apply(_LINE_RULES, lines)),
        *_apply(_TEXT_RULES, readable),
        *_apply(_RULES_BEFORE_DECODING, only_lines(plain.data, readable.replaced)),
    ]
    findings: list[Finding] = []
    # Apart, or a team's pattern that covers a secret would keep its repeats from being found.
    for found in (list(_apply([team.find], readable)), built_in):
        if team.has_allow_list:
            # Before merging, so that an allowed value excuses nothing that overlaps it.
            found = [f for f in found if not team.allows(decoded(plain.data[f[0] : f[1]]).data)]
        merged = list(_merged(found))
        findings += [*merged, *_repeats(plain.data, merged)]
    return list(_merged(plain.in_source(list(_merged(findings)))))


def _apply(rules: Iterable[Callable[[bytes], Iterator[Finding]]], view: View) -> Iterator[Finding]:
    return view.in_source(finding for rule in rules for finding in rule(view.data))


def _repeats(data: bytes, findings: list[Finding]) -> Iterator[Finding]:
    """A secret that had a label once is a secret everywhere in its text, as in an assertion."""
    first = last = 0
    searched: set[bytes] = set()
    for start, end, kind in findings:
        value = data[start:end]
        if kind != "SECRET" or (value in searched and start < last) or not looks_random(value):
            continue
        if start >= last:
            first, last = data.rfind(b"\xff", 0, start), data.find(b"\xff", start)
            searched = set()
        if len(searched) < _MOST_REPEATED:
            searched.add(value)
            position = first
            while (position := data.find(value, position, last)) >= 0:
                yield Finding(position, position + len(value), kind)
                position += len(value)


def _merged(findings: Iterable[Finding]) -> Iterator[Finding]:
    current = None
    for finding in sorted(findings, key=lambda found: (found.start, -found.end)):
        if current is None or finding.start >= current.end:
            if current:
                yield current
            current = finding
        elif finding.end > current.end:
            current = current._replace(end=finding.end)
    if current:
        yield current
