from difflib import unified_diff

from hypothesis import given
from hypothesis import strategies as st

from flakeproof_api.dashboard.diffs import files_of

LINES = st.lists(st.sampled_from(["a", "", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ b"]), max_size=12)


@given(
    st.lists(
        st.tuples(LINES, LINES).filter(lambda pair: pair[0] != pair[1]), min_size=1, max_size=3
    )
)
def test_every_line_is_shown_under_its_own_number(changes):
    patch = [
        line for old, new in changes for line in unified_diff(old, new, "a", "b", n=1, lineterm="")
    ]
    files = files_of("\n".join(patch) + "\n")
    assert [line.text for lines in files for line in lines] == patch
    for lines, (old, new) in zip(files, changes, strict=True):
        assert [line.kind for line in lines].count("header") == 2
        for line in lines:
            assert line.old is None or old[line.old - 1] == line.text[1:]
            assert line.new is None or new[line.new - 1] == line.text[1:]
