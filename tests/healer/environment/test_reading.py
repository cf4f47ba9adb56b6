"""What is made of a repository's files, and of errors. None of it needs Docker."""

import json
import os
import shlex
import subprocess
import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flakeproof_healer.budget import Budget
from flakeproof_healer.environment import dockerfile, system
from flakeproof_healer.environment.access import Access, access_from
from flakeproof_healer.environment.attempt import Bench
from flakeproof_healer.environment.ecosystems import choose
from flakeproof_healer.environment.ecosystems.javascript_tests import test_command as command_for
from flakeproof_healer.environment.hints import read_hints
from flakeproof_healer.environment.project import open_project
from flakeproof_healer.environment.recipe import Choices
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings import load_settings
from tests.healer.projects import write

TEST = {"tests/test_it.py": "def test_it(): pass"}
WORKFLOW = """
    jobs:
      test:
        strategy: {matrix: {python-version: [3.9, 3.10]}}
        steps:
          - run: |
              sudo apt-get install -y libpq-dev=15.1 \\
                 gcc-12 ${{ matrix.more }} && echo done
              pip install -r ci/more.txt '.[fast]' pytest-mock
              pytest
      publish:
        steps:
          - run: sudo apt-get install -y rpm
    """


@pytest.fixture
def read(tmp_path_factory):
    with ExitStack() as stack:

        def ecosystem(files, year=2024, installed=(), test="", folder=None):
            folder = write(folder or tmp_path_factory.mktemp("project"), files)
            moment = datetime(year, 6, 1, tzinfo=UTC).timestamp()
            for name in files:
                os.utime(folder / name, (moment, moment))
            project = stack.enter_context(open_project(folder, Budget(600, threading.Event())))
            return choose(project, read_hints(project), dict(installed), test)

        yield ecosystem


def recipe_of(ecosystem):
    return ecosystem.recipe(ecosystem.first())


@pytest.mark.parametrize(
    ("files", "year", "version"),
    [
        ({}, 2024, "3.11"),
        ({}, 2017, "3.8"),
        ({".python-version": "3.10.4\n"}, 2026, "3.10"),
        ({".python-version": "2.7.18\n"}, 2017, "3.8"),
        ({".tool-versions": "nodejs 20.1.0\npython 3.9.2\n"}, 2026, "3.9"),
        ({"Dockerfile": "FROM python:3.9-slim\n"}, 2026, "3.9"),
        ({".devcontainer.json": '// note\n{"image": "dev/python:1-3.12-bookworm"}'}, 2026, "3.12"),
        ({".github/workflows/ci.yml": WORKFLOW}, 2026, "3.10"),
        ({".travis.yml": "python:\n  - 3.9\n  - pypy3\n"}, 2026, "3.9"),
        ({"tox.ini": "[tox]\nenvlist = py38, py310\n"}, 2026, "3.10"),
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.12"'}, 2024, "3.12"),
        ({"setup.py": 'setup(python_requires="<3.10")'}, 2026, "3.9"),
        (
            {"flakeproof.toml": '[environment]\nversion = "3.9"', ".python-version": "3.12"},
            2026,
            "3.9",
        ),
    ],
)
def test_the_python_is_the_one_that_the_project_names_or_of_its_day(read, files, year, version):
    assert read(TEST | files, year).first().version == version


def test_dependencies_are_of_the_commits_date_unless_its_python_is_newer(read):
    assert read(TEST, 2024).first().as_of == date(2024, 6, 2)
    assert read(TEST, 2017).first().as_of == date(2020, 1, 16)


def test_a_toolchain_that_the_base_image_has_is_not_installed_again(read):
    assert recipe_of(read(TEST, 2026, {"python3": "3.11"})).toolchain == []
    assert recipe_of(read(TEST, 2020, {"python3": "3.11"})).toolchain == ["python=3.8"]


