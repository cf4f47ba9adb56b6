"""The ingest service."""

import json
import time
from collections.abc import Iterator, Sequence
from hashlib import file_digest
from io import BufferedIOBase
from typing import cast

from prometheus_client import Counter

from flakeproof_ingest.naming import send_names
from flakeproof_ingest.recording import bundle_of, record
from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import ID_BYTES, digest
from flakeproof_shared.messages.orders import OrderRecorded
from flakeproof_shared.messages.runs import ResultsReported, RunDetails, RunRecorded
from flakeproof_shared.reports.bundle import Bundle, read_upload
from flakeproof_shared.runtime.bus import Bus, headers_for
from flakeproof_shared.runtime.handling import TURN_SECONDS
from flakeproof_shared.runtime.logs import correlation_id
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_ORDERS_KEPT = 100
RESULTS_READ = Counter("flakeproof_results", "Test results read from reports and events.")


def build(settings: Settings, bus: Bus) -> Service:
    def handle_all(deliveries: Sequence[Delivery]) -> int:
        handled, deadline = 0, time.monotonic() + TURN_SECONDS
        counts: list[int] = []
        refusals: list[BadInput] = []

        def in_time() -> Iterator[Delivery]:
            nonlocal handled
            for delivery in deliveries:
                yield delivery
                handled += 1
                if time.monotonic() > deadline:
                    return

        def runs() -> Iterator[tuple[str, bytes]]:
            for bundle, run in filter(None, map(read, in_time())):
                if not bundle.reports:
                    refusals.append(bundle.refusal())
                # A named run learns that a part is unreadable, or the other parts would look green.
                if bundle.reports or (bundle.unreadable and bundle.details.run_id):
                    counts.append(len(run.roster) // ID_BYTES + run.skipped)
                    yield run.subject, run.as_bytes()

        bus.send_all(runs())
        if refusals:
            raise refusals[0]
        RESULTS_READ.inc(sum(counts))
        return handled

    def read(delivery: Delivery) -> tuple[Bundle, RunRecorded] | None:
        """Sends on all but the run. A job's log has none."""
        correlation_id.set(delivery.correlation_id)
        prefix = delivery.subject.rpartition(".")[0]
        if prefix == subjects.RESULTS:
            bundle = bundle_of(ResultsReported.read(delivery.body))
        elif prefix == subjects.REPORT:
            bundle = read_upload(delivery.body)
            bundle.details = bundle.details.overridden_by(RunDetails.from_fields(delivery.headers))
        elif prefix == subjects.LOG:
            _forward_log(delivery, bus)
            return None
        else:
            raise BadInput(
                f"the subject is not {subjects.INCOMING}.<results, report or log>.<repo>; "
                "a dot in the repository's name is written ~"
            )
        run_id = bundle.details.run_id or _id_from_content(delivery, bundle.details)
        order, bundle.details = (
            bundle.details.order,
            bundle.details.model_copy(update={"order": None}),
        )
        run = record(subjects.repo_of(delivery.subject), bundle, run_id, delivery.received)
        if order and run.failures and run.repo in settings.repositories:
            failed = [failure.test_id for failure in run.failures[:_ORDERS_KEPT]]
            bus.publish(
                OrderRecorded(
                    repo=run.repo, commit=run.details.commit, test_ids=failed, order=order
                )
            )
        send_names(run, bundle, delivery.received, bus.publish)
        return bundle, run

    return Service(handle_all=handle_all)


def _forward_log(delivery: Delivery, bus: Bus) -> None:
    """As the same message each time, since a batch with an error is handled again."""
    details = RunDetails.from_fields(delivery.headers)
    content = _id_from_content(delivery, details)
    filled = RunDetails(
        run_id=details.run_id or content, timestamp=details.timestamp or delivery.received
    )
    onward = subjects.for_repo(subjects.LOGS, subjects.repo_of(delivery.subject))
    headers = details.overridden_by(filled).as_headers()
    identity = json.dumps([content, headers], sort_keys=True).encode()
    bus.forward(onward, delivery.body, headers | headers_for(onward, identity))


def _id_from_content(delivery: Delivery, details: RunDetails) -> str:
    delivery.body.seek(0)
    content = file_digest(cast(BufferedIOBase, delivery.body), "sha256").hexdigest()
    return digest(content, details.commit, details.branch)
