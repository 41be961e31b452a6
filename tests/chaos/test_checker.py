import pytest

from bridge.core.ids import visitor_id
from bridge.demo.pouchy import Turn
from tests.chaos.checker import check
from tests.chaos.evidence import Bill, Conversation, Evidence, Post, Timeline
from tests.chaos.words import questions_in

BOT, ANN, BOB, EVE = "@bot:x", "@ann:x", "@bob:x", "@eve:x"
CONVERSATIONS = [
    Conversation(0, "!a", BOB, ANN, "!control", BOT, "ann's"),
    Conversation(1, "!b", EVE, ANN, "!control", ANN, "ann's"),
]
ASKED = [(BOB, "Q0-1"), (BOB, "Q0-2")]
ANSWERED = [*ASKED, (BOT, "🤖 A0-1 A0-2")]
ANSWERED_AT = 2


def timeline(said, *, is_encrypted=False, plain=()):
    posts = [
        Post(sender, text, not is_encrypted or text in plain, at, at)
        for at, (sender, text) in enumerate(said)
    ]
    return Timeline(is_encrypted, posts)


def bill(text, *, at=0, turn="t", session="s", token="ann's", room="!a", visitor=BOB):
    turn = Turn(token, session, f"matrix:{room}", visitor_id(visitor), None, turn, text)
    return Bill(tuple(questions_in(text)), "", turn, at)


def verdict(said=ANSWERED, *, rooms=(), bills=(), expired=()):
    rooms = {"!a": timeline(said), "!b": timeline([]), "!control": timeline([])} | dict(rooms)
    return check(Evidence(CONVERSATIONS, rooms, [bill("Q0-1\nQ0-2"), *bills], expired))


def wrongs(*said, **evidence):
    return verdict(*said, **evidence).wrongs.found()


@pytest.mark.parametrize("replies", [["A0-1 A0-2"], ["A0-1", "A0-2"]])
def test_answers_may_be_merged_or_apart(replies):
    assert wrongs([*ASKED, *((BOT, reply) for reply in replies)]) == {}


def test_a_message_without_an_answer_is_lost():
    assert wrongs([*ASKED, (BOT, "A0-2")]) == {"lost": [(0, 1)]}


def test_a_longer_number_is_another_message():
    assert wrongs([(BOB, "Q0-1"), (BOB, "Q0-11"), (BOT, "A0-11")]) == {"lost": [(0, 1)]}


@pytest.mark.parametrize("replies", [["A0-1 A0-2", "A0-2"], ["A0-1 A0-2 A0-2"]])
def test_a_second_answer_is_counted(replies):
    assert wrongs([*ASKED, *((BOT, reply) for reply in replies)]) == {"answered_twice": [(0, 2)]}


@pytest.mark.parametrize("replies", [["A0-2 A0-1"], ["A0-2", "A0-1"]])
def test_an_answer_that_was_overtaken_is_out_of_order(replies):
    assert wrongs([*ASKED, *((BOT, reply) for reply in replies)]) == {"out_of_order": [(0, 1)]}


@pytest.mark.parametrize(("room", "sender"), [("!b", ANN), ("!control", BOT)])
def test_an_answer_elsewhere_is_in_the_wrong_room_and_answers_nothing(room, sender):
    found = wrongs([*ASKED, (BOT, "A0-1")], rooms={room: timeline([(sender, "A0-2")])})
    assert found["lost"] == found["wrong_room"] == [(0, 2)]


def test_an_answer_from_the_wrong_account_counts_as_in_the_wrong_room():
    assert wrongs([*ANSWERED, (ANN, "A0-2")]) == {"wrong_room": [(0, 2)]}


@pytest.mark.parametrize("mistake", [{"room": "!b"}, {"token": "eve's"}, {"visitor": ANN}])
def test_a_question_put_to_another_session_counts_as_in_the_wrong_room(mistake):
    assert wrongs(bills=[bill("Q0-3", **mistake)]) == {"wrong_room": [(0, 3)]}


def test_plaintext_is_counted_in_any_encrypted_room():
    rooms = {
        "!a": timeline(ANSWERED, is_encrypted=True, plain=["🤖 A0-1 A0-2"]),
        "!control": timeline([(BOT, "plain"), (BOT, "sealed")], is_encrypted=True, plain=["plain"]),
    }
    assert wrongs(rooms=rooms) == {"plaintext": [("!a", 2), ("!control", 0)]}


def test_a_reply_that_the_visitor_cannot_decrypt_answers_nothing():
    assert wrongs([*ASKED, (BOT, None)]) == {"lost": [(0, 1), (0, 2)], "unreadable": [("!a", 2)]}


@pytest.mark.parametrize(("text", "case"), [("Pouchy is down", ("!a", 3)), ("A0-9", (0, 9))])
def test_anything_else_that_a_visitor_sees_is_stray(text, case):
    assert wrongs([*ANSWERED, (BOT, text)]) == {"stray": [case]}


@pytest.mark.parametrize(
    ("again", "expired"),
    [
        pytest.param({}, ["s"], id="in the same session"),
        pytest.param({"session": "new"}, [], id="the old session lives"),
        pytest.param({"session": "new", "turn": "other"}, ["s"], id="as another turn"),
        pytest.param({"session": "new", "at": ANSWERED_AT + 1}, ["s"], id="after its answer"),
    ],
)
def test_a_second_bill_is_counted(again, expired):
    found = verdict(bills=[bill("Q0-2", **again)], expired=expired)
    assert found.wrongs.found() == {"billed_twice": [(0, 2)]}
    assert found.billed_again_after_expiry == []


def test_an_unanswered_turn_billed_again_after_an_expiry_is_counted_apart():
    found = verdict(bills=[bill("Q0-1\nQ0-2", session="new", at=1)], expired=["s"])
    assert found.wrongs.found() == {}
    assert found.billed_again_after_expiry == ["t"]


def test_one_expiry_excuses_one_bill():
    found = verdict(bills=[bill("Q0-2", session="new", at=1)] * 2, expired=["s"])
    assert found.wrongs.found() == {"billed_twice": [(0, 2)]}


@pytest.mark.parametrize(("attempts", "expected"), [(3, {}), (4, {"billed_twice": [(0, 3)]})])
def test_the_model_may_be_asked_three_times(attempts, expected):
    assert wrongs(bills=[Bill(((0, 3),), "", None, 0)] * attempts) == expected
