"""A real PostgreSQL server of the tests' own, with a fresh database for whoever asks."""

import gc
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from flakeproof_shared import database
from flakeproof_shared.database.postgres import Postgres
from tests.support.components import require
from tests.support.processes import eventually, free_port

PASSWORD = "never-shown-7c1d"


def program(name):
    """Debian keeps the server's programs off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    require(found, "PostgreSQL's server programs (initdb)")
    return found[-1].resolve().with_name(name)


class PostgresServer:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.getuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self.port = free_port()
        options = "-D data -U flakeproof --pwfile password -A password -E UTF8 --locale C.UTF-8 -N"
        # A language's own order of words, as on most servers.
        options += " --locale-provider icu --icu-locale en-US"
        assert self._spawn("initdb", *options.split()).wait() == 0, self.log()
        self.start()

    def start(self):
        settings = "fsync=off unix_socket_directories= listen_addresses=127.0.0.1"
        options = [f"--{each}" for each in settings.split()]
        self.process = self._spawn("postgres", "-D", "data", "-N300", f"-p{self.port}", *options)
        eventually(self._answers, 60)

    def stop(self, how=signal.SIGINT):
        """SIGINT ends every session at once; SIGQUIT is a crash, to recover from at the start."""
        self.process.send_signal(how)
        self.process.wait()

    def url(self, name):
        return f"postgresql://flakeproof:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """Its address, for FLAKEPROOF_DATABASE_URL or `Settings(database_url=...)`."""
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_connections(self, url):
        """Ends every session of that database, and counts them."""
        name = url.rpartition("/")[2]
        ended = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity"
        return len(self.sql(f"{ended} WHERE datname = '{name}'"))

    @contextmanager
    def away(self, url):
        """That database ends its sessions and lets nobody in; others on the server go on."""
        allow = f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS"
        self.sql(f"{allow} false")
        try:
            self.drop_connections(url)
            yield
        finally:
            self.sql(f"{allow} true")

    def sql(self, statement, url=None):
        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def log(self):
        return (self.folder / "log").read_text()

    def _answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return None

    def _spawn(self, name, *words):
        with (self.folder / "log").open("a") as log:
            command = [program(name), *words]
            return subprocess.Popen(
                command, cwd=self.folder, user=self._user, stdout=log, stderr=log
            )


@contextmanager
def postgres_server():
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="flakeproof-postgres-") as folder:
        server = PostgresServer(Path(folder))
        try:
            yield server
        finally:
            server.stop(signal.SIGQUIT)


@contextmanager
def in_place_of_sqlite(server):
    """Each data folder stands for a database of its own, here and in the commands that start."""
    start, urls = subprocess.Popen.__init__, {}

    def url_of(data_dir):
        folder = Path(data_dir).resolve()
        if folder not in urls:
            gc.collect()  # Closes the connections of earlier tests.
            urls[folder] = server.new_database()
        return urls[folder]

    def start_with_url(process, command, *more, env=None, **options):
        words, variables = [*map(str, command)], dict(os.environ if env is None else env)
        data_dir = variables.get("FLAKEPROOF_DATA_DIR")
        if "--data-dir" in words:
            data_dir = words[words.index("--data-dir") + 1]
        if data_dir and "flakeproof" in words:
            env = {"FLAKEPROOF_DATABASE_URL": url_of(data_dir), **variables}
        start(process, command, *more, env=env, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "Sqlite", lambda data_dir, name: Postgres(url_of(data_dir), name))
        patch.setattr(subprocess.Popen, "__init__", start_with_url)
        yield
