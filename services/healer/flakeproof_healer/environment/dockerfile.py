"""A recipe as a Dockerfile, with the files that it copies."""

import io
import json
import posixpath
import shlex
import tarfile
import time
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import IO

from flakeproof_healer.environment.access import Access
from flakeproof_healer.environment.project import Project
from flakeproof_healer.environment.recipe import FILES, HOME, PROJECT, REPORTS, TOOLCHAIN, Recipe

USER = "65534:65534"
LABEL = "flakeproof.environment"
_TOOLS = "/opt/tools"
_LONG_AGO = 1_000_000_000
_PROGRAMS = {
    "apt-install": """\
#!/bin/sh -e
dpkg-query --show --showformat '${db:Status-Status} ' "$@" 2>&1 | grep -qxE '(installed )+' && exit
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
apt-get clean
rm -rf /var/lib/apt/lists/*
""",
    "conda-install": f"""\
#!{_TOOLS}/bin/python
import asyncio, os, shutil, sys, tempfile
os.environ["RATTLER_CACHE_DIR"] = os.environ["XDG_CACHE_HOME"] = cache = tempfile.mkdtemp()
import rattler

async def install():
    channel = os.environ.get("CONDA_FORGE", "conda-forge")
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve([channel], sys.argv[1:], virtual_packages=machine)
    await rattler.install(packages, "{TOOLCHAIN}", show_progress=False)

asyncio.run(install())
shutil.rmtree(cache)
os._exit(0)  # Its threads can crash an interpreter that is shutting down.
""",
}


@dataclass
class Dockerfile:
    lines: list[str]
    files: dict[str, bytes] = field(default_factory=dict)
    project: Project | None = None
    unchanged: frozenset[str] | None = None
    """The project's files that build tools should take for old. By default, all."""

    def __str__(self) -> str:
        return "\n".join([*self.lines, ""])

    def write_context(self, file: IO[bytes]) -> None:
        with tarfile.open(fileobj=file, mode="w") as tar:
            for name, content in {"Dockerfile": str(self).encode(), **self.files}.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), 0o755 if content[:2] == b"#!" else 0o644
                tar.addfile(member, io.BytesIO(content))
            for original in self.project.files.members if self.project else ():
                assert self.project
                member = copy(original)
                member.name, member.pax_headers = posixpath.normpath(f"project/{member.name}"), {}
                member.mode = 0o755 if member.mode & 0o100 else 0o644
                is_old = self.unchanged is None or original.name in self.unchanged
                member.mtime = _LONG_AGO if is_old else int(time.time())
                tar.addfile(member, io.BytesIO(self.project.files.read(original.name) or b""))


def toolchain(base: str, access: Access, recipe: Recipe, system: Iterable[str]) -> Dockerfile:
    """The first part of `whole`. It holds nothing of the project, so images share it."""
    programs = {f"/usr/local/bin/{name}": text.encode() for name, text in _PROGRAMS.items()}
    variables = {
        **{"HOME": HOME, "LANG": "C.UTF-8", "FLAKEPROOF_PROJECT": PROJECT},
        **{"UV_NO_CACHE": "1", "UV_PYTHON_DOWNLOADS": "never"},
        **access.variables,
    }
    tools = [
        *access.commands,
        "apt-install ca-certificates git python3 python3-venv",
        f"/usr/bin/python3 -m venv {_TOOLS}",
        f"{_TOOLS}/bin/pip install -q --no-cache-dir 'uv==0.14.*' 'py-rattler==0.30.*'",
        f"ln -sf {_TOOLS}/bin/uv /usr/local/bin/uv",
        f"sed -i '/^nobody:/s#/nonexistent#{HOME}#' /etc/passwd",
        f"mkdir -p {HOME} {PROJECT}",
        f"chown -R {USER} {HOME} {PROJECT}",
    ]
    lines = [f"FROM {base}", "USER 0", "COPY setup /", _env(variables, f"{TOOLCHAIN}/bin")]
    lines.append("RUN " + " \\\n && ".join(tools))
    lines += _apt_install(recipe.system)
    if recipe.toolchain:
        lines.append(f"RUN conda-install {shlex.join(recipe.toolchain)}")
    if any(name.startswith("openjdk") for name in recipe.toolchain):
        # Only the newer packages keep the JDK in a folder of its own.
        lines.append("RUN ln -s $(dirname $(dirname $(realpath $(which javac)))) /opt/jdk")
        lines.append("ENV JAVA_HOME=/opt/jdk")
    own = dict(recipe.variables)
    path = own.pop("PATH", "")
    lines += [*_apt_install(system), *([_env(own, path)] if own or path else [])]
    lines += [f"USER {USER}", f"WORKDIR {PROJECT}", "ENTRYPOINT []", *map(run, recipe.common)]
    return Dockerfile(lines, {f"setup{path}": v for path, v in (programs | access.files).items()})


def whole(start: Dockerfile, key: str, recipe: Recipe, project: Project) -> Dockerfile:
    lines = [
        *start.lines,
        "",
        f"LABEL {LABEL}={key}",
        *_copy(),
        *([f"WORKDIR {_quoted(project.folder)}"] if project.folder else []),
        *map(run, recipe.install),
        f"CMD {json.dumps(['sh', '-c', test_command(recipe)])}",
    ]
    return Dockerfile(lines, start.files | _files(recipe, project), project)


def update(image: str, recipe: Recipe, project: Project, before: Mapping[str, str]) -> Dockerfile:
    """Brings the image of another commit, whose files had these digests, to this one."""
    # All that the other commit's build made goes, but for the dependencies.
    clear = f"find {PROJECT} -name node_modules -prune -o ! -type d -print0 | xargs -0 rm -f"
    clear += f" && find {PROJECT} -mindepth 1 -type d -empty -delete"
    lines = [f"FROM {image}", run(clear), *_copy(), *map(run, recipe.refresh)]
    same = frozenset(name for name, now in project.digests.items() if before.get(name) == now)
    return Dockerfile(lines, _files(recipe, project), project, same)


def test_command(recipe: Recipe) -> str:
    return f"rm -rf {REPORTS}; mkdir {REPORTS}; {recipe.test}"


def _apt_install(packages: Iterable[str]) -> list[str]:
    return [f"RUN apt-install {shlex.join(sorted(packages))}"] if packages else []


def run(command: str) -> str:
    """What a Dockerfile would read as more than one command's text goes in as JSON."""
    is_plain = command.isprintable() and command[:1].isalnum() and command.rstrip()[-1] != "\\"
    if is_plain and "<<" not in command:
        return f"RUN {command}"
    return f"RUN {json.dumps(['sh', '-c', command])}"


def _copy() -> list[str]:
    return [f"COPY notes {FILES}", f"COPY --chown={USER} project {PROJECT}"]


def _files(recipe: Recipe, project: Project) -> dict[str, bytes]:
    """With the list of sources, by which a sandbox tells what the build generated."""
    files = {**recipe.files, "sources.json": json.dumps(list(project.digests), indent=0)}
    return {f"notes/{name}": text.encode(errors="replace") for name, text in files.items()}


def _env(variables: Mapping[str, str], path: str) -> str:
    pairs = [f"{name}={_quoted(value)}" for name, value in variables.items()]
    pairs += [f'PATH={_quoted(path)[:-1]}:$PATH"'] if path else []
    return "ENV " + " \\\n    ".join(pairs)


def _quoted(text: str) -> str:
    escaped = "".join(f"\\{each}" if each in '\\"$' else each for each in text)
    return f'"{"".join(filter(str.isprintable, escaped))}"'
