"""What the errors of uv, Python and pytest call for."""

import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from flakeproof_healer.environment.project import Project
from flakeproof_healer.environment.recipe import Choices, Repair

_PACKAGE_OF_MODULE = {
    **{"yaml": "pyyaml", "PIL": "pillow", "cv2": "opencv-python-headless", "attr": "attrs"},
    **{"sklearn": "scikit-learn", "skimage": "scikit-image", "bs4": "beautifulsoup4"},
    **{"dateutil": "python-dateutil", "dotenv": "python-dotenv", "jwt": "pyjwt"},
    **{"Crypto": "pycryptodome", "Cryptodome": "pycryptodomex", "OpenSSL": "pyopenssl"},
    **{"serial": "pyserial", "usb": "pyusb", "zmq": "pyzmq", "git": "gitpython", "vcr": "vcrpy"},
    **{"psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient", "bson": "pymongo"},
    **{"magic": "python-magic", "docx": "python-docx", "jose": "python-jose", "dns": "dnspython"},
    **{"slugify": "python-slugify", "factory": "factory-boy", "past": "future", "grpc": "grpcio"},
    **{"rest_framework": "djangorestframework", "google": "protobuf", "ruamel": "ruamel.yaml"},
    **{"websocket": "websocket-client", "socks": "pysocks", "nacl": "pynacl", "Bio": "biopython"},
    **{"hamcrest": "pyhamcrest", "mpl_toolkits": "matplotlib", "multipart": "python-multipart"},
    **{"pkg_resources": "setuptools<80", "setuptools": "setuptools<80", "xdist": "pytest-xdist"},
}
# By a command-line option, a setting or a fixture that pytest says it does not know.
_PLUGINS = {
    r"--(no-)?cov": "pytest-cov",
    r"-n\b|--numprocesses|--dist": "pytest-xdist",
    r"--timeout|timeout$": "pytest-timeout",
    r"--reruns": "pytest-rerunfailures",
    r"--benchmark|benchmark$": "pytest-benchmark",
    r"--asyncio|asyncio_mode|event_loop$": "pytest-asyncio",
    r"--ds\b|--reuse-db|DJANGO_SETTINGS_MODULE|(db|rf|settings)$": "pytest-django",
    r"mocker$": "pytest-mock",
    r"requests_mock$": "requests-mock",
    r"httpbin$": "pytest-httpbin",
    r"httpserver$": "pytest-httpserver",
    r"httpx_mock$": "pytest-httpx",
    r"freezer$": "pytest-freezegun",
    r"fs$": "pyfakefs",
    r"subtests$": "pytest-subtests",
    r"aiohttp_(client|server)$": "pytest-aiohttp",
    r"(shared_)?datadir$": "pytest-datadir",
}
# The last Python 3 before the change that each error betrays.
_TOO_NEW = {
    r"'collections' has no attribute '[A-Z]|name '[A-Z]\w+' from 'collections'": 9,
    r"has no attribute '(getargspec|coroutine)'|name '(getargspec|formatargspec)'": 10,
    r"No module named '(imp|distutils|asyncore|asynchat|smtpd)'|'(ImpImporter|assertEquals)'": 11,
    r"No module named '(cgi|cgitb|crypt|imghdr|pipes|telnetlib|audioop|lib2to3|nntplib)'": 12,
    r"has no attribute '(isAlive|getchildren|encodestring)'|name 'gcd' from 'fractions'": 8,
}
_TOO_OLD = {
    r"'type' object is not subscriptable|No module named '(zoneinfo|graphlib)'": 9,
    r"unsupported operand type\(s\) for \|: '(type|_Generic)|match \S+:\n.*\n.*SyntaxError": 10,
    r"No module named 'tomllib'|name '(Self|StrEnum|UTC)' from '(typing|enum|datetime)'": 11,
    r"name '(override|batched)' from '(typing|itertools)'": 12,
}
_SWITCHES = {
    r"no tests ran|collected 0 items\s*\n": ("any-names", "look for tests under other file names"),
    r"import file mismatch": ("same-names", "allow test files of the same name"),
    r"unrecognized arguments": ("no-options", "ignore the project's pytest options"),
    r"errors? during collection": ("keep-going", "run the test files that can be loaded"),
}
_NAME = r"[A-Za-z0-9][\w.-]{0,80}"
BROKEN = re.compile(rf"Failed to [a-z ]+ `({_NAME})(?:==| @ (?!file:))")
"""A dependency, as opposed to the project itself."""


def better_python(minor: int, output: str) -> int | None:
    needed = [least for sign, least in _TOO_OLD.items() if re.search(sign, output)]
    needed += map(int, re.findall(r"(?:does not satisfy|requires) Python ?>= ?3\.(\d\d?)", output))
    if max(needed, default=0) > minor:
        return max(needed)
    last = min((most for sign, most in _TOO_NEW.items() if re.search(sign, output)), default=minor)
    return last if last < minor else None


