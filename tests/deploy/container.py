"""The bridge in its image, driven by the deployment guide's own commands."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from tests.deploy.buildah import output
from tests.support.process import BridgeProcess

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/deployment.md").read_text(encoding="utf-8")
_RUN = r"docker compose run --rm (?:-T )?(?:--entrypoint (\S+) )?dailiao"


def block_under(heading):
    return re.search(rf"# {heading}\n.*?```\w+\n(.*?)```", GUIDE, re.DOTALL)[1]


class Container(BridgeProcess):
    """It listens on loopback, since it shares the machine's network."""

    def __init__(self, image, directory):
        super().__init__(directory, {})
        self.image, self.volumes = image, image.new_volumes(directory / "volumes")
        self.environment = {"DAILIAO_HTTP__LISTEN": self.config["http"]["listen"]}
        self.answers = []
        """The flags that stand for what an operator types into `init`."""

    async def follow(self, heading):
        for line in block_under(heading).splitlines():
            await self.run_line(line)

    async def run_line(self, line):
        match line.split():
            case ["docker", "compose", "up", *_]:
                await self.kill()
                await self.start()
            case ["docker", "compose", "stop", "dailiao"]:
                assert await self.stop() == 0
            case ["docker", "compose", "cp", source, target]:
                name = source.removeprefix("dailiao:/data/")
                shutil.copy(self.volumes["/data"] / name, self.directory / target)
            case [*_, "dailiao", "init"]:
                await self._shell(f"{line} {shlex.join(self.answers)}")
            case _:
                await self._shell(line)

    async def _shell(self, line):
        def inside(*program):
            return shlex.join(map(str, self._inside(*program)))

        [entrypoint] = self.image.config["Entrypoint"]
        line = re.sub(_RUN, lambda found: inside(found[1] or entrypoint), line)
        line = line.replace("docker compose exec dailiao", inside())
        assert "docker compose" not in line
        options = {"cwd": self.directory, "stdin": subprocess.DEVNULL}
        print(await asyncio.to_thread(output, "bash", "-c", line, **options))

    async def health(self):
        _kind, *check = self.image.config["Healthcheck"]["Test"]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = await asyncio.to_thread(subprocess.run, self._inside(*check), **options)
        return done.returncode, done.stdout.strip()

    async def spawn(self):
        command = self._inside(*self.image.config["Entrypoint"], *self.image.config["Cmd"])
        with self.log_file.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    async def stop(self):
        """buildah answers SIGTERM by killing, so it goes to the program, as Docker's would."""
        pid = self.process.pid
        while children := _children_of(pid):
            [pid] = children
        os.kill(pid, signal.SIGTERM)
        return await self.exit_status()

    async def kill(self):
        if self.process and self.process.returncode is None:
            await self.stop()

    def _inside(self, *arguments):
        return self.image.command(self.volumes, self.environment, *arguments)


def _children_of(pid):
    found = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True)
    return list(map(int, found.stdout.split()))
