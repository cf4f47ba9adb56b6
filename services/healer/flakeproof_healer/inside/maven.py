"""Has Maven build a module once, and keeps what it made."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from .pom import Module

# Most of these JVMs end before compiling lukewarm code has paid off.
QUICK_START = [
    *("-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xshare:auto"),
    *("-XX:Tier3InvocationThreshold=1500", "-XX:Tier3MinInvocationThreshold=750"),
    "-XX:Tier3CompileThreshold=15000",
]
FOR_TOOLS = [
    *(*QUICK_START, "-XX:+UseSerialGC", "-XX:+IgnoreUnrecognizedVMOptions"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
]
_OURS = ["Spy", "Host", "Session", "Marks", "Experiment", "Cell", "Heap"]
UNSUPPORTED = "This version of Java, Maven or JUnit is not supported."
# They judge style or need the history, which the project's copy lacks.
_SKIPPED = (
    *("checkstyle", "rat", "license", "jacoco", "spotless.check", "spotless.apply", "fmt"),
    *("formatter", "animal.sniffer", "maven.gitcommitid", "maven.buildNumber"),
)
_SPY = """<component-set><components><component>
<role>org.apache.maven.eventspy.EventSpy</role><role-hint>flakeproof</role-hint>
<implementation>flakeproof.jvm.Spy</implementation>
</component></components></component-set>"""


class Trouble(Exception):
    """A sentence, and a program's output."""


def run(command: list[str], failure: str, folder: Path | None = None) -> str:
    options = " ".join([*FOR_TOOLS, os.environ.get("MAVEN_OPTS", "")])
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=dict(os.environ, MAVEN_OPTS=options),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
    except OSError:
        raise Trouble(f"`{Path(command[0]).name}` was not found in the sandbox.", "") from None
    said = re.sub(r"\x1b\[[\d;]*m", "", done.stdout.decode(errors="replace"))
    if done.returncode:
        errors = [line for line in said.splitlines() if re.match(r"\[ERROR\] \S", line)]
        raise Trouble(failure, "\n".join(line[:2000] for line in errors[:6]) or said[-4000:])
    return said


class Maven:
    def __init__(self, cache: Path) -> None:
        """`cache` outlasts this program, and its folder `sources` holds our Java files."""
        self._cache = cache
        about = cache / "version"
        if not about.exists():
            about.write_text(run(["mvn", "-B", "-v"], "Maven does not start."))
        facts = dict(re.findall(r"(Maven home|runtime|Java home): (.*)", about.read_text()))
        self._home = Path(facts["Maven home"])
        runtime = Path(facts.get("runtime") or facts["Java home"])
        self.jdk = runtime.parent if runtime.name == "jre" else runtime
        self.java = str(self.jdk / "bin/java")
        self.version = int(re.findall(r"Java version: (?:1\.)?(\d+)", about.read_text())[0])
        self.tools = cache / "tools"
        """Our classes, but for those that need JUnit."""
        if not self.tools.exists():
            self._make_tools()
        repository = os.environ.get("FLAKEPROOF_MAVEN_REPOSITORY")
        self._is_sealed = bool(repository)
        self._command = ["mvn", "-B", "-q"]
        self._command += [f"-Dmaven.repo.local={repository}"] if repository else []

    def build(self, top: Path, module: str, key: str) -> list[Module]:
        """The module and those that it needs, in the order of the build."""
        kept = self._cache / f"build-{key}"
        is_new = not (kept / "done").exists()
        if is_new:
            shutil.rmtree(kept, ignore_errors=True)
            kept.mkdir()
            self._compile(top, module, kept)
        modules = {m.folder: m for m in map(Module, sorted(kept.glob("*.xml")))}
        for number, each in enumerate(modules.values()):
            ends = [each.target, kept / str(number)]
            source, copy = ends if is_new else ends[::-1]
            if source.exists():
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(source, copy, symlinks=True)
        (kept / "done").touch()
        return list(modules.values())

    def artifact(self, repository: str, coordinates: str) -> Path | None:
        group, name, version = coordinates.split(":")
        jar = Path(repository, *group.split("."), name, version, f"{name}-{version}.jar")
        tried = self._cache / f"tried-{name}"
        if not (jar.exists() or self._is_sealed or tried.exists()):
            tried.touch()
            try:
                run(
                    [*self._command, "dependency:get", f"-Dartifact={coordinates}"], "", self._cache
                )
            except Trouble:
                return None
        return jar if jar.exists() else None

    def _compile(self, top: Path, module: str, kept: Path) -> None:
        spy = os.pathsep.join(map(str, [self.tools, self._cache / "spy"]))
        command = [*self._command, f"-Dmaven.ext.class.path={spy}", f"-Dspy.out={kept}"]
        command += [f"-D{plugin}.skip=true" for plugin in _SKIPPED]
        command += ["-pl", f"./{module}", "-am"] if module else []
        # Otherwise Maven compiles all again, as the project has moved.
        command += ["-Dmaven.compiler.useIncrementalCompilation=false"] * _is_built(top)
        command.append("process-test-classes")
        failure = f"Maven could not build the tests with Java {self.version}."
        try:
            run([*command, "--offline"], failure, top)
        except Trouble as trouble:
            if self._is_sealed or "offline" not in trouble.args[1]:
                raise
            run(command, failure, top)

    def javac_arguments(self, names: list[str], classpath: list[str], folder: Path) -> list[str]:
        """To compile some of our own files."""
        words = ["-proc:none", "-encoding", "UTF-8", "-d", str(folder)]
        # Without this, each concatenation costs a new JVM some milliseconds.
        words += ["-XDstringConcat=inline", "-cp", os.pathsep.join(classpath)]
        return [*words, *(str(self._cache / "sources" / f"{name}.java") for name in names)]

    def _make_tools(self) -> None:
        plexus, made = self._cache / "spy/META-INF/plexus", self._cache / "unfinished"
        for folder in (plexus, made):
            folder.mkdir(parents=True, exist_ok=True)
        (plexus / "components.xml").write_text(_SPY)
        javac = [str(self.jdk / "bin/javac"), *(f"-J{option}" for option in FOR_TOOLS)]
        run([*javac, *self.javac_arguments(_OURS, [f"{self._home}/lib/*"], made)], UNSUPPORTED)
        made.rename(self.tools)


def _is_built(top: Path) -> bool:
    """Whether every class is newer than every source."""
    times: dict[str, list[float]] = {".class": [], ".java": []}
    for folder, _, names in os.walk(top):
        parts = Path(folder).relative_to(top).parts
        for path in (Path(folder, name) for name in names):
            kind = ".java" if path.name == "pom.xml" else path.suffix
            if kind in times and ("target" in parts) == (kind == ".class"):
                times[kind].append(path.lstat().st_mtime)
    return min(times[".class"], default=0) > max(times[".java"], default=0)
