"""The only reasons for which a message may go unanswered. Each needs its proof in the rooms."""

import math
import re

from tests.chaos.orders import (
    OFF,
    PAUSE,
    QUESTION,
    RESTORE,
    RESTORED,
    SIGNED_OUT,
    TAKEOVER,
    UNREADABLE,
)
from tests.chaos.words import answers_in, words_in

DATING = 1
"""Seconds, within which the bridge may take two events of different rooms in either order."""
LONGEST_WAIT = 120
"""A message that has waited longer when its owner says no was lost before that."""
MOST_BILLS = 3
_KEY_IN_TRANSIT = 30
_REPORTS = {OFF: "Answering is off", PAUSE: "Answers are paused"}


def for_message(orders, message, post, bills):
    """The name of the excuse, or None."""
    if any(message in answers_in(draft) for draft in orders.dropped):
        return "draft dropped"
    for silence in orders.silences:
        if (
            post.at < _end_of(orders, silence) + DATING
            and _was_still_due(orders, message, post, silence.no)
            and _is_reported(orders, silence)
        ):
            return silence.kind
    if _is_key_lost(orders, post):
        return "room key lost in a restore"
    given_up = orders.heard(f"failed to answer .*{orders.visitor}", post.at)
    if _has_come(given_up) and len(bills) >= MOST_BILLS:
        return "three attempts billed"
    return None


def for_owners_answer(orders, answer, post):
    """For an `!answer` that the visitor never got."""
    if any(answer in words_in(draft, "W") for draft in orders.dropped):
        return "draft dropped"
    number = post.text.split()[1]
    unsent = rf"has not got your word on number {number}:|^Number {number} is no longer waiting"
    if _has_come(orders.heard(unsent, post.at)):
        return "answer not passed on"
    card = orders.card_meant(post, QUESTION)
    for silence in orders.silences:
        if (
            silence.kind == RESTORE
            and card.at < orders.heard(RESTORED, silence.no.at).at < math.inf
        ):
            is_caught = silence.no.at - LONGEST_WAIT < post.at < _end_of(orders, silence)
            if is_caught or _has_come(orders.heard("^No such question", post.at)):
                return RESTORE
    return None


def for_question(orders, question, asked_at):
    """For a question whose card never came: it was in the store that a restore replaced.

    Cards keep their order, so a later one before the stop shows that this one was passed over.
    """
    later = (
        post.at
        for post in orders.notices
        if re.search(QUESTION, post.text)
        and any(each[0] == question[0] and each > question for each in words_in(post.text, "U"))
    )
    passed_over_at = min(later, default=math.inf)
    for restore in orders.restores:
        is_caught = restore.backed_up < asked_at < restore.stopped + DATING
        is_told = _has_come(orders.heard(RESTORED, restore.stopped))
        if is_caught and is_told and restore.stopped < passed_over_at:
            return RESTORE
    return None


def _has_come(moment):
    return moment.at < math.inf


def _end_of(orders, silence):
    """After a restore the owner first checks their settings, and links or writes again if told."""
    if silence.kind != RESTORE:
        return silence.yes.arrived
    told = orders.heard(RESTORED, silence.no.at)
    signed_out, conversation = orders.heard(SIGNED_OUT, silence.no.at), orders.conversation
    if conversation.speaker == conversation.owner and signed_out.at < told.at + LONGEST_WAIT:
        told = orders.heard(r"^✅ Linked\.", signed_out.at)
    while (again := orders.heard(UNREADABLE, told.at)).at < silence.no.at + 2 * LONGEST_WAIT:
        told = again
    return orders.said("!on", orders.said("!status", told.at).at).arrived


def _was_still_due(orders, message, post, no):
    """Answers keep their order, so one to a later message shows that this one was passed over."""
    if post.arrived > no.at:
        return True
    is_passed_over = any(
        answer > message
        for reply in orders.chat
        if reply.at < no.at
        for answer in answers_in(reply.text)
    )
    return no.at - post.at < LONGEST_WAIT and not is_passed_over


def _is_reported(orders, silence):
    """The bot reports a lasting state once, and anew after each "yes"."""
    if silence.kind == TAKEOVER:  # The owner is in the chat.
        return True
    if silence.kind == RESTORE:
        return _has_come(orders.heard(RESTORED, silence.no.at))
    yeses = [
        p.at for p in orders.commands if re.match("!on|!resume", p.text) and p.at < silence.no.at
    ]
    report = rf"{orders.visitor}.* wrote to you\. {_REPORTS[silence.kind]}"
    return orders.heard(report, max(yeses, default=0)).at < silence.yes.at + LONGEST_WAIT


def _is_key_lost(orders, post):
    """It, or the Olm session that brought it, is newer than a backup. The bot reports it once."""
    made = next(each.at for each in orders.chat if each.room_key == post.room_key)
    is_newer = any(
        each.backed_up - _KEY_IN_TRANSIT < made < each.stopped + LONGEST_WAIT
        for each in orders.restores
    )
    report = orders.heard(f"cannot decrypt a message from .*{orders.visitor}", made)
    return post.room_key is not None and is_newer and _has_come(report)
