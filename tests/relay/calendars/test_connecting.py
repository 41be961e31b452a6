import pytest

from bridge.core.tokens import REMOVED, Keys
from bridge.knowledge.calendars import reading
from bridge.knowledge.calendars.addresses import address_in
from tests.relay.rig import BOB, CAROL
from tests.support.calendars import booking, calendar, serve_feed

SECRET_ADDRESSES = [
    "https://calendar.google.com/calendar/ical/a%40example.org/private-s3cret/basic.ics",
    "https://outlook.office365.com/owa/calendar/1f@example.org/s3cret/calendar.ics",
    "webcal://p42-caldav.icloud.com/published/2/Mj_s3cret",
    "https://cloud.example.org/remote.php/dav/public-calendars/s3cret?export",
    "https://alice:s3cret@dav.example.org/alice/work/",
]


@pytest.mark.parametrize(
    "form", ["{0}", "`{0}`", "<{0}>", "[mine]({0})", "[{0}]({0})", "“{0}”。", "```\n{0}\n```"]
)
@pytest.mark.parametrize("address", SECRET_ADDRESSES)
def test_an_address_is_read_however_it_is_pasted(address, form):
    assert address_in(form.format(address)) == address.replace("webcal:", "https:")


@pytest.mark.parametrize("text", ["Webcal://a.test/x_y", r"https://a.test/x\_y", "a.test/x_y"])
def test_an_address_is_https_unless_it_says_otherwise(text):
    assert address_in(text) == "https://a.test/x_y"


@pytest.mark.parametrize(
    "text", ["https://", "ftp://a.test/x", "https://a.test/x y", "https://a:p/w@a.test/", "/x"]
)
def test_what_is_not_one_address_is_not_guessed_at(text):
    assert address_in(text) is None


@pytest.mark.parametrize("address", SECRET_ADDRESSES)
def test_a_providers_secret_address_is_known_by_its_form(address):
    clean = Keys().scrub(f"here: {address} 好吗")
    assert "s3cret" not in clean
    assert clean.endswith(f"{REMOVED} 好吗")


@pytest.mark.parametrize(
    "text",
    [
        "!calendar {}",
        "!calender {}",
        "！日历{}",
        "/Calendar add <{}>",
        "!cal\n[{0}]({0})",
        "!日历：`{}`",
    ],
)
def test_any_address_is_known_by_its_place(text):
    assert "s3cret" not in Keys().scrub(text.format("https://a.test/s3cret"))


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/party.ics",
        "Hi! Calendar is at https://a.test/calendar https://a.test/b",
        "https://calendar.google.com/calendar/ical/club%40example.org/public/basic.ics",
        "!calendar for [Bob](https://matrix.to/#/@bob:hs)",
        "!note see https://a.test:8443/@bob",
    ],
)
def test_an_ordinary_link_stays(text):
    assert Keys().scrub(text) == text


async def test_an_address_is_deleted_stored_and_never_repeated(rig, feed):
    feed.body = calendar(booking("20260106T0900", "20260106T1000"))

    answer = await rig.command(f"!calendar <{feed.address}>")

    assert "Tue 2026-01-06 10:00–11:00 (Europe/Berlin)" in answer
    assert "Nobody may learn" in answer
    assert len(rig.control.redacted) == 2  # The first was the login.
    assert "is at 127.0.0.1" in await rig.command("!calendar")
    assert (await rig.stored()).count("s3cret") == 1
    assert not rig.notices("s3cret")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 401}, "refused me (HTTP 401)"),
        ({"status": 404}, "no calendar there"),
        ({"status": 503}, "did not deliver it (HTTP 503)"),
        ({"body": b"<html>Sign in"}, "page to sign in"),
        ({"body": bytes(1024 * 1024 + 1)}, "larger than 1 MB"),
    ],
)
async def test_a_failure_names_its_cause_and_stores_nothing(rig, feed, answer, cause, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_MEGABYTES", 1)
    vars(feed).update(answer)

    assert cause in await rig.command(f"!calendar {feed.address}")
    assert "s3cret" not in await rig.stored()


async def test_a_private_server_that_is_not_listed_gets_no_request(rig, feed):
    async with serve_feed() as other:
        feed.status, feed.headers = 302, {"Location": other.address}
        for address in (other.address, other.address.replace("http", "webcal"), feed.address):
            assert "calendar.private_hosts" in await rig.command(f"!calendar {address}")
        assert not other.requests


async def test_a_login_goes_to_its_own_origin_alone(rig, feed):
    async with serve_feed() as other:
        await rig.reconfigure(calendar={"private_hosts": [feed.host, other.host]})
        feed.status, feed.headers = 302, {"Location": other.address}

        answer = await rig.command(f"!calendar {feed.address.replace('//', '//a:b@')}")

    assert "is connected" in answer
    assert feed.requests[0].headers["Authorization"] == "Basic YTpi"
    assert "Authorization" not in other.requests[0].headers


@pytest.mark.parametrize("text", ["!calendar for everyone {}", "!calender {}", SECRET_ADDRESSES[0]])
async def test_an_address_in_a_slip_is_deleted_and_not_used(rig, feed, text):
    await rig.command(text.format(feed.address))

    assert len(rig.control.redacted) == 2
    assert not feed.requests
    assert "s3cret" not in await rig.stored()


async def test_the_owners_address_never_reaches_the_companion(rig, connected, chat):
    await chat.write(f"is this yours? {connected.address}")
    assert rig.companion.questions == [f"is this yours? {REMOVED}"]


async def test_the_tools_are_offered_to_the_audience_alone(rig, feed):
    bob, carol = await rig.chat(BOB), await rig.chat(CAROL)

    async def offered():
        found = []
        for chat in (bob, carol):
            await chat.write("hi")
            names = {tool.name for tool in rig.companion.chat_info.tools}
            found.append(len(names & {"free_times", "propose_meeting"}))
        return found

    for command, counts in [
        ("!calendar for everyone", [0, 0]),
        (f"！日历{feed.address}", [2, 2]),
        (f"!calendar FOR [Bob](https://matrix.to/#/{BOB})", [2, 0]),
        ("!日历给无人", [0, 0]),
        ("!日历给所有人", [2, 2]),
        ("!日历关闭", [0, 0]),
        (f"!calendar {feed.address}", [0, 0]),
    ]:
        await rig.command(command)
        assert await offered() == counts, command


async def test_disconnecting_erases_the_address(rig, connected):
    assert "disconnected" in await rig.command("!calendar off")
    assert "s3cret" not in await rig.stored()