def test_every_list_of_test_dependencies_is_read(read):
    python = read(
        TEST
        | {
            ".github/workflows/ci.yml": WORKFLOW,
            "ci/more.txt": "from-ci\n-r ../requirements-dev.txt",
            "requirements-dev.txt": "\ufeffa==1 \\\r\n --hash=sha256:0\r\nflake8\r\n"
            "-e .[b]  # x\r\n-r ci/more.txt",
            "requirements-docs.txt": "only-for-docs",
            "tox.ini": "[testenv]\ndeps =\n  from-tox\n  py27: old\n",
            "setup.py": "NEEDS = ['from-setup']\nsetup(tests_require=NEEDS)",
            "pyproject.toml": """
                [project]
                name = "Shop"
                optional-dependencies = {test = ["shop[c]"], b = ["b"], c = ["c"], fast = ["f"]}
                [dependency-groups]
                dev = [{include-group = "base"}]
                base = ["from-group"]
                [tool.poetry.group.test.dependencies]
                from-poetry = "^1"
                [tool.pdm.dev-dependencies]
                testing = ["from-pdm"]
                """,
            "poetry.lock": '[[package]]\nname = "c"\nversion = "2.1"\n',
        }
    )
    files = recipe_of(python).files
    assert set(files["requirements.txt"].split()) == {
        *("a==1", "b", "c", "f", "pytest-mock"),
        *(f"from-{each}" for each in ("ci", "tox", "setup", "group", "poetry", "pdm")),
    }
    assert files["constraints.txt"] == "c==2.1\n"
    assert python.hints.system == ("libpq-dev",)


@pytest.mark.parametrize(
    ("files", "test", "chosen"),
    [
        ({"Cargo.toml": "", "src/lib.rs": "", "scripts/test_x.py": ""}, "", ("rust", "")),
        ({"go.mod": "", "a_test.go": "", "Makefile": ""}, "", ("go", "")),
        ({"CMakeLists.txt": "", "a.c": "", "test/test_x.py": ""}, "", ("c", "")),
        ({"setup.py": "", "a.c": "", "Makefile": "", **TEST}, "", ("python", "")),
        ({"api/pom.xml": "", "api/a/pom.xml": "", "api/a/ATest.java": ""}, "", ("maven", "api")),
        ({"build.gradle.kts": "", "ATest.java": ""}, "", ("gradle", "")),
        ({"setup.py": "", "web/package.json": "", "web/a.spec.ts": ""}, "", ("python", "")),
        (
            {"setup.py": "", "web/package.json": "", "web/a.spec.ts": ""},
            "a.spec.ts > b",
            ("javascript", "web"),
        ),
        ({"pom.xml": "", "a/BTest.java": "", "setup.py": "", **TEST}, "a.BTest#c", ("maven", "")),
        (
            {"pom.xml": "", "a/BTest.java": "", "C.java": "", "setup.py": "", **TEST},
            "tests.test_it::test_it",
            ("python", ""),
        ),
        (
            {
                "flakeproof.toml": '[environment]\nfolder = "./b/"',
                "a/setup.py": "",
                "b/setup.py": "",
            },
            "",
            ("python", "b"),
        ),
    ],
)
def test_the_ecosystem_is_that_of_the_tests(read, files, test, chosen):
    ecosystem = read(files, test=test)
    assert (ecosystem.name, ecosystem.project.folder) == chosen


@pytest.mark.parametrize(
    ("files", "year", "expected"),
    [
        ({"pom.xml": "<version>21</version><source>1.6</source>"}, 2024, "openjdk=8"),
        ({"pom.xml": "<maven.compiler.release>21</maven.compiler.release>"}, 2023, "openjdk=21"),
        ({"pom.xml": ""}, 2020, "openjdk=11"),
        (
            {
                "build.gradle": "",
                "gradle/wrapper/gradle-wrapper.properties": "u=/gradle-6.8-bin.zip",
            },
            2026,
            "openjdk=11 gradle=6",
        ),
        ({"package.json": '{"engines": {"node": ">=22.1"}}'}, 2023, "nodejs=22"),
        ({"package.json": "{}", ".nvmrc": "v16.3.0"}, 2026, "nodejs=16"),
        ({"package.json": "{}"}, 2024, "npm install --no-package-lock --before=2024-06-02"),
        ({"package.json": "{}", "package-lock.json": ""}, 2024, "npm ci"),
        ({"package.json": "{}", "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, 2024, "pnpm@8"),
        ({"package.json": "{}", "yarn.lock": ""}, 2024, "yarn@1"),
        ({"package.json": '{"packageManager": "yarn@4.1.0+sha"}'}, 2024, "cli-dist@4.1.0"),
        ({"go.mod": "module a\ngo 1.26.1\n"}, 2026, "go-nocgo=1.26"),
        (
            {"Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.70.0"'},
            2024,
            "rust=1.70",
        ),
        (
            {"CMakeLists.txt": 'option(A_BUILD_TESTS "" OFF)\noption(FUZZ_TEST "" OFF)'},
            2024,
            "None -DA_BUILD_TESTS=ON &&",
        ),
        ({"configure.ac": ""}, 2024, "autoreconf"),
    ],
)
def test_each_ecosystem_follows_its_files(read, files, year, expected):
    recipe = recipe_of(read(files, year))
    assert expected in " ".join([*recipe.toolchain, *recipe.install])


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"test": "xo && c8 ava && tsd"}, "; ava  --tap"),
        (
            {"test": "cross-env TZ=UTC nyc mocha -R spec --bail -r env test/"},
            "TZ=UTC mocha -r env test/ --exit",
        ),
        (
            {"test": "run-s lint test:*", "test:unit": "vitest --coverage"},
            "; vitest run  --reporter",
        ),
        ({"test": "npm run a && jest --watch", "a": "jest one.test && npm test"}, "; jest  --ci"),
        ({"test": "node --test test/*.js"}, "node --test-reporter=tap --test test/*.js >"),
        ({"test": 'jest --coverageThreshold="{ \\"a\\": 1 }" -t "a|b"'}, '; jest -t "a|b" --ci'),
        ({"test": "tape a && tape b"}, "tape a > /tmp/reports/1.tap; tape b > /tmp/reports/2.tap"),
        ({"test": "./check"}, "; npm test >"),
    ],
)
def test_the_javascript_runner_is_called_as_the_scripts_call_it(scripts, expected):
    assert expected in command_for({"scripts": scripts}, [], "npm")


