"""Every smell: its rule, what is wrong, and what to do about it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tree_sitter import Node

from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.smells.rules import (
    assertions,
    clock,
    constants,
    exceptions,
    network,
    order,
    randomness,
    selectors,
    sleeps,
    state,
)


class Smell(NamedTuple):
    find: Callable[[Outline], Iterable[Node]]
    message: str
    remedy: str


SMELLS = {
    "fixed_sleep": Smell(
        sleeps.fixed_sleeps,
        "Waits a fixed time, which a busy machine can outlast.",
        "Wait for the condition itself, with a generous deadline, or advance a fake clock.",
    ),
    "no_assertion": Smell(
        assertions.unchecked_tests,
        "The test checks nothing, so only an exception can fail it.",
        "Assert on the result, or say in the test's name that it only must not throw.",
    ),
    "constant_assertion": Smell(
        constants.constant_assertions,
        "The assertion holds whatever the code does.",
        "Assert on a value that the code under test produced.",
    ),
    "swallowed_exception": Smell(
        exceptions.swallowed_exceptions,
        "A failure is caught and dropped, so the test goes on as if it had passed.",
        "Let it propagate, or expect it with pytest.raises, assertThrows or toThrow.",
    ),
    "unseeded_random": Smell(
        randomness.unseeded_draws,
        "Draws other values on every run, so a failure cannot be repeated.",
        "Use fixed values, or a generator of the test's own with a fixed seed.",
    ),
    "wall_clock": Smell(
        clock.asserted_readings,
        "An assertion depends on the real date or on how fast the machine is.",
        "Freeze or inject the clock, and assert on the time that the test set.",
    ),
    "real_network": Smell(
        network.outside_requests,
        "Reaches a host outside the machine, which can be slow, down or changed.",
        "Mock the request, or serve the answer from a local server that the test starts.",
    ),
    "fixed_port": Smell(
        network.fixed_ports,
        "Needs one fixed port, which another process or a parallel test can hold.",
        "Listen on port 0, and ask the server which port it got.",
    ),
    "shared_state": Smell(
        state.leaked_changes,
        "Changes state that outlives the test, and nothing resets it.",
        "Create the state for each test, or restore it in a fixture or an after-each hook.",
    ),
    "order_assumption": Smell(
        order.assumed_orders,
        "Relies on an order that is not promised, of a collection's items or of the tests.",
        "Sort the items or compare them in any order; let each test set up what it needs.",
    ),
    "brittle_selector": Smell(
        selectors.brittle_selectors,
        "Finds an element by its position or by a generated name.",
        "Find it by role, label, text or test id.",
    ),
}
