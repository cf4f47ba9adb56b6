import json
import re
import shutil
import subprocess
from pathlib import Path

import requests
import yaml

from flakeproof.stack import API_PORT, SERVICES
from tests.support.components import require
from tests.support.processes import eventually, free_port, status_of

DEPLOY = Path(__file__).parents[2] / "deploy"
LABELS = {
    *("__name__", "job", "instance", "service", "le", "outcome", "verdict", "decided_by"),
    *("item", "status", "state", "kind", "budget", "task", "ending"),
}


def test_promtool_accepts_the_configuration_and_tests_the_alerts():
    require(shutil.which("promtool"), "promtool")
    for words in ("check config prometheus.yml", "test rules alerts.test.yml"):
        done = subprocess.run(
            ["promtool", *words.split()], cwd=DEPLOY / "prometheus", capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_default_targets_are_the_ports_of_serve():
    targets = json.loads((DEPLOY / "prometheus/targets.json").read_text())
    assert [(each["labels"]["service"], *each["targets"]) for each in targets] == [
        (name, f"127.0.0.1:{port}") for port, name in enumerate(SERVICES, API_PORT)
    ]


def test_prometheus_scrapes_every_service_and_answers_every_query(demo, tmp_path):
    require(shutil.which("prometheus"), "prometheus")
    folder = Path(shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus"))
    shutil.copy(demo.data_dir / "targets.json", folder)
    config = folder / "prometheus.yml"
    config.write_text(config.read_text().replace("15s", "3s"))
    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}"]
    process = subprocess.Popen(["prometheus", *options, f"--web.listen-address={address}"])

    def query(expression):
        expression = re.sub(r"\$__(rate_interval|range)", "5m", expression)
        answer = requests.get(f"http://{address}/api/v1/query", {"query": expression}, timeout=60)
        assert answer.ok, answer.text
        return answer.json()["data"]["result"]

    try:
        eventually(lambda: status_of(f"http://{address}/-/ready") == 200)
        eventually(lambda: len(query("sum_over_time(up[5m]) >= 2")) == len(SERVICES), 180)
        source = yaml.safe_load(
            (DEPLOY / "grafana/provisioning/datasources/flakeproof.yml").read_text()
        )
        boards = [json.loads(path.read_text()) for path in DEPLOY.glob("grafana/dashboards/*.json")]
        panels = [panel for board in boards for panel in board["panels"]]
        assert len(panels) > 20
        for panel in panels:
            assert panel["datasource"]["uid"] == source["datasources"][0]["uid"]
            for target in panel["targets"]:
                eventually(lambda target=target: query(target["expr"]))
        for metric in set(re.findall(r"flakeproof_\w+", (folder / "alerts.yml").read_text())):
            eventually(lambda metric=metric: query(metric))
        eventually(lambda: query('ALERTS{alertname="FlakeproofOutage", alertstate="firing"}'))
        assert query('flakeproof_tests{status="broken"} >= 2')
        series = [each["metric"] for each in query('{__name__=~"flakeproof_.+"}')]
        assert {label for each in series for label in each} <= LABELS
        assert not re.search("test_|shop|storefront", json.dumps(series))
    finally:
        process.terminate()
        process.wait(60)
