"""Commands that could do more than was meant, or keep quiet about what they did."""

from dataclasses import replace

import pytest

from tests.relay.fakes import FakeCompanion
from tests.relay.rig import TOKEN

BACKENDS = {
    "model": {"type": "openai", "base_url": "https://one.example/v1", "model": "any"},
    "pouchy": {"type": "pouchy"},
    "yuki": {"type": "neko", "base_url": "http://127.0.0.1:1", "template": "Yuki"},
}


@pytest.fixture(autouse=True)
async def three_backends(rig):
    for name, abilities in {
        "model": {"takes_persona": True},
        "yuki": {"takes_token": False},
    }.items():
        rig.companions[name] = companion = FakeCompanion(rig.workers.gate())
        companion.abilities = replace(companion.abilities, needs_token=False, **abilities)
    await rig.reconfigure(backends=BACKENDS)


@pytest.mark.parametrize("text", ["!login", "！登录"])
async def test_a_bare_login_asks_before_it_changes_the_backend(rig, text):
    await rig.command("!lang en")
    answer = await rig.command(text)
    assert "You are connected to `pouchy`" in answer
    assert "`!login model`" in answer
    assert "✅" not in answer
    assert TOKEN in await rig.stored()


async def test_a_login_names_the_backend_and_what_it_replaced(rig):
    answer = await rig.command("!login model")
    assert "now `model`, in place of `pouchy`" in answer
    assert "erased the token" in answer
    await rig.command("!logout")
    assert "Its backend is `model`" in await rig.command("!login")


async def test_a_backend_that_does_not_exist_gets_the_list_and_is_no_token(rig):
    answer = await rig.command("!login local")
    assert "`!login pouchy <token>`" in answer
    assert "delete" not in answer


@pytest.mark.parametrize("words", ["Private", "my room"])
async def test_a_backend_that_takes_no_token_says_so(rig, words):
    answer = await rig.command(f"!login yuki {words}")
    assert "takes no token" in answer
    assert "✅" not in answer
    assert "delete" not in answer


@pytest.mark.parametrize("words", ["s3cret", "locl secret", "yuki s3cret", "model secret"])
async def test_what_may_be_a_key_is_still_deleted(rig, words):
    assert "deleted" in await rig.command(f"!login {words}")


@pytest.mark.parametrize(
    "command", ["!persona Away until Friday", "!persona clear", "!label Other", "!label default"]
)
async def test_a_text_that_is_replaced_is_shown(rig, command):
    await rig.command("!login model")
    assert "Until now" not in await rig.command(f"{command.split()[0]} The old words")
    assert "The old words" in (await rig.command(command)).partition("Until now")[2]
