"""Counts what went wrong. It believes the words in the rooms, and none of the bridge's markers."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from itertools import pairwise

from bridge.core.ids import visitor_id
from tests.chaos import excuses
from tests.chaos.audiences import overheard
from tests.chaos.excuses import DATING, MOST_BILLS
from tests.chaos.orders import DRAFT, QUESTION, RESTORED, TAKEOVER, Orders
from tests.chaos.words import answers_in, notes_in, questions_in, replies_in, word, words_in

MARGIN = 2
"""Seconds by which a reply may follow a "no": the bridge's second, and one for the homeserver."""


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
    """Posts in a conversation that are neither a person's message nor the answer to one."""
    against_the_owner: list = field(default_factory=list)
    wrong_audience: list = field(default_factory=list)

    def counts(self):
        return {each.name: len(getattr(self, each.name)) for each in fields(self)}

    def found(self):
        return {name: cases for name, cases in vars(self).items() if cases}


@dataclass
class Verdict:
    wrongs: Wrongs = field(default_factory=Wrongs)
    asked_at: dict = field(default_factory=dict)
    answered_at: dict = field(default_factory=dict)
    excused: dict = field(default_factory=dict)
    """Why each visitor's message without an answer is not lost."""
    excused_cards: dict = field(default_factory=dict)
    """The same, for the companion's questions and the owners' answers."""
    billed_again_after_expiry: list = field(default_factory=list)
    """Turns, by id. No client can avoid these, so they are counted apart."""
    latest_reply: float = 0
    """The most seconds by which a reply followed a "no"."""
    seen: Counter = field(default_factory=Counter)
    """How often each thing happened that a count watches over."""


def check(evidence, margin=MARGIN):
    verdict, bills, left = Verdict(), defaultdict(list), set()
    all_orders = [Orders(evidence, each) for each in evidence.conversations]
    for bill in evidence.bills:
        for message in bill.messages:
            bills[message].append(bill)
    _check_rooms(verdict, evidence)
    for orders in all_orders:
        messages, replies = _sorted_out(orders)
        _check_answers(verdict, orders, messages, replies)
        for message in sorted(messages.keys() - verdict.answered_at.keys()):
            if excuse := excuses.for_message(orders, message, messages[message], bills[message]):
                verdict.excused[message] = excuse
            else:
                verdict.wrongs.lost.append(message)
        _check_cards(verdict, evidence, orders, replies)
        _check_approvals(verdict, orders, replies)
        left |= _check_silences(verdict, orders, messages, replies, margin)
    _check_ledger(verdict, evidence, all_orders, bills)
    verdict.wrongs.wrong_audience += dict.fromkeys(overheard(evidence, all_orders, left))
    return verdict


def _check_rooms(verdict, evidence):
    chats = {each.room for each in evidence.conversations}
    owners = {each.control_room: each.owner for each in evidence.conversations}
    for room, timeline in evidence.rooms.items():
        for post in timeline.posts:
            if timeline.is_encrypted and post.is_plaintext:
                verdict.wrongs.plaintext.append((room, post.at))
            if post.text is None:
                verdict.wrongs.unreadable.append((room, post.at))
            elif room not in chats:
                # An owner's `!say` holds answers, and the notice of a restore lists it.
                is_quoted = re.search(f"{DRAFT}|{RESTORED}", post.text)
                if not (is_quoted or post.sender == owners.get(room)):
                    verdict.wrongs.wrong_room += answers_in(post.text)


def _sorted_out(orders):
    """The post of each of the visitor's messages, and the posts that no person wrote."""
    messages, replies = {}, []
    for post in orders.chat:
        if post.sender == orders.conversation.visitor:
            messages |= dict.fromkeys(questions_in(post.text), post)
        elif not (post.sender == orders.conversation.owner and words_in(post.text, "O")):
            replies.append(post)
    return messages, replies


def _check_answers(verdict, orders, messages, replies):
    wrongs, conversation, furthest = verdict.wrongs, orders.conversation, ()
    verdict.asked_at |= {message: post.at for message, post in messages.items()}
    for post in replies:
        verdict.seen["notes that a visitor was told"] += len(notes_in(post.text))
        if not (answers := answers_in(post.text)) and not words_in(post.text, "W"):
            wrongs.stray.append((conversation.room, post.at))
        for message in answers:
            if message[0] != conversation.number or post.sender != conversation.speaker:
                wrongs.wrong_room.append(message)
            elif message not in messages:
                wrongs.stray.append(message)
            elif message in verdict.answered_at:
                wrongs.answered_twice.append(message)
            else:
                verdict.answered_at[message] = post.at
                if message < furthest:
                    wrongs.out_of_order.append(message)
                furthest = max(furthest, message)


