"""The ingest service."""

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
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import correlation_id
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_ORDERS_KEPT = 100
RESULTS_READ = Counter("flakeproof_results", "Test results read from reports and events.")


def build(settings: Settings, bus: Bus) -> Service:
    def handle_all(deliveries: Sequence[Delivery]) -> None:
        counts: list[int] = []
        refusals: list[BadInput] = []

        def runs() -> Iterator[tuple[str, bytes]]:
            for bundle, run in filter(None, map(read, deliveries)):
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
            details = RunDetails.from_fields(delivery.headers)
            named = RunDetails(run_id=details.run_id or _id_from_content(delivery, details))
            onward = subjects.for_repo(subjects.LOGS, subjects.repo_of(delivery.subject))
            bus.forward(onward, delivery.body, details.overridden_by(named).as_headers())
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


def _id_from_content(delivery: Delivery, details: RunDetails) -> str:
    delivery.body.seek(0)
    content = file_digest(cast(BufferedIOBase, delivery.body), "sha256").hexdigest()
    return digest(content, details.commit, details.branch)
