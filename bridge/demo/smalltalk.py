"""The demo companion's script: a few keywords, and no language model."""

import asyncio
import re
import textwrap

from bridge.demo.pouchy import Outcome, ToolUse, Turn

_THINKING_SECONDS = 0.6
"""Long enough to see it typing."""

_REPLIES = {
    r"\b(who|what) are you\b|\b(bot|robot|ai|human)\b": (
        "I'm Alice's AI companion. I answer while she is away, and she can read all of it."
    ),
    r"\b(lunch|dinner|coffee|meet|free|tomorrow|tonight|weekend)\b": (
        "That sounds lovely, {name}. I can't promise for Alice, but she is usually free on Friday."
    ),
    r"\b(where|when|around|busy|back)\b": "Alice is out walking in the hills, and back by evening.",
    r"\b(thanks?|bye|goodbye)\b": "Any time, {name}. Alice will see this when she is back.",
    r"\b(hello|hi|hey|morning|evening)\b": "Hello, {name}! Alice is away just now. Can I help?",
    r"你好|您好|在吗|嗨": "你好，{name}！Alice 现在不在，有什么事可以先告诉我。",
    r"吃饭|午饭|晚饭|咖啡|见面|有空": "好呀，{name}。我不能替 Alice 答应，不过她周五一般有空。",
    r"[\u4e00-\u9fff]": "记下了：“{said}”。Alice 回来就会看到。",
}
_OTHERWISE = "Noted: “{said}”. Alice will see it when she is back."
_URGENT = {
    r"\b(urgent|urgently|emergency)\b": "I have let Alice know that you need her, {name}.",
    r"紧急|急事": "{name}，我已经通知 Alice 了。",
}


async def smalltalk(turn: Turn) -> Outcome:
    await asyncio.sleep(_THINKING_SECONDS)
    text = turn.text.rpartition("]\n")[2]  # What the bridge has put in front is in brackets.
    said = textwrap.shorten(text, 200, placeholder="…")
    if not turn.tool_answers and any(re.search(cue, text, re.I) for cue in _URGENT):
        return [ToolUse("notify_owner", {"note": said})]
    replies = _URGENT | _REPLIES if any(each.ok for each in turn.tool_answers) else _REPLIES
    fitting = (reply for cue, reply in replies.items() if re.search(cue, text, re.I))
    return next(fitting, _OTHERWISE).format(name=turn.display_name or "friend", said=said)
