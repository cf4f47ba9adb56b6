"""Selectors that a change of layout, or a new build, breaks."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from flakeproof_shared.smells import nodes
from flakeproof_shared.smells.checks import is_meant_to_fail
from flakeproof_shared.smells.outline import Outline
from flakeproof_shared.syntax import text, walk

_BROWSER = re.compile(
    rb"(?i:playwright|selenium|selenide|puppeteer|webdriver|wdio|protractor|testcafe)|"
    rb"\b(cy|page|driver|browser|By)\.|find_element|\.locator\("
)
_FINDERS = re.compile(
    r"locator|(frame_?)[lL]ocator|\$\$?(x|eval)?|(query|wait_?[fF]or)_?[sS]elector(_?[aA]ll)?|"
    r"find_?[eE]lements?(_?[bB]y\w+)?|xpath|css|cssSelector|Selector|className|"
    r"click|dblclick|fill|type|check|uncheck|hover|press|focus|tap|select_?[oO]ption|"
    r"text_?[cC]ontent|inner_?[tT]ext|is_?[vV]isible|get|find|children|contains|"
    r"\w+_located|element_to_be_clickable"
)
_ONLY_IN_CYPRESS = {"get", "find", "children", "contains"}
_TAKE_TEXT = {"fill", "type", "press", "selectOption", "select_option"}
_KIND = re.compile(r"By\.[A-Z]|.(xpath|css selector).$")
_XPATH = re.compile(r"(xpath=)?\(*\.?/")
_BRITTLE_XPATH = re.compile(r"^(xpath=)?/html/|[\w*)]\[\d+\]|(/\w+){4}")
_BRITTLE_CSS = re.compile(
    r":nth-(last-)?(child|of-type)\(\d+\)|(>\s*[\w.#-]+\s*){3}|\b(div|span)\s*>\s*div\s*>\s*\w"
)
_GENERATED = re.compile(
    r"\.(css-(?=[a-z]*\d)[a-z\d]{5,}|sc-(?=[a-z]*[A-Z])[a-zA-Z]{5,}|jss\d+|makeStyles-\w+-\d+|"
    r"[A-Za-z]+_\w+__(?=[a-z]*[A-Z\d])\w{5}\b|ng-tns-c\d)|"
    r"#(ember|mui-|ext-gen|ext-comp-|yui_|react-select-|mat-(input|select|option)-|gwt-uid-|j_idt)\d"
)


def brittle_selectors(outline: Outline) -> Iterator[Node]:
    if not _BROWSER.search(outline.source):
        return
    for call in outline.calling(_FINDERS):
        if call.method in _ONLY_IN_CYPRESS and call.root != "cy":
            continue
        given = nodes.values(call.node)
        if call.method in _TAKE_TEXT and len(given) < 2:
            continue
        if given and given[0].type == "tuple":
            given = nodes.children(given[0])
        # Selenium for Python takes the kind of selector first.
        selector = given[1:2] if given and _KIND.match(text(given[0])) else given[:1]
        brittle = selector and _is_brittle(outline.string(selector[0], call))
        if brittle and not is_meant_to_fail(call, outline):
            written = outline.value(selector[0], call)
            yield written if written.type in nodes.STRINGS else selector[0]
    for part in outline.of("annotation") + outline.of("assignment"):
        value = nodes.field(part.node, "right") or part.node
        if text(value).startswith(("@FindBy", "(By.")):
            strings = (node for node in walk(value) if node.type in nodes.STRINGS)
            yield from (node for node in strings if _is_brittle(nodes.unquoted(node)))


def _is_brittle(selector: str) -> bool:
    structure = re.sub(r"'[^']*'|\"[^\"]*\"", "''", selector)
    pattern = _BRITTLE_XPATH if _XPATH.match(structure) else _BRITTLE_CSS
    return bool(pattern.search(structure) or _GENERATED.search(structure))
