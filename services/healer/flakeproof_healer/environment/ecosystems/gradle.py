"""Java with Gradle."""

import re
from collections.abc import Iterator

from flakeproof_healer.environment.ecosystems.java import Java, then_gather
from flakeproof_healer.environment.recipe import FILES, Choices, Recipe, Repair, numbers

_WRAPPER = "gradle/wrapper/gradle-wrapper.properties"
_LEVEL = r"(?:VERSION_|LanguageVersion\.of\(|jvmToolchain\(|Compatibility ?= ?['\"]?)([\d._]{1,4})"
_NEWEST_JDK = {5: 11, 6: 11, 7: 17, 8: 21}
"""By Gradle's major version."""
# Compiling fetches the compile classpath only.
_FETCH = """\
allprojects {
    tasks.register("fetchForTests") {
        def paths = project.configurations.matching {
            it.canBeResolved && it.name ==~ /(?i).*(testRuntimeClasspath|jacocoAgent)/
        }
        doLast { paths.each { it.resolve() } }
    }
}
"""


class Gradle(Java):
    name = "gradle"
    manifests = r"(build|settings)\.gradle(\.kts)?"
    dependency_files = r"\.gradle(\.kts)?$|(^|/)(gradle/|gradle\.(properties|lockfile)$|buildSrc/)"

    def first(self) -> Choices:
        scripts = "\n".join(map(self.project.text, self.project.find(r"\.gradle(\.kts)?$")))
        levels = [level.replace("_", ".") for level in re.findall(_LEVEL, scripts)]
        return self.jdk_for(levels, _NEWEST_JDK.get(self._major(), 25))

    def recipe(self, choices: Choices) -> Recipe:
        is_wrapped = "wrapper" in choices.switches
        gradle = "sh gradlew" if is_wrapped else "gradle"
        gradle += " --no-daemon --console=plain --continue"
        fetch = f"{gradle} --no-configuration-cache" if self._major() > 6 else gradle
        fetch += f" --init-script {FILES}/fetch.gradle testClasses fetchForTests"
        own = [] if is_wrapped else [f"gradle={self._major()}"]
        return Recipe(
            toolchain=[f"openjdk={choices.version}", *own],
            files={"fetch.gradle": _FETCH},
            install=[f"{fetch} || true" if "partly" in choices.switches else fetch],
            refresh=[],
            test=then_gather(f"{gradle} --offline test", "*/test-results/*/TEST-*.xml"),
        )

    def last_resorts(self, choices: Choices, is_built: bool) -> Iterator[Repair]:
        if self.project.has("gradlew"):
            yield "use the project's own Gradle wrapper", choices.plus("switches", "wrapper")
        yield from super().last_resorts(choices, is_built)

    def _major(self) -> int:
        wanted = re.search(r"/gradle-(\d\d?)\.", self.project.text(_WRAPPER))
        return max(5, *numbers(wanted[1])) if wanted else 8
