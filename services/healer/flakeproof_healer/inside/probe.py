"""A pytest plugin that collects once, then runs the tests in whatever orders it is asked for."""

from __future__ import annotations

import faulthandler
import gc
import os
import random
import sys
import threading
import traceback
from collections.abc import Generator, Iterable
from contextlib import ExitStack, suppress
from importlib import import_module

# Bound now, because a polluter may replace any of them.
from json import dumps, loads
from os import _exit, getpid, write
from pathlib import Path
from time import monotonic
from typing import Any

from . import imports, strays

gc.disable()  # Until pytest is imported, which leaves no garbage.
PROJECT = Path.cwd()
imports.prefer(PROJECT)
exec(os.environ.pop("FLAKEPROOF_EARLY"), {})  # What must hold before anything is imported.

import pytest  # noqa: E402

from . import faults, nursery, scouting  # noqa: E402
from .experiment import Experiment  # noqa: E402
from .layout import Layout  # noqa: E402
from .watching import Watch, tracing  # noqa: E402

# An option that disturbs a chosen order, and the flag that turns it off.
_QUIETING = {
    "numprocesses": "-n0",
    "dist": "--dist=no",
    "randomly_reorganize": "--randomly-dont-reorganize",
    "randomly_reset_seed": "--randomly-dont-reset-seed",
    "random_order_enabled": "--random-order-bucket=none",
    "reruns": "--reruns=0",
    "cov_source": "--no-cov",
    "maxfail": "--maxfail=0",
}


