"""The dispatcher service: the only one that holds write credentials."""

import time
from collections.abc import Sequence

from flakeproof_dispatcher.desk import Desk
from flakeproof_dispatcher.dispatching import Decision, Dispatcher
from flakeproof_shared.messages.actions import ActionReviewed, ListingRequested, TicketDrafted
from flakeproof_shared.messages.public import by_repo
from flakeproof_shared.runtime import queues
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

_READ = ("verdict", "log", "status", "incident", "quarantine", "repair")
_SENT: tuple[type[Decision], ...] = (ActionReviewed, ListingRequested, TicketDrafted)
_CURRENT_SECONDS = 5


def build(settings: Settings, bus: Bus) -> Service:
    dispatcher = Dispatcher(Desk(settings, bus))
    heard_up_to = 0.0

    def is_up_to_date() -> bool:
        """Behind a backlog, what it knows may have been revised already."""
        if time.time() < heard_up_to + _CURRENT_SECONDS:
            return True
        consumer = bus.call(lambda: bus.js.consumer_info(queues.PUBLIC.stream, "dispatcher"))
        return not consumer.num_pending and not consumer.num_ack_pending

    def follow(deliveries: Sequence[Delivery]) -> None:
        nonlocal heard_up_to
        for repo, messages in by_repo(deliveries, _READ).items():
            dispatcher.note(repo, [(message, at.timestamp()) for message, at in messages])
        heard_up_to = deliveries[0].received.timestamp()

    def handle(delivery: Delivery) -> None:
        model = next(each for each in _SENT if delivery.subject.startswith(each.PREFIX))
        dispatcher.decide(model.parse(delivery.body.read()))
        if is_up_to_date():
            dispatcher.act()

    def sweep() -> None:
        if is_up_to_date():
            dispatcher.act()
            dispatcher.do_chores()

    return Service(handle, sweep, follow_all=follow, linger=0.3)
