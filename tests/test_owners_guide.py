import re
from pathlib import Path

from bridge.commands.registry import COMMANDS
from bridge.core.vocabulary import name_in

GUIDE = (Path(__file__).parents[1] / "docs/owners.md").read_text("utf-8")


def test_the_table_lists_every_command_in_the_order_of_help():
    table = GUIDE.partition("\n## Commands\n")[2]
    assert re.findall(r"^\| `!(\w+)", table, re.MULTILINE) == list(COMMANDS)
    assert re.findall(r" \| `!(\w+)` \|", table) == [name_in("zh", each) for each in COMMANDS]


def test_the_guide_names_no_command_that_does_not_exist():
    assert set(re.findall(r"(?<!\w)!([a-z]+)", GUIDE)) <= COMMANDS.keys()