@pytest.mark.parametrize(
    ("output", "repair"),
    [
        ("E   ModuleNotFoundError: No module named 'yaml'", "install pyyaml"),
        ("E   ModuleNotFoundError: No module named 'helpers'", "import from tests/support"),
        ("E   ModuleNotFoundError: No module named 'redis'", "install redis"),
        ("E   ModuleNotFoundError: No module named 'winreg'", None),
        ("E       fixture 'mocker' not found", "install pytest-mock"),
        ("pytest: error: unrecognized arguments: --cov=shop", "install pytest-cov"),
        ("ImportError: cannot import name 'Mapping' from 'collections'", "use Python 3.9"),
        ("the current Python version (3.11.2) does not satisfy Python>=3.12", "use Python 3.12"),
        ("Failed to build `NumPy==1.14.0`", "allow any version of numpy"),
        (
            "No solution found\nBecause gone was not found in the package registry",
            "do without gone",
        ),
        (
            "src/a.c:1:10: fatal error: openssl/ssl.h: No such file or directory",
            "install Debian's libssl-dev",
        ),
        ("No solution found\n`late` was filtered by `exclude-newer`", "allow a newer late"),
        ("Error: pg_config executable not found.", "install Debian's libpq-dev"),
        ("/bin/sh: 1: bison: not found", "install Debian's bison"),
        ("/bin/sh: 1: deploy: not found", None),
        ("E   AssertionError: assert 1 == 2", None),
    ],
)
def test_an_error_suggests_its_repair(read, output, repair):
    own = dict.fromkeys(["tests/support/helpers.py", "shop/__init__.py", "shop/redis.py"], "")
    python = read(TEST | own)
    found = [*system.repairs(python.first(), output), *python.repairs(python.first(), output)]
    assert next((words for words, _ in found), None) == repair


def test_pins_that_keep_failing_give_way_to_the_date(read):
    lock = json.dumps({"default": {"a": {"version": "==2"}, "b": {"version": "==2"}}})
    python = read(TEST | {"requirements.txt": "a==1; os_name == 'posix'", "Pipfile.lock": lock})
    assert recipe_of(python).files["constraints.txt"] == "b==2\n"
    _, choices = next(
        python.repairs(python.first().plus("loosened", "x", "y"), "No solution found")
    )
    files = python.recipe(choices).files
    assert files["requirements.txt"] == 'a; os_name == "posix"\n' and "constraints.txt" not in files


def test_only_a_pin_older_than_its_python_is_loosened_before_it_is_compiled(read):
    output = "Failed to build `numpy==1.15.0`\nerror: command 'gcc' failed"
    old, new = read(TEST, 2018), read(TEST, 2024)
    assert [each.loosened for _, each in old.shortcuts(old.first(), output)] == [("numpy",)]
    assert list(new.shortcuts(new.first(), output)) == []


@pytest.mark.parametrize("name", ["ci/more.txt", "deps.txt", "shop.py"])
def test_any_list_of_dependencies_calls_for_a_new_install_and_no_source_does(read, name):
    files = TEST | {".github/workflows/ci.yml": WORKFLOW}
    old, new = (read(files | {name: text}).dependencies() for text in ("a", "b"))
    assert (old == new) == (name == "shop.py")


def test_a_package_that_debian_lacks_is_left_out():
    [(_, choices)] = system.repairs(Choices(system=("a1", "b1")), "E: Unable to locate package a1")
    assert choices.system == ("b1",)


