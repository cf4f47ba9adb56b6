"""Starts the program that holds a built module, and has it compile edits and run tests."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from flakeproof_healer.budget import Budget
from flakeproof_healer.java.conditions import LATE_THREADS, JavaCondition
from flakeproof_healer.java.modules import Place
from flakeproof_healer.java.project import Project
from flakeproof_healer.java.results import Answer, Build, Listed, Result
from flakeproof_healer.python.results import parse
from flakeproof_healer.runner import Edits, Provocation
from flakeproof_healer.sandbox import SandboxError
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_healer.sandbox.workspace import Reply, Workspace, quoting
from flakeproof_shared.identity import digest

Request = Mapping[str, Sequence[object]]
_FRAMEWORKS = re.compile(r"(flakeproof\.jvm|junit|org\.(junit|hamcrest|opentest4j))\.")


class Unbuilt(SandboxError):
    """Maven failed, or the module cannot be run."""


class Probing:
    _running: WeakKeyDictionary[Workspace, Place] = WeakKeyDictionary()
    """A workspace runs one module at a time."""

    def __init__(self, workspace: Workspace, files: Archive, place: Place, budget: Budget) -> None:
        self._workspace, self.place, self._budget = workspace, place, budget
        self._built_with: Edits | None = None
        self.build = self._current = self._start({})
        self.project = Project(files, self.build.roots, {})
        self._versions: dict[str, tuple[Project, list[str]]] = {}
        self.broken: dict[str, str] = {}
        """Classes whose tests could not be listed, and why."""
        self.listed = self._list(self.build.classes, {})
        self._forks = {each.test.partition("#")[0]: each.via for each in reversed(self.listed)}
        self.shares_jvm = False
        """Run an order in one JVM, as an IDE does, even if Surefire starts one for each class."""
        self._listings: dict[str, dict[str, str]] = {}
        self._is_warm_sound = True
        self._alone: dict[str, str] = {}
        """The outcomes by themselves, in new JVMs, of the first test and of those seen to fail."""
        self._traceless: set[tuple[str, ...]] = set()
        """Edits and orders that were seen to leave nothing behind in the JDK."""

    def include(self, owner: str) -> None:
        """Surefire runs a class that is named, even if its patterns leave it out."""
        self.listed += self._list([owner], {})
        self._listings.clear()

    def tests(self, edits: Edits) -> dict[str, str]:
        """Each with its framework, in the default order."""
        if (key := _key(edits)) not in self._listings:
            listed = self._relisted(edits) if edits else self.listed
            self._listings[key] = {each.test: each.framework for each in listed}
        return self._listings[key]

    def framework_of(self, test: str) -> str:
        """JUnit 4 also runs classes of JUnit 3, which ignore its annotations."""
        framework = self.tests({}).get(test, "JUnit4")
        files = [source for source, _ in self.version({}).lineage(test.partition("#")[0])]
        has_marks = any(re.search(rb"@(org\.junit\.)?(Test|RunWith)\b", f.content) for f in files)
        return framework if has_marks or framework == "JUnit5" else "JUnit3"

    def version(self, edits: Edits) -> Project:
        return self._version(edits)[0]

    def complaint(self, edits: Edits) -> str:
        """What Maven or the compiler has against the edits."""
        return self._send({}, edits).uncompiled

    def loaded(self, run: Provocation, edits: Edits) -> list[str]:
        """The classes of the project and its libraries that the run loads, in that order."""
        answer = self.ask(run, edits, isolate=[""], loaded=[""])
        names = (str(event["loaded"]) for event in answer.having("loaded"))
        return [n for n in names if re.fullmatch(r"[\w$.]+", n) and not _FRAMEWORKS.match(n)]

    def ask(
        self,
        run: Provocation,
        edits: Edits,
        *,
        cheap: bool = True,
        rewritten: Edits | None = None,
        patience: float | None = None,
        **extras: Sequence[object],
    ) -> Answer:
        """A cheap run has a new class loader in a used JVM, as long as that changes nothing."""

        def send(warm: bool) -> Answer:
            return self._run(run, edits, extras, warm, rewritten, patience)

        if not (cheap and self._is_warm_sound) or run.settings.keys() - {LATE_THREADS}:
            return send(warm=False)
        answer, alone = send(warm=True), Provocation([run.test])
        if answer.hung:  # That JVM is gone, and a second opinion would take as long again.
            return answer
        is_alone = len(run.order) == 1 and not (edits or extras or run.settings)
        is_doubted = answer.last.outcome == "failed" or (is_alone and not self._alone)
        if "fault" not in extras and (is_doubted or run.test in self._alone):
            if run.test not in self._alone:
                self._alone[run.test] = self._run(alone, {}, {}, warm=False).last.outcome
            usual, tests = self._alone[run.test], (_key(edits), *run.order)
            if answer.last.outcome != usual and (is_alone or tests not in self._traceless):
                # The JDK itself may have kept something of this trial, or of an earlier one.
                again = answer if is_alone else self._run(alone, {}, {}, warm=True)
                self._is_warm_sound = again.last.outcome == usual
                self._traceless.add(tests)
        return answer if self._is_warm_sound else send(warm=False)

    def _run(
        self,
        run: Provocation,
        edits: Edits,
        extras: Request,
        warm: bool,
        rewritten: Edits | None = None,
        patience: float | None = None,
    ) -> Answer:
        how: dict[str, Any] = {"warm": warm, "options": []}
        for condition, value in run.settings.items():
            if isinstance(condition, JavaCondition) and condition.option:
                how["options"] += condition.option(value)
            elif isinstance(condition, JavaCondition):
                how[condition.flag] = value
        if patience:
            how["patience"] = patience
        answer, first = Answer(), 0
        for groups in self._processes(run, warm):
            lines = ["\t".join(group) for group in groups]
            part = self._send({"run": lines, **extras}, edits, rewritten, **how)
            if run.settings and part.having("ended") and not part.having("started"):
                varied = ", ".join(condition.name for condition in run.settings)
                problem = f"The JVM does not start with changes to {varied}."
                raise SandboxError(quoting(problem, self._output))
            answer.add(part, first)
            first += sum(len(group) - 2 for group in groups)
            if answer.stuck is not None or answer.uncompiled:
                break
        answer.last = answer.results.get(len(run.order) - 1, Result())
        return answer

    def _processes(self, run: Provocation, warm: bool) -> list[list[list[str]]]:
        """For each JVM, each run of a class: its framework, its name and its methods."""
        known = self.tests({})
        groups: list[list[str]] = []
        for test in run.order:
            owner, _, method = test.partition("#")
            head = [known.get(test, self.build.frameworks[-1]), owner]
            if groups and groups[-1][:2] == head and method not in groups[-1][2:]:
                groups[-1].append(method)
            else:
                groups.append([*head, method])
        is_suite = run.load_all and not warm and len(run.order) > len(known) / 2
        if not self.build.forks_each_class or (self.shares_jvm and not is_suite):
            return [groups]
        return [list(same) for _, same in itertools.groupby(groups, lambda g: self.fork_of(g[1]))]

    def fork_of(self, owner: str) -> str:
        """If Surefire starts a JVM for each class. The classes of a suite share one."""
        return self._forks.get(owner, outer(owner))

    def _list(self, classes: Sequence[str], edits: Edits) -> list[Listed]:
        request = {"list": classes, "framework": self.build.frameworks}
        answer = self._send(request, edits, patience=self._budget.seconds)
        if not edits:
            if trouble := answer.having("ended") + answer.having("trouble"):
                said = str(trouble[0].get("trouble") or self._output)
                raise SandboxError(quoting("The JVM ended before it had listed the tests.", said))
            self.broken |= {
                str(e["broken"]): str(e.get("message")) for e in answer.having("broken")
            }
        return [parse(Listed, event) for event in answer.having("test")]

    def _relisted(self, edits: Edits) -> list[Listed]:
        if self.complaint(edits):
            return []
        project, compiled = self._version(edits)
        owners = dict.fromkeys(outer(each.test) for each in self.listed)
        owners |= dict.fromkeys(self._current.classes)
        owners |= {name: None for name in project.paths if name not in self.project.paths}
        if self._built_with:
            left_out = set(self.build.classes) - set(self._current.classes)
            return self._list([name for name in owners if name not in left_out], edits)
        changed = [name for name in owners if project.path_of(name) in compiled]
        kept = [each for each in self.listed if outer(each.test) not in changed]
        rank = {name: number for number, name in enumerate(owners)}
        return sorted(
            [*kept, *self._list(changed, edits)], key=lambda e: rank.get(outer(e.test), 0)
        )

    def _version(self, edits: Edits) -> tuple[Project, list[str]]:
        """Also the files that javac has to compile. There are none if Maven is needed."""
        if (key := _key(edits)) not in self._versions:
            project = self.project.edited(edits)
            is_plain = all(
                path.endswith(".java") and project.scope_of(path) and content is not None
                for path, content in edits.items()
            )
            self._versions[key] = project, [*edits, *project.users_of(edits)] if is_plain else []
        return self._versions[key]

    def _send(
        self, request: Request, edits: Edits, rewritten: Edits | None = None, **how: Any
    ) -> Answer:
        project, compiled = self._version(edits)
        for_maven = {} if compiled else edits
        if for_maven != self._built_with or self._running[self._workspace] != self.place:
            try:
                self._current = self._start(for_maven)
            except Unbuilt as error:
                if not for_maven:
                    raise
                return Answer(uncompiled=str(error))
        sources = {path: project.read(path) for path in compiled} | dict(rewritten or {})
        asked = {
            "sources": {path: (new or b"").decode("latin-1") for path, new in sources.items()},
            "request": {key: list(map(str, values)) for key, values in request.items()},
            "warm": True,
            "options": [],
            "patience": max(10, self._budget.seconds / 10),
        }
        events = self._checked(self._workspace.ask(asked | how, self._budget.seconds)).events
        uncompiled = [str(event["uncompiled"]) for event in events if "uncompiled" in event]
        return Answer(events=events, uncompiled="".join(uncompiled))

    def _start(self, edits: Edits) -> Build:
        self._built_with, self._running[self._workspace] = None, self.place
        ours = (Path(__file__).parent / "jvm").glob("*.java")
        job = {
            "sources": {file.name: file.read_text(encoding="utf-8") for file in ours},
            "key": digest(*self.place, _key(edits)),
            **self.place._asdict(),
        }
        reply = self._workspace.start("junit", [json.dumps(job)], {}, edits, self._budget.seconds)
        build = parse(Build, self._checked(reply).events[0])
        self._built_with = dict(edits)
        return build

    def _checked(self, reply: Reply) -> Reply:
        self._output = reply.output
        if reply.ended != "done" or not reply.events:
            self._budget.check()
            raise SandboxError(quoting("The tests could not be run.", reply.output))
        if "failure" in (first := reply.events[0]):
            lines = [line[:500].rpartition(" ")[0] or line for line in _lines(first["output"])]
            raise Unbuilt(quoting(str(first["failure"])[:200], "\n".join(lines)))
        return reply


def outer(name: str) -> str:
    """The top-level class of a test or a class."""
    return re.split("[#$]", name)[0]


def _lines(output: object) -> list[str]:
    """Maven's are long. With a space added, cutting at the last one loses no whole line's end."""
    return [f"{line} " for line in str(output).splitlines()]


def _key(edits: Edits) -> str:
    return digest(*(f"{path}\0{edits[path]!r}" for path in sorted(edits)))
