"""The API service."""

import time
from collections.abc import Sequence

from flakeproof_api import gauges
from flakeproof_api.access.guard import Door
from flakeproof_api.access.tokens import Tokens
from flakeproof_api.backend import Backend
from flakeproof_api.decisions import Decisions
from flakeproof_api.pulse import Pulse
from flakeproof_api.read_model.retention import Retention
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.read_model.writing import note
from flakeproof_api.web import application
from flakeproof_shared.messages.public import by_repo
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_MEASURE_SECONDS = 60


def build(settings: Settings, bus: Bus) -> Service:
    model, tokens = ReadModel(settings), Tokens(settings)
    tokens.adopt(settings.secret("token") if settings.token else None)
    backend = Backend(
        bus,
        model,
        Door(tokens, settings.api_requests_per_second),
        Decisions(bus.js, model, settings.repositories),
        Pulse(bus),
    )
    retention, measure_at = Retention(model), 0.0

    def follow(deliveries: Sequence[Delivery]) -> None:
        nonlocal measure_at
        for repo, messages in by_repo(deliveries).items():
            with model.writing(repo) as store:
                note(store, repo, messages)
            measure_at = 0

    def sweep() -> None:
        nonlocal measure_at
        if time.monotonic() >= measure_at:
            with model.reading() as store:
                gauges.measure_tests(store)
                gauges.measure_spend(store, settings.budgets)
            measure_at = time.monotonic() + _MEASURE_SECONDS
        retention.go_on()

    return Service(follow_all=follow, linger=0.25, sweep=sweep, web=application(backend))
