"""`deploy/start`, on an engine that has no bridge and reaches no registry.

Debian's programs stand in for the official images, and Grafana is left out. All containers share
one network that has only loopback, so the machine's own ports are not used.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from uuid import uuid4

import certifi
import pytest

from flakeproof.stack import SERVICES
from tests.support.components import require
from tests.support.processes import eventually, nats_server_path

ROOT = Path(__file__).parents[2]
BASE = """
COPY ca.crt /ca.crt
ENV PIP_CERT=/ca.crt
"""
STAND_INS = """
RUN useradd --uid 999 --user-group postgres && apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        dnsmasq-base postgresql wget \
    && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin \
    && install -d -o postgres /var/lib/postgresql/data && install -d -o nobody /prometheus
COPY nats-server prometheus /usr/local/bin/
"""
JOINED = """
  {name}:
    network_mode: service:network
    networks: !reset []
    ports: !reset []
"""
REPORT = "<testsuite><testcase name='t'><failure message='kim@example.org'/></testcase></testsuite>"


def run(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


def without_bridge(stand_ins):
    hosts = [f"{name}:127.0.0.1" for name in (*SERVICES, "nats", "postgres")]
    text = f"""services:
  grafana: {{profiles: [never]}}
  network:
    image: {stand_ins}
    command: dnsmasq --keep-in-foreground --no-resolv
    network_mode: none
    dns: 127.0.0.1
    extra_hosts: {json.dumps(hosts)}
"""
    text += "".join(JOINED.format(name=name) for name in (*SERVICES, "admin"))
    for name in ("nats", "postgres", "prometheus"):
        text += JOINED.format(name=name) + f"    image: {stand_ins}\n"
    return text + "    user: nobody\n    entrypoint: [prometheus]\n"


@pytest.fixture
def deployed(docker_image, tmp_path):
    require(subprocess.run(["docker", "compose", "version"]).returncode == 0, "docker compose")
    require(shutil.which("prometheus"), "prometheus")
    network = f"--network={os.environ.get('FLAKEPROOF_TEST_BUILD_NETWORK', 'default')}"
    context, deploy = tmp_path / "context", tmp_path / "clone/deploy"
    context.mkdir()
    for program in (nats_server_path(), shutil.which("prometheus")):
        shutil.copy(program, context)
    shutil.copy(os.environ.get("SSL_CERT_FILE") or certifi.where(), context / "ca.crt")
    for name, steps in {"base": BASE, "stand-ins": STAND_INS}.items():
        (context / "Dockerfile").write_text(f"FROM {docker_image}{steps}")
        run("docker", "build", network, f"--tag=flakeproof-test-deploy:{name}", context)
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (deploy.parent / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, deploy.parent / name)
    if " v2.9." in run(nats_server_path(), "--version"):
        config = deploy / "nats/server.conf"
        config.write_text(config.read_text().replace("sync_interval", "#"))
    (deploy / "compose.override.yaml").write_text(
        without_bridge("flakeproof-test-deploy:stand-ins")
    )
    env = os.environ | {
        "COMPOSE_PROJECT_NAME": f"flakeproof-test-{uuid4().hex[:8]}",
        "FLAKEPROOF_IMAGE": "flakeproof-test-deploy:image",
        "FLAKEPROOF_BUILD_OPTIONS": f"{network} --build-arg BASE=flakeproof-test-deploy:base",
    }

    def compose(*words, **options):
        return run("docker", "compose", *words, cwd=deploy, env=env, **options)

    try:
        assert "https://localhost:8470/sign-in?code=" in run(deploy / "start", env=env)
        yield compose, deploy
    finally:
        print(compose("logs", "--tail", "20"))
        compose("down", "--volumes")


@pytest.mark.slow
def test_an_upload_becomes_a_public_verdict_through_the_containers(deployed):
    compose, deploy = deployed

    def inside(service, script, **options):
        return compose("exec", "-T", service, "sh", "-c", script, **options).strip()

    token = inside("api", "flakeproof token create ci --scope upload --repo shop")
    upload = f"FLAKEPROOF_TOKEN={token} flakeproof upload --repo shop /tmp/junit.xml"
    inside("api", f"cat > /tmp/junit.xml && {upload}", input=REPORT)
    ops = (deploy / "secrets/ops.env").read_text().strip()
    watch = f"{ops} timeout 300 flakeproof watch --replay --json > /tmp/seen &"
    wait = "while [ ! -s /tmp/seen ] && kill -0 $!; do sleep 1; done; kill $!; head -1 /tmp/seen"
    (failure,) = json.loads(inside("api", f"{watch} {wait}"))["failures"]
    assert failure["message"].startswith("<EMAIL_ADDRESS:")

    assert inside("scorer", "id -u; find /var/lib/flakeproof -name '*.db'") == "10001"
    sessions = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
    assert inside("postgres", f'psql -Atc "{sessions} WHERE client_port > 0"') == "t"
    reach = "SELECT nspname FROM pg_namespace WHERE has_schema_privilege('flakeproof_healer', oid,"
    schemas = inside("postgres", f'''psql flakeproof -Atc "{reach} 'CREATE') ORDER BY 1"''')
    assert schemas.split() == ["flakeproof_healer", "flakeproof_spend"]
    inside("classifier", "flakeproof spend")
    inside("healer", "flakeproof spend")
    assert "No dead letters" in compose("run", "--rm", "-T", "admin", "dead-letters", "list")
    assert "ci" in compose("run", "--rm", "-T", "admin", "restored")

    def scraped():
        answer = inside("network", "wget -qO- 'http://127.0.0.1:9090/api/v1/query?query=up==1'")
        return {each["metric"]["service"] for each in json.loads(answer)["data"]["result"]}

    eventually(lambda: scraped() == set(SERVICES), 180)