def repairs(project: Project, choices: Choices, output: str) -> Iterator[Repair]:
    if "is missing an upload date" in output:
        yield "take today's dependencies, as the index has no dates", replace(choices, as_of=None)
    # The resolver names one bad pin at a time, and there may be dozens.
    if len(choices.loosened) > 1 and re.search(
        r"No solution found|Failed to [a-z ]+ `\S+==", output
    ):
        yield "let the commit's date choose every version", choices.plus("switches", "unpinned")
    if "No solution found" in output:
        yield from _resolve(choices, " ".join(output.rpartition("No solution found")[2].split()))
    elif broken := BROKEN.search(output):
        name = canonicalize_name(broken[1])
        yield f"allow any version of {name}", choices.plus("loosened", name)
        yield f"allow a newer {name}", choices.plus("switches", f"newer:{name}")
        yield f"do without {name}", choices.plus("dropped", name)
    elif "The build backend returned an error" in output or "Failed to build" in output:
        if needed := _packages(_missing_modules(project, output)[0]):
            shared = choices.plus("switches", "shared-build").plus("packages", *needed)
            yield f"install {', '.join(needed)} before the project", shared
        yield "do not install the project itself", choices.plus("switches", "uninstalled")
    else:
        yield from _run(project, choices, output)


def _resolve(choices: Choices, explanation: str) -> Iterator[Repair]:
    if absent := re.search(rf"({_NAME}) was not found in the package registry", explanation):
        yield f"do without {absent[1]}", choices.plus("dropped", absent[1])
    for name in re.findall(rf"`({_NAME})` was filtered by `exclude-newer`", explanation):
        yield f"allow a newer {name}", choices.plus("switches", f"newer:{name}")
    limited = re.findall(rf"\b({_NAME})(?:\[\S*\]|\{{.*?\}})?[=<>~!]=?\d", explanation)
    names = sorted(set(limited) - {"Python", "python"})
    if names:
        yield f"allow any version of {', '.join(names)}", choices.plus("loosened", *names)
    yield "take today's dependencies", replace(choices, as_of=None)
    for name in [*re.findall(rf"no versions of ({_NAME})", explanation), *names][:1]:
        yield f"do without {name}", choices.plus("dropped", name)


def _run(project: Project, choices: Choices, output: str) -> Iterator[Repair]:
    modules, folders = _missing_modules(project, output)
    unknown = re.findall(r"fixture '(\w+)' not found|Unknown config option: (\w+)", output)
    words = [word for pair in unknown for word in pair if word]
    words += " ".join(re.findall(r"unrecognized arguments: (.*)", output)).split()
    plugins = [name for sign, name in _PLUGINS.items() if any(re.match(sign, w) for w in words)]
    if re.search(r"async def functions? (are not natively|and no async)|mark\.asyncio - ", output):
        plugins.append("pytest-asyncio")
    if "settings are not configured" in output or "Apps aren't loaded yet" in output:
        plugins.append("pytest-django")
    if new := [name for name in [*_packages(modules), *plugins] if name not in choices.packages]:
        yield f"install {', '.join(new)}", choices.plus("packages", *new)
    if folders:
        on_path = choices.plus("switches", *(f"path:{folder}" for folder in folders))
        yield f"import from {', '.join(folder or '.' for folder in folders)}", on_path
    for sign, (switch, words_for_it) in _SWITCHES.items():
        if re.search(sign, output):
            yield words_for_it, choices.plus("switches", switch)


def _missing_modules(project: Project, output: str) -> tuple[list[str], list[str]]:
    """Those of other packages, and the folders that hold the project's own."""
    foreign, folders = [], []
    missing = re.findall(r"Error: No module named '?([A-Za-z]\w{0,80})(\.?)", output)
    for module, is_dotted in sorted(set(missing))[:30]:
        if module in sys.stdlib_module_names:
            continue
        own = project.find(rf"(^|/){module}(\.py|/[^/]+\.py)$")
        places = {re.sub(rf"(^|/){module}(\.py|/[^/]+)$", "", path) for path in own}
        # A module inside a package, such as shop/redis.py, is not what `import redis` means.
        roots = [p for p in places if not project.has(posixpath.join(p, "__init__.py"))]
        roots = roots or [p for p in places if re.search(r"(^|/)tests?$|^$", p)]
        if roots and not (is_dotted and module in _PACKAGE_OF_MODULE):
            folders.append(min(roots, key=lambda path: (len(path), path)))
        else:
            foreign.append(module)
    return foreign, sorted({folder for folder in folders if folder.isprintable()})


def _packages(modules: list[str]) -> list[str]:
    return sorted({_PACKAGE_OF_MODULE.get(name) or canonicalize_name(name) for name in modules})
