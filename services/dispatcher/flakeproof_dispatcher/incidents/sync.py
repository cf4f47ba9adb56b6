"""Brings the index up to date with Jira, a page at a time, from wherever it last stopped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flakeproof_dispatcher.clients.http import Refused
from flakeproof_dispatcher.clients.jira import Jira, as_text, is_done
from flakeproof_dispatcher.incidents.index import Index, Issue, Progress
from flakeproof_shared.documents import shortened
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.redaction import Redactor, bare_links
from flakeproof_shared.settings import Settings
from flakeproof_shared.times import DAY

_SWEEP_SECONDS = DAY
# Jira's search lags behind its writes, and its clock is not ours.
_OVERLAP_SECONDS = 3600
_PIECE_CHARS = 60_000
_FIELDS = ("summary", "status", "updated", "description", "comment")
_ROOT_CAUSE = re.compile(
    r"^(?:# )?(?:root[ -]cause(?: analysis)?|rca)(?: *[:-] *| *$| (?=was|is))\s*"
    r"(.+?)(?=\n# |\n[\w ]{3,30}:|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Page:
    stored: int
    deleted: int
    held: list[str]
    """The keys of those whose text could not be scanned."""


def sync(
    index: Index, jira: Jira, redactor: Redactor, settings: Settings, now: float, full: bool = False
) -> Iterator[Page]:
    """Stop iterating at any time. Only the last page of a full sync deletes anything."""
    if not settings.incident_query:
        raise BadInput("the setting `incident_query` is missing: JQL such as `project = OPS`")
    query = re.sub(r"(?i)\s+order\s+by\s+[^\"')]*$", "", settings.incident_query)
    fields = [*_FIELDS, *filter(None, [settings.root_cause_field])]
    source = digest(settings.jira_url or "", query, *fields)
    progress = index.progress()
    if progress.source != source:
        progress = Progress(source=source)
    if not progress.began or (full and not progress.is_full):
        full = full or now > progress.swept + _SWEEP_SECONDS
        progress = progress.model_copy(update={"began": now, "is_full": full, "token": None})
    # A bare number is milliseconds since 1970; a date would be read in the account's time zone.
    since = int((progress.synced - _OVERLAP_SECONDS) * 1000)
    jql = f"({query})" + ("" if progress.is_full else f" AND updated >= {since}")
    while began := progress.began:
        try:
            found, token = jira.search(f"{jql} ORDER BY created ASC", fields, token=progress.token)
        except Refused as error:
            if error.status == 400 and progress.token:  # It has expired.
                index.store([], now, progress.model_copy(update={"began": 0}), sweep=False)
                yield from sync(index, jira, redactor, settings, now, progress.is_full)
                return
            raise
        if not token:
            # Jira takes a bad token for an anonymous user, whose search finds nothing.
            jira.get("/myself")
        ended = {"began": 0, "synced": began} | ({"swept": began} if progress.is_full else {})
        progress = progress.model_copy(update={"token": token} if token else ended)
        issues = {each["key"]: _issue(each, jira, redactor, settings) for each in found}
        clean = list(filter(None, issues.values()))
        deleted = index.store(clean, began, progress, sweep=progress.is_full and not token)
        yield Page(len(clean), deleted, [key for key, issue in issues.items() if not issue])


def _issue(found: Any, jira: Jira, redactor: Redactor, settings: Settings) -> Issue | None:
    fields = found["fields"]
    said = fields.get("comment") or {"comments": [], "total": 0}
    comments = said["comments"]
    if said["total"] > len(comments):
        comments = list(jira.comments(found["key"]))
    # A comment with a `visibility` is for some of Jira's users only.
    bodies = [fields.get("description"), *(c["body"] for c in comments if not c.get("visibility"))]
    raw = [fields["summary"], fields["status"]["name"], fields.get(settings.root_cause_field)]
    texts = [bare_links(as_text(each)).strip() for each in (*raw, *bodies)]
    try:
        title, status, cause, *clean = redactor.redact(texts)
    except BadInput:
        return None
    written = (match[1].strip() for each in reversed(clean) if (match := _ROOT_CAUSE.search(each)))
    return Issue(
        id=found["id"],
        key=found["key"],
        title=title,
        status=status,
        is_open=not is_done(fields["status"]),
        updated=fields["updated"],
        root_cause=shortened(cause or next(written, ""), 2000),
        text=shortened("\n\n".join(filter(None, clean)), _PIECE_CHARS),
    )