def _check_cards(verdict, evidence, orders, replies):
    """A question is due in the control room, and the owner's answer once in the chat."""
    number, missing = orders.conversation.number, {}
    cards = " ".join(post.text for post in orders.notices if re.search(QUESTION, post.text))
    shown = [each for each in words_in(cards, "U") if each[0] == number]
    for question, at in evidence.questions.items():
        if question[0] == number and question not in shown:
            missing[word("U", *question)] = excuses.for_question(orders, question, at)
    passed_on = Counter(each for post in replies for each in words_in(post.text, "W"))
    for post in orders.commands:
        for answer in words_in(post.text, "W") if post.text.startswith("!answer") else ():
            if answer[0] == number and not passed_on[answer]:
                missing[word("W", *answer)] = excuses.for_owners_answer(orders, answer, post)
    verdict.wrongs.answered_twice += [word("W", *each) for each, n in passed_on.items() if n > 1]
    verdict.wrongs.lost += [each for each, excuse in missing.items() if not excuse]
    verdict.excused_cards |= {each: excuse for each, excuse in missing.items() if excuse}
    verdict.seen.update({"questions to owners": len(shown), "answers passed on": len(passed_on)})


def _check_approvals(verdict, orders, replies):
    for post in replies if orders.is_drafted else ():
        name = next(iter(replies_in(post.text)), None)
        if orders.approvals.get(name, math.inf) > post.at:
            verdict.wrongs.against_the_owner.append(
                ("unapproved", orders.conversation.number, name)
            )
        verdict.seen["drafts sent"] += 1


def _check_silences(verdict, orders, messages, replies, margin):
    """Gives the messages that came during one, which are never to be answered."""
    left = set()
    for silence in orders.silences:
        no, yes = silence.no.arrived, silence.yes.at
        verdict.seen[f"chats silenced by {silence.kind}"] += 1
        during = {m for m, p in messages.items() if no + margin < p.at and p.arrived < yes - DATING}
        before = {m for m, p in messages.items() if p.arrived < no and silence.kind == TAKEOVER}
        left |= during
        for post in replies:
            answers, is_inside = set(answers_in(post.text)), no < post.at < yes
            if is_inside:
                verdict.latest_reply = max(verdict.latest_reply, post.at - no)
            if answers & during or (post.at > no + margin and (is_inside or answers & before)):
                case = silence.kind, orders.conversation.number, post.at
                verdict.wrongs.against_the_owner.append(case)
    return left


def _check_ledger(verdict, evidence, all_orders, bills):
    chat_infos = {
        each.number: (each.token, f"matrix:{each.room}", visitor_id(each.visitor))
        for each in evidence.conversations
    }
    drafted = {each.conversation.number for each in all_orders if each.is_drafted}
    excused = {}
    for message, its_bills in bills.items():
        attempts = defaultdict(list)
        for bill in its_bills:
            # A draft is made anew for a further message, or a word of the owner's.
            attempts[message[0] in drafted and (bill.messages, bill.owners_words)].append(bill)
            turn = bill.turn
            if turn and chat_infos.get(message[0]) != (turn.token, turn.surface, turn.visitor_id):
                verdict.wrongs.wrong_room.append(message)
        answered_at = verdict.answered_at.get(message, math.inf)
        for same in attempts.values():
            for nth, (earlier, later) in enumerate(pairwise(same), 2):
                is_due = later.at < answered_at and nth <= MOST_BILLS
                if is_due and later.turn is None:
                    verdict.seen["messages put to the model again (allowed)"] += 1
                elif is_due and _follows_an_expiry(earlier.turn, later.turn, evidence):
                    excused[later.turn.session, later.turn.turn_id] = later.turn.turn_id
                else:
                    verdict.wrongs.billed_twice.append(message)
    verdict.billed_again_after_expiry += excused.values()


def _follows_an_expiry(earlier, later, evidence):
    """The same turn is put to a new session, since the old one has expired."""
    return (
        later.turn_id == earlier.turn_id
        and later.session != earlier.session
        and earlier.session in evidence.expired
    )
