"""The PII gate service: the only publisher on the public subjects."""

from collections.abc import Sequence

from prometheus_client import Counter

from flakeproof_pii_gate.gate import announcement, publish, without_held_images
from flakeproof_pii_gate.images import Images
from flakeproof_pii_gate.redactor import redactor_for
from flakeproof_pii_gate.remembering import Remembering
from flakeproof_shared import subjects
from flakeproof_shared.errors import BadInput
from flakeproof_shared.messages.base import Announcement
from flakeproof_shared.messages.redaction import RedactionReply, RedactionRequest
from flakeproof_shared.redaction import Redacted
from flakeproof_shared.runtime.bus import Bus
from flakeproof_shared.runtime.logs import correlation_id, locate
from flakeproof_shared.runtime.service import Delivery, Service
from flakeproof_shared.settings import Settings

HELD = Counter("flakeproof_held", "Items that the PII gate did not let leave.", ["item"])


def build(settings: Settings, bus: Bus) -> Service:
    settings.secret("placeholder_key")  # Without it, replicas and restarts would disagree.
    scanner = redactor_for(settings)
    scanner.warm_up()
    images, redactor = Images(scanner), Remembering(scanner)
    fields, messages, requests = map(HELD.labels, ("field", "message", "request"))

    def handle_all(deliveries: Sequence[Delivery]) -> None:
        held: list[str] = []

        def cleared(delivery: Delivery) -> Redacted[Announcement]:
            correlation_id.set(delivery.correlation_id)
            message = announcement(delivery.subject, delivery.body.read())
            result = Redacted(without_held_images(message, images), redactor)
            held.extend(getattr(result.record, "held", ()))
            return result

        # After an error, each of several comes again alone, and is counted then.
        is_alone = len(deliveries) == 1
        try:
            publish(bus, map(cleared, deliveries))
        except BadInput:
            messages.inc(is_alone)
            raise
        if held:
            # The rest has left. As a dead letter, the whole can be replayed once it is allowed.
            fields.inc(len(held) * is_alone)
            raise BadInput(f"held {'; '.join(held)}")

    def answer(request: bytes) -> bytes:
        try:
            reply = RedactionReply(texts=redactor.redact(RedactionRequest.parse(request).texts))
        except Exception as error:
            # With no reply, the asker would wait and send the same texts for ever.
            requests.inc()
            reply = RedactionReply(
                refusal=str(error) if isinstance(error, BadInput) else locate(error)
            )
        return reply.as_bytes()

    def inspect(image: bytes) -> bytes:
        return RedactionReply(refusal=images.why_held(image)).as_bytes()

    replies = {subjects.REDACT: answer, subjects.INSPECT: inspect}
    return Service(handle_all=handle_all, linger=0.1, replies=replies)
