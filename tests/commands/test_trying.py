from bridge.companions.errors import Unavailable
from tests.relay.rig import BOB, CAROL


async def test_a_try_shows_the_reply_and_notes_of_that_person_alone(rig, chat):
    await rig.command("!note open")
    await rig.command("!note for bob: discount")
    told = await rig.command("!try as Bob: rate: how much?")
    assert f"{BOB} would get" in told
    assert "> You said: rate: how much?" in told
    assert "• 2: discount" in told
    for command in ("!try rate?", "!try as anyone: rate?", f"!try as {CAROL}: rate?"):
        assert "• 1: open" in await rig.command(command)
        assert [passage.text for passage in rig.companion.briefing.passages] == ["open"]
    for command in ("!试答作为bob：多少钱", "！试试以bob的身份：多少钱"):
        assert "> You said: 多少钱\n伙伴当时看到的笔记：\n• 1：open\n• 2" in await rig.command(
            command
        )
    assert not chat.replies()


async def test_a_tried_tool_is_shown_and_has_no_effect(rig, chat):
    rig.companion.calls = [("ask_owner", {"question": "Free in May?"})]
    assert "• ask_owner(Free in May?)" in await rig.command("!try as bob: May?")
    assert not rig.notices("❓")
    rig.companion.calls = [("stay_silent", {})]
    assert "would stay silent" in await rig.command("!try as bob: lol")


async def test_a_try_that_cannot_be_read_asks_no_backend(rig, chat):
    await rig.command("!circle clients add bob")
    for words, cause in {
        "": "like this",
        "as bob hello": "with the colon",
        "as bob:": "like this",
        "as dave: hello": "“dave”",
        "as clients: hello": f"`!try as {BOB}: <text>`",
        "x" * 4001: "over 4000",
    }.items():
        assert cause in await rig.command(f"!try {words}"), words
    assert not rig.companion.questions


async def test_a_try_says_when_they_would_in_fact_get_no_reply(rig, chat):
    assert "⚠️" not in await rig.command("!try as bob: hello")
    await rig.command("!off")
    assert "Just now they would get no reply" in await rig.command("!try as bob: hello")
    await rig.command("!block bob")
    assert "they are blocked" in await rig.command("!try as bob: hello")
    await chat.write("!stop")
    assert "they want no AI" in await rig.command("!try as bob: hello")


async def test_a_backends_failure_is_explained(rig):
    def fail(_):
        raise Unavailable("503 unavailable")

    rig.companion.script = fail
    assert "no reply (503 unavailable)" in await rig.command("!try hello")


async def test_a_try_takes_no_key_to_a_backends_new_address(rig):
    await rig.reconfigure(backends={"pouchy": {"type": "pouchy", "base_url": "http://127.0.0.1:1"}})
    assert "a new address" in await rig.command("!try hello")
    assert not rig.companion.questions
