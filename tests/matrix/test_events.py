from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.core.events import (
    ANSWERS,
    ON_BEHALF_OF,
    PART,
    Call,
    Echo,
    Edit,
    Message,
    Reaction,
    Redaction,
)
from bridge.core.syntax import parse_command
from bridge.matrix.events import parse_event

BOT, VISITOR = "@bot:hs", "@b:hs"
NOW = datetime(2026, 1, 1, tzinfo=UTC)
NOW_MILLIS = int(NOW.timestamp() * 1000)
REPLY = {"m.relates_to": {"m.in_reply_to": {"event_id": "$earlier"}}}
EDIT = {"m.relates_to": {"rel_type": "m.replace", "event_id": "$earlier"}}
UNKNOWN = "[sent something that you cannot open]"
QUOTING = "> <@a:hs> lunch?\n> at noon\n\nyes"


def parse(content, **fields):
    event = {"type": "m.room.message", "event_id": "$e", "sender": VISITOR, "content": content}
    return parse_event(event | fields, BOT, NOW)


def text(body, **content):
    return {"msgtype": "m.text", "body": body} | content


def pill(target, name):
    return f'<a href="https://matrix.to/#/{target}">{name}</a>'


def test_a_plain_message_is_unchanged():
    assert parse(text(" 2+2?\n")) == Message("$e", VISITOR, " 2+2?\n", NOW)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (text(QUOTING, **REPLY), "yes"),
        (text(QUOTING), QUOTING),
        (text("yes\n> as they say", **REPLY), "yes\n> as they say"),
        (text("> <@a:hs> lunch?\n\n> my own quotation", **REPLY), "> my own quotation"),
        (text("> nothing else", **REPLY), "> nothing else"),
        (text("> to be or not\n\nwho said so?", **REPLY), "> to be or not\n\nwho said so?"),
        (text("> * <@a:hs> waves\n\nhello", **REPLY), "hello"),
        (text("> Ann: lunch?\n\nyes", formatted_body="<mx-reply></mx-reply>yes", **REPLY), "yes"),
    ],
)
def test_only_a_replys_fallback_is_stripped(content, expected):
    assert parse(content).text == expected


@pytest.mark.parametrize(
    ("body", "formatted", "words"),
    [
        ("!pair Ann Lee x", f"!pair {pill('@a:hs', 'Ann Lee')} x", ["@a:hs", "x"]),
        ("!pair @A&B: x", f"!pair {pill('%40a%3Ahs', 'A&amp;B')}: x", ["@a:hs", "x"]),
        (
            "!pair [Ann](https://matrix.to/#/@a:hs) x",
            f"!pair {pill('@a:hs', 'Ann')}",
            ["@a:hs", "x"],
        ),
        ("!pair pair", f"!pair {pill('@a:hs', 'pair')}", ["@a:hs"]),
        ("!pair Chat", f"!pair {pill('!abc123?via=hs', 'Chat')}", ["!abc123"]),
        ("!pair Ann", f"<mx-reply>{pill('@c:hs', 'Ann')}</mx-reply>!pair Ann", ["Ann"]),
    ],
)
def test_a_pill_in_a_command_becomes_its_id(body, formatted, words):
    command = parse_command(parse(text(body, formatted_body=formatted)).text)
    assert (command.name, command.words) == ("pair", words)


def test_a_pill_in_talk_stays_a_name():
    assert parse(text("ask Ann", formatted_body=f"ask {pill('@a:hs', 'Ann')}")).text == "ask Ann"


@pytest.mark.parametrize("skew", [-60_000, 60_000, -(10**11)])
def test_a_skewed_homeserver_clock_does_not_age_a_message(skew):
    message = parse(text("hi"), origin_server_ts=NOW_MILLIS + skew, unsigned={"age": 2000})
    assert message.sent_at == NOW - timedelta(seconds=2)


@pytest.mark.parametrize(("offset", "age"), [(-5000, 5), (5000, 0), (-(10**30), 3650 * 86_400)])
def test_without_an_age_the_timestamp_counts_within_reason(offset, age):
    message = parse(text("hi"), origin_server_ts=NOW_MILLIS + offset)
    assert message.sent_at == NOW - timedelta(seconds=age)


def test_an_edit_has_the_new_text_and_its_target():
    edit = parse(text("* 2+3?", **EDIT, **{"m.new_content": text("2+3?")}))
    assert edit == Edit(Message("$e", VISITOR, "2+3?", NOW), "$earlier")


def test_a_reply_names_what_it_replies_to():
    assert parse(text("yes", **REPLY)).reply_to == "$earlier"


