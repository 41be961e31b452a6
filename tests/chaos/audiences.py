"""Finds the words that reached someone who may not hear them."""

import re

from tests.chaos.words import OF_A_CONVERSATION, notes_in, word, words_in

_NOT_FOR_A_BACKEND = "O"
_NOT_FOR_THE_VISITOR = "UV"


def overheard(evidence, all_orders, left):
    """Each word, and where it was. `left` are messages that came while their owner said no."""
    by_visitor = {_address(each.conversation): each for each in all_orders}
    notes = {each: _notes_for(each) for each in all_orders}
    for request in evidence.requests:
        orders = by_visitor.get((request.token, request.visitor_name))
        own = [orders.conversation.number] if orders else []
        found = _foreign(request.text, own, notes.get(orders, ()), _NOT_FOR_A_BACKEND)
        found += [word("Q", *each) for each in words_in(request.text, "Q") if each in left]
        yield from ((each, f"a request for {request.visitor_name}") for each in found)
    for room, timeline in evidence.rooms.items():
        text = "\n".join(post.text or "" for post in timeline.posts)
        if chat := next((each for each in all_orders if each.conversation.room == room), None):
            found = _foreign(text, [chat.conversation.number], notes[chat], _NOT_FOR_THE_VISITOR)
        else:
            theirs = [each for each in all_orders if each.conversation.control_room == room]
            own_notes = [n for each in theirs[:1] for p in each.commands for n in notes_in(p.text)]
            found = _foreign(text, [each.conversation.number for each in theirs], own_notes, "")
        yield from ((each, room) for each in found)


def _address(conversation):
    return conversation.token, conversation.visitor[1:].partition(":")[0]


def _foreign(text, conversations, notes, private):
    return [
        *(note for note in notes_in(text) if note not in notes),
        *(
            word(letter, conversation, number)
            for letter in OF_A_CONVERSATION
            for conversation, number in words_in(text, letter)
            if conversation not in conversations or letter in private
        ),
    ]


def _notes_for(orders):
    """Those that the visitor may hear, by the owner's commands alone."""
    visitor, said = orders.conversation.visitor, "\n".join(post.text for post in orders.commands)
    circles = re.findall(r"(?m)^!circle (\w+) add (.*)", said)
    names = {"everyone", visitor, *(name for name, who in circles if visitor in who.split())}
    return {note for who, note in re.findall(r"(?m)^!note for (\S+): (N\d+)", said) if who in names}
