"""Repairs a diagnosed test by the cheapest means: memory, then recipes, then the model."""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from flakeproof_healer.agent import records
from flakeproof_healer.agent.limits import objections
from flakeproof_healer.budget import OutOfTime
from flakeproof_healer.diffs import apply_patch
from flakeproof_healer.healing import Case
from flakeproof_healer.learning.changes import changes_of, replayed
from flakeproof_healer.learning.memory import Lesson, Memory, open_healer_database, present
from flakeproof_healer.learning.odds import Kind, Predictor
from flakeproof_healer.learning.score import scored
from flakeproof_healer.root_cause import error_class, finish, whole_lines
from flakeproof_healer.runner import Edits
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.without_model import by_recipe, not_asked, runs_model_code, why_no_agent
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest, id_of_test
from flakeproof_shared.messages.base import Message
from flakeproof_shared.messages.baselines import Baseline
from flakeproof_shared.messages.repairs import OddsChanged, Repair
from flakeproof_shared.model import NoAnswer, OverBudget, Unavailable, why_no_model
from flakeproof_shared.redaction import ImageGate, Redacted, Redactor, redacted
from flakeproof_shared.settings import Settings
from flakeproof_shared.syntax import language_of

if TYPE_CHECKING:
    from flakeproof_shared.model.client import ModelClient

_MOST_REPLAYS = 3
# The share of the model's time in which the recipes' last run may finish.
_GRACE = 0.1


class Workshop:
    """What the repairs of one process share."""

    def __init__(
        self,
        settings: Settings,
        redactor: Redactor,
        stop: threading.Event,
        announce: Callable[[Message], None] | None = None,
        images: ImageGate | None = None,
    ) -> None:
        self.images = images
        self.settings, self.redactor, self.stop, self.announce = settings, redactor, stop, announce
        self.database = open_healer_database(settings)
        self.memory = Memory(self.database)
        self.predictor = Predictor(self.database, settings.agent)
        self.records = settings.data_dir / "attempts"

    @functools.cached_property
    def client(self) -> "ModelClient":
        from flakeproof_shared.model.client import ModelClient

        return ModelClient(self.settings, self.stop, self.announce)


