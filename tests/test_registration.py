"""`dailiao registration`. That Synapse accepts its output is shown by the tests of linking."""

import re

import pytest
import yaml
from typer.testing import CliRunner

from bridge.cli.commands import cli

TOKEN = "a-long-random-appservice-token"
USERS = [
    "@alice:example.org",
    "@a.b+c:example.org",
    "@axbbc:example.org",
    "@alice:exampleXorg",
    "@alice:example.org.net",
    "@alice:other.org",
]


@pytest.fixture
def register(tmp_path):
    def run(token=TOKEN, **config):
        matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:example.org", "password": "pw"}
        matrix |= {"appservice_token": token} if token else {}
        file = tmp_path / "config.yaml"
        file.write_text(yaml.safe_dump({"matrix": matrix, "access": {"owners": ["*"]}} | config))
        return CliRunner().invoke(cli, ["registration", "--config", str(file)])

    return run


def test_the_same_file_is_printed_each_time_and_asks_for_no_events(register):
    result = register()
    file = yaml.safe_load(result.stdout)

    assert (result.exit_code, result.stderr) == (0, "")
    assert (file["as_token"], file["url"]) == (TOKEN, None)
    assert TOKEN not in file["hs_token"]
    assert [each["exclusive"] for each in file["namespaces"]["users"]] == [False]
    assert register().stdout == result.stdout


@pytest.mark.parametrize(
    ("owners", "covered"),
    [
        (["*"], USERS[:3]),
        (["*:Example.org"], USERS[:3]),
        (["@a.b+c:example.org", "@alice:other.org"], ["@a.b+c:example.org"]),
        (["@Alice:Example.org"], ["@alice:example.org"]),
        (["*:other.org"], []),
    ],
)
def test_it_covers_only_this_servers_users_who_may_enrol(register, owners, covered):
    file = yaml.safe_load(register(access={"owners": owners}).stdout)
    patterns = [each["regex"] for each in file["namespaces"]["users"]]

    assert [user for user in USERS if any(re.match(each, user) for each in patterns)] == covered


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"token": None}, "matrix.appservice_token is not set"),
        ({"access": {}}, "access.owners is not set"),
        ({"acess": {}}, "acess"),
    ],
)
def test_a_mistake_is_named_and_prints_no_file(register, options, named):
    result = register(**options)

    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr
