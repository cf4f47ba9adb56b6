"""The program that builds a Maven module, and then compiles edits and runs tests without Maven."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import nondex
from .jvm import Jvm
from .maven import FOR_TOOLS, QUICK_START, UNSUPPORTED, Maven, Trouble
from .pom import Module

_MOST_USES = 60


class Bench:
    def __init__(self, job: dict[str, Any]) -> None:
        self._project = Path.cwd()
        self._cache = self._project.parent / "java"
        self._key = job["key"]
        (self._cache / "sources").mkdir(parents=True, exist_ok=True)
        for name, text in job["sources"].items():
            (self._cache / "sources" / name).write_text(text, encoding="utf-8")
        self._maven = Maven(self._cache)
        top = self._project / job["top"]
        self._modules = self._maven.build(top, job["module"], self._key)
        own = [module for module in self._modules if module.folder == top / job["module"]]
        if not own:
            raise Trouble("Maven compiles no tests in this module.", "")
        self._module = own[0]
        self._repository = self._module.properties["spy.repository"]
        self._classpath = self._module.classpath("test")
        self._frameworks = self._find_frameworks()
        self._kept: dict[tuple[str, int], Jvm] = {}
        adapters = self._cache / f"adapters-{_digest([self._classpath])}"
        self._tools = os.pathsep.join(map(str, [self._maven.tools, adapters]))
        if not adapters.exists():
            adapters.mkdir()
            path = [*self._classpath, self._tools]
            if said := self._javac(self._maven.javac_arguments(self._frameworks, path, adapters)):
                shutil.rmtree(adapters)
                raise Trouble(UNSUPPORTED, said)

    def describe(self) -> dict[str, Any]:
        module = self._module
        is_supported = self._maven.version in nondex.JAVA_VERSIONS
        self._nondex = (
            self._maven.artifact(self._repository, nondex.ARTIFACT) if is_supported else None
        )
        return {
            "java": self._maven.version,
            "frameworks": self._frameworks,
            "classes": module.test_classes(),
            "jars": [Path(entry).name for entry in self._classpath if entry.endswith(".jar")],
            "roots": {
                os.path.relpath(root, self._project): scope
                for each in self._modules
                for scope in ("main", "test")
                for root in each.roots(scope)
            },
            "has_nondex": bool(self._nondex),
            "forks_each_class": module.forks_each_class(),
            "takes_run_order": module.takes_run_order(),
        }

    def answer(self, asked: dict[str, Any]) -> list[dict[str, Any]]:
        events = self._install(asked["sources"])
        if not events and asked["request"]:
            events = self._run(asked)
        return [*events, {"keep": [j.process.pid for j in self._kept.values() if j.is_usable]}]

    def _run(self, asked: dict[str, Any]) -> list[dict[str, Any]]:
        request, options = asked["request"], list(asked["options"])
        if "experiment" in request:
            request["experiment"] = [str(self._project), os.environ["TMPDIR"], os.environ["HOME"]]
        if asked.get("nondex") is not None:
            options += nondex.options(self._maven, str(self._nondex), self._cache, asked["nondex"])
        delay = asked.get("delay") or 0
        if asked["warm"] and not options:
            jvm = self._warm("tests", self._command([]), delay)
            return jvm.ask({**request, "isolate": [""]}, asked["patience"])
        jvm = self._start(self._command(options), delay, request.get("environment", ()))
        events = jvm.ask(request, asked["patience"])
        jvm.end()
        return events

    def _command(self, options: list[str]) -> list[str]:
        own = self._module.java_options()
        collector = (
            [] if any(re.match(r"-XX:\+Use\w+GC$", o) for o in own) else ["-XX:+UseSerialGC"]
        )
        folders = [f"-Duser.home={os.environ['HOME']}", f"-Djava.io.tmpdir={os.environ['TMPDIR']}"]
        path = os.pathsep.join([*self._classpath, self._tools])
        return [*QUICK_START, *collector, *folders, *own, *options, "-cp", path]

    def _start(self, options: list[str], delay: int, pairs: Sequence[str] = ()) -> Jvm:
        folder = self._module.working_folder()
        folder.mkdir(parents=True, exist_ok=True)
        variables = {**self._module.environment(), **dict(pair.split("=", 1) for pair in pairs)}
        return Jvm([self._maven.java, *options], folder, variables, delay)

    def _warm(self, purpose: str, options: list[str], delay: int = 0) -> Jvm:
        jvm = self._kept.get((purpose, delay))
        if jvm and (jvm.uses >= _MOST_USES or jvm.process.poll() is not None):
            jvm.end()
        if not (jvm and jvm.is_usable):
            jvm = self._kept[purpose, delay] = self._start(options, delay)
        return jvm

    def _install(self, sources: dict[str, str]) -> list[dict[str, Any]]:
        """Put the classes of these sources in place of Maven's, or say why that fails."""
        earlier: list[object] = [self._key]
        for module in self._modules:
            for scope in ("main", "test"):
                files = {
                    str((self._project / path).relative_to(root)): text
                    for root in module.roots(scope)
                    for path, text in sources.items()
                    if root in (self._project / path).parents
                }
                if not files:
                    continue
                earlier.append(files)
                folder = self._cache / f"classes-{_digest(earlier)}"
                if not folder.exists() and (said := self._compile(module, scope, files, folder)):
                    return said
                for name in files:
                    old = module.classes(scope) / name
                    for stale in old.parent.glob(f"{old.stem}[$.]*class"):
                        stale.unlink()
                shutil.copytree(folder, module.classes(scope), dirs_exist_ok=True)
        return []

    def _compile(
        self, module: Module, scope: str, files: dict[str, str], folder: Path
    ) -> list[dict[str, Any]]:
        scratch = self._cache / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        for name in ("out", "generated"):
            (scratch / name).mkdir(parents=True)
        for name, text in files.items():
            (scratch / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "in" / name).write_bytes(text.encode("latin-1"))
        arguments = ["-proc:full"] if self._maven.version >= 23 else []
        arguments += [*module.javac_options(scope), "-implicit:none"]
        arguments += ["-d", str(scratch / "out"), "-s", str(scratch / "generated")]
        arguments += ["-cp", os.pathsep.join([*module.classpath(scope), self._tools])]
        arguments += [str(scratch / "in" / name) for name in files]
        if said := self._javac(arguments):
            return [{"uncompiled": said.replace(f"{scratch}/in/", "")}]
        (scratch / "out").rename(folder)
        return []

    def _javac(self, arguments: list[str]) -> str:
        """Its complaints, if it fails."""
        jvm = self._warm("javac", [*FOR_TOOLS, "-cp", self._tools])
        said = jvm.ask({"javac": arguments}, patience=3600)
        return "\n".join(str(value) for event in said for value in event.values())

    def _find_frameworks(self) -> list[str]:
        names = " ".join(f" {Path(entry).name}" for entry in self._classpath)
        found = ["JUnit4"] if re.search(r" junit(-dep)?-4", names) else []
        for library, needed in (
            ("platform-commons", "org.junit.platform:junit-platform-engine"),
            ("jupiter-api", "org.junit.jupiter:junit-jupiter-engine"),
            ("platform-commons", "org.junit.platform:junit-platform-launcher"),
        ):
            # Surefire adds these by itself.
            version = re.search(rf" junit-{library}-(\S+)\.jar", names)
            if version and f" {needed.partition(':')[2]}-" not in names:
                jar = self._maven.artifact(self._repository, f"{needed}:{version[1]}")
                others = Path(self._repository, *re.split("[.:]", needed)).glob("*/*.jar")
                if not (jar := jar or max(others, default=None)):
                    raise Trouble(f"Maven's repository lacks {needed}:{version[1]}.", "")
                self._classpath.append(str(jar))
        found += ["JUnit5"] if " junit-platform-commons-" in names else []
        if not found:
            raise Trouble("The module uses neither JUnit 4 nor JUnit 5.", "")
        return found


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def main(requests: int, events: int) -> None:
    def send(answers: list[dict[str, Any]]) -> None:
        out.write("".join(json.dumps(answer) + "\n" for answer in answers) + "\n")
        out.flush()

    with os.fdopen(requests) as asked, os.fdopen(events, "w") as out:
        try:
            bench = Bench(json.loads(sys.argv[1]))
            send([bench.describe()])
            for line in asked:
                send(bench.answer(json.loads(line)))
        except Trouble as trouble:
            send([{"failure": trouble.args[0], "output": trouble.args[1]}])
