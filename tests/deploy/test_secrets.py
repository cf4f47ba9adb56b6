"""`flakeproof secrets`, and the files that hand its secrets out."""

import re
from pathlib import Path

import pytest
import yaml

from flakeproof.main import main
from flakeproof.stack import SERVICES
from flakeproof_shared.private_files import read_private

DEPLOY = Path(__file__).parents[2] / "deploy"
OWN = {
    "classifier": {"own-model.env"},
    "healer": {"own-model.env", "own-healer.env"},
    "dispatcher": {"own-dispatcher.env"},
}


@pytest.fixture
def folder(tmp_path):
    assert main(["secrets", str(tmp_path / "secrets"), "ci.example.org"]) == 0
    return tmp_path / "secrets"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_each_secret_is_only_where_it_is_needed(folder):
    files, kept = contents(folder), read_private(folder / "kept.json")
    del files["kept.json"]
    assert folder.stat().st_mode & 0o077 == 0
    assert not any(kept["authority"][1] in text for text in files.values())
    others = {"placeholder_key": {"pii_gate.env"}}
    servers = {"nats": "nats/accounts.conf", "postgres": "postgres/roles.sql"}
    for name in kept.keys() - {"authority", "hosts"}:
        server, _, user = name.partition("_")
        wanted = {servers[server], f"{user}.env"} if server in servers else {"grafana.env"}
        assert {file for file in files if kept[name] in files[file]} == others.get(name, wanted)


def test_running_it_again_renews_only_its_own_certificates(folder):
    (folder / "own-model.env").write_text("ANTHROPIC_API_KEY=mine")
    (folder / "api/tls.crt").write_text("from a public authority")
    before = contents(folder)
    assert main(["secrets", str(folder)]) == 0
    changed = {name for name, text in contents(folder).items() if text != before[name]}
    assert changed == {
        f"{each}/tls.{end}" for each in ("nats", "postgres") for end in ("crt", "key")
    }
    assert "FLAKEPROOF_URL=https://ci.example.org:8470" in before["api.env"]


def test_a_bad_host_and_a_folder_in_use_are_refused(tmp_path, capsys):
    (tmp_path / "notes").touch()
    assert main(["secrets", str(tmp_path / "new"), "a\nFLAKEPROOF_SANDBOX=local"]) == 2
    assert main(["secrets", str(tmp_path)]) == 2
    assert re.search("not a host name.*holds other files", capsys.readouterr().err, re.DOTALL)
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_compose_confines_every_container_and_gives_it_only_its_own_secrets(folder):
    text = (DEPLOY / "compose.yaml").read_text()
    services = yaml.safe_load(text)["services"]
    assert services.keys() == {*SERVICES, "admin", "nats", "postgres", "prometheus", "grafana"}
    assert all((folder / name).exists() for name in re.findall(r"secrets/([\w.-]+)", text))
    for name, service in services.items():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert all("127.0.0.1" in port for port in service.get("ports", []))
        given = set(re.findall(r"secrets/([\w.-]+)", str(service)))
        assert given <= {"ca", name, f"{name}.env", *OWN.get(name, ())}


def test_kubernetes_runs_every_service_with_probes_limits_and_its_own_secrets(folder):
    plan = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())
    sources = {each["name"]: each.get("envs") or each["files"] for each in plan["secretGenerator"]}
    assert all((folder.parent / name).is_file() for names in sources.values() for name in names)
    pods = {
        item["metadata"]["name"].replace("-", "_"): item["spec"]["template"]["spec"]
        for name in plan["resources"]
        for document in yaml.safe_load_all((DEPLOY / name).read_text())
        for item in document.get("items", [document])
        if item["kind"] in ("Deployment", "StatefulSet")
    }
    assert pods.keys() == {*SERVICES, "nats", "postgres"}
    for name, pod in pods.items():
        (container,) = pod["containers"]
        assert container.keys() >= {"startupProbe", "livenessProbe", "readinessProbe"}
        assert container["resources"]["limits"].keys() >= {"cpu", "memory"}
        assert pod["securityContext"]["runAsNonRoot"]
        assert name not in SERVICES or container["args"][:2] == ["serve", name]
        named = [each["secretRef"]["name"] for each in container.get("envFrom", [])]
        named += [each["secret"]["secretName"] for each in pod["volumes"] if "secret" in each]
        given = {file.split("/")[1] for each in named for file in sources.get(each, [])}
        assert given and given <= {name, f"{name}.env", *OWN.get(name, ())}
