"""What an owner may mean by words that are no command."""

import re

from bridge.core.numerals import plain

_AROUND = re.compile(r"^[\W_]+|[\W_]+$")
_YES = re.compile(
    r"(?:(?:y|yes|yeah|yep|ok|okay|sure|right|correct|do (?:it|that)|go ahead|sounds good|confirm"
    r"|keep(?: it)?)\W*){1,3}(?:please|thanks)?"
    r"|(?:(?:[好是对行嗯]|可以|确认|确定|同意|没问题|执行|保存|就这样)[的吧啊呀]?\W*){1,3}(?:谢谢)?"
)
_NO = re.compile(
    r"(?:n|no|nope|cancel|decline|never mind)(?:\W+(?:thanks|thank you))?"
    r"|(?:[不否]|不[是对要用行]|不(?:可以|同意|保存)|拒绝|取消|算了)了?"
)
_SKIP = re.compile(
    r"skip(?: (?:it|this|that))?|next|later|not now|nothing(?: yet)?"
    r"|跳过|跳過|下一[个题]|以后再说|没有|无"
)
_SMALL_TALK = re.compile(
    r"(?:(?:hi|hello|hey|there|again|bot|good (?:morning|afternoon|evening|night)|bye|thanks?"
    r"|thank you|thx|a lot|so much|cool|great|nice|fine|good|got it|lol|(?:ha){2,9}|hm{1,9}|wow"
    r"|ok|okay|test|what|huh|sorry|how are you|who are you|are you there"
    r"|[你您早]好|早上好|晚安|嗨|哈喽|在吗|在不在|谢谢你?|多谢|收到|知道了|明白了?|好的|哈{2,9}|再见|测试"
    r"|你是谁|什么|[哦噢嗯啊呀啦])\W*){1,5}"
)
_LONGEST_SMALL_TALK = 60
_LONGEST_POINTED = 300

# The first that matches wins, so the more telling words come first.
_POINTERS = {
    "calendar": r"calendar|\.ics\b|webcal:|free times?|日历|日程|空闲时间",
    "note": r"^(?:please )?(?:remember|note|tell (?!me))"
    r"|^(?:请|帮我)?(?:记住|记下|记一下|告诉(?!我))",
    "timezone": r"time ?zone|时区",
    "away": r"holiday|vacation|\baway\b|out of (?:the )?office|on leave|travell?ing|\btrip\b"
    r"|[休度放请]假|出差|外出|旅[行游]|不在",
    "mode": r"\bdrafts?\b|approv|ask me (?:first|before)|show me .*(?:first|before)"
    r"|草稿|过目|先给我看|审核",
    "hours": r"(?:answer|repl|respond|cover)"
    r".*(?:week(?:day|end)|evening|night|hours|(?:after|before|from) \d)"
    r"|(?:工作日|周末|晚上|夜里|下班|上班|点).*(?:回|代聊)",
    "block": r"\bblock|\bignore\b|never (?:answer|reply)|屏蔽|拉黑|别理",
    "audience": r"only (?:answer|reply)|(?:answer|reply) only|只回",
    "resume": r"resume|unpause|carry on|(?:start|continue) (?:answer|reply)ing|恢复|继续",
    "why": r"^why\b|为什么|为啥|怎么[没不]回",
    "digest": r"digest|summar|what did i miss|who (?:wrote|has written)|any (?:new )?messages"
    r"|摘要|总结|[谁人]找[过我]|新消息|错过",
    "circle": r"\bcircle|圈子|分组",
    "notes": r"what do(?:es)? (?:you|it) know|my notes|你知道(?:些|我)?什么|笔记",
    "try": r"what would (?:you|it) (?:say|answer)|\btry (?:it|a)\b|会怎么回|试一?[试下]",
    "forget": r"^(?:please )?(?:forget|erase)|忘[记掉]",
    "lang": r"speak (?:chinese|english)|说[中英]文",
    "status": r"status|settings|are you on\b|状态|设置",
    "help": r"what can you do|how do(?:es)? (?:i|this|it)|能做什么|怎么用",
}


def parse_consent(text: str) -> bool | None:
    """None unless all of it is a yes or a no. "Ok?" is neither."""
    words = _bare(text)
    if len(words) > _LONGEST_SMALL_TALK or "?" in plain(text):
        return None
    if _YES.fullmatch(words) or (not words and "👍" in text):
        return True
    return False if _NO.fullmatch(words) or (not words and "👎" in text) else None


def is_skip(text: str) -> bool:
    return bool(_SKIP.fullmatch(_bare(text)))


def is_small_talk(text: str) -> bool:
    """So is a file's description, which opens with a bracket."""
    words = _bare(text)
    if not words or text.startswith("[") or parse_consent(words) is not None:
        return True
    return len(words) <= _LONGEST_SMALL_TALK and bool(_SMALL_TALK.fullmatch(words))


def command_suggested_by(text: str) -> str | None:
    """A guess by its words. It is good for a pointer, and never for running anything."""
    words = plain(text[:_LONGEST_POINTED])
    return next((name for name, cues in _POINTERS.items() if re.search(cues, words)), None)


def _bare(text: str) -> str:
    return _AROUND.sub("", plain(text[:_LONGEST_POINTED]))
