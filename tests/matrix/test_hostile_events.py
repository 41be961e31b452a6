"""Inside ciphertext, no homeserver has checked anything."""

from datetime import UTC, datetime

from bridge.matrix.events import parse_event

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def parse(kind, content):
    source = {"type": kind, "event_id": "$1", "sender": "@b:hs", "content": content}
    return parse_event(source, "@bot:hs", NOW, was_encrypted=True)


def test_an_id_that_no_database_takes_counts_as_absent():
    for bad in ("$\ud83d", "$\x00", "$" + "x" * 300):
        text = {"msgtype": "m.text", "body": "hi"}
        relation = {"rel_type": "m.replace", "event_id": bad, "m.in_reply_to": {"event_id": bad}}
        edit = parse("m.room.message", {"m.new_content": text, "m.relates_to": relation})
        reaction = parse("m.reaction", {"m.relates_to": relation | {"key": "👍"}})

        assert (edit.target, edit.message.reply_to, reaction.target) == ("", None, "")


def test_a_pill_that_never_closes_is_left_as_it_is():
    html = '<a href="https://matrix.to/#/@' + "a" * 60_000
    message = parse(
        "m.room.message", {"msgtype": "m.text", "body": "!hi a", "formatted_body": html}
    )

    assert message.text.split() == ["!hi", "a"]


def test_a_poll_is_described():
    question = {"question": {"org.matrix.msc1767.text": "Pizza?"}}
    poll = parse("org.matrix.msc3381.poll.start", {"org.matrix.msc3381.poll.start": question})

    assert poll.text == "[sent a poll: Pizza?]"
