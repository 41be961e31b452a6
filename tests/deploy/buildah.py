"""Builds and runs images in a chroot, which needs root but no container engine.

A chroot shares the machine's network, and has neither named volumes nor a health monitor.
"""

import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Buildah:
    def __init__(self, directory):
        self._directory = directory
        self.command = [
            *("env", "BUILDAH_ISOLATION=chroot", "buildah", "--storage-driver", "vfs"),
            *("--root", directory / "storage", "--runroot", directory / "state"),
        ]

    def __call__(self, *arguments):
        return output(*self.command, *arguments)

    def debian_with_python(self):
        """A base from apt's packages. It trusts what this machine trusts, to get past a proxy."""
        archive = self._directory / "base.tar"
        trusted = ssl.get_default_verify_paths().cafile or _BUNDLE
        output(
            *("mmdebstrap", "--variant=apt", "--include=python3-venv,ca-certificates,passwd"),
            *(f"--customize-hook=upload {trusted} {_BUNDLE}", "bookworm", archive),
            stdin=subprocess.DEVNULL,
        )
        container = self("from", "scratch")
        self("add", container, archive, "/")
        self("config", "--env", f"PATH={_PATH}", "--env", f"PIP_CERT={_BUNDLE}", container)
        return self("commit", "--quiet", "--rm", "--format", "docker", container)

    def build(self, context, name, **arguments):
        options = [f"--build-arg={key}={value}" for key, value in arguments.items()]
        # The OCI format has no health check.
        self("build", "--format", "docker", *options, "-t", name, context)
        return Image(self, f"localhost/{name}")


class Image:
    def __init__(self, buildah, name):
        self.config = json.loads(buildah("inspect", "--type", "image", name))["Docker"]["config"]
        self._buildah, self._container = buildah, buildah("from", name)
        # buildah would mount its own copy of the image's volumes in place of those that we name.
        for volume in self.config["Volumes"]:
            buildah("config", "--volume", f"{volume}-", self._container)
        self.files = Path(buildah("mount", self._container))

    def new_volumes(self, directory):
        """Docker gives a new volume the owner and the mode of the image's directory."""
        volumes = {}
        for place in self.config["Volumes"]:
            model = self.files / place.lstrip("/")
            volumes[place] = shutil.copytree(model, directory / model.name)
            os.chown(volumes[place], model.stat().st_uid, model.stat().st_gid)
        return volumes

    def command(self, volumes, environment, *arguments):
        """As the image's user, in its directory, and with no capabilities."""
        variables = [f"--env={name}={value}" for name, value in environment.items()]
        mounts = [f"--volume={volume}:{place}" for place, volume in volumes.items()]
        options = ["--cap-drop=all", *mounts, *variables]
        return [*self._buildah.command, "run", *options, self._container, "--", *arguments]