def test_ignored_files_and_credentials_stay_out(read, tmp_path):
    files = {**TEST, ".gitignore": "out/\n", ".env.test": "committed"}
    write(tmp_path, files)
    subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path, check=True)
    local = dict.fromkeys(["out/old.py", ".env", ".npmrc", ".aws/config", "new.py"], "")
    assert set(read(local, folder=tmp_path).project.names) == {*files, "new.py"}


def test_what_a_submodule_or_a_new_repository_ignores_stays_out(read, tmp_path):
    files = {**TEST, ".gitignore": "a.key", "lib/.gitignore": "b.key", "lib/.npmrc": "committed"}
    write(tmp_path, files | {"a.key": "", "lib/b.key": ""})
    subprocess.run(
        "git init -q && cd lib && git init -q && git add .", shell=True, cwd=tmp_path, check=True
    )
    assert set(read({}, folder=tmp_path).project.names) == set(files)


def test_nothing_is_built_where_git_cannot_say_what_it_ignores(read):
    with pytest.raises(BadInput, match="git status"):
        read(TEST | {".git": "gitdir: gone", ".gitignore": "a.key", "a.key": ""})


def test_an_exported_commit_keeps_all_of_its_files(tmp_path):
    files = dict.fromkeys([".npmrc", ".yarnrc.yml", "tests/.env.test"], "")
    with open_project(write(tmp_path, files), Budget(600, threading.Event()), True) as project:
        assert set(project.names) == set(files)


def test_only_certificates_of_the_ca_bundle_reach_an_image(tmp_path):
    blocks = {"CERTIFICATE": "Y2VydA==", "PRIVATE KEY": "c2VjcmV0"}
    pems = [f"-----BEGIN {k}-----\r\n{text}\r\n-----END {k}-----\r\n" for k, text in blocks.items()]
    write(tmp_path, {"both.pem": "".join(pems), "key.pem": pems[1]})
    files = b"".join(access_from(load_settings(ca_bundle=tmp_path / "both.pem")).files.values())
    assert b"Y2VydA==" in files and b"c2VjcmV0" not in files
    with pytest.raises(BadInput, match="no PEM certificate"):
        access_from(load_settings(ca_bundle=tmp_path / "key.pem"))


@pytest.mark.parametrize("address", ["https://me:pw@mirror.invalid", "https://m.invalid/?token=1"])
def test_a_mirror_may_hold_no_credential(address):
    with pytest.raises(BadInput, match=r"mirrors\.pypi"):
        load_settings(mirrors={"pypi": address})


@pytest.mark.parametrize(
    "table", ['system = ["a; reboot"]', "network = 'host'", "folder = 'x'", "="]
)
def test_a_bad_setting_of_the_repository_is_named(read, table):
    with pytest.raises(BadInput, match=r"flakeproof\.toml"):
        read(TEST | {"flakeproof.toml": f"[environment]\n{table}"})


@given(st.text(st.sampled_from('a \n\r\\["<-#$\u2028')))
def test_any_command_is_one_instruction(command):
    [line] = dockerfile.run(command).splitlines()
    rest = line.removeprefix("RUN ")
    assert not line.rstrip().endswith("\\")
    assert json.loads(rest) == ["sh", "-c", command] if rest[0] == "[" else rest == command


def test_a_path_stays_text_and_leaves_the_virtualenv_on_it(read):
    bench = Bench(None, None, read(TEST), "base", Access(), "key", 1, print, None, False)
    choices = replace(bench.ecosystem.first(), variables=(("PATH", '/a"\nRUN id #'),))
    assert 'PATH="/a\\"RUN id #:/home/tester/venv/bin:$PATH"\n' in str(bench.dockerfile(choices))


KEYS = st.sampled_from(
    shlex.split("jobs steps run with strategy matrix include python node scripts test engines")
)
SHAPES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "3", "3.", "999.999", "npm test", "yarn@"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(
    shape=SHAPES, manifest=st.sampled_from(["package.json", "Pipfile.lock", "pom.xml", "go.mod"])
)
def test_files_of_any_shape_give_a_recipe(tmp_path_factory, shape, manifest):
    text = json.dumps(shape)
    names = [manifest, ".github/workflows/a.yml", ".travis.yml", ".nvmrc", ".python-version"]
    files = dict.fromkeys(names, text) | (TEST if manifest == "Pipfile.lock" else {})
    folder = write(tmp_path_factory.mktemp("shape"), files)
    with open_project(folder, Budget(600, threading.Event())) as project:
        assert recipe_of(choose(project, read_hints(project), {})).install
