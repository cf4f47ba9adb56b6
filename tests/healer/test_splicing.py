import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_healer import splicing
from flakeproof_healer.splicing import Splice, inserting, spliced
from flakeproof_shared.syntax import parse


@given(st.binary(), st.data())
def test_bytes_outside_a_splice_stay_as_they_are(source, data):
    start = data.draw(st.integers(0, len(source)))
    end = data.draw(st.integers(start, len(source)))
    assert spliced(source, [Splice(start, end, "é")]) == source[:start] + b"\xc3\xa9" + source[end:]


def test_new_lines_follow_the_file():
    source = b"class A {\r\n\tvoid a() {\r\n\t\tb();\r\n\t}\r\n}\r\n"
    lines = splicing.indented(["if (c) {", "\td();", "}"], "\t\t", splicing.indent_unit(source))
    new = spliced(source, [inserting(splicing.line_end(source, source.index(b"b()")), lines)])
    assert b"b();\r\n\t\tif (c) {\r\n\t\t\td();\r\n\t\t}\r\n\t}" in new


def test_overlapping_splices_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        spliced(b"abcd", [Splice(0, 3, ""), Splice(2, 4, "")])


def test_tokens_ignore_layout_and_comments_but_not_spaces_in_strings():
    def tokens(code):
        return splicing.tokens(parse("java", b"class A { int a = %s; }" % code))

    assert tokens(b'f( /* why */ "a b",\n 1)') == tokens(b'f("a b", 1)') != tokens(b'f("a  b", 1)')
