"""Has NonDex shuffle the orders that the JDK leaves open, in a copy of some of its classes."""

from __future__ import annotations

import random
import re
import zipfile
from pathlib import Path

from .maven import FOR_TOOLS, Maven, run

ARTIFACT = "edu.illinois:nondex-instrumentation:2.2.1"
JAVA_VERSIONS = range(8, 22)
_HASHED = r"java/util/(HashSet|HashMap(\$(KeySet|Values|EntrySet))?)\.class"
# NonDex shuffles iterators, and these go round them. Under other names they override nothing, and
# the inherited versions, which use the iterator, take their place.
_SHORT_CUTS = (b"toArray", b"forEach", b"spliterator")


def options(maven: Maven, tool: str, cache: Path, seed: int) -> list[str]:
    jar = cache / "nondex.jar"
    if not jar.exists():
        classes = _classes(maven, tool, cache)
        with zipfile.ZipFile(jar, "w") as archive:
            for name, content in classes.items():
                archive.writestr(name, _renamed(content) if re.match(_HASHED, name) else content)
    patch = "-Xbootclasspath/p:" if maven.version == 8 else "--patch-module=java.base="
    # Java's generator gives nearly the same first numbers for seeds that are close.
    scattered = random.Random(seed).getrandbits(31)
    settings = {"Seed": scattered, "Logging": "OFF", "Dir": cache / "nondex"}
    return [f"{patch}{jar}", *(f"-Dnondex{name}={value}" for name, value in settings.items())]


def _classes(maven: Maven, tool: str, cache: Path) -> dict[str, bytes]:
    failure, made = "NonDex does not work with this JDK.", cache / "shuffled.jar"
    run(
        [maven.java, *FOR_TOOLS, "-cp", tool, "edu.illinois.nondex.instr.Main", str(made)],
        failure,
    )
    if maven.version == 8:
        classes = _read(maven.jdk / "jre/lib/rt.jar", _HASHED)
    else:
        extract = [str(maven.jdk / "bin/jimage"), "extract", f"--dir={cache}"]
        chosen = f"--include=regex:/java.base/{_HASHED}"
        run([*extract, chosen, str(maven.jdk / "lib/modules")], failure)
        files = (cache / "java.base/java/util").iterdir()
        classes = {f"java/util/{file.name}": file.read_bytes() for file in files}
    support = _read(Path(tool), r"edu/illinois/nondex/(common|shuffling)/.")
    return {**classes, **support, **_read(made, ".")}


def _read(jar: Path, pattern: str) -> dict[str, bytes]:
    with zipfile.ZipFile(jar) as archive:
        return {name: archive.read(name) for name in archive.namelist() if re.match(pattern, name)}


def _renamed(content: bytes) -> bytes:
    for name in _SHORT_CUTS:
        constant = b"\x01" + len(name).to_bytes(2, "big")
        content = content.replace(constant + name, constant + name.upper())
    return content
