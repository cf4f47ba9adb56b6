"""Groups what is broken on a default branch by the commit that broke it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row

from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.facts import DEFAULT, EXCUSES, FAILING, OPEN, code_of
from flakeproof_shared.identity import digest
from flakeproof_shared.job_failures import own_failures, reason_in
from flakeproof_shared.messages.base import Record
from flakeproof_shared.messages.verdicts import FailureVerdict, Standing
from flakeproof_shared.times import DAY

# Between two workflows' reports on a new commit, a broken job seems to have been mended.
_PAUSE_SECONDS = 3600


class Member(Record):
    """A test's first failure, or a job whose failure no test accounts for."""

    run_id: str
    signature: str
    job: str | None = None


class Group(Record):
    origin: str
    """The commit, or else the run."""
    members: dict[str, Member] = {}
    last_failed: float = 0
    """Past history aside."""


class Cause(Group):
    id: str
    is_news: bool
    """Otherwise it came from old runs: no one is told, and its ticket waits for a person."""
    ended: float | None = None
    duplicate_of: str | None = None
    looked_at: str | None = None
    """A hash of the tickets among which a duplicate was last looked for."""

    @property
    def key(self) -> str:
        return f"ticket {self.id}"


def update_causes(desk: Desk, repo: str) -> list[Cause]:
    """A group is a known cause if it shares its commit, or any test that has failed ever since."""
    now, before = desk.clock(), desk.records.all(repo, "cause", Cause)
    known = [each for each in before.values() if not _was_taken_back(desk, repo, each)]
    current: dict[str, Cause] = {}
    for group in _groups(desk, repo):
        cause = next((each for each in known if _continues(group, each, now)), None)
        if cause is None and not group.last_failed:
            continue
        if cause is None:
            number = sum(each.origin == group.origin for each in before.values())
            new_id = digest(group.origin, str(number), *group.members)
            cause = Cause(origin=group.origin, id=new_id, is_news=False)
        ticket = desk.actions.get(repo, cause.key)
        is_filed = bool(ticket and (ticket.remote or ticket.doubted or ticket.approver))
        kept = current.get(cause.id) or (cause if is_filed else group)
        current[cause.id] = cause.model_copy(
            update={
                "origin": kept.origin,
                "members": kept.members | group.members,
                "is_news": cause.is_news or group.last_failed > now - DAY,
                "ended": None,
            }
        )
    for key, cause in before.items():
        current.setdefault(key, cause.model_copy(update={"ended": cause.ended or now}))
    for key, cause in current.items():
        if cause != before.get(key):
            save(desk, repo, cause)
    return list(current.values())


def save(desk: Desk, repo: str, cause: Cause) -> None:
    desk.records.put(repo, "cause", cause.id, cause, desk.clock(), "" if cause.ended else OPEN)


def failures_of(desk: Desk, repo: str, cause: Cause) -> list[FailureVerdict]:
    """Each test's first failure as it is judged now, over its variants the gravest."""
    found: dict[str, FailureVerdict] = {}
    for run_id in sorted({member.run_id for member in cause.members.values()}):
        for each in desk.facts.failures(repo, run_id):
            member, other = cause.members.get(each.test_id), found.get(each.test_id)
            if member and member.run_id == run_id and (not other or other.verdict in EXCUSES):
                found[each.test_id] = each
    return sorted(found.values(), key=lambda each: each.name)


def excused(desk: Desk, repo: str, cause: Cause) -> dict[str, str]:
    """The members that are no defects after all, each with its name and verdict."""
    runs = {member.run_id for member in cause.members.values()}
    # Most causes have none, and that is quicker to tell than to read all of their failures.
    has_any = any(desk.facts.excused_in(repo, run_id) & cause.members.keys() for run_id in runs)
    failures = failures_of(desk, repo, cause) if has_any else []
    found = {e.test_id: f"{e.name}: {e.verdict}" for e in failures if e.verdict in EXCUSES}
    for key, member in cause.members.items():
        verdicts = set() if member.job is None else _verdicts_of_job(desk, repo, member)
        if verdicts and verdicts.issubset(EXCUSES):
            found[key] = f"{member.job}: {min(verdicts)}"
    return found


def _verdicts_of_job(desk: Desk, repo: str, member: Member) -> set[str]:
    logs, failures = desk.facts.logs(repo, member.run_id), desk.facts.failures(repo, member.run_id)
    own, verdicts = own_failures(logs, failures), set[str]()
    for log in (each for each in logs if each.job == member.job):
        if log in own:
            verdicts.add(log.verdict)
        else:
            verdicts.update(each.verdict for each in failures if each.attempt == log.attempt)
    return verdicts


def _was_taken_back(desk: Desk, repo: str, cause: Cause) -> bool:
    closing = desk.actions.get(repo, f"correction {cause.id} all")
    return bool(closing and (closing.state == "done" or closing.doubted))


def _continues(group: Group, cause: Cause, now: float) -> bool:
    if group.origin == cause.origin:
        return True
    shared = [cause.members[key] for key in group.members.keys() & cause.members.keys()]
    if cause.ended is None:
        return bool(shared)
    return now < cause.ended + _PAUSE_SECONDS and any(each.job is not None for each in shared)


def _groups(desk: Desk, repo: str) -> list[Group]:
    members: dict[str, dict[str, Member]] = defaultdict(dict)
    times: dict[str, float] = defaultdict(float)
    for origin, key, member, last_failed in (*_tests(desk, repo), *_jobs(desk, repo)):
        members[origin][key] = member
        times[origin] = max(times[origin], last_failed)
    return [Group(origin=o, members=found, last_failed=times[o]) for o, found in members.items()]


def streaks(desk: Desk, repo: str) -> dict[str, list[Row[Any]]]:
    """For each test that fails on a default branch, its failures there since that began."""
    failing = desk.records.all(repo, "test", Standing, tag=FAILING)
    found: dict[str, list[Row[Any]]] = {test_id: [] for test_id in sorted(failing)}
    for row in desk.facts.of_failing_tests(repo):
        if found[row.test_id] or row.code == failing[row.test_id].failing_since:
            found[row.test_id].append(row)
    return found


def _tests(desk: Desk, repo: str) -> Iterator[tuple[str, str, Member, float]]:
    for test_id, streak in streaks(desk, repo).items():
        real = [row for row in streak if row.verdict not in EXCUSES]
        if any(row.verdict == "defect" for row in real):
            member = Member(run_id=real[0].run_id, signature=real[0].signature)
            yield real[0].code, test_id, member, max(r.started * (not r.backfill) for r in real)


def _jobs(desk: Desk, repo: str) -> Iterator[tuple[str, str, Member, float]]:
    """Only a failed job sends its log, so one counts as broken while its commit is the newest."""
    for run in desk.facts.newest_runs(repo, DEFAULT):
        logs = desk.facts.logs(repo, run.run_id)
        for log in own_failures(logs, desk.facts.failures(repo, run.run_id)) if logs else ():
            is_latest = log.attempt >= max(run.attempt, *(each.attempt for each in logs))
            if log.verdict == "defect" and is_latest:
                reason = reason_in("".join(log.evidence[:1]))
                member = Member(run_id=run.run_id, signature=digest(reason), job=log.job)
                began = 0 if log.backfill or not run.started else run.started.timestamp()
                yield code_of(run), digest("job", log.job), member, began
