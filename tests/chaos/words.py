"""The words of a run. Each is used once, so it can be followed wherever it goes.

Q3-17   the 17th message of the visitor in conversation 3; A3-17 answers it
U3-17   what the companion asks the owner about that message
W3-5    an owner's answer to such a question
V3-5    an owner's wish for a new draft
O3-5    what an owner writes in the chat
N5      a note
R5      the name of one reply, the companion's or the owner's own
"""

import re

OF_A_CONVERSATION = "QAUWVO"


def word(letter, conversation, number):
    return f"{letter}{conversation}-{number}"


def words_in(text, letter):
    """Each one's conversation and number."""
    return [(int(c), int(n)) for c, n in re.findall(rf"\b{letter}(\d+)-(\d+)\b", text)]


def questions_in(text):
    return words_in(text, "Q")


def answers_in(text):
    return words_in(text, "A")


def notes_in(text):
    return re.findall(r"\bN\d+\b", text)


def replies_in(text):
    return re.findall(r"\bR\d+\b", text)
