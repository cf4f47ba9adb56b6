"""Java with Maven."""

import re
from collections.abc import Iterator

from flakeproof_healer.environment.ecosystems.java import Java, then_gather
from flakeproof_healer.environment.recipe import HOME, Choices, Recipe, Repair
from flakeproof_healer.inside import nondex

_LEVEL = r"<(?:maven\.compiler\.|java\.|jdk\.)?(?:release|source|target|version)>((?:1\.)?\d\d?)<"
_CHECKS = "rat checkstyle enforcer spotless.check jacoco animal.sniffer pmd spotbugs license"
_NO_CHECKS = " ".join(f"-D{name}.skip" for name in _CHECKS.split())
# Surefire fetches its JUnit or TestNG provider only once it has found a test class.
_NO_TEST = (
    "'-Dtest=*Test*#noSuchMethod' -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
)


class Maven(Java):
    name = "maven"
    manifests = r"pom\.xml"
    dependency_files = r"(^|/)(pom\.xml$|\.mvn/)"

    def first(self) -> Choices:
        # A bare <version> is an artifact's.
        pom = re.sub(r"<version>[^<]*", "", self.project.text("pom.xml"))
        return self.jdk_for(re.findall(_LEVEL, pom))

    def recipe(self, choices: Choices) -> Recipe:
        on = choices.switches
        mvn = f"mvn --batch-mode --no-transfer-progress {_NO_CHECKS} -Dmaven.test.failure.ignore"
        mvn += " --fail-never" if "partly" in on else ""
        goal = "package -Dmaven.javadoc.skip" if "package" in on else "test"
        toolchain = self.jdk(choices)
        if toolchain or "mvn" not in self.installed or "new-maven" in on:
            toolchain = [f"openjdk={choices.version}", "maven=3.9"]
        return Recipe(
            toolchain=toolchain,
            variables={"FLAKEPROOF_MAVEN_REPOSITORY": f"{HOME}/.m2/repository"},
            # With it, the healer shuffles the order of hash maps.
            common=[
                f"mvn --batch-mode --quiet dependency:get -Dartifact={nondex.ARTIFACT} || true"
            ],
            install=[f"{mvn} {_NO_TEST} {goal}"],
            refresh=[],  # The test command and the healer both compile what they are given.
            test=then_gather(f"{mvn} --offline {goal}", "*/surefire-reports/TEST-*.xml"),
        )

    def repairs(self, choices: Choices, output: str) -> Iterator[Repair]:
        yield from super().repairs(choices, output)
        if "requires Maven version" in output:
            yield "use Maven 3.9", choices.plus("switches", "new-maven")
        if re.search(
            r"has not been packaged yet|module not found|find artifact .*SNAPSHOT", output
        ):
            yield "package each module for the next", choices.plus("switches", "package")
