"""Go."""

import re
import shlex
from collections.abc import Iterator

from flakeproof_healer.environment.recipe import (
    COMPILERS,
    REPORTS,
    Choices,
    Ecosystem,
    Recipe,
    Repair,
    numbers,
)

# A new Go builds old modules, so one toolchain serves all that ask for no newer.
_USUAL = "1.25"


class Go(Ecosystem):
    name = language = "go"
    manifests = r"go\.(mod|work)|Gopkg\.toml|glide\.yaml"
    sources = r"\.go$"
    dependency_files = r"(^|/)go\.(mod|sum|work)$"

    def first(self) -> Choices:
        module = self.project.text("go.mod") + self.project.text("go.work")
        least = max(re.findall(r"(?m)^go (1\.\d\d?)", module), key=numbers, default="1.16")
        wishes = [self.installed.get("go", ""), _USUAL, least]
        version = next(each for each in wishes if numbers(each) >= numbers(least))
        uses_c = any('\nimport "C"' in self.project.text(n) for n in self.project.find(r"\.go$"))
        choices = Choices(version=self.hints.own.version or version)
        return choices.plus("switches", "cgo") if uses_c else choices

    def recipe(self, choices: Choices) -> Recipe:
        on = choices.switches
        prepare = ["go mod tidy -e"] if "tidy" in on else []
        if not self.project.has("go.mod", "go.work"):
            prepare = ["go mod init project && go mod tidy -e"]
        modules = [name.removesuffix("go.mod") for name in self.project.find(r"(^|/)go\.mod$")]
        folders = [""] if self.project.has("go.mod") or not modules else modules
        packages = shlex.join(f"./{folder}..." for folder in folders)
        compile_only = f"go test -vet=off -exec=true {packages}"
        compile_only += " || true" if "partly" in on else ""
        is_at_hand = choices.version == self.installed.get("go")
        return Recipe(
            toolchain=[] if is_at_hand else [f"go-nocgo={choices.version}"],
            system=COMPILERS if "cgo" in on else (),
            variables={"GOTOOLCHAIN": "local", "CGO_ENABLED": str(int("cgo" in on)), "CC": "gcc"},
            install=[*prepare, compile_only],
            refresh=[*prepare, compile_only],
            test=f"go test -vet=off -count=1 -json {packages} > {REPORTS}/go.json",
        )

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        if re.search(r"missing go\.sum entry|go mod tidy|no required module provides", output):
            yield "complete go.mod and go.sum", choices.plus("switches", "tidy")
        if re.search(r"requires cgo|CGO_ENABLED=0|build constraints exclude all", output):
            yield "compile with cgo", choices.plus("switches", "cgo")

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        if not is_built:
            yield "go on past the packages that do not build", choices.plus("switches", "partly")
