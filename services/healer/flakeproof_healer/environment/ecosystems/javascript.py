"""JavaScript and TypeScript, with npm, pnpm or Yarn."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from flakeproof_healer.environment.ecosystems.javascript_tests import scripts_of, test_command
from flakeproof_healer.environment.project import at
from flakeproof_healer.environment.recipe import (
    FILES,
    HOME,
    Choices,
    Ecosystem,
    Recipe,
    Repair,
    cutoff,
    majors,
)

_OLDEST = 12
_PNPM_OF_LOCK = {"5": "7", "6": "8"}
_TOO_OLD = (
    r"Unsupported engine|EBADENGINE|engine \"node\" is incompatible|ERR_REQUIRE_ESM|bad option: --"
    r"|requires (at least )?Node|ERR_UNKNOWN_BUILTIN_MODULE|does not provide an export named"
    r"|SyntaxError: (Unexpected token '(\?|\.|with)|Invalid regular expression flags)"
)
_TOO_NEW = r"ERR_OSSL_EVP_UNSUPPORTED|primordials is not defined|No such module: http_parser"
# Where Playwright's own browser could not be fetched, Debian's takes its place.
_LINK_CHROMIUM = """\
const fs = require("fs"), path = require("path");
const { chromium } = require(require.resolve("@playwright/test", { paths: ["."] }));
function link(place) {
  if (!place || fs.existsSync(place)) return;
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.symlinkSync(`/usr/bin/chromium${/headless/.test(place) ? "-headless-shell" : ""}`, place);
}
if (!fs.existsSync(chromium.executablePath())) {
  chromium.launch().then(
    (browser) => browser.close(),
    (error) => link((/doesn't exist at (\\S+)/.exec(error.message) || [])[1]),
  ).then(() => link(chromium.executablePath()));
}
"""


class JavaScript(Ecosystem):
    name = "javascript"
    language = "node"
    manifests = r"package\.json"
    sources = r"\.[cm]?[jt]sx?$"
    dependency_files = (
        r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-\w+\.yaml|yarn\.lock|\.npmrc"
        r"|\.yarnrc(\.yml)?|binding\.gyp|patches/.*)$"
    )

    @cached_property
    def _package(self) -> Any:
        return self.project.parsed("package.json")

    def first(self) -> Choices:
        engines = re.findall(r"(?<![\d.<])\d\d?", at(self._package, str, "engines", "node"))
        least = max(_OLDEST, min(map(int, engines), default=0))
        tested = [each for each in majors(self.tested) if each >= least]
        newest = max(least, min(self._current(), max(tested, default=99)))
        at_hand = majors([self.installed.get("node", "")]) if "npm" in self.installed else []
        wishes = [
            *majors([self.hints.own.version or self.pinned]),
            *(each for each in at_hand if min(tested, default=least) <= each <= newest),
            newest + newest % 2,
        ]
        choices = Choices(version=str(max(_OLDEST, wishes[0])), as_of=cutoff(self.project.written))
        is_needed = any(re.search(r"\bbuild\b", each) for each in scripts_of(self._package))
        return choices.plus("switches", "build") if is_needed else choices

    def recipe(self, choices: Choices) -> Recipe:
        on, scripts = choices.switches, at(self._package, dict, "scripts")
        manager, install = self._install(choices)
        hooks = [] if "no-scripts" in on else ["postinstall", "prepare"]
        refresh = [f"{manager} run {name} || true" for name in hooks if name in scripts]
        build = [f"{manager} run build"] if "build" in on and "build" in scripts else []
        build = [] if "no-build" in on else build
        if choices.packages:
            names = shlex.join(choices.packages)
            add = "npm install --no-save --legacy-peer-deps" if manager == "npm" else ""
            install.append(f"{add or f'{manager} add --dev'} {names}")
        has_browser = "@playwright/test" in self._dependencies()
        if has_browser:
            if "chromium" not in self.installed:
                install.append("timeout 300 npx playwright install chromium || true")
            install.append(f"node {FILES}/link-chromium.cjs")
        is_at_hand = majors([self.installed.get("node", "")]) == majors([choices.version])
        return Recipe(
            toolchain=[]
            if is_at_hand and "npm" in self.installed
            else [f"nodejs={choices.version}"],
            system=("chromium", "chromium-headless-shell", "fonts-dejavu-core")
            if has_browser
            else (),
            files={"link-chromium.cjs": _LINK_CHROMIUM} if has_browser else {},
            variables={
                "PATH": f"{HOME}/npm/bin",
                "PLAYWRIGHT_BROWSERS_PATH": f"{HOME}/browsers",
                **dict.fromkeys(["npm_config_audit", "npm_config_fund"], "false"),
                "npm_config_update_notifier": "false",
                "CYPRESS_INSTALL_BINARY": "0",
                "PUPPETEER_SKIP_DOWNLOAD": "1",
                "HUSKY": "0",
                "YARN_NODE_LINKER": "node-modules",
            },
            install=[*install, *build],
            refresh=[*refresh, *build],
            test=test_command(self._package, self._dependencies(), manager),
        )

    def _install(self, choices: Choices) -> tuple[str, list[str]]:
        on = choices.switches
        named = dict(re.findall(r"^(\w+)@([\d.]+)", at(self._package, str, "packageManager")))
        get = f"npm install --global --prefix {HOME}/npm"
        flags = " --ignore-scripts" if "no-scripts" in on else ""
        frozen = "" if "unlocked" in on else " --frozen-lockfile"
        if self.project.has("pnpm-lock.yaml") or "pnpm" in named:
            lock = re.search(r"lockfileVersion: '?(\d+)|", self.project.text("pnpm-lock.yaml"))
            version = named.get("pnpm") or _PNPM_OF_LOCK.get(lock[1] if lock else "", "9")
            frozen = frozen if self.project.has("pnpm-lock.yaml") else ""
            install = f"pnpm install{frozen or ' --no-frozen-lockfile'}{flags}"
            return "pnpm", [f"{get} pnpm@{version}", install]
        if "__metadata:" in self.project.text("yarn.lock") or named.get("yarn", "1")[0] != "1":
            version = named.get("yarn", "4")
            install = "YARN_ENABLE_IMMUTABLE_INSTALLS=0 yarn install"
            return "yarn", [f"{get} @yarnpkg/cli-dist@{version}", install]
        if self.project.has("yarn.lock") and not self.project.has("package-lock.json"):
            return "yarn", [f"{get} yarn@1", f"yarn install --ignore-engines{frozen}{flags}"]
        flags += " --legacy-peer-deps" if "any-peers" in on else ""
        if self.project.has("package-lock.json", "npm-shrinkwrap.json") and "unlocked" not in on:
            return "npm", [f"npm ci{flags}"]
        dated = f" --before={choices.as_of}" if choices.as_of else ""
        return "npm", [f"npm install --no-package-lock{dated}{flags}"]

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        if "ERESOLVE" in output:
            yield "ignore peer dependencies", choices.plus("switches", "any-peers")
        if re.search(r"are in sync|OUTDATED_LOCKFILE|lockfile needs to be updated|E404", output):
            yield "do without the lock file", choices.plus("switches", "unlocked")
        if re.search(r"ETARGET|ENOVERSIONS", output):
            yield "take today's dependencies", replace(choices, as_of=None)
        missing = set(re.findall(r"Cannot find (?:module|package) '([^'\n]+)'", output))
        if any(re.search(r"^[./].*\b(dist|lib|build|out)\b", name) for name in missing):
            yield "build the project first", choices.plus("switches", "build")
        packages = (re.match(r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*(?=/|$)", n) for n in missing)
        known = {*self._dependencies(), at(self._package, str, "name"), "src", "lib", "test"}
        if new := sorted({found[0] for found in packages if found} - known):
            yield f"install {', '.join(new)}", choices.plus("packages", *new)
        [now] = majors([choices.version])
        # A warning about engines is no error, unless the install failed.
        errors = re.sub(r"(?im)^npm warn.*", "", output)
        others = [max(now + 2, self._current())] if re.search(_TOO_OLD, errors) else []
        others += [16 if now > 16 else 10] if re.search(_TOO_NEW, errors) else []
        for other in [] if self.hints.own.version else others:
            if other <= self._current() + 2:
                yield f"use Node.js {other}", replace(choices, version=str(other))

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        if is_built:
            yield "build the project first", choices.plus("switches", "build")
        else:
            yield "run no install scripts", choices.plus("switches", "no-scripts")
            yield "do not build the project", choices.plus("switches", "no-build")
            yield "do without the lock file", choices.plus("switches", "unlocked")
        if not self.hints.own.version:
            yield f"use Node.js {self._current()}", replace(choices, version=str(self._current()))

    def _dependencies(self) -> dict[str, Any]:
        return at(self._package, dict, "dependencies") | at(self._package, dict, "devDependencies")

    def _current(self) -> int:
        """The release of the year before, which had long-term support on the commit's date."""
        return max(_OLDEST, 2 * (self.project.written.year - 2014))
