"""One request to the Messages API: reserved, sent, retried within its deadline, and settled."""

import random
import threading
import time
from collections.abc import Callable
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message
from prometheus_client import Counter

from flakeproof_shared.errors import Stopped
from flakeproof_shared.model import Unavailable
from flakeproof_shared.model.prices import Tokens, cost, most_cost
from flakeproof_shared.model.spend import Account, Spend
from flakeproof_shared.settings.models import Price
from flakeproof_shared.waiting import wait_for

TRIES = 3
PAUSE_SECONDS = 60
_FIRST_DELAY = 0.5
_LONGEST_DELAY = 60
# The request was at fault, so other questions may still be answered.
_OWN_FAULTS = (400, 404, 413, 422)
# Any other 5xx may be that of a gateway which gave up while the model worked on.
_NOT_SERVED = (500, 503, 529)
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)

CALLS = Counter("flakeproof_model_calls", "Calls to a model.", ["task", "ending"])
DOLLARS = Counter("flakeproof_model_dollars", "What calls to a model have cost.", ["task"])


class Caller:
    def __init__(self, spend: Spend, stop: threading.Event) -> None:
        self._spend, self._stop = spend, stop
        # The SDK's own retries obey Retry-After without a cap, and would escape the ledger.
        self._api = anthropic.Anthropic(max_retries=0)
        self._paused = (0.0, "")

    def call(
        self, request: dict[str, Any], account: Account, price: Price, prompt: int, seconds: float
    ) -> tuple[Message, Tokens]:
        """`prompt` is no less than the request's tokens. Raises Unavailable and Stopped."""
        until, why = self._paused
        if time.monotonic() < until:
            raise Unavailable(why)
        deadline = time.monotonic() + seconds
        most = most_cost(prompt, request["max_tokens"], price)
        for tried in range(1, TRIES + 1):
            call = self._spend.reserve(account, most)
            try:
                message, tokens = self._before(deadline, lambda: self._send(request, deadline))
            except (anthropic.AnthropicError, TimeoutError, ValueError) as error:
                ending, why = _describe(error)
                self._settle(call, account, ending, 0 if _is_free(error) else most)
                delay, status = _delay(error, tried), getattr(error, "status_code", None)
                if delay is None or tried == TRIES or time.monotonic() + delay >= deadline:
                    break
                if self._stop.wait(delay):
                    raise Stopped from None
            else:
                is_regional = message.usage.inference_geo == "us"
                dollars = cost(tokens, price, in_one_region=is_regional)
                self._settle(call, account, str(message.stop_reason), dollars, tokens)
                return message, tokens
        why = f"the model could not be asked: {why}"
        if status not in _OWN_FAULTS:
            self._paused = (time.monotonic() + PAUSE_SECONDS, why)
        raise Unavailable(why)

    def _send(self, request: dict[str, Any], deadline: float) -> tuple[Message, Tokens]:
        seconds = max(deadline - time.monotonic(), 0.01)
        message = self._api.messages.create(**request, timeout=seconds)
        # The SDK takes any JSON for a message, as from a proxy's own page.
        try:
            usage = message.usage
            cached = usage.cache_creation_input_tokens, usage.cache_read_input_tokens
            tokens = Tokens(usage.input_tokens, cached[0] or 0, cached[1] or 0, usage.output_tokens)
            if min(tokens) >= 0 and all(block.type for block in message.content):
                return message, tokens
        except (AttributeError, TypeError):
            pass
        raise ValueError

    def _before(
        self, deadline: float, send: Callable[[], tuple[Message, Tokens]]
    ) -> tuple[Message, Tokens]:
        """The SDK's time-out starts anew with every byte, and a shutdown cannot wait for it."""

        def check() -> None:
            if self._stop.is_set():
                raise Stopped
            if time.monotonic() >= deadline:
                raise TimeoutError

        return wait_for(send, check)

    def _settle(
        self, call: int, account: Account, ending: str, dollars: float, used: Tokens | None = None
    ) -> None:
        self._spend.settle(call, ending, dollars, used)
        CALLS.labels(account.task, "answered" if used else ending).inc()
        DOLLARS.labels(account.task).inc(dollars)


def _describe(error: Exception) -> tuple[str, str]:
    """For the ledger, and for people."""
    if isinstance(error, anthropic.APIStatusError):
        return str(error.status_code), f"the API answered {error.status_code}"
    if isinstance(error, TimeoutError | anthropic.APITimeoutError):
        return "timeout", "the API did not answer in time"
    if isinstance(error, anthropic.APIConnectionError):
        return "connection", "the connection to the API failed"
    return "malformed", "the API's answer was not a message"


def _is_free(error: Exception) -> bool:
    """A request whose answer was lost on the way may have been billed all the same."""
    if isinstance(error, anthropic.APIStatusError):
        return error.status_code < 500 or error.status_code in _NOT_SERVED
    return isinstance(error.__cause__, _NEVER_SENT)


def _delay(error: Exception, tried: int) -> float | None:
    """How long to wait for the next try, if one could help."""
    backoff = _FIRST_DELAY * 2.0 ** (tried - 1) * random.uniform(0.75, 1.25)
    if not isinstance(error, anthropic.APIStatusError):
        return backoff if isinstance(error, anthropic.APIConnectionError) else None
    if error.status_code not in (408, 409, 429) and error.status_code < 500:
        return None
    asked = error.response.headers.get("retry-after", "")
    delay = float(asked) if asked.isdecimal() else backoff
    return delay if delay <= _LONGEST_DELAY else None
