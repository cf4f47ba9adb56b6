"""C and C++, with CMake, autotools or Make."""

import re
from collections.abc import Iterator

from flakeproof_healer.environment.recipe import (
    COMPILERS,
    HOME,
    REPORTS,
    Choices,
    Ecosystem,
    Recipe,
    Repair,
)
from flakeproof_shared.messages.runs import Outcome
from flakeproof_shared.reports.report import Case

_BUILD = f"{HOME}/build"
_TEST_OPTION = r"(?i)\boption\s*\(\s*((?:\w{1,40}_)?(?:unit_?)?test(?:s|ing)?)\s"
_NOTHING_RAN = (
    r"No rule to make|Nothing to be done|'(test|check)' is up to date|No tests were found"
)
_AUTOMAKE: dict[str, Outcome] = {
    **{"PASS": "passed", "SKIP": "skipped", "XFAIL": "skipped"},
    **{"FAIL": "failed", "XPASS": "failed", "ERROR": "failed"},
}


class C(Ecosystem):
    name = language = "c"
    manifests = r"CMakeLists\.txt|configure(\.ac|\.in)?|(GNUm|M|m)akefile"
    sources = r"\.(c|cc|cpp|cxx|h|hpp)$"
    dependency_files = rf"(^|/)({manifests}|Makefile\.(am|in))$|\.cmake$"

    def recipe(self, choices: Choices) -> Recipe:
        lenient = "lenient" in choices.switches
        variables = dict.fromkeys(["CFLAGS", "CXXFLAGS"], "-w -fcommon") if lenient else {}
        if self.project.has("CMakeLists.txt") and "make" not in choices.switches:
            options = set(re.findall(_TEST_OPTION, self.project.text("CMakeLists.txt")))
            wanted = [n for n in sorted(options) if not re.search("(?i)fuzz|cuda|disable|no_", n)]
            flags = "".join(f" -D{name}=ON" for name in wanted)
            # An empty build type would let the project choose one that optimises, which is slow.
            configure = f"cmake -S . -B {_BUILD} -DCMAKE_BUILD_TYPE=None{flags}"
            commands = [f"{configure} && cmake --build {_BUILD} --parallel 2"]
            is_new = "new-cmake" in choices.switches
            return Recipe(
                toolchain=["cmake=3.31"] if is_new else [],
                system=COMPILERS if is_new else (*COMPILERS, "cmake"),
                variables=variables,
                install=commands,
                refresh=commands,
                test=f"ctest --test-dir {_BUILD} --output-junit {REPORTS}/ctest.xml",
            )
        is_generated = self.project.has("configure.ac", "configure.in")
        commands = ["autoreconf --force --install"] if is_generated else []
        commands += ["./configure"] if is_generated or self.project.has("configure") else []
        commands = [" && ".join([*commands, "make -j2"])]
        makefiles = self.project.find(r"^(GNUm|M|m)akefile(\.in)?$")
        has_test = re.search(r"(?m)^test *:", "\n".join(map(self.project.text, makefiles)))
        return Recipe(
            system=(*COMPILERS, *(("autoconf", "automake", "libtool") if is_generated else ())),
            variables=variables,
            install=commands,
            refresh=commands,
            test=f"make --keep-going {'test' if has_test else 'check'}",
        )

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        if re.search(r"CMake [\d.]+ or higher is required", output):
            yield "use a newer CMake", choices.plus("switches", "new-cmake")
        if re.search(r"\[-Werror|multiple definition of", output):
            yield "compile as an older compiler would", choices.plus("switches", "lenient")

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        if self.project.find(r"^(configure(\.ac)?|Makefile)$"):
            yield "build without CMake", choices.plus("switches", "make")

    def cases_in(self, output: str, exit_code: int) -> list[Case]:
        results = re.findall(rf"(?m)^({'|'.join(_AUTOMAKE)}): (\S.*)", output)
        if results or self.hints.own.test or re.search(_NOTHING_RAN, output):
            return [Case(name, _AUTOMAKE[word]) for word, name in results]
        # A plain Makefile's tests have no common format, so they count as one.
        return [Case("make", "failed" if exit_code else "passed")] if output.strip() else []
