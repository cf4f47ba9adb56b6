"""The API and the commands, over TLS to a real nats-server, with generated certificates."""

import json
import os
import subprocess
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
import requests
from pydantic import SecretStr

from flakeproof.commands import doctor
from flakeproof.deployment.folder import write_secrets
from flakeproof.main import main
from flakeproof_api.access.tokens import Tokens
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import Settings
from tests.support.processes import COMMAND, BareNats, eventually, free_port


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, other = tmp_path_factory.mktemp("secrets"), tmp_path_factory.mktemp("other")
    for each in (folder, other):
        write_secrets(each, [])
    broker, port = BareNats(tmp_path_factory.mktemp("streams")), free_port()
    broker.command += ["-c", folder / "nats/accounts.conf", "--tls"]
    broker.command += ["--tlscert", folder / "nats/tls.crt", "--tlskey", folder / "nats/tls.key"]
    password = json.loads((folder / "kept.json").read_text())["nats_api"]
    env = {
        "FLAKEPROOF_NATS_URL": f"tls://api:{password}@127.0.0.1:{broker.port}",
        "FLAKEPROOF_URL": f"https://127.0.0.1:{port}",
        "FLAKEPROOF_TOKEN": "a token for this test",
        "FLAKEPROOF_TLS_CA": str(folder / "ca/ca.crt"),
        "FLAKEPROOF_DATA_DIR": str(tmp_path_factory.mktemp("data")),
        "FLAKEPROOF_STREAM_MEGABYTES": "16",
    }
    pair = {"FLAKEPROOF_TLS_CERTIFICATE": "api/tls.crt", "FLAKEPROOF_TLS_KEY": "api/tls.key"}

    def is_ready():
        assert api.poll() is None
        with suppress(requests.ConnectionError):
            url = f"{env['FLAKEPROOF_URL']}/readyz"
            return requests.get(url, verify=env["FLAKEPROOF_TLS_CA"], timeout=60).ok

    with ExitStack() as stack:
        broker.start()
        stack.callback(broker.stop)
        words = [*COMMAND, "serve", "api", "--port", str(port)]
        api = stack.enter_context(subprocess.Popen(words, cwd=folder, env=os.environ | env | pair))
        stack.callback(api.terminate)
        eventually(is_ready, 120)
        yield SimpleNamespace(env=env, folder=folder, other=other)


@pytest.fixture
def command(secured, monkeypatch, capsys, tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuite><testcase name='t'/></testsuite>")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("flakeproof.uploading.time.sleep", lambda _: None)

    def run(words, **changes):
        for name, value in (secured.env | changes).items():
            monkeypatch.setenv(name, str(value))
        return main(words.split()), capsys.readouterr().err

    return run


@pytest.mark.parametrize("words", ["upload --repo shop junit.xml", "dead-letters list"])
def test_a_command_trusts_only_the_authority_that_it_is_given(secured, command, words):
    assert command(words)[0] == 0
    code, complaint = command(words, FLAKEPROOF_TLS_CA=secured.other / "ca/ca.crt")
    assert (code, "FLAKEPROOF_TLS_CA" in complaint) == (2, True)


def test_no_password_is_sent_to_a_server_without_tls(command, tmp_path):
    plain = BareNats(tmp_path)
    plain.start()
    try:
        url = f"tls://api:secret@127.0.0.1:{plain.port}"
        code, complaint = command("dead-letters list", FLAKEPROOF_NATS_URL=url)
    finally:
        plain.stop()
    assert (code, "secure connection" in complaint) == (2, True)


def test_a_service_refuses_half_a_pair_or_a_wrong_one(secured, command):
    certificate = {"FLAKEPROOF_TLS_CERTIFICATE": secured.folder / "api/tls.crt"}
    assert "set both" in command("serve api", **certificate)[1]
    key = secured.other / "api/tls.key"
    assert "not a pair" in command("serve api", **certificate, FLAKEPROOF_TLS_KEY=key)[1]


def test_doctor_accepts_a_token_for_one_repository_and_names_a_lost_database(secured):
    url = f"postgresql://lee:secret@127.0.0.1:{free_port()}/flakeproof"
    settings = Settings(**{k[len("FLAKEPROOF_") :].lower(): v for k, v in secured.env.items()})
    token = SecretStr(Tokens(settings).create("ci", ["upload"], ["shop"]))
    assert "accepts" in doctor._api(settings.model_copy(update={"token": token}))
    with pytest.raises(BadInput, match=r"^no connection to it$"):
        doctor._database(Settings(database_url=url))
