"""Builds images and runs commands in them, within the limits on time, memory and disk."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, TypeVar

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types import LogConfig
from requests import RequestException, Response
from urllib3.exceptions import HTTPError

from flakeproof_healer.budget import Budget
from flakeproof_healer.environment.build_output import MOST_OUTPUT, Built, read_build
from flakeproof_healer.environment.dockerfile import LABEL, USER, Dockerfile
from flakeproof_healer.environment.recipe import REPORTS
from flakeproof_healer.sandbox import SandboxError
from flakeproof_shared.reports.report import without_colour
from flakeproof_shared.settings.building import BuildSettings

T = TypeVar("T")

_MOST_REPORT_BYTES = 512 << 20
_OURS = "flakeproof.attempt"
"""Tells our containers from those that a person has started from the same image."""
_PIDS = 4096
_DISK_CHECK_SECONDS = 3
_VERSIONS = """
for name in apt-get python3 javac mvn node npm go cargo chromium; do
  command -v $name >/dev/null || continue
  case $name in
    go) version=$(go version);; javac) version=$(javac -version 2>&1);;
    python3|node|cargo) version=$($name --version);; *) version=0.0;;
  esac
  echo $name $version
done"""


@dataclass(frozen=True)
class Ran:
    exit_code: int
    output: str
    is_cut_short: bool


class OverLimit(Exception):
    """Its text says which."""


class Engine:
    def __init__(
        self, client: docker.DockerClient, settings: BuildSettings, budget: Budget
    ) -> None:
        self._api, self._images = client.api, client.images
        self._settings, self._budget = settings, budget
        self._memory = settings.build_memory_megabytes << 20

    def seconds_left(self) -> float:
        self._budget.check()
        return self._budget.left

    def pinned(self, name: str) -> str:
        """The base image by its digest. One that never came from a registry has only an id."""
        if not self.image_id(name):
            try:
                self._budget.wait_for(lambda: self._api.pull(name))
            except APIError as error:
                advice = f"{name} could not be pulled; name another base with --base-image."
                raise SandboxError(f"{advice}\n{error.explanation}") from None
        image = self._images.get(name).attrs
        return str([*(image.get("RepoDigests") or []), image["Id"]][0])

    def image_id(self, name: str) -> str | None:
        try:
            return str(self._images.get(name).id)
        except ImageNotFound:
            return None

    def programs_in(self, image: str) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\S+) \D*(\d+\.\d+)", self.run(image, _VERSIONS, 120).output))

    def build(
        self, dockerfile: Dockerfile, on_step: Callable[[str], None], is_fresh: bool
    ) -> Built:
        responses: list[Response] = []
        containers: list[str] = []
        proxy = self._settings.build_proxy
        proxies = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY") if proxy else ()
        with tempfile.TemporaryFile() as context, closing(_connect(None).api) as api:
            dockerfile.write_context(context)
            context.seek(0)
            api.hooks["response"].append(lambda response, **_: responses.append(response))

            def follow() -> Built:
                events = api.build(
                    fileobj=context,
                    custom_context=True,
                    nocache=is_fresh,
                    rm=True,
                    forcerm=True,
                    decode=True,
                    network_mode=self._settings.build_network,
                    container_limits={"memory": self._memory, "memswap": self._memory},
                    buildargs=dict.fromkeys(proxies, proxy),
                    # Otherwise the SDK passes on the proxies, and passwords, of its config.json.
                    use_config_proxy=False,
                )
                return read_build(events, on_step, containers)

            def hang_up() -> None:
                # The engine ends a build whose client has gone.
                for response in responses:
                    with suppress(OSError, ValueError, RuntimeError):
                        response.raw.shutdown()

            try:
                built = self._watch(follow, hang_up, containers)
            finally:
                for response in responses:
                    response.close()
        self._check_size(self._images.get(built.image).attrs["Size"] if built.image else 0)
        return built

    def run(self, image: str, command: str, seconds: int, reports: IO[bytes] | None = None) -> Ran:
        """With no network, in a container that is thrown away. `reports` gets a tar archive."""
        limits = self._api.create_host_config(
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=self._memory,
            memswap_limit=self._memory,
            pids_limit=_PIDS,
            shm_size="512m",
            log_config=LogConfig(type="json-file", config={"max-size": "32m"}),
        )
        # By their paths, as a build can put programs of its own first on PATH.
        timeout = f"/usr/bin/timeout --signal=INT --kill-after=15 {seconds}"
        # Interrupted, most test runners still write their report.
        limited = f'{timeout} /bin/sh -c "$0" 2>&1; exit $?'
        container = self._api.create_container(
            image,
            entrypoint=["/bin/sh", "-c"],
            command=[limited, command],
            user=USER,
            healthcheck={"test": ["NONE"]},
            labels=[_OURS],
            use_config_proxy=False,
            host_config=limits,
        )["Id"]
        try:
            began = time.monotonic()
            self._api.start(container)
            ending = self._watch(
                lambda: self._api.wait(container, timeout=None),
                lambda: self._remove_container(container),
                [container],
            )
            is_cut_short = time.monotonic() - began >= seconds and ending["StatusCode"] in (
                124,
                137,
            )
            output = self._api.logs(container)[-MOST_OUTPUT:].decode(errors="replace")
            if reports:
                self._fetch_reports(container, reports)
            return Ran(ending["StatusCode"], without_colour(output), is_cut_short)
        finally:
            self._remove_container(container)

    def tag(self, image: str, name: str) -> None:
        repository, tag = name.split(":")
        self._api.tag(image, repository, tag)

    def remove(self, image: str) -> bool:
        """Whether it is gone. One that is in use stays."""
        try:
            self._api.remove_image(image)
        except APIError as error:
            return isinstance(error, NotFound)
        return True

    def tidy(self, key: str) -> None:
        """Remove what failed attempts, and a builder that was killed, left of this environment."""
        label = {"label": f"{LABEL}={key}"}
        ours = {"label": [label["label"], _OURS], "status": ["exited", "created"]}
        for container in self._api.containers(all=True, filters=ours):
            self._remove_container(container["Id"])
        for image in self._api.images(quiet=True, filters={**label, "dangling": True}):
            self.remove(str(image))

    def _fetch_reports(self, container: str, file: IO[bytes]) -> None:
        with suppress(NotFound):
            for chunk in self._api.get_archive(container, REPORTS)[0]:
                if file.write(chunk) and file.tell() > _MOST_REPORT_BYTES:
                    raise OverLimit(f"the reports are larger than {_MOST_REPORT_BYTES >> 20} MiB")
        file.seek(0)

    def _watch(self, work: Callable[[], T], end: Callable[[], None], containers: list[str]) -> T:
        pool = ThreadPoolExecutor(1)
        future, due = pool.submit(work), time.monotonic() + _DISK_CHECK_SECONDS
        try:
            while not wait([future], timeout=0.1).done:
                self._budget.check()
                if containers and (began := time.monotonic()) > due:
                    sizes = []
                    with suppress(APIError):  # It may end while it is measured.
                        sizes = self._api.containers(size=True, filters={"id": containers[:]})
                    for each in sizes:
                        self._check_size(each.get("SizeRootFs", 0))
                    # The engine walks every new file to answer, which must not slow the build.
                    due = began + max(_DISK_CHECK_SECONDS, 10 * (time.monotonic() - began))
            return future.result()
        finally:
            while not future.done():
                end()
                wait([future], timeout=0.5)
            pool.shutdown()

    def _check_size(self, size: int) -> None:
        if size > (most := self._settings.build_disk_megabytes) << 20:
            raise OverLimit(f"it filled more than {most} MiB of disk")

    def _remove_container(self, container: str) -> None:
        with suppress(DockerException, OSError):
            self._api.remove_container(container, force=True, v=True)


def _connect(timeout: int | None) -> docker.DockerClient:
    try:
        client = docker.from_env(timeout=30)
    except (DockerException, OSError):
        raise SandboxError("No Docker engine answers.") from None
    client.api.timeout = timeout  # type: ignore[assignment]
    return client


@contextmanager
def open_engine(settings: BuildSettings, budget: Budget) -> Iterator[Engine]:
    with closing(_connect(300)) as client:
        try:
            yield Engine(client, settings, budget)
        except DockerException as error:
            detail = getattr(error, "explanation", None) or error
            raise SandboxError(f"Docker refused a request:\n{detail}") from None
        except (RequestException, HTTPError):
            raise SandboxError("The Docker engine stopped answering.") from None
