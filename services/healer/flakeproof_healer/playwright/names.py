"""The ways in which people and reports name a Playwright test."""

import re
from collections.abc import Callable, Sequence

from flakeproof_healer.playwright.results import Listed
from flakeproof_shared.errors import BadInput
from flakeproof_shared.identity import id_of_test, is_id
from flakeproof_shared.reports.names import file_name, joined, steady

_ARROW = " \u203a "


def name_of(path: Sequence[str]) -> str:
    """As Playwright's JUnit and JSON reports are read. It has no line, which a patch would move."""
    project, file, *titles = path
    return joined(project, file, _ARROW.join(titles))


def _spellings(test: Listed) -> set[str]:
    project, file, *titles = test.path
    title = _ARROW.join(titles)
    whole = {
        name_of(test.path),
        joined(file, title),
        # With PLAYWRIGHT_JUNIT_INCLUDE_PROJECT_IN_TEST_NAME, and in CTRF.
        joined(project, file, f"[{project}] {title}"),
        *(
            joined(browser, owner, titles[-1])
            for browser in ("", project, test.browser)
            for owner in (
                file_name(file),
                " > ".join([file, *titles[:-1]]),
                " > ".join(filter(None, [project, file, *titles[:-1]])),
            )
        ),
    }
    return whole | set(map(steady, whole))


def _words(name: str) -> str:
    """As the list reporter prints a test, with any separator, and without its line."""
    name = re.sub(r"^\[(.*?)\]", r"\1", name.strip())
    name = re.sub(r"(\.[cm]?[jt]sx?):\d+(:\d+)?", r"\1", name, count=1)
    return re.sub(r" (?:\u203a|>>?) |::", _ARROW, name)


def match(name: str, tests: Sequence[Listed]) -> Listed | None:
    """Raises BadInput if several fit equally. Of one test's projects, Chromium's is taken."""
    name = name.removeprefix("./")
    place = re.fullmatch(r"(.+\.[cm]?[jt]sx?)(?::(\d+)(?::\d+)?)?", name)

    def is_whole(test: Listed) -> bool:
        return any(name in (way, is_id(name) and id_of_test(way)) for way in _spellings(test))

    def is_in_file(test: Listed) -> bool:
        return place is not None and f"/{test.file}".endswith(f"/{place[1]}")

    def is_tail(test: Listed) -> bool:
        project, file, *titles = test.path
        ways = [
            _ARROW + _words(_ARROW.join([project, path, *rest]))
            for path in (file, test.file, file_name(file))
            for rest in (titles, titles[-1:])
        ]
        return any(way.endswith(_ARROW + _words(name)) for way in ways)

    rules: list[Callable[[Listed], bool]] = [
        lambda test: name == name_of(test.path),
        is_whole,
        lambda test: is_in_file(test) and place is not None and place[2] in (None, str(test.line)),
        is_tail,
    ]
    for rule in rules:
        found = sorted(filter(rule, tests), key=lambda test: test.browser != "chromium")
        distinct = list({test.path[1:]: name_of(test.path) for test in found}.values())
        if len(distinct) > 1:
            # An id comes from the server, whose logs must not hold test names.
            examples = "" if is_id(name) else f", such as {distinct[0]} and {distinct[1]}"
            raise BadInput(f"the name is ambiguous: it fits {len(distinct)} tests{examples}")
        if found:
            return found[0]
    return None
