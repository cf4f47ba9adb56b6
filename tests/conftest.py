import os
from pathlib import Path

import docker
import pytest
from hypothesis import settings

from tests.support.components import require
from tests.support.processes import up

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

OWN_IMAGES = ("test_java", "test_playwright", "test_docker", "test_faults")
LONG = ("e2e/test_playwright", "/environment/", "/faults/", "/e2e/", "/healer/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests on one worker, and all that share a server or the images they build."""
    for item in items:
        shared = [name for name in ("docker_image", "server", "demo") if name in item.fixturenames]
        is_apart = not shared or item.path.stem in OWN_IMAGES
        item.add_marker(pytest.mark.xdist_group(item.path.stem if is_apart else shared[0]))
    # The longest first, so that the workers end together.
    items.sort(key=lambda item: next((n for n, name in enumerate(LONG) if name in item.nodeid), 9))


def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests wait for servers."""
    return min(4, os.cpu_count() + 1)


@pytest.fixture(scope="session", autouse=True)
def isolated_settings(tmp_path_factory):
    """No test sees the developer's settings, server, API key or CI system."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("FLAKEPROOF_", "ANTHROPIC_")) and "_TEST_" not in name:
                patch.delenv(name)
        for name in (
            "GITHUB_ACTIONS",
            "GITLAB_CI",
            "CIRCLECI",
            "BUILDKITE",
            "TF_BUILD",
            "BUILD_NUMBER",
        ):
            patch.delenv(name, raising=False)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("FLAKEPROOF_CONFIG", os.devnull)
        yield


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("FLAKEPROOF_TEST_DATA")
    if not folder:
        pytest.skip("FLAKEPROOF_TEST_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture(scope="session")
def docker_image():
    """The name of an image with Python, on a running engine."""
    name = os.environ.get("FLAKEPROOF_TEST_IMAGE", "python:3.12-slim")
    try:
        image = docker.from_env().images.get(name)
    except docker.errors.DockerException:
        image = None
    require(image, f"a Docker engine that holds the image {name} (FLAKEPROOF_TEST_IMAGE)")
    return name


@pytest.fixture(scope="session")
def postgres():
    """A real server. `postgres.new_database()` gives the address of an empty database on it."""
    from tests.support.postgres import postgres_server

    with postgres_server() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def on_each_engine(request, tmp_path):
    """Settings with empty databases."""
    from flakeproof_shared.settings import Settings

    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    return Settings(data_dir=tmp_path / "data", database_url=url)


@pytest.fixture(scope="session", autouse=True)
def chosen_engine(request):
    """With FLAKEPROOF_TEST_POSTGRES set, every data folder's databases are on PostgreSQL."""
    if not os.environ.get("FLAKEPROOF_TEST_POSTGRES"):
        yield
        return
    from tests.support.postgres import in_place_of_sqlite

    with in_place_of_sqlite(request.getfixturevalue("postgres")):
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by many tests, each with a repository name of its own."""
    with up(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
