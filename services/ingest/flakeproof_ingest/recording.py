"""Makes one typed run of the reports or results that CI sent."""

import re
from datetime import datetime
from functools import lru_cache

from flakeproof_ingest.owners import owners_in, path_of
from flakeproof_shared.identity import digest, id_of_test
from flakeproof_shared.messages.runs import Failure, ResultsReported, RunDetails, RunRecorded
from flakeproof_shared.reports.bundle import Bundle
from flakeproof_shared.reports.names import settle_names
from flakeproof_shared.reports.report import MAX_TEXT_CHARS, Case, Report, without_colour
from flakeproof_shared.signatures import fingerprint, headline

NAME_CHARS = 1000
MESSAGE_CHARS = 1000
TRACE_CHARS = 4000

_FILE_NAME = re.compile(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)+")


def bundle_of(event: ResultsReported) -> Bundle:
    cases: dict[str, Case] = {}
    for result in event.results:
        case = Case(result.name, result.outcome)
        if result.outcome == "failed":
            case.failed_attempts = 1
            case.message = (result.message or "")[:MAX_TEXT_CHARS]
            case.trace = (result.trace or "")[:MAX_TEXT_CHARS]
        first = cases.setdefault(case.name, case)
        if first is not case:
            first.absorb(case)
    settle_names(list(cases.values()))
    details = {key: getattr(event, key) for key in RunDetails.model_fields}
    return Bundle(RunDetails(**details), [Report("event", list(cases.values()))])


def record(
    repo: str, bundle: Bundle, fallback_id: str, received: datetime | None = None
) -> RunRecorded:
    """`fallback_id` and `received` name and date a run that does not say so itself."""
    seconds: dict[str, float] = {}
    skipped: set[str] = set()
    failed: dict[str, Case] = {}
    for report in bundle.reports:
        more = report.seconds()
        longest = {name: max(seconds[name], more[name]) for name in more.keys() & seconds.keys()}
        seconds |= more
        seconds |= longest
        for case in report.detailed:
            if case.outcome == "skipped":
                skipped.add(case.name)
            # Two files may be two variants, so a pass in one never clears a failure in another.
            if case.outcome == "failed" or (case.failed_attempts and case.name not in failed):
                failed[case.name] = case
    ran = seconds | dict.fromkeys(sorted(set(failed).difference(seconds)), 0.0)
    roster, by_id = _roster_of(tuple(ran))
    changed = {re.split(r"[/\\]", path)[-1] for path in bundle.details.changed_files}
    failures = [
        _failure(failed[name], bundle.details.codeowners, changed) for name in sorted(failed)
    ]
    unreadable = [f"{name}: {reason}" for name, reason in bundle.unreadable]
    # Even beside failures: if those are all known flakes, the run would look green.
    unreadable += sorted(
        {f"a {each.format} report: {each.incomplete}" for each in bundle.reports if each.incomplete}
    )
    content = digest(
        roster.hex(),
        *sorted(skipped),
        *(f"{f.test_id} {f.signature} {f.failed_attempts} {f.passed_on_retry}" for f in failures),
        *unreadable,
    )
    given = bundle.details
    started = min((report.started for report in bundle.reports if report.started), default=None)
    run_id = given.run_id or fallback_id
    details = given.model_copy(
        update={
            "run_id": run_id,
            "timestamp": given.timestamp or started or received,
            "codeowners": "",
            "commit_message": _shortened(given.commit_message, MESSAGE_CHARS),
        }
    )
    place = (run_id, given.commit, given.branch, str(given.attempt), given.job, given.variant)
    return RunRecorded(
        repo=repo,
        part_id=digest(content, *place),
        details=details,
        roster=roster,
        seconds=list(map(list(ran.values()).__getitem__, by_id)),
        skipped=len(skipped.difference(seconds)),
        failures=failures,
        unreadable=unreadable,
    )


@lru_cache(maxsize=16)
def _roster_of(names: tuple[str, ...]) -> tuple[bytes, list[int]]:
    """With the index of each id's name. A job mostly runs the same tests in the same order."""
    index_of = {id_of_test(name): index for index, name in enumerate(names)}
    test_ids = sorted(index_of)
    return bytes.fromhex("".join(test_ids)), [index_of[test_id] for test_id in test_ids]


def names_in(bundle: Bundle, named: set[str]) -> dict[str, str]:
    """The name of each test whose id is not in `named`, by that id."""
    return {
        test_id: _shortened(name, NAME_CHARS)
        for report in bundle.reports
        for name in report.seconds()
        if (test_id := id_of_test(name)) not in named
    }


def _failure(case: Case, codeowners: str, changed: set[str]) -> Failure:
    message, trace = _told(case.message, case.trace)
    marks = fingerprint(message, trace or message)
    if case.also and case.outcome == "failed":
        # A known flake must not speak for a different failure that came with it.
        others = {_gist(_told(*each)[0]) for each in case.also} - {_gist(message)}
        if others:
            signature, shape = (digest(own, *sorted(others)) for own in marks[:2])
            marks = marks._replace(signature=signature, shape=shape)
    return Failure(
        test_id=id_of_test(case.name),
        name=_shortened(case.name, NAME_CHARS),
        message=_shortened(message, MESSAGE_CHARS),
        trace=_shortened(trace, TRACE_CHARS),
        failed_attempts=case.failed_attempts,
        passed_on_retry=case.outcome == "passed",
        signature=marks.signature,
        shape=marks.shape,
        error=marks.error,
        symptom=marks.symptom,
        changed_file=min(
            changed and changed & {*_FILE_NAME.findall(trace or message)}, default=None
        ),
        file=_shortened(case.file, NAME_CHARS),
        line=case.line,
        attachments=list(case.attachments),
        repeated=case.repeated,
        owners=owners_in(codeowners).of(path_of(case.name, case.file, trace)) if codeowners else [],
    )


def _told(message: str, trace: str) -> tuple[str, str]:
    trace = without_colour(trace)
    return headline(without_colour(message).strip(), trace), trace


def _gist(message: str) -> str:
    """Producers word an attempt's failure more briefly than the last one, after the first line."""
    return fingerprint(message.partition("\n")[0], "").shape


def _shortened(text: str, most: int) -> str:
    """Cut between words, since the gate would not recognise half a secret."""
    if len(text) <= most:
        return text
    cuts = [text.rfind(mark, 0, most) for mark in ("\n", " ", "[", "(", '"', "::", ",")]
    cut = next((at for at in cuts if at > most // 2), max(0, *cuts))
    return f"{text[:cut]} …"
