"""The API service."""

import time

from flakeproof_api import gauges
from flakeproof_api.access.guard import Door
from flakeproof_api.access.tokens import Tokens
from flakeproof_api.backend import Backend
from flakeproof_api.decisions import Decisions
from flakeproof_api.pulse import Pulse
from flakeproof_api.read_model.store import ReadModel
from flakeproof_api.read_model.writing import note
from flakeproof_api.web import application
from flakeproof_shared.messages.public import KINDS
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
    measure_at = 0.0

    def follow(delivery: Delivery) -> None:
        nonlocal measure_at
        if kind := KINDS.get(delivery.subject.split(".")[2]):
            message = kind.parse(delivery.body.read())
            with model.writing(message.repo) as store:
                note(store, message, delivery.received)
            measure_at = 0

    def measure() -> None:
        nonlocal measure_at
        if time.monotonic() >= measure_at:
            with model.reading() as store:
                gauges.measure_tests(store)
                gauges.measure_spend(store, settings.budgets)
            measure_at = time.monotonic() + _MEASURE_SECONDS

    return Service(follow=follow, sweep=measure, web=application(backend))
