"""Finds, without building anything, the Maven modules that may hold a test."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from flakeproof_healer.java import names
from flakeproof_healer.sandbox.archive import Archive
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test, is_id


class Place(NamedTuple):
    top: str
    """The folder in which Maven is run."""
    module: str
    """The module's folder from there. Either may be empty."""


def places_for(name: str, files: Archive) -> list[Place]:
    """The likeliest first."""
    poms = {str(p.parent) for p in map(PurePosixPath, files.names()) if p.name == "pom.xml"}
    fitting: dict[str, str] = {}
    others: dict[str, None] = {}
    for path in files.names():
        if path.endswith(".java") and re.search(r"(^|/)(test|it)\w*/", path):
            folder = next((str(p) for p in PurePosixPath(path).parents if str(p) in poms), None)
            if folder and "target" not in PurePosixPath(path).relative_to(folder).parts[:1]:
                others[folder] = None
                if name and len(poms) > 1 and (test := _declared(name, path, files)):
                    fitting.setdefault(folder, test)
    if len(set(fitting.values())) > 1:
        raise BadInput(f"the name is ambiguous: it fits tests in {len(fitting)} modules")
    owner = re.split("[.$]", names.parts(name)[0])
    stems = {str(PurePosixPath(p).parent) for p in files.names() if PurePosixPath(p).stem in owner}
    near = [folder for folder in others if any(s.startswith(f"{folder}/") for s in stems)]
    chosen = list(fitting) or near[::-1] or list(others) or sorted(poms)[:1]
    return [_place(folder, poms, files) for folder in chosen]


def _declared(name: str, path: str, files: Archive) -> str | None:
    """The test that fits, going by the file's text alone."""
    stem = PurePosixPath(path).stem
    if names.parts(name)[0] and stem not in name:
        return None
    text = (files.read(path) or b"").decode(errors="replace")
    package = re.search(r"^\s*package\s+([\w.]+)", text, re.M)
    owner = f"{package[1]}.{stem}" if package else stem
    for method in re.findall(r"\bvoid\s+(\w+)\s*\(", text):
        test = f"{owner}#{method}"
        if id_of_test(f"{owner}::{method}") == name if is_id(name) else names.fits(name, test):
            return test
    return None


def _place(folder: str, poms: set[str], files: Archive) -> Place:
    """Maven starts at the highest POM from which `<module>` entries lead here."""
    top = PurePosixPath(folder)
    for above in PurePosixPath(folder).parents:
        if str(above) in poms:
            pom = (files.read(str(above / "pom.xml")) or b"").decode(errors="replace")
            pom = re.sub(r"<!--.*?-->", "", pom, flags=re.S)
            listed = re.findall(r"<module>\s*([^<]*?)(?:/pom\.xml)?\s*</module>", pom)
            if any(above / entry in (top, PurePosixPath(folder)) for entry in listed):
                top = above
    module = PurePosixPath(folder).relative_to(top)
    return Place(*("" if path == PurePosixPath() else str(path) for path in (top, module)))
