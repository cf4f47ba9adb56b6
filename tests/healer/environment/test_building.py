"""Builds on a real Docker engine, with packages from the real registries."""

import json
import os
import subprocess
import time
from pathlib import Path

import docker
import pytest

from flakeproof_healer.environment.dockerfile import LABEL
from flakeproof_healer.sandbox.docker import DockerSandbox
from tests.healer.projects import run_heal, write
from tests.support.environments import build, build_variables
from tests.support.processes import COMMAND, eventually

SHOP = {
    "setup.py": """
        import os, pathlib
        from setuptools import Extension, setup

        pathlib.Path("src/shop/seen.txt").write_text(f"{os.getuid()} {os.environ} {os.listdir()}")
        setup(
            name="shop",
            packages=["shop"],
            package_dir={"": "src"},
            ext_modules=[Extension("shop.fast", ["src/fast.c"], extra_compile_args=["-O0"])],
            entry_points={"console_scripts": ["shop = shop:main"]},
        )
        """,
    # Its own prototypes: the test image has no Python headers. ctypes loads it.
    "src/fast.c": "int answer(void) { return 1; }\n",
    "src/shop/__init__.py": """
        import ctypes, pathlib
        import six

        SETTINGS = {"currency": "EUR"}

        def answer():
            return ctypes.CDLL(str(next(pathlib.Path(__file__).parent.glob("fast*.so")))).answer()

        def main():
            print(__file__)
        """,
    "src/old.py": "",
    ".env": "TOKEN=hunter2\n",
    "tests/test_shop.py": """
        import os, pathlib, socket
        import shop

        def test_victim():
            assert shop.answer() == 1

        def test_the_build_saw_no_secret_and_the_tests_see_no_network():
            seen = pathlib.Path(shop.__file__).with_name("seen.txt").read_text()
            assert seen.startswith("65534 ") and "hunter2" not in seen and ".env'" not in seen
            assert len(open("/proc/net/route").readlines()) <= 1

        def test_broken():
            assert False
        """,
}
NEXT_COMMIT = {
    "src/fast.c": "int answer(void) { return 2; }\n",
    "tests/test_shop.py": """
        import importlib.util, os, subprocess
        import shop

        def test_victim():
            assert shop.answer() == 2 and not importlib.util.find_spec("old")
            assert subprocess.check_output(["shop"], text=True).startswith(os.getcwd())
            assert shop.SETTINGS["currency"] == "EUR"

        def test_polluter():
            shop.SETTINGS["currency"] = "USD"
        """,
}


def made(recipe, test="@echo PASS: one"):
    """The cheapest project: the test image has its whole toolchain."""
    return {"Makefile": f"all:\n\t{recipe}\ncheck:\n\t{test}\n".encode(), "a.c": ""}


def flakeproof_env(base, data_dir, *words, **options):
    command = [*COMMAND, "env", *map(str, words), "--data-dir", data_dir, "--json"]
    variables = os.environ | build_variables(base)
    return subprocess.Popen(command, env=variables, text=True, stdout=subprocess.PIPE, **options)


def leftovers(result):
    api, key = docker.from_env().api, Path(result.logs).name.split("_")[1].split("-")[0]
    label = {"label": f"{LABEL}={key}"}
    return api.containers(all=True, filters=label) + api.images(filters=label)


def test_a_project_is_repaired_cached_updated_healed_and_pruned(
    tmp_path, docker_image, monkeypatch
):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2")
    shop, settings = write(tmp_path / "shop", SHOP), {"data_dir": tmp_path / "data"}
    first = build(shop, docker_image, settings)
    assert (first.built, first.passed, first.failed) == (True, 2, 1), first.reason
    assert first.repairs == ["install six"]
    assert "No module named 'six'" in Path(first.logs, "attempt-1/tests.log").read_text()
    assert Path(first.dockerfile).read_text().startswith(f"FROM {first.base_image}\n")
    assert "sha256:" in first.base_image

    again = build(shop, docker_image, settings)
    assert (again.cached, again.attempts, again.image, again.tests) == (True, 0, first.image, 3)

    (write(shop, NEXT_COMMIT) / "src/old.py").unlink()
    second = build(shop, docker_image, settings)
    assert (second.cached, second.passed, second.failed) == (True, 2, 0), second.reason
    assert "six" not in Path(second.logs, "attempt-1/Dockerfile").read_text()
    repair = run_heal(shop, sandbox=DockerSandbox(second.image))
    assert (repair.outcome, repair.cause) == ("fixed", "polluted"), repair.reason

    # Even the image of an older commit lends the sandbox none of its sources.
    older = {name: text.replace("== 2", "== 1") for name, text in NEXT_COMMIT.items()}
    repair = run_heal(write(shop, older), sandbox=DockerSandbox(first.image), goal="diagnose")
    assert repair.cause == "polluted", repair.reason

    for record in (tmp_path / "data/environments").glob("*/flakeproof-env*"):
        os.utime(record, (time.time() - 15 * 86_400,) * 2)
    pruned = flakeproof_env(docker_image, tmp_path / "data", "prune").communicate()[0]
    assert {first.image, second.image} < set(json.loads(pruned)["removed"])
    assert not leftovers(first) and not Path(first.logs).exists()


