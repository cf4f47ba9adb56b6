"""The healer service. It runs the code of configured repositories only."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from prometheus_client import Counter

from flakeproof_healer.agent import records
from flakeproof_healer.checkout import GitFailed, checkout
from flakeproof_healer.environment.sandboxes import configured_sandbox
from flakeproof_healer.healing import heal
from flakeproof_healer.learning.memory import present
from flakeproof_healer.ledger import Ledger
from flakeproof_healer.mending import Mender, Workshop
from flakeproof_healer.recorded import Orders
from flakeproof_healer.root_cause import finish
from flakeproof_healer.sandbox.docker import remove_abandoned
from flakeproof_healer.sandbox.engine import Watch, watched_engine
from flakeproof_shared.errors import BadInput, Taken
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.baselines import fitted
from flakeproof_shared.messages.follow_ups import ProofRequested, PullRequestEnded
from flakeproof_shared.messages.orders import OrderRecorded
from flakeproof_shared.messages.repairs import Repair, RepairRequested
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import log
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

REPAIRS = Counter("flakeproof_repairs", "Repairs finished.", ["outcome"])
_IMAGE_BYTES = 768 << 10
"""A public message holds 1 MiB on a default NATS."""


def build(settings: Settings, bus: Bus) -> Service:
    healer = _Healer(settings, bus)
    return Service(healer.handle, sweep=healer.sweep)


class _Healer:
    def __init__(self, settings: Settings, bus: Bus) -> None:
        self._settings, self._bus = settings, bus
        self._shop = shop = Workshop(settings, bus, bus.stop, bus.publish, images=bus)
        self._ledger = Ledger(shop.database)
        self._orders = Orders(shop.database, settings.retention_days)
        self._sandbox_name = settings.sandbox or "docker"

    def handle(self, delivery: Delivery) -> None:
        body, is_a = delivery.body.read(), delivery.subject.startswith
        if is_a(OrderRecorded.PREFIX):
            self._orders.note(OrderRecorded.parse(body))
        elif is_a(PullRequestEnded.PREFIX):
            ended = PullRequestEnded.parse(body)
            self._shop.memory.note_fate(ended.repo, ended.test_id, ended.commit, ended.merged)
        elif is_a(ProofRequested.PREFIX):
            wanted = ProofRequested.parse(body)
            flake = wanted.model_dump(exclude={"patch"})
            request = RepairRequested(**flake, signature=digest(wanted.patch), asked=True)
            self._serve(request, delivery, wanted.patch.encode())
        else:
            self._serve(RepairRequested.parse(body), delivery)

    def sweep(self) -> None:
        self._orders.forget_old()
        records.forget_old(self._shop.records, self._settings.retention_days)
        if self._settings.repositories and self._sandbox_name == "docker":
            remove_abandoned()

    def _serve(
        self, request: RepairRequested, delivery: Delivery, patch: bytes | None = None
    ) -> None:
        if request.repo not in self._settings.repositories:
            raise BadInput("the repository is not among the healer's `repositories`")
        with self._ledger.repairing(request) as ours:
            if not ours:
                raise Taken
            if repair := self._repair(request, delivery, patch):
                about = request.model_dump(include={"test_id", "name", "commit"})
                about["baselines"] = fitted(repair.baselines, _IMAGE_BYTES)
                self._ledger.confirm_turn(request)
                # Published first: a crash before the note repeats the repair, and never loses it.
                self._bus.publish(finish(repair, request.repo, self._sandbox_name, **about))
                self._ledger.note(request, repair)
                REPAIRS.labels(repair.outcome).inc()

    def _repair(
        self, request: RepairRequested, delivery: Delivery, patch: bytes | None
    ) -> Repair | None:
        settings, memory, stop = self._settings, self._shop.memory, self._bus.stop
        is_new = not self._ledger.tried(request, delivery.received)
        # Only a merged fix can be in the files, and only CI's own flake counts against it.
        merged = [] if request.asked else memory.watched(request.repo, request.test_id, "merged")
        if not is_new and not merged:
            return None
        mender = Mender(
            self._shop,
            request.repo,
            self._sandbox_name,
            request.test_id,
            request.commit,
            key=digest(request.model_dump_json(), str(delivery.received)),
            earlier_patch=patch,
        )
        url = settings.repositories[request.repo].url
        cache = settings.data_dir / "git" / digest(request.repo)
        try:
            with (
                self._engine() as engine,
                checkout(url, request.commit, cache, stop) as tree,
            ):
                if recurred := present(merged, partial(_read, tree)):
                    self._ledger.forget(request)
                    memory.note_recurrence(recurred)
                elif not is_new:
                    return None
                log.info("repairing test %s", request.test_id)
                repair = heal(
                    tree,
                    request.test_id,
                    configured_sandbox(request.repo, tree, request.name, self._shop),
                    seconds=settings.repair_seconds,
                    progress=lambda _: None,  # It names tests, which a log must not.
                    stop=stop,
                    recorded=self._orders.of(request),
                    mender=mender,
                )
                if engine and repair.outcome != "fixed":
                    engine.raise_if_interrupted()
                return repair
        except BadInput as error:
            return Repair(outcome="error", reason=str(error)) if is_new else None
        except GitFailed as error:
            log.warning("cannot fetch the repository: %s", error)
            raise

    def _engine(self) -> AbstractContextManager[Watch | None]:
        return watched_engine() if self._sandbox_name == "docker" else nullcontext()


def _read(tree: Path, name: str) -> bytes | None:
    path = tree / name
    return (
        path.read_bytes()
        if path.is_file() and path.resolve().is_relative_to(tree.resolve())
        else None
    )
