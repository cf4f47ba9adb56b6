"""The ingest service."""

from hashlib import file_digest
from io import BufferedIOBase
from typing import cast

from prometheus_client import Counter

from flakeproof_ingest.naming import send_names
from flakeproof_ingest.recording import bundle_of, record
from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import digest
from flakeproof_shared.messages.orders import OrderRecorded
from flakeproof_shared.messages.runs import ResultsReported, RunDetails
from flakeproof_shared.reports.bundle import read_upload
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_ORDERS_KEPT = 100
RESULTS_READ = Counter("flakeproof_results", "Test results read from reports and events.")


def build(settings: Settings, bus: Bus) -> Service:
    def handle(delivery: Delivery) -> None:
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
            return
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
        # A named run learns that a part of it is unreadable, or the other parts would look green.
        if bundle.reports or (bundle.unreadable and bundle.details.run_id):
            send_names(run, bundle, delivery.received, bus.publish)
            bus.publish(run)
        if not bundle.reports:
            raise bundle.refusal()
        RESULTS_READ.inc(len(run.test_ids) + run.skipped)

    return Service(handle)


def _id_from_content(delivery: Delivery, details: RunDetails) -> str:
    delivery.body.seek(0)
    content = file_digest(cast(BufferedIOBase, delivery.body), "sha256").hexdigest()
    return digest(content, details.commit, details.branch)
