"""Telling when a person asks, in plain words, that the answers stop.

A whole clause has to say so: "stop, I'll do it" does, and "stop by at five" does not.
"""

import re
import unicodedata

from bridge.core.vocabulary import pattern_for

_LONGEST_CLAUSE = 80
_BETWEEN_CLAUSES = re.compile(r"[\n,.;:?、。…~—]|!(?![a-z])| - ")
_UNSPOKEN = re.compile(r"[^\w@!' 🛑✋⛔⏸]")

_SPEAKING = r"(?:answer|reply|respond|talk|speak|writ|chatt?|messag|text)(?:e|ing)?"
_ENGLISH = re.compile(
    r"(?:(?:please|pls|plz|just|now|ok|okay|no|hey|oh|wait|bot|dailiao|(?:can|could|will) you"
    r"|(?:i want|i need) you to|i said|@\S+) )*"
    r"(?:(?:!?sto+p+|!?pause|!?off|halt|quit|enough|shut up|be quiet|hold on|stand down"
    r"|(?:turn|switch|shut) (?:it |yourself )?off)"
    r"(?: (?:stop|it|that|this|all|everything|right now|now|for now|please|pls|plz|immediately"
    r"|already|for a (?:bit|moment|while)|the (?:bot|ai|companion|answers|replies)))*"
    r"|(?:sto+p+|pause) (?!(?:by|at|in|over|off|on|signs?|loss)\b).*"
    r"|(?:turn|switch|shut) off (?:the )?(?:auto ?)?(?:repl|answer|bot|ai\b|companion).*"
    rf"|(?:stop|pause|quit|don'?t|do not|no more) (?:auto ?)?(?:{_SPEAKING}|answers|replies)\b.*"
    r"|(?:i'?ll|i will|let me) (?:take (?:it from here|over)"
    r"|(?:answer|reply|handle|do) (?:\w+ )?myself))"
)
_CHINESE = re.compile(
    r"(?:请|請|麻烦|你|先|快|赶紧|马上|立刻|立即|现在|暂时|暫時|给我|都|全部)*"
    rf"(?:(?:{pattern_for('stop', 'off')}|停|停下|打住|住口|闭嘴|閉嘴)+(?:回复|回覆|代聊)?"
    rf"|(?:{pattern_for('pause')}).*"
    r"|(?:停止|别|別|不要|不用|不许|不准|甭)(?:再|帮我|幫我|替我|代我|自动|自動)*"
    r"(?:(?:回复|回覆|回答|代聊|代回).*|(?:回|答|说|說|聊|发|發)(?:他|她|他们|消息|信息|话|話|[@a-z]+)?(?:了.*)?"
    r"|回(?![家来來去头頭])\w{1,8}了.*)"
    r"|(?:让|讓)?我自己(?:来|來)?(?:回|回复|回覆|处理|處理|聊|来|來))"
    r"(?:一下|一停|下来|了|啦|吧|啊|呀)*"
)
_SIGNS = re.compile("[🛑✋⛔⏸ ]+")


def asks_to_stop(text: str) -> bool:
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    clauses = (" ".join(_UNSPOKEN.sub(" ", each).split()) for each in _BETWEEN_CLAUSES.split(text))
    return any(map(_is_a_stop, filter(None, clauses)))


def is_bare_stop(text: str) -> bool:
    """In a reply to a draft, any more words might be meant for the visitor."""
    return len(text.split()) == 1 and len(text) <= len("stooop!!") and asks_to_stop(text)


def _is_a_stop(clause: str) -> bool:
    if len(clause) > _LONGEST_CLAUSE:
        return False
    words = _SIGNS.sub(" ", clause).strip()
    return bool(
        not words
        or _ENGLISH.fullmatch(words)
        or any(_CHINESE.fullmatch(each) for each in words.split())  # A space ends a clause there.
    )