def test_a_reaction_has_its_key_and_its_target():
    relation = {"rel_type": "m.annotation", "event_id": "$draft", "key": "👍🏽"}
    reaction = parse({"m.relates_to": relation}, type="m.reaction")
    assert reaction == Reaction("$e", VISITOR, "$draft", "👍🏽", NOW)


@pytest.mark.parametrize("kind", ["m.call.invite", "m.call.answer", "m.rtc.notification"])
def test_ringing_and_picking_up_are_calls(kind):
    assert parse({}, type=kind) == Call("$e", VISITOR, NOW, kind != "m.call.answer")


def test_a_redaction_is_read_in_old_and_new_room_versions():
    assert parse({}, type="m.room.redaction", redacts="$x") == Redaction("$x")
    assert parse({"redacts": "$x"}, type="m.room.redaction") == Redaction("$x")


@pytest.mark.parametrize("mark", [{"msgtype": "m.notice"}, {ON_BEHALF_OF: None}])
def test_a_notice_or_a_companions_reply_is_automated(mark):
    assert parse(text("hi") | mark).is_automated


def test_only_our_own_account_can_echo():
    content = text("hi", **{PART: "turn.0", ANSWERS: ["$q", 7]})
    assert parse(content, sender=BOT) == Echo("$e", "turn.0", ("$q",))
    assert isinstance(parse(content), Message)


@pytest.mark.parametrize(
    ("content", "kind", "expected"),
    [
        ({"msgtype": "m.image", "body": "!off"}, "m.room.message", "[sent a picture: !off]"),
        ({"msgtype": "m.file"}, "m.room.message", "[sent a file]"),
        ({"msgtype": "m.emote", "body": "waves"}, "m.room.message", "*waves*"),
        ({"body": "cat"}, "m.sticker", "[sent a sticker: cat]"),
        ({"msgtype": "com.example.dice"}, "m.room.message", UNKNOWN),
        ({"msgtype": "m.gallery", "itemtypes": [{"itemtype": 7}]}, "m.room.message", UNKNOWN),
        ({"msgtype": "com.example.dice", "body": "rolled a 6"}, "m.room.message", "rolled a 6"),
        ({"m.text": [{"body": "rolled a 6"}]}, "com.example.dice", "rolled a 6"),
        ({"org.matrix.msc1767.text": "hi"}, "org.matrix.msc1767.message", "hi"),
    ],
)
def test_what_is_not_text_is_described(content, kind, expected):
    assert parse(content, type=kind).text == expected


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ({}, {}),
        (text(" \n"), {}),
        (text(["hi"]), {}),
        (text("* hi", **EDIT), {}),
        (text("hi", msgtype="m.key.verification.request"), {}),
        (text("hi"), {"state_key": ""}),
        (text("hi"), {"type": "m.poll.response"}),
        (
            {"m.text": [{"body": "Ended"}], "m.relates_to": {"rel_type": "m.reference"}},
            {"type": "m.poll.end"},
        ),
    ],
)
def test_what_says_nothing_is_dropped(content, fields):
    assert parse(content, **fields) is None


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def spoilt(fields):
    """An object whose every field is right, of any other type, or missing."""
    values = {
        name: st.booleans().flatmap(lambda is_right, right=right: right if is_right else junk)
        for name, right in fields.items()
    }
    return st.fixed_dictionaries(values) | st.fixed_dictionaries({}, optional=values)


SAID = {
    "msgtype": st.sampled_from(["m.text", "m.emote", "m.image", "m.notice"]),
    "body": st.sampled_from(["hi", QUOTING, "!pair Ann", "> "]),
    "formatted_body": st.just(pill("%ff", "Ann")),
    "m.relates_to": spoilt({"rel_type": st.just("m.replace"), "m.in_reply_to": junk}),
}


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    spoilt(SAID | {"m.new_content": spoilt(SAID), PART: junk, ANSWERS: junk, "redacts": junk}),
    st.sampled_from(["m.room.message", "m.sticker", "m.room.redaction", "m.reaction"]),
    st.sampled_from([VISITOR, BOT]),
    spoilt({"origin_server_ts": st.integers(), "unsigned": spoilt({"age": st.integers()})}),
)
def test_malformed_content_gives_a_sound_event_or_none(content, kind, sender, times):
    match parse(content, type=kind, sender=sender, **times):
        case (Message() as message) | Edit(message):
            assert message.text.strip()
            assert message.sent_at <= NOW
        case Echo(_, part, answers):
            assert all(isinstance(each, str) for each in (part, *answers))
        case Redaction(target):
            assert isinstance(target, str)
        case Reaction(target=target, key=key):
            assert all(isinstance(each, str) for each in (target, key))
        case other:
            assert other is None
