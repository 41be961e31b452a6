"""An installation that version 0.1.0 left behind, set up again from what `record.py` kept."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from bridge.app import store_of
from bridge.config import load_config
from tests.support.process import free_port

RECORDINGS = Path(__file__).with_name("0.1.0")
_DOCKERFILE = Path(__file__).parents[2] / "Dockerfile"
_KEY_LINE = re.compile(r'(?m)^secret_key: "(.*)"\n')


class Installation:
    """`root` stands for the container's file system. Without `postgres`, the store is SQLite."""

    def __init__(self, root, postgres=None):
        recording = RECORDINGS / ("postgresql" if postgres else "sqlite")
        self.seen = json.loads((recording / "seen.json").read_text())
        self.root, self.volume = root, root / "data"
        self.config_file, self.key_file = self.volume / "config.yaml", self.volume / "secret_key"
        shutil.copytree(recording, self.volume, ignore=shutil.ignore_patterns("*.sql", "*.json"))
        self._postgres, self._url = postgres, postgres and postgres.new_database()
        if postgres:
            postgres.load(self._url, recording / "store.sql")
        else:
            with self._sqlite() as connection:
                connection.executescript((recording / "store.sql").read_text())
        # The recorded servers are gone, and their ports may be anyone's by now.
        self.recorded_config = self.config_file.read_text()
        nowhere = f"127.0.0.1:{free_port()}"
        self.config_file.write_text(re.sub(r"127\.0\.0\.1:\d+", nowhere, self.recorded_config))
        self.environment = self._image_variables() | {
            "DAILIAO_HTTP__LISTEN": f"127.0.0.1:{free_port()}",
            "DAILIAO_DATABASE": self._url or "",
        }

    def keep_key_in(self, place):
        """`init` wrote the key into the config. Without it, the first start generated a file."""
        config = self.config_file.read_text()
        if place == "file" and (line := _KEY_LINE.search(config)):
            self.key_file.write_text(f"{line[1]}\n")
            self.config_file.write_text(config.replace(line[0], ""))
        if place == "config" and self.key_file.exists():
            key = self.key_file.read_text().strip()
            self.config_file.write_text(f'{config}secret_key: "{key}"\n')
            self.key_file.unlink()

    def open_store(self):
        return store_of(load_config(self.config_file, self.environment))

    def as_in_the_image(self):
        """The options that start a process where today's image would, and with its variables."""
        inherited = {name: os.environ[name] for name in os.environ if "DAILIAO_" not in name}
        *_, directory = re.findall(r"(?m)^WORKDIR /(.*)", _DOCKERFILE.read_text())
        return {"cwd": self.root / directory, "env": inherited | self.environment}

    def dailiao(self, *arguments):
        command = [sys.executable, "-m", "bridge", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **self.as_in_the_image())
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def rows(self):
        """Each table's rows as the database holds them, read without any of the bridge's code."""
        if self._postgres:
            return {
                table: [json.loads(row) for row in self._psql(f"SELECT to_json(t) FROM {table} t")]
                for table in self._psql("SELECT tablename FROM pg_tables WHERE schemaname='public'")
            }
        with self._sqlite() as connection:
            connection.row_factory = sqlite3.Row
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            return {
                table: [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]
                for (table,) in tables.fetchall()
            }

    def _psql(self, query):
        return self._postgres.query(self._url, query)

    def _sqlite(self):
        return closing(sqlite3.connect(self.volume / "dailiao.db"))

    def _image_variables(self):
        """With each absolute path moved under `root`, where its directory is made."""
        variables = dict(re.findall(r"(DAILIAO_\w+)=(/\S+)", _DOCKERFILE.read_text()))
        for name, paths in variables.items():
            moved = [self.root / path.lstrip("/") for path in paths.split(":")]
            variables[name] = ":".join(map(str, moved))
            for path in moved:
                path.parent.mkdir(exist_ok=True)
        return variables