@dataclass
class Mender:
    """One repair."""

    shop: Workshop
    repo: str
    sandbox: str
    test_id: str | None = None
    commit: str = ""
    key: str | None = None
    """The same for a request that is delivered again, which so gets no second budget."""
    earlier_patch: bytes | None = None
    allow_model_code: bool = False
    use_memory: bool = True
    """If not, no patch is replayed, and the odds neither count nor change."""
    use_recipes: bool = True
    records: Path | None = None
    id: str = field(default_factory=lambda: digest(uuid4().hex))

    @property
    def model_seconds(self) -> float:
        return 0 if self._why_no_model() else self.shop.settings.agent.seconds

    def repair(self, case: Case) -> Repair:
        memory, found = self.shop.memory, case.found
        self._test_id = self.test_id or id_of_test(found["test"])
        self._file = case.runner.file_of(found["test"])
        [self._error] = self.shop.redactor.redact([error_class(case.failure)])
        self._shape = digest(
            language_of(self._file) or "", found["cause"], self._error, found["state"] or ""
        )
        memory.note_recurrence(present(memory.watched(self.repo, self._test_id), case.files.read))
        repair = self._without_model(case)
        if repair.outcome != "fixed":
            repair = self._by_model(case, repair)
        repair = repair.model_copy(update={"id": self.id})
        with suppress(BadInput):  # What the gate cannot clear is not kept.
            memory.note(self._lesson(case, repair))
        return repair

    def with_opinion(self, baseline: Baseline) -> Baseline:
        shop = self.shop
        if why_no_model(shop.settings, "vision") or not shop.images:
            return baseline
        from flakeproof_healer.playwright.screenshots.vision import with_opinion

        job = shop.client.job("vision", self.repo, self.key)
        return with_opinion(baseline, job, shop.redactor, shop.images)

    def _without_model(self, case: Case) -> Repair:
        budget = case.budget
        budget.grace = self.model_seconds * _GRACE
        try:
            return self._from_memory(case) or self._by_recipe(case)
        except OutOfTime:
            if budget.left <= -budget.grace:
                raise
            reason = f"The recipes' time (`repair_seconds`) ran out while {case.step}."
            return Repair(outcome="diagnosed", reason=reason, **case.found)
        finally:
            budget.grace = 0

    def _from_memory(self, case: Case) -> Repair | None:
        tried: list[Edits] = []
        may_run = runs_model_code(self.sandbox, self.allow_model_code)
        for edits, author in self._remembered(case):
            if edits in tried or len(tried) >= _MOST_REPLAYS:
                continue
            # A patch of unknown origin may be a model's.
            if author != "recipe" and (not may_run or any(objections(case, edits))):
                continue
            tried.append(edits)
            case.begin("trying a patch that worked before")
            with suppress(SandboxError):  # In another file, it may not even compile.
                if (repair := case.verify(edits)).outcome == "fixed":
                    return scored(repair, case, author=author, remembered=True)
        return None

    def _remembered(self, case: Case) -> Iterator[tuple[Edits, str | None]]:
        memory = self.shop.memory
        if self.earlier_patch:
            past = memory.lessons(repo=self.repo, test_id=self._test_id)
            same = (x.repair for x in past if (x.repair.patch or "").encode() == self.earlier_patch)
            with suppress(BadInput):
                edits = apply_patch(self.earlier_patch, case.files)
                yield edits, next((repair.author for repair in same), None)
        for lesson in memory.recipes(repo=self.repo, shape=self._shape) if self.use_memory else ():
            for file in (self._file, None):
                if again := replayed(lesson.changes, case.files.read, file):
                    yield again, lesson.repair.author

    def _by_recipe(self, case: Case) -> Repair:
        if not self.use_recipes:
            return Repair(outcome="diagnosed", reason="No recipe was tried.", **case.found)
        return by_recipe(case)

    def _by_model(self, case: Case, so_far: Repair) -> Repair:
        if why := self._why_no_model():
            return not_asked(so_far, "unavailable", why)
        shop = self.shop
        kind = Kind(shop.settings.model_for("repair"), so_far.cause, self._error)
        odds = shop.predictor.odds(kind)
        if odds.asks_next or not self.use_memory:
            repair = self._ask(case, so_far)
        else:
            why = f"it fixed {odds.fixed} of the last {odds.tries} failures of this kind"
            repair = not_asked(so_far, "skipped", why)
        if self.use_memory and repair.model_result in ("fixed", "failed", "skipped"):
            shop.predictor.note(kind, repair.model_result)
        if shop.announce:
            shop.announce(OddsChanged(repo=self.repo, **shop.predictor.odds(kind).model_dump()))
        return repair.model_copy(update={"odds": odds.chance})

    def _ask(self, case: Case, so_far: Repair) -> Repair:
        from flakeproof_healer.agent.loop import Agent, GaveUp
        from flakeproof_healer.agent.project import Project
        from flakeproof_healer.agent.tools import Desk

        shop = self.shop
        records.forget_old(shop.records, shop.settings.retention_days)
        past = shop.memory.recipes(repo=self.repo) if self.use_memory else []
        desk = Desk(case, Project(case.files, shop.redactor), [each.repair for each in past])
        job = shop.client.job("repair", self.repo, self.key)
        agent = Agent(desk, job, shop.redactor, (self.records or shop.records) / self.id)
        case.budget.allow(self.model_seconds + min(case.budget.left, 0))
        try:
            repair = scored(agent.run(so_far.reason), case, author="model")
            result, note = "fixed", f"The model fixed it in attempt {len(agent.attempts)}."
        except (GaveUp, NoAnswer, OutOfTime, SandboxError, BadInput) as error:
            has_failed = agent.has_answered and _is_the_models_failure(error)
            repair, result = so_far, "failed" if has_failed else "unavailable"
            note = (
                f"No patch came from the model: {str(error).removesuffix('.') or 'time ran out'}."
            )
        note, words = shop.redactor.redact([whole_lines(x, 2000) for x in (note, agent.words)])
        standing = "says" if repair.author == "model" else "suggests, unproven"
        return repair.model_copy(
            update={
                "model": job.account.model,
                "model_result": result,
                "model_note": f"{note}\nIt {standing}: {words}" if words else note,
                "attempts": len(agent.attempts),
                "dollars": job.dollars,
            }
        )

    def _lesson(self, case: Case, repair: Repair) -> Redacted[Lesson]:
        news = finish(
            repair, self.repo, self.sandbox, test_id=self._test_id, commit=self.commit, baselines=[]
        )
        finished = redacted(news, self.shop.redactor)
        is_kept = finished.outcome == "fixed" and finished.patch
        lesson = Lesson(
            id=self.id,
            finished=time.time(),
            shape=self._shape,
            error=self._error,
            repair=finished,
            changes=changes_of(case.edits, case.files.read, self._file) if is_kept else [],
        )
        return Redacted(lesson, self.shop.redactor)

    def _why_no_model(self) -> str | None:
        return why_no_agent(self.shop.settings, self.sandbox, self.allow_model_code)


def _is_the_models_failure(error: Exception) -> bool:
    """An outage, or money that other work has used, says nothing about the model's odds."""
    if isinstance(error, OverBudget):
        return error.budget == "job"
    return not isinstance(error, Unavailable | SandboxError | BadInput)
