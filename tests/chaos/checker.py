"""Counts what went wrong. It believes the words in the rooms, and none of the bridge's markers."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, fields
from itertools import pairwise

from bridge.core.ids import visitor_id
from tests.chaos.script import answers_in, questions_in


@dataclass
class Wrongs:
    """Each list names its cases. All must stay empty."""

    lost: list = field(default_factory=list)
    answered_twice: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    billed_twice: list = field(default_factory=list)
    wrong_room: list = field(default_factory=list)
    plaintext: list = field(default_factory=list)
    unreadable: list = field(default_factory=list)
    stray: list = field(default_factory=list)
    """Posts in a conversation that are neither a visitor's message nor the answer to one."""

    def counts(self):
        return {each.name: len(getattr(self, each.name)) for each in fields(self)}

    def found(self):
        return {name: cases for name, cases in vars(self).items() if cases}


@dataclass
class Verdict:
    wrongs: Wrongs = field(default_factory=Wrongs)
    asked_at: dict = field(default_factory=dict)
    answered_at: dict = field(default_factory=dict)
    billed_again_after_expiry: list = field(default_factory=list)
    """Turns, by id. No client can avoid these, so they are counted apart."""


def check(evidence):
    verdict = Verdict()
    by_room = {conversation.room: conversation for conversation in evidence.conversations}
    for room, timeline in evidence.rooms.items():
        for post in timeline.posts:
            if timeline.is_encrypted and post.is_plaintext:
                verdict.wrongs.plaintext.append((room, post.at))
            if post.text is None:
                verdict.wrongs.unreadable.append((room, post.at))
            elif room not in by_room:
                verdict.wrongs.wrong_room += answers_in(post.text)
    for conversation in evidence.conversations:
        _check_conversation(verdict, conversation, evidence.rooms[conversation.room].posts)
    _check_ledger(verdict, evidence)
    return verdict


def _check_conversation(verdict, conversation, posts):
    wrongs, places, furthest = verdict.wrongs, {}, -1
    for post in posts:
        if post.text is None:
            continue
        if post.sender == conversation.visitor:
            for message in questions_in(post.text):
                places[message], verdict.asked_at[message] = len(places), post.at
            continue
        if not (answers := answers_in(post.text)):
            wrongs.stray.append((conversation.room, post.at))
        for message in answers:
            if message[0] != conversation.number or post.sender != conversation.speaker:
                wrongs.wrong_room.append(message)
            elif message not in places:
                wrongs.stray.append(message)
            elif message in verdict.answered_at:
                wrongs.answered_twice.append(message)
            else:
                verdict.answered_at[message] = post.at
                if places[message] < furthest:
                    wrongs.out_of_order.append(message)
                furthest = max(furthest, places[message])
    wrongs.lost += [message for message in places if message not in verdict.answered_at]


def _check_ledger(verdict, evidence):
    chat_infos = {
        each.number: (each.token, f"matrix:{each.room}", visitor_id(each.visitor))
        for each in evidence.conversations
    }
    bills = defaultdict(list)
    for bill in evidence.bills:
        for message in questions_in(bill.turn.text):
            bills[message].append(bill)
            if chat_infos.get(message[0]) != (
                bill.turn.token,
                bill.turn.surface,
                bill.turn.visitor_id,
            ):
                verdict.wrongs.wrong_room.append(message)
    excused = {}
    for message, its_bills in bills.items():
        for earlier, later in pairwise(its_bills):
            if _is_excused(earlier, later, evidence, verdict.answered_at.get(message, math.inf)):
                excused[later.turn.session, later.turn.turn_id] = later.turn.turn_id
            else:
                verdict.wrongs.billed_twice.append(message)
    verdict.billed_again_after_expiry += excused.values()


def _is_excused(earlier, later, evidence, answered_at):
    """The same turn, still unanswered, is put to a new session since the old one has expired."""
    return (
        later.turn.turn_id == earlier.turn.turn_id
        and later.turn.session != earlier.turn.session
        and earlier.turn.session in evidence.expired
        and later.at < answered_at
    )