@pytest.mark.slow
def test_a_batch_builds_each_commit_and_says_where_each_stopped(tmp_path, docker_image):
    package = {"scripts": {"test": "tape t.js"}, "devDependencies": {"tape": "2.0.0"}}
    script = 'require("tape")("sum", (t) => { t.equal(1 + 1, 2); t.end(); });'
    node = write(tmp_path / "node", {"package.json": json.dumps(package), "t.js": script})
    write(node, {".npmrc": "fund=false"})
    git = "git -c user.name=test -c user.email=test@flakeproof.invalid"
    history = f"git init -q && git add . && {git} commit -qm a && git tag v1 && git rm -q t.js"
    subprocess.run(f"{history} && {git} commit -qm b", shell=True, cwd=node, check=True)
    write(tmp_path / "c b", made("@echo mail buyer7@corp.internal; false"))
    write(tmp_path / "silent", made("@true", "@echo FAIL: one; echo FAIL: two; echo PASS: three"))
    batch = f"# Ours\r\nfile://{node} v1\r\n\r\n'c b'\r\nsilent\r\nnode v2\r\n"
    write(tmp_path, {"batch.txt": batch.encode("utf-8-sig")})
    words = ["build", "--batch", "batch.txt", "--keep"]
    command = flakeproof_env(docker_image, tmp_path / "data", *words, cwd=tmp_path)
    built, broken, failing, absent = map(json.loads, command.communicate()[0].splitlines())
    assert command.returncode == 1
    assert (built["built"], built["tests"], built["ecosystem"]) == (True, 1, "javascript")
    assert Path(built["logs"], "context/project/t.js").read_text() == script
    assert Path(built["logs"], "context/project/.npmrc").exists()
    assert (broken["built"], broken["image"], broken["step"]) == (False, None, "RUN make -j2")
    assert "mail <EMAIL" in broken["reason"]
    assert (failing["built"], failing["step"], failing["tests"]) == (False, "the tests", 3)
    assert "no such commit" in absent["reason"]


@pytest.mark.parametrize(
    ("files", "limit", "reason"),
    [
        (made("head -c 60M /dev/zero > big; sleep 600"), {"build_disk_megabytes": 50}, "of disk"),
        (made("@python3 -c 'b\"a\" * 10**9'"), {"build_memory_megabytes": 64}, "Killed"),
        (made("@true", "@sleep 600"), {"build_test_seconds": 1}, "did not end in 1 s"),
    ],
)
def test_a_limit_stops_the_build(tmp_path, docker_image, files, limit, reason):
    if "build_disk_megabytes" in limit:  # It counts the whole image.
        empty = build(write(tmp_path / "empty", made("@true")), docker_image).image
        size = docker.from_env().images.get(empty).attrs["Size"] >> 20
        limit = {name: size + more for name, more in limit.items()}
    result = build(write(tmp_path / "project", files), docker_image, limit)
    assert not result.built and reason in result.reason


def test_a_signal_ends_the_build_and_its_container(tmp_path, docker_image):
    def running():
        listed = docker.from_env().api.containers(filters={"label": LABEL})
        return [each for each in listed if str(tmp_path) in each["Command"]]

    own = f'[environment]\ninstall = ["sleep 600 # {tmp_path}"]'
    write(tmp_path / "project", made("@true") | {"flakeproof.toml": own})
    with flakeproof_env(docker_image, tmp_path / "data", "build", tmp_path / "project") as command:
        eventually(running, 600)
        command.terminate()
    assert command.returncode == 143
    assert eventually(lambda: not running())
