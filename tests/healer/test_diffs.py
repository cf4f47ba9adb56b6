import threading

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from flakeproof_healer.budget import Budget
from flakeproof_healer.diffs import apply_patch, unified_diff
from flakeproof_healer.sandbox.archive import pack
from flakeproof_shared.errors import BadInput
from tests.healer.projects import git_apply, write

PIECES = [b"a", b"b ", b"\n", b"\r\n", b"\r", b"\x0c", b"--", b"\xc3\xa9", b"\xe9"]
CONTENT = st.lists(st.sampled_from(PIECES), min_size=1, max_size=40).map(b"".join)


@given(CONTENT, CONTENT, st.sampled_from(["a.py", "some tests/é b.py"]))
def test_git_applies_any_patch_exactly(tmp_path_factory, old, new, name):
    assume(old != new)
    repo = write(tmp_path_factory.mktemp("repo"), {name: old})
    git_apply(unified_diff({name: old}, {name: new}), repo)
    assert (repo / name).read_bytes() == new


@pytest.mark.parametrize(("now", "why"), [(b"2\n", "already has"), (b"3\n", "does not apply")])
def test_a_patch_that_does_not_apply_is_told_from_one_that_is_applied(tmp_path, now, why):
    patch = unified_diff({"a.py": b"1\n"}, {"a.py": b"2\n"}).encode()
    with (
        pack({".": write(tmp_path, {"a.py": now})}, Budget(60, threading.Event())) as files,
        pytest.raises(BadInput, match=why),
    ):
        apply_patch(patch, files)
