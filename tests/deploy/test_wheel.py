"""A data file that the wheel lacks would be missed only by the first user who needs it."""

from zipfile import ZipFile

from tests.test_install import PIP, ROOT, run

PLACES = {"bridge": "bridge", "migrations": "bridge/store/migrations"}


def test_the_wheel_holds_the_code_the_migrations_and_every_data_file(tmp_path):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.iterdir()
    with ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    wanted = {
        f"{place}/{file.relative_to(ROOT / folder)}"
        for folder, place in PLACES.items()
        for file in (ROOT / folder).rglob("[!.]*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert "bridge/texts/zh/commands.toml" in wanted
    assert wanted - packed == set()
