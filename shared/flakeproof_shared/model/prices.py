"""What a call costs."""

from typing import NamedTuple

from flakeproof_shared.settings.models import ModelSettings, Price

# From the model pages of platform.claude.com, January 2027.
_LIST_PRICES = {
    "claude-fable-5-2": Price(input=8, output=40),
    "claude-fable-5-1": Price(input=10, output=50),
    "claude-opus-5-6": Price(input=4, output=20),
    "claude-opus-5-5": Price(input=4, output=20),
    "claude-opus-5": Price(input=5, output=25),
    "claude-sonnet-5-6": Price(input=2, output=10),
    "claude-sonnet-5-5": Price(input=2, output=10),
    "claude-sonnet-5": Price(input=2, output=10),
    "claude-haiku-5-5": Price(input=0.1, output=0.5, long_prompt_factor=5),
    "claude-haiku-4-5": Price(input=1, output=5),
}
_CACHE_WRITE = 1.25
_CACHE_READ = 0.1  # Some models charge less.
_ONE_REGION = 1.1
_LONG_PROMPT = 100_000


class Tokens(NamedTuple):
    uncached: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.uncached + self.cache_write + self.cache_read


def price_of(model: str, settings: ModelSettings) -> Price | None:
    return settings.prices.get(model) or _LIST_PRICES.get(model)


def cost(tokens: Tokens, price: Price, *, in_one_region: bool = False) -> float:
    prompt = tokens.uncached + tokens.cache_write * _CACHE_WRITE + tokens.cache_read * _CACHE_READ
    dollars = (prompt * price.input + tokens.output * price.output) / 1e6
    if tokens.prompt > _LONG_PROMPT:
        dollars *= price.long_prompt_factor
    return dollars * _ONE_REGION if in_one_region else dollars


def most_cost(prompt: int, output: int, price: Price) -> float:
    """No call with at most so many tokens costs more."""
    return cost(Tokens(cache_write=prompt, output=output), price, in_one_region=True)
