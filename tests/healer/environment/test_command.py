"""What `env build` says when it gets no further than a repository's files."""

import json

from flakeproof.commands import env
from flakeproof.main import main
from flakeproof_healer.checkout import GitFailed
from flakeproof_healer.sandbox import archive
from tests.healer.projects import write


def test_a_batch_goes_on_past_a_large_project_and_shows_no_password(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise GitFailed("git fetch exited with 128")

    monkeypatch.setattr(env, "checkout_revision", refuse)
    monkeypatch.setattr(archive, "MOST_BYTES", 1)
    monkeypatch.chdir(tmp_path)
    addresses = ["https://git.invalid/a", "https://git.invalid:8443/@b/c"]
    lines = ["large", "https://me:hunter/2@git.invalid/a", addresses[1]]
    write(tmp_path, {"large/a.c": "int a;", "batch": "\n".join(lines)})
    assert main(["env", "build", "--batch", "batch", "--json", "--data-dir", "data"]) == 1
    printed = capsys.readouterr()
    large, *others = map(json.loads, printed.out.splitlines())
    assert "larger than" in large["reason"] and "hunter" not in printed.err
    assert [each["repo"] for each in others] == addresses
