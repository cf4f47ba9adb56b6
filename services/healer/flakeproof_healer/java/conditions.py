"""What is varied besides the order of the tests."""

from collections.abc import Callable
from dataclasses import dataclass

from flakeproof_healer.runner import Condition

_ZONES = ["Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kathmandu"]


@dataclass(frozen=True, eq=False)
class JavaCondition(Condition):
    flag: str = ""
    """Of the replay command. Without `option`, also the sandbox's name for it."""
    option: Callable[[int], list[str]] | None = None


NONDEX = JavaCondition(
    "the iteration order of hash tables and reflection",
    "iteration_order",
    range(1, 101),
    lambda seed: f"when NonDex shuffles iteration orders with seed {seed}",
    is_chance=True,
    flag="nondex",
)
IDENTITY_HASHES = JavaCondition(
    "identity hash codes",
    "iteration_order",
    range(1, 101),
    lambda seed: f"with the identity hash codes of seed {seed}",
    is_chance=True,
    flag="hashes",
    option=lambda seed: [f"-Dflakeproof.hashes={seed}"],
)
TIME_ZONE = JavaCondition(
    "the time zone",
    "clock",
    range(len(_ZONES)),
    lambda number: f"in the time zone {_ZONES[number]}",
    flag="zone",
    option=lambda number: [f"-Duser.timezone={_ZONES[number]}"],
)
LATE_THREADS = JavaCondition(
    "threads that start late",
    "timing",
    [20, 300, 1500],
    lambda delay: f"when threads start {delay} ms late",
    is_rough=True,
    flag="delay",
)
NO_SEED = Condition("a random seed", "random", (0,), str)
"""`new Random()` cannot be seeded from outside, so its one value changes nothing."""
ALL = (NONDEX, IDENTITY_HASHES, TIME_ZONE, LATE_THREADS)
