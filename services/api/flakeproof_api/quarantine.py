"""The quarantine list, as the gate last published it."""

import nats.errors
from fastapi import APIRouter, HTTPException
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from flakeproof_shared import subjects
from flakeproof_shared.messages.quarantine import QuarantineList, QuarantineProposed
from flakeproof_shared.runtime.queues import PUBLIC


def quarantine_routes(js: JetStreamContext) -> APIRouter:
    router = APIRouter()

    @router.get("/quarantine")
    async def quarantine(repo: str) -> QuarantineList:
        """Entries whose `state` is `proposed` wait for a person, and forgive nothing."""
        subject = subjects.for_repo(f"{subjects.PUBLIC}.{QuarantineProposed.KIND}", repo)
        try:
            latest = await js.get_last_msg(PUBLIC.stream, subject)
        except NotFoundError:
            return QuarantineList(entries=[])
        except nats.errors.Error:
            raise HTTPException(503, "NATS is away", {"Retry-After": "5"}) from None
        return QuarantineList.parse(latest.data or b"")

    return router
