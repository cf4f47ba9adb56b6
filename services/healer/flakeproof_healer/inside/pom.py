"""Reads from a module's effective POM how Maven compiles and runs its tests."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

_DEFAULT_INCLUDES = ["**/Test*.java", "**/*Test.java", "**/*Tests.java", "**/*TestCase.java"]
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Module:
    def __init__(self, file: Path) -> None:
        """`file` is what the spy wrote."""
        self._pom = ElementTree.parse(file).getroot()
        for element in self._pom.iter():
            element.tag = element.tag.rpartition("}")[2]
        self.properties = {e.tag[1:]: e.text or "" for e in self._pom.iterfind("properties/*")}
        self.folder = Path(self.properties["spy.folder"])
        self.target = self.folder / self._pom.findtext("build/directory", "")
        self.surefire_version, self._surefire = self._plugin("surefire", "default-test")

    def roots(self, scope: str) -> list[Path]:
        """The scope is `main` or `test`."""
        return [Path(root) for root in self.properties[f"spy.{scope}.roots"].splitlines()]

    def classpath(self, scope: str) -> list[str]:
        more = self._texts(self._surefire, "additionalClasspathElements") if scope == "test" else []
        return [*self.properties[f"spy.{scope}.path"].splitlines(), *more]

    def classes(self, scope: str) -> Path:
        tag = "build/testOutputDirectory" if scope == "test" else "build/outputDirectory"
        return self.folder / self._pom.findtext(tag, "")

    def javac_options(self, scope: str) -> list[str]:
        execution = "default-testCompile" if scope == "test" else "default-compile"
        settings = self._plugin("compiler", execution)[1]

        def value(name: str) -> str:
            names = [f"test{name.title()}", name] if scope == "test" else [name]
            known = self.properties
            found = (settings.findtext(n) or known.get(f"maven.compiler.{n}") for n in names)
            return self._filled(next(filter(None, found), "")).strip()

        options = ["-g", "-nowarn"]
        for name in ["release"] if value("release") else ["source", "target"]:
            options += ["-" * (1 + (name == "release")) + name, value(name)] if value(name) else []
        if encoding := value("encoding") or self.properties.get("project.build.sourceEncoding"):
            options += ["-encoding", encoding]
        options += ["-parameters"] * (value("parameters") == "true")
        options += [f"-proc:{value('proc')}"] * bool(value("proc"))
        given = [*self._texts(settings, "compilerArgs"), *value("compilerArgument").split()]
        # Lints and compiler plugins judge style, and would judge the rewritten copies too.
        wanted = re.compile(r"-parameters|--enable-preview|-A.+|--add-\w+=.+|-XDignore.+")
        return options + [word for word in given if wanted.fullmatch(word)]

    def java_options(self) -> list[str]:
        line = self._surefire.findtext("argLine") or self.properties.get("argLine", "")
        properties = {"basedir": str(self.folder), **self._pairs("systemPropertyVariables")}
        for each in self._surefire.iterfind("systemProperties/property"):
            properties[each.findtext("name", "")] = each.findtext("value", "")
        options = [] if self._surefire.findtext("enableAssertions") == "false" else ["-ea"]
        options += [word for word in shlex.split(self._filled(line)) if "jacoco" not in word]
        return options + [f"-D{name}={value}" for name, value in properties.items()]

    def environment(self) -> dict[str, str]:
        return self._pairs("environmentVariables")

    def working_folder(self) -> Path:
        return self.folder / self._surefire.findtext("workingDirectory", "")

    def forks_each_class(self) -> bool:
        reuse = self._surefire.findtext("reuseForks") or self.properties.get("reuseForks")
        return reuse == "false" or self._surefire.findtext("forkMode") in ("always", "pertest")

    def takes_run_order(self) -> bool:
        """Whether `-Dtest=A#a,B#b -Dsurefire.runOrder=...` runs just those, in one JVM."""
        version = [int(number) for number in re.findall(r"\d+", self.surefire_version)]
        fixed = ("runOrder", "forkCount", "parallel", "test")
        is_free = all(self._surefire.find(tag) is None for tag in fixed)
        return version >= [2, 19] and is_free and not self.forks_each_class()

    def test_classes(self) -> list[str]:
        """Those that Surefire's patterns choose."""
        folder = self.classes("test")
        includes = self._patterns("includes", _DEFAULT_INCLUDES)
        excludes = self._patterns("excludes", ["**/*$*"])
        paths = sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*.class"))
        return [
            path[: -len(".class")].replace("/", ".")
            for path in paths
            if any(p.fullmatch(path) for p in includes)
            and not any(p.fullmatch(path) for p in excludes)
        ]

    def _patterns(self, tag: str, default: list[str]) -> list[re.Pattern[str]]:
        found = []
        for text in self._texts(self._surefire, tag) or default:
            if text.startswith("%regex["):
                found.append(text[len("%regex[") : -1])
                continue
            for glob in (part.strip() for part in text.split(",") if "#" not in part):
                stem = re.sub(r"\.(java|class|\*)$", "", glob).replace(".", "/")
                parts = re.split(r"(\*\*/|\*\*|\*|\?)", stem)
                body = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
                found.append(rf"(.*/)?{body}\.class")
        return [re.compile(pattern) for pattern in found]

    def _plugin(self, name: str, execution: str) -> tuple[str, ElementTree.Element]:
        plugin = f"build/plugins/plugin[artifactId='maven-{name}-plugin']"
        places = (f"executions/execution[id='{execution}']/configuration", "configuration")
        found = [each for place in places for each in self._pom.iterfind(f"{plugin}/{place}")]
        return self._pom.findtext(f"{plugin}/version", ""), [*found, ElementTree.Element("")][0]

    def _texts(self, settings: ElementTree.Element, tag: str) -> list[str]:
        return [self._filled(e.text).strip() for e in settings.iterfind(f"{tag}/*") if e.text]

    def _pairs(self, tag: str) -> dict[str, str]:
        return {e.tag: self._filled(e.text or "") for e in self._surefire.iterfind(f"{tag}/*")}

    def _filled(self, text: str) -> str:
        """With the properties that plugins set during the build."""
        known = {**self.properties, "settings.localRepository": self.properties["spy.repository"]}
        return re.sub(r"[$@]\{([^}]*)\}", lambda name: known.get(_tag(name[1]), ""), text)


def _tag(name: str) -> str:
    """As the spy spells a property's name."""
    return re.sub(r"[^\w.]", "-", name)
