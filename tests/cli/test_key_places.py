"""A copy of a new store's folder never holds its key."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.store import StoreError
from tests.cli.rig import KEY, dailiao

GENERATED = Path("secret_key")


@pytest.fixture
def keyless(rig):
    rig.configure(secret_key=None)
    return rig


def test_a_generated_key_lies_beside_the_config_and_not_in_the_working_directory(keyless):
    (folder := Path("etc")).mkdir()
    keyless.file = keyless.file.rename(folder / "bridge.yaml")
    keyless.fill()

    key = (folder / GENERATED).read_bytes().strip()
    assert [path.parent.name for path, text in keyless.files().items() if key in text] == ["etc"]
    paths = (Path("data"), Path("data/dailiao.db"), folder / GENERATED)
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600, 0o600]


def test_a_missing_key_is_refused_and_not_replaced_and_it_can_move_into_the_config(keyless):
    before, key = keyless.fill().contents(), GENERATED.read_text().strip()
    GENERATED.unlink()
    with pytest.raises(StoreError, match="secret_key is missing"):
        keyless.contents()
    assert not GENERATED.exists()
    keyless.configure(secret_key=key)
    assert keyless.contents() == before


@pytest.mark.parametrize(
    "keys",
    [
        {"data_dir": "."},
        {"data_dir": ".", "secret_key": None},
        {"data_dir": "link"},
        {"data_dir": "vault", "secret_key": None},
        {"data_dir": "vault", "secret_key": None, "secret_key_file": "vault/secret_key"},
    ],
    ids=["written", "generated", "through a link", "left there", "in a file"],
)
def test_no_new_store_is_made_around_its_key(rig, keys):
    Path("link").symlink_to(".")
    Path("vault").mkdir()
    Path("vault/secret_key").write_text(KEY)
    rig.configure(**keys)
    with pytest.raises(StoreError, match="Keep the config and the key outside data_dir"):
        rig.fill()
    assert "would then open itself" in dailiao("check", status=1)
    assert not list(Path().glob("**/dailiao.*"))


def test_a_key_from_a_variable_is_in_no_folder(rig, monkeypatch):
    monkeypatch.setenv("DAILIAO_SECRET_KEY", KEY)
    rig.configure(data_dir=".", secret_key=None)
    assert rig.fill().contents()["owners"]


def test_a_key_in_data_dir_still_opens_its_store_and_can_move_out(keyless):
    before = keyless.fill().contents()
    inside = GENERATED.rename("data/secret_key")
    assert keyless.contents() == before
    assert "Move the config and the key out of data_dir" in dailiao("check", status=1)
    shutil.move(inside, GENERATED)
    assert keyless.contents() == before


def test_a_volume_with_the_config_in_it_still_opens_in_the_image(rig):
    dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
    usual = dockerfile.partition("DAILIAO_CONFIG=")[2].split()[0]
    rig.fill().file.rename("data/config.yaml")
    Path("data/dailiao.store").unlink()

    listed = subprocess.run(
        [sys.executable, "-m", "bridge", "owners", "list"],
        env=os.environ | {"DAILIAO_CONFIG": ":".join(f".{each}" for each in usual.split(":"))},
        capture_output=True,
        text=True,
    )

    assert "@ann:hs" in listed.stdout, listed.stderr


@pytest.mark.parametrize("folder", ["read-only", "the container's own"])
def test_no_key_is_generated_where_it_would_not_last(keyless, monkeypatch, folder):
    if folder == "read-only":
        monkeypatch.setattr("os.access", lambda _path, mode: mode != os.W_OK)
    else:
        mounts = Path("mountinfo")
        mounts.write_text(f"91 80 8:1 /srv/config.yaml {keyless.file} rw - ext4 /dev/sda1 rw\n")
        monkeypatch.setattr("bridge.store.places._MOUNTS", mounts)
    with pytest.raises(StoreError, match="Set secret_key"):
        keyless.fill()
    keyless.configure(secret_key=KEY)
    assert keyless.fill().contents()["owners"]