class Probe:
    def __init__(self, requests: int, events: int) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._events = events
        self._flags: list[str] = []
        self._broken: dict[str, str] = {}
        self._result: dict[str, Any] = {}
        self._pid = getpid()
        self._experiment: Experiment | None = None
        self._watch: Watch | None = None
        self._is_last = self._is_seeded = False
        self._seed = random.seed
        random.seed = self._note_seed

    def _note_seed(self, *arguments: Any, **keywords: Any) -> None:
        # A plugin's seed is a new one in each run.
        self._is_seeded |= sys._getframe(1).f_code.co_filename.startswith(str(PROJECT))
        self._seed(*arguments, **keywords)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: Any, args: list[str]
    ) -> Generator[None, Any, None]:
        options = early_config.known_args_namespace
        values = {flag: getattr(options, name, None) for name, flag in _QUIETING.items()}
        self._flags = [flag for flag, value in values.items() if value and value != "no"]
        if "--randomly-seed" in os.environ.get("PYTEST_ADDOPTS", ""):
            self._flags.remove(_QUIETING["randomly_reset_seed"])
        args += self._flags
        options.no_cov = True  # pytest-cov starts before the arguments are parsed again.
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._broken[report.nodeid] = _last_lines(report)

    def pytest_assertrepr_compare(self, left: Any) -> None:
        self._result.setdefault("compared", type(left).__name__)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        yield
        if call.excinfo and "places" not in self._result:
            frames = traceback.walk_tb(call.excinfo.tb)
            places = [(self._layout.relative(f.f_code.co_filename), line) for f, line in frames]
            self._result.update(places=[p for p in places if p[0]][:20], phase=call.when)

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_excused = report.skipped or hasattr(report, "wasxfail")
        if report.outcome in ("failed", "rerun") and self._result["outcome"] != "failed":
            self._result.update(outcome="failed", message=_last_lines(report))
        elif is_excused and self._result["outcome"] == "passed" and not hasattr(report, "context"):
            self._result["outcome"] = "skipped"

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        with ExitStack() as stack:
            if self._watch:
                self._watch.phase = "call"
                stack.callback(setattr, self._watch, "phase", "teardown")
            if self._experiment and not self._is_last and not self._experiment.has_begun:
                self._experiment.remember(item)
                stack.enter_context(self._experiment.following(item, is_last=False))
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        random.seed = self._seed
        session.config.option.tbstyle = "native"  # The others parse every file in a traceback.
        self._session = session
        self._items = {item.nodeid: item for item in session.items}
        self._layout = Layout(self._items, str(PROJECT))
        is_marked = any(item.get_closest_marker("flaky") for item in session.items)
        if is_marked and hasattr(session.config.option, "only_rerun"):
            # A mark outranks `--reruns=0`. Here a rerun counts as a failure, but not in a shell.
            self._flags.append("--only-rerun=no-such-error")
        self._send(
            tests=list(self._items),
            broken=self._broken,
            flags=self._flags,
            # A fork would lose the threads that imports have started.
            can_fork=threading.active_count() == 1,
            src_layout=imports.is_src_layout(PROJECT),
            is_seeded=self._is_seeded,
        )
        write(self._events, b"\n")
        strays.watch(PROJECT.parent)
        gc.freeze()
        for line in self._requests:
            request, generator = loads(line), random.getstate()
            child = os.fork() if request["fork"] else 0
            if child:
                os.waitpid(child, 0)
            else:
                random.setstate(generator)  # A fork seeds it anew.
                self._run(request)
                if request["fork"]:
                    _exit(0)
            write(self._events, b"\n")
        _exit(0)

    def _run(self, request: dict[str, Any]) -> None:
        self._pid = getpid()
        order = [self._items[test] for test in request["order"] if test in self._items]
        try:
            exec(request["prelude"], {})
            if plan := request.get("experiment"):
                self._experiment = Experiment(PROJECT, self._layout, plan, order[0])
                for file in plan["imports"]:
                    with self._experiment.following(None, is_last=False):
                        self._session.perform_collect([file])
            for item, following in self._steps(order, request):
                self._is_last = following is None
                self._send(started=item.nodeid)
                if limit := request["limits"].get(item.nodeid):
                    faulthandler.dump_traceback_later(limit, exit=True, file=2)
                started = monotonic()
                self._run_one(item, following, request)
                faulthandler.cancel_dump_traceback_later()
                self._send(test=item.nodeid, seconds=monotonic() - started, **self._result)
        except BaseException:  # Such as pytest.exit(). The healer sees which test did not end.
            traceback.print_exc()

    def _steps(self, order: list[Any], request: dict[str, Any]) -> Iterable[tuple[Any, Any]]:
        def outcome_of(item: Any, kept: Any) -> Any:
            self._run_one(item, kept, request)
            return self._result["outcome"]

        if plan := request.get("scout"):
            return scouting.steps(order, outcome_of, **plan)
        return zip(order, [*order[1:], None])  # noqa: B905

    def _run_one(self, item: Any, following: Any, request: dict[str, Any]) -> None:
        self._result = {"outcome": "passed", "reached": []}
        self._watch = Watch(self._layout) if item.nodeid in request["watch"] else None
        generators = _generators() if self._is_last else None
        examples = dict(item.dtest.globs) if hasattr(item, "dtest") else None
        with ExitStack() as stack:
            if self._experiment:
                if self._is_last:
                    self._send(**self._experiment.conclude(item))
                stack.enter_context(self._experiment.following(item, self._is_last))
            if self._watch:
                stack.enter_context(tracing(self._watch.on_call))
            if self._is_last and (fault := request.get("fault")):
                stack.enter_context(faults.seeded(self._layout, self._result["reached"], **fault))
            # Before a second run, tear down the test's own fixtures and keep the wider ones.
            following = item.parent if following is item else following
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if examples is not None:
            item.dtest.globs.update(examples)
        elif getattr(item, "cls", None):
            for cached in ("_obj", "_instance"):
                vars(item).pop(cached, None)
        self._result.update(self._watch.report() if self._watch else {})
        if self._is_last:
            self._result["drew"] = generators != _generators()
            self._result["facts"] = self._experiment.facts() if self._experiment else {}

    def _send(self, **event: Any) -> None:
        if getpid() != self._pid:
            _exit(0)  # A test forked, and its child came back here.
        data = dumps(event).encode() + b"\n"
        while data:
            data = data[write(self._events, data) :]


def _generators() -> list[Any]:
    states: list[Any] = []
    with suppress(Exception):
        states.append(random.getstate())
        state = sys.modules["numpy.random"].get_state()
        states += [bytes(state[1]), state[2]]
    return states


def _last_lines(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = (crash.message if crash else report.longreprtext).splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    chosen = errors or (lines if crash else lines[-5:])
    return "\n".join([line for line in chosen if len(line) <= 500][:5])


def serve(channel: int) -> None:
    for plugin in getattr(sys.modules["_pytest.config"], "default_plugins", ()):
        import_module(f"_pytest.{plugin}")
    if pipes := nursery.forks(channel, PROJECT):
        main(*pipes)


def main(requests: int, events: int) -> None:
    gc.freeze()
    gc.enable()
    for descriptor in (requests, events):
        os.set_inheritable(descriptor, False)
    sys.argv[0] = str(Path(pytest.__file__).with_name("__main__.py"))
    # Node ids stay relative to the project, whichever tests are named.
    arguments = [f"--rootdir={PROJECT}", "--continue-on-collection-errors", *sys.argv[1:]]
    sys.exit(pytest.main(arguments, [Probe(requests, events)]))
