"""The demo companion's script: a few keywords, and no language model.

It knows only what the bridge gives it, so it can tell a note only to those who may hear that.
"""

import asyncio
import re
import textwrap
from datetime import datetime

from bridge.core.limits import DAY, HOUR
from bridge.core.vocabulary import HAN
from bridge.demo.pouchy import Outcome, ToolAnswer, ToolUse, Turn

_THINKING_SECONDS = 0.6
"""Long enough to see it typing."""

_CHAT = {
    r"\b(who|what) are you\b|\b(bot|robot|ai|human)\b|你是谁": (
        "I'm Alice's AI companion. I answer while she is away, and she can read all of it.",
        "我是 Alice 的 AI 伙伴，她不在时由我回复，她都能看到。",
    ),
    r"\b(thanks?|bye|goodbye)\b|谢谢|再见": (
        "Any time, {name}. Alice will see this when she is back.",
        "不客气，{name}。Alice 回来就会看到。",
    ),
    r"\b(hello|hi|hey|morning|evening)\b|你好|您好|在吗|嗨": (
        "Hello, {name}! Alice is away just now. Can I help?",
        "你好，{name}！Alice 现在不在，有什么事可以先告诉我。",
    ),
}
_REPLIES = {
    "note": ("Alice's note says: {it}", "Alice 的笔记里写着：{it}"),
    "answer": ("I have heard from Alice. She says: {it}", "Alice 回话了：{it}"),
    "redo": (
        "(Rewritten to be “{it}”.) Alice will be in touch.",
        "（已按“{it}”重写。）Alice 会联系你。",
    ),
    "notify_owner": (
        "I have let Alice know that you need her, {name}.",
        "{name}，我已经通知 Alice 了。",
    ),
    "ask_owner": ("I don't know, so I have asked Alice.", "这个我不清楚，已经去问 Alice 了。"),
    "free_times": (
        "Tomorrow she is {it}. Name a time, like 15:00.",
        "她明天 {it}。请说个时间，例如 15:00。",
    ),
    "propose_meeting": ("I have asked Alice to confirm that time.", "我已请 Alice 确认这个时间。"),
    "refused": ("I cannot do that: {it}", "这个我办不到：{it}"),
    "other": (
        "Noted: “{it}”. Alice will see it when she is back.",
        "记下了：“{it}”。Alice 回来就会看到。",
    ),
}
_URGENT = r"\b(urgent|urgently|emergency)\b|紧急|急事"
_MEETING = r"\b(lunch|dinner|coffee|meet|meeting|free)\b|吃饭|午饭|晚饭|咖啡|见面|有空"
_TIME = r"(?<!\d)([01]?\d|2[0-3])[:：]([0-5]\d)"
_NEEDS_NO_REPLY = r"^\W*(lol|ok|okay|haha|好的|哈哈+|嗯+)\W*$"
_COMMON = {"what", "your", "alice", "have", "with", "that", "this", "does"}


async def smalltalk(turn: Turn) -> Outcome:
    await asyncio.sleep(_THINKING_SECONDS)
    text = turn.text.rpartition("]\n")[2]  # What the bridge has put in front is in brackets.
    found = _reply_to_tool(turn.tool_answers[-1]) if turn.tool_answers else _reply(turn, text)
    if isinstance(found, ToolUse):
        return [found]
    wordings, it = found
    is_chinese = bool(re.search(f"[{HAN}]", it if text.startswith("[") else text))
    return wordings[is_chinese].format(name=turn.display_name or "friend", it=it)


def _reply(turn: Turn, text: str) -> ToolUse | tuple[tuple[str, str], str]:
    def says(cue: str) -> bool:
        return re.search(cue, text, re.I) is not None

    said = textwrap.shorten(text, 200, placeholder="…")
    if answers := _items_after("has now answered you:", turn.instructions):
        return _REPLIES["answer"], " ".join(answers)
    if wishes := _items_after("The last wish counts most:", turn.instructions):
        return _REPLIES["redo"], wishes[-1]
    if says(_URGENT):
        return ToolUse("notify_owner", {"note": said})
    if says(_NEEDS_NO_REPLY) and "stay_silent" in turn.tools:
        return ToolUse("stay_silent")
    if "free_times" in turn.tools and (says(_TIME) or says(_MEETING)):
        return _about_tomorrow(turn.instructions, text)
    notes = _items_after("Follow any that is an instruction:", turn.instructions)
    best = max(notes, key=lambda note: len(_words(note) & _words(text)), default="")
    if _words(best) & _words(text):
        return _REPLIES["note"], best
    if cue := next(filter(says, _CHAT), None):
        return _CHAT[cue], ""
    return (
        ToolUse("ask_owner", {"question": said}) if says("[?？吗]") else (_REPLIES["other"], said)
    )


def _reply_to_tool(answer: ToolAnswer) -> tuple[tuple[str, str], str]:
    if not answer.ok:
        return _REPLIES["refused"], str(answer.result)
    busy = re.findall(r"busy \d\S*\d", str(answer.result))
    return _REPLIES.get(answer.name, _REPLIES["other"]), ", ".join(busy) or "free"


def _about_tomorrow(briefing: str, text: str) -> ToolUse:
    day = datetime.fromisoformat(re.findall(r"It is now (\S+)", briefing)[-1]) + DAY
    if not (time := re.search(_TIME, text)):
        return ToolUse("free_times", {"first_day": f"{day:%F}", "last_day": f"{day:%F}"})
    start = day.replace(hour=int(time[1]), minute=int(time[2]))
    times = {"start": f"{start:%F %R}", "end": f"{start + HOUR:%F %R}"}
    return ToolUse("propose_meeting", {**times, "topic": "A chat"})


def _items_after(heading: str, briefing: str) -> list[str]:
    lists = re.findall(rf"{re.escape(heading)}\n((?:[- ] .*\n)+)", briefing)
    return [" ".join(item.split()) for each in lists for item in re.split("(?m)^- ", each) if item]


def _words(text: str) -> set[str]:
    return set(re.findall(rf"(?=(\b[a-z]{{4,}}|[{HAN}]{{2}}))", text.lower())) - _COMMON
