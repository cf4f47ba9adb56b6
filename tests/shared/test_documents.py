"""Text stays text, as a CommonMark parser and Jira's format see it."""

import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flakeproof_dispatcher.clients.jira import as_document
from flakeproof_shared.documents import Block, as_title, blocks, markdown
from tests.support.jira_api import is_valid

TRICKS = [
    *("@all", "#12", "GH-3", "OPS-4", "deadbeef", "https://x.invalid", "www.x.invalid", "a@b.cd"),
    *("[a](b)", "![a](b)", "<img>", "<!--", "**", "_", "`", "```", "~~", "|", "$x$", ":tada:"),
    *("&#64;", "\\", "1.", "2)", "-", "#", ">", "===", "[", "]", "(", "word", " ", " ", "\n", "\r"),
]
TEXTS = st.lists(st.sampled_from(TRICKS) | st.text(max_size=3), max_size=12).map("".join)
LIVE = re.compile(r"[@#<>&$~|*_`\[\]\\/]|\w[:.]\w*[a-z]|[A-Z]-\d|deadbeef\b")
OURS = {"paragraph", "bullet_list", "ordered_list", "list_item", "inline", "fence"}


@given(TEXTS, st.sampled_from(["text", "item", "step", "code"]))
def test_no_mention_link_or_markup_gets_through(text, style):
    document = blocks(style, text) + blocks("text", "the end")
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(document))
    assert {re.sub("_open|_close", "", token.type) for token in tokens} <= OURS
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline"}
    plain = [child.content for child in inline if child.type == "text"]
    assert plain[-1] == "the end"
    assert not any(
        LIVE.search(word) for each in plain for word in each.split() if "deadbeef" not in word[1:]
    )
    assert is_valid(as_document(document))


@given(TEXTS)
def test_a_title_is_one_inert_line(text):
    assert not re.search(r"(?<![a-zA-Z0-9])@\w|#\d|://|\bGH-\d|[\n\r]", as_title(text))


def test_prose_stays_readable_and_only_our_links_are_links():
    document = [
        *blocks("text", "It failed 3 times (40%), in test_a."),
        Block(style="item", text="Run 5", link="https://ci.invalid/a_(b)"),
        Block(style="item", text="Run 6", link="https://<IP_ADDRESS:0a1b2c3d>/"),
    ]
    assert markdown(document) == (
        "It failed 3 times (40%), in `test_a`.\n\n"
        "- [Run 5](https://ci.invalid/a_%28b%29)\n- Run 6\n"
    )
