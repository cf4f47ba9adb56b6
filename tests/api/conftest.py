"""One running stack for all of these tests: `demo --keep`, with a second repository."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from flakeproof_api.access.tokens import Tokens
from flakeproof_shared.settings import Settings
from tests.api import storefront
from tests.support.processes import COMMAND, Server, eventually, nats_server_path


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    nats_server_path()
    folder = tmp_path_factory.mktemp("demo")
    printed = folder / "printed"
    with printed.open("w") as output:
        process = subprocess.Popen(
            [*COMMAND, "demo", "--keep", "--sandbox", "local"],
            env={**os.environ, "TMPDIR": str(folder)},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        eventually(lambda: "Ctrl-C" in printed.read_text() or process.poll() is not None, 600)
        text = printed.read_text()
        assert process.poll() is None, text
        server = Server(process, Path(re.search(r"--data-dir (\S+)\. Ctrl-C", text)[1]))
        server.url, server.link = server.connection["url"], re.search(r"http\S+code=\w+", text)[0]
        server.tokens = Tokens(Settings(data_dir=server.data_dir))
        for details, report in storefront.builds(24):
            assert (
                server.post("reports", report, repo=storefront.REPO, **details).status_code == 202
            )
        server.verdicts(storefront.REPO)
        eventually(lambda: server.actions(storefront.REPO), 240)  # The dispatcher plans in rounds.
        yield server
    finally:
        process.terminate()
        process.wait(60)
    assert process.returncode == 0
    assert not server.data_dir.exists()
