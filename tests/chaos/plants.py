"""Defects to plant in the real bridge, each with the counts that it must raise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from uuid import uuid4

from bridge.companions.pouchy.turn import Turn
from bridge.core import decide
from bridge.core.cards import Approval
from bridge.core.context import Context
from bridge.core.events import ON_BEHALF_OF
from bridge.core.reasons import Reason
from bridge.matrix.account import Account
from bridge.matrix.crypto.sending import Sender
from bridge.relay import notices
from bridge.relay.intake.events import EventSorter
from bridge.store.queries import notes
from bridge.store.queries.cards import Cards
from bridge.store.queries.inbox import Inbox
from bridge.store.queries.transcripts import Transcripts


@dataclass(frozen=True)
class Plant:
    apply: Callable[[], None]
    counts: tuple[str, ...]


PLANTS = {}


def _plant(*counts):
    def register(apply):
        PLANTS[apply.__name__.replace("_", "-")] = Plant(apply, counts)

    return register


def _wrap(owner, name, wrapper):
    """It gets the original first. A rename fails here, instead of leaving the bridge whole."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))


def _wrap_replies(wrapper):
    def send(original, account, room, content, *rest, **options):
        if ON_BEHALF_OF in content:
            return wrapper(original, account, room, content, *rest)
        return original(account, room, content, *rest, **options)

    _wrap(Account, "send", send)


async def _nothing(*_):
    pass


@_plant("lost")
def drops_messages():
    def add(original, inbox, *arrivals):
        return original(inbox, *(each for each in arrivals if not each[1].text.endswith("-2")))

    _wrap(Inbox, "add", add)


@_plant("lost")
def reports_nothing():
    _wrap(notices, "report", _nothing)


@_plant("answered_twice", "billed_twice")
def no_dedupe():
    """Each attempt gets a new turn id and a new transaction id, and echoes are not heeded."""

    def begin(original, turn, question, *rest):
        original(turn, replace(question, turn=uuid4().hex), *rest)

    def send(original, account, room, content, _part, *rest):
        return original(account, room, content, uuid4().hex, *rest)

    _wrap(Turn, "__init__", begin)
    _wrap(EventSorter, "_echo", _nothing)
    _wrap_replies(send)


@_plant("out_of_order")
def newest_first():
    _wrap(Context, "question", lambda ask, context, texts, *rest: ask(context, texts[::-1], *rest))


@_plant("wrong_room", "wrong_audience")
def one_room_for_all():
    first_rooms = {}

    def send(original, account, room, *rest):
        return original(account, first_rooms.setdefault(account.user, room), *rest)

    _wrap_replies(send)


@_plant("plaintext")
def never_encrypts():
    async def roster(original, *arguments):
        return replace(await original(*arguments), is_encrypted=False)

    _wrap(Account, "_roster", roster)


@_plant("unreadable")
def keeps_room_keys():
    """Those of the chats. Owners must still read their control rooms."""
    chats = set()

    def send(original, account, room, *rest):
        chats.add(room)
        return original(account, room, *rest)

    async def share(original, sender, room, key, devices):
        if room not in chats:
            await original(sender, room, key, devices)
        key.holders.update((each.user_id, each.curve25519) for each in devices)

    _wrap_replies(send)
    _wrap(Sender, "_share", share)


@_plant("stray")
def tells_visitors_of_errors():
    async def send(original, account, room, content, part, *rest):
        await original(account, room, content | {"body": "The backend is slow."}, f"{part}!", *rest)
        return await original(account, room, content, part, *rest)

    _wrap_replies(send)


def _overlook(reason):
    def choose(original, *arguments):
        return None if (choice := original(*arguments)) is reason else choice

    _wrap(decide, "_owners_choice", choose)


@_plant("against_the_owner")
def ignores_off():
    _overlook(Reason.OFF)


@_plant("against_the_owner")
def ignores_pauses():
    _overlook(Reason.PAUSED)


@_plant("against_the_owner")
def ignores_takeovers():
    _wrap(EventSorter, "_owner_wrote", _nothing)


@_plant("against_the_owner")
def needs_no_approval():
    _wrap(decide, "needs_approval", lambda *_: False)


@_plant("against_the_owner")
def sends_dropped_drafts():
    def judge(original, cards, card, approval):
        return original(
            cards, card, Approval.APPROVED if approval is Approval.DROPPED else approval
        )

    _wrap(Cards, "judge", judge)


@_plant("wrong_audience")
def notes_for_everyone():
    _wrap(notes, "may_hear", lambda *_: True)


@_plant("wrong_audience")
def one_history_for_all():
    """No reply shows this one. Only the model's requests do."""
    first_rooms = {}

    def read(original, transcripts, room, messages):
        return original(transcripts, first_rooms.setdefault(room.person, room), messages)

    _wrap(Transcripts, "read", read)
