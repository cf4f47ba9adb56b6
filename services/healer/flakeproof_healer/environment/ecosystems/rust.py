"""Rust, with Cargo."""

import re
from collections.abc import Iterator
from dataclasses import replace

from flakeproof_healer.environment.recipe import (
    COMPILERS,
    HOME,
    Choices,
    Ecosystem,
    Recipe,
    Repair,
    numbers,
)
from flakeproof_shared.messages.runs import Outcome
from flakeproof_shared.reports.report import Case

# A new compiler builds old crates, so one toolchain serves all that ask for no newer.
_USUAL = "1.95"
_OUTCOMES: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class Rust(Ecosystem):
    name = language = "rust"
    manifests = r"Cargo\.toml"
    sources = r"\.rs$"
    dependency_files = r"(^|/)(Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.cargo/config\.toml)$"

    def first(self) -> Choices:
        pin = self.project.text("rust-toolchain.toml") + self.project.text("rust-toolchain")
        pinned = [*re.findall(r"(?m)(?:^|channel *= *\")(1\.\d{1,3})", pin), self.pinned][0]
        named = re.findall(r"rust-version *= *\"(1\.\d{1,3})", self.project.text("Cargo.toml"))
        least = max(named, key=numbers, default="1.0")
        wishes = [self.installed.get("cargo", ""), _USUAL, least]
        version = next(each for each in wishes if numbers(each) >= numbers(least))
        return Choices(version=self.hints.own.version or pinned or version)

    def recipe(self, choices: Choices) -> Recipe:
        test = "cargo test" if "top-only" in choices.switches else "cargo test --workspace"
        is_at_hand = choices.version == self.installed.get("cargo")
        return Recipe(
            toolchain=[] if is_at_hand else [f"rust={choices.version}"],
            system=COMPILERS,
            variables={
                "CARGO_TARGET_DIR": f"{HOME}/target",
                "CARGO_PROFILE_DEV_DEBUG": "0",
                # Prefers the versions of dependencies that this compiler can build.
                "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback",
            },
            install=[f"{test} --no-run"],
            refresh=[f"{test} --no-run"],
            test=f"{test} --offline --no-fail-fast",
        )

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        needed = re.findall(r"requires rustc (1\.\d{1,3})", output)
        needed += (
            [_USUAL] if re.search(r"edition\d+` is required|lock file version", output) else []
        )
        if needed and not self.hints.own.version:
            version = max([*needed, _USUAL], key=numbers)
            yield f"use Rust {version}", replace(choices, version=version)

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        yield "test the default members only", choices.plus("switches", "top-only")

    def cases_in(self, output: str, exit_code: int) -> list[Case]:
        results = re.findall(r"(?m)^test (.+) \.\.\. (ok|FAILED|ignored)\b", output)
        return [Case(name, _OUTCOMES[word]) for name, word in results]
