"""A real PostgreSQL server on loopback, in a directory that goes when it does."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from bridge.demo.ports import ReservedPort
from tests.support.waiting import PATIENCE

# PostgreSQL refuses to run as root.
_USER = "nobody" if os.geteuid() == 0 else None


def _program(name):
    """Debian keeps the servers' programs off PATH."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*debian, os.environ["PATH"], "/usr/sbin"]))
    assert found, f"The tests need {name}. Run: make tools"
    return found


def _wait_until_ready(process, url, log):
    deadline = time.monotonic() + PATIENCE
    while subprocess.run([_program("pg_isready"), "-qd", url]).returncode:
        is_starting = process.poll() is None and time.monotonic() < deadline
        assert is_starting, log.read_text()
        time.sleep(0.05)


class Postgres:
    def __enter__(self):
        self._reserved = ReservedPort()
        self.port = self._reserved.number
        self._directory = Path(tempfile.mkdtemp(prefix="dailiao-postgres-"))
        if _USER:
            shutil.chown(self._directory, _USER)
        subprocess.run(
            [_program("initdb"), "-D", "data", "-U", "dailiao", "-A", "trust", "-E", "UTF8", "-N"],
            cwd=self._directory,
            user=_USER,
            env={**os.environ, "LC_ALL": "C"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._directory)

    def start(self):
        with (self._directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [_program("postgres"), "-D", "data", f"-p{self.port}", "-h127.0.0.1", "-k", ""],
                cwd=self._directory,
                user=_USER,
                stderr=log,
            )
        _wait_until_ready(self.process, self.url("postgres"), self._directory / "log")

    def stop(self):
        """At once and without a checkpoint, as in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database):
        return f"postgresql://dailiao@127.0.0.1:{self.port}/{database}"

    def query(self, url, sql):
        """The rows, as text."""
        command = [_program("psql"), "-XAtq", "-d", url, "-c", sql]
        return subprocess.check_output(command, text=True).splitlines()

    def load(self, url, dump):
        command = [_program("psql"), "-Xq1", "-vON_ERROR_STOP=1", "-d", url, "-f", dump]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    @contextmanager
    def pgbouncer(self, url, mode):
        """The address of the same database behind a real PgBouncer."""
        port, directory = ReservedPort(), Path(tempfile.mkdtemp(dir=self._directory))
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=dailiao\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port.number}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {mode}\n"
        )
        directory.chmod(0o755)
        as_user = ["--user", _USER] if _USER else []
        with (directory / "log").open("wb") as log:
            command = [_program("pgbouncer"), *as_user, "pgbouncer.ini"]
            process = subprocess.Popen(command, cwd=directory, stderr=log)
        try:
            pooled = url.replace(f":{self.port}/", f":{port.number}/")
            _wait_until_ready(process, pooled, directory / "log")
            yield pooled
        finally:
            process.kill()
            process.wait()

    def new_database(self):
        name = f"test_{uuid4().hex}"
        self.query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)
