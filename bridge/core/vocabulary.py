"""The Chinese for every command, and for the fixed words that follow one.

The code knows a command by its English name alone. `core/syntax.py` reads the Chinese into that,
and `texts/` shows it to those who read Chinese.
"""

from difflib import get_close_matches

HAN = "\u4e00-\u9fff"
"""The Chinese characters, as a range for a regular expression."""

CHINESE_NAMES = {
    "login": ("登录", "登陆", "登入", "登錄", "登陸"),
    "start": ("开始", "開始"),
    "status": ("状态", "狀態"),
    "on": ("开启", "开启回复", "打开", "开", "開啟", "開"),
    "off": ("关闭", "关掉", "关", "關閉", "關"),
    "stop": ("停止", "停"),
    "digest": ("摘要",),
    "why": ("原因", "为什么", "為什麼"),
    "lang": ("语言", "語言"),
    "help": ("帮助", "命令", "菜单", "幫助"),
    "backends": ("后端", "後端"),
    "persona": ("设定", "人设", "設定"),
    "voice": ("语音", "語音"),
    "calls": ("来电", "接听", "电话", "來電", "接聽"),
    "note": ("笔记", "记下", "筆記"),
    "notes": ("笔记列表", "查看笔记", "筆記列表"),
    "unnote": ("删除笔记", "删笔记", "刪除筆記"),
    "circle": ("圈子", "分组", "分組"),
    "calendar": ("日历", "日曆"),
    "try": ("试答", "试试", "試答", "試試"),
    "mode": ("模式",),
    "pause": ("暂停", "暫停"),
    "resume": ("恢复", "恢复回复", "继续", "恢復", "繼續"),
    "takeover": ("接管",),
    "recap": ("前情提要", "前情"),
    "send": ("发送", "發送"),
    "drop": ("丢弃", "丟棄"),
    "say": ("改发", "改發"),
    "redo": ("重写", "重寫"),
    "answer": ("答复", "答覆"),
    "hours": ("时段", "回复时段", "時段"),
    "timezone": ("时区", "時區"),
    "away": ("外出",),
    "allow": ("允许", "允許"),
    "block": ("屏蔽", "拉黑", "封鎖"),
    "unlist": ("移出名单", "移出名單"),
    "audience": ("回复对象", "回覆對象"),
    "link": ("关联", "关联账号", "關聯"),
    "verify": ("验证", "驗證"),
    "strangers": ("陌生人",),
    "bridged": ("桥接", "橋接"),
    "unlink": ("解除关联", "取消关联", "解除關聯"),
    "pair": ("配对", "配對"),
    "label": ("标识", "標識"),
    "export": ("导出", "導出", "匯出"),
    "forget": ("忘记", "忘記"),
    "logout": ("注销", "註銷"),
}
"""The first is the one that is shown. The others are as good, traditional characters among them."""

CHINESE_WORDS = {
    "on": ("开", "开启", "打开", "開", "開啟"),
    "off": ("关", "关闭", "关掉", "取消", "结束", "關", "關閉"),
    "yes": ("是", "是的", "对", "一致", "同意", "對"),
    "no": ("否", "不", "不是", "不一致", "不同意", "拒绝", "拒絕"),
    "auto": ("自动", "自動"),
    "away": ("离开", "離開"),
    "draft": ("草稿",),
    "watch": ("旁观", "旁觀"),
    "default": ("默认", "預設"),
    "clear": ("清除", "清空"),
    "always": ("全天",),
    "everyone": ("所有人",),
    "allowed": ("允许名单", "白名单", "允許名單"),
    "add": ("添加", "加入", "加"),
    "remove": ("移除", "移出", "删除", "刪除"),
    "zh": ("中文", "简体中文", "汉语"),
    "en": ("英文", "英语"),
    # The topics of `!help`.
    "basics": ("基本",),
    "companion": ("伙伴",),
    "knowledge": ("知识",),
    "control": ("控制",),
    "drafts": ("草稿",),
    "schedule": ("时间",),
    "people": ("名单",),
    "linking": ("账号",),
    "privacy": ("隐私",),
    "all": ("全部",),
}

COMMAND_CALLED = {
    each: name for name, chinese in CHINESE_NAMES.items() for each in (name, *chinese)
}
"""By any of its names."""

_SYNONYMS = {
    **dict.fromkeys(("approve", "批准", "同意"), "send"),
    **dict.fromkeys(("unpause", "取消暂停", "解除暂停"), "resume"),
    **dict.fromkeys(("reject", "拒绝"), "drop"),
    **dict.fromkeys(("unblock", "取消屏蔽", "解除屏蔽"), "unlist"),
    **dict.fromkeys(("退出", "登出", "退出登录"), "logout"),
    "language": "lang",
    "tz": "timezone",
    "总结": "digest",
}
"""Words that people reach for. They get a pointer to the command, as a slip of the finger does."""


def name_in(language: str, command: str) -> str:
    return CHINESE_NAMES.get(command, (command,))[0] if language == "zh" else command


def spellings(*words: str) -> tuple[str, ...]:
    """These fixed words, in both languages."""
    return tuple(each for word in words for each in (word, *CHINESE_WORDS.get(word, ())))


def nearest_command(word: str) -> str | None:
    """One wrong character is half of a Chinese name, so less likeness has to do there."""
    meanings = COMMAND_CALLED | _SYNONYMS
    names = [name for name in meanings if len(name) > 1]
    nearest = get_close_matches(word, names, n=1, cutoff=0.6 if word.isascii() else 0.5)
    return meanings[nearest[0]] if nearest else None


def pattern_for(*commands: str) -> str:
    """Matches the longest of their Chinese names. One character has to be a whole word."""
    names = sorted((each for name in commands for each in CHINESE_NAMES[name]), key=len)
    return "|".join(name if name[1:] else rf"{name}(?!\w)" for name in reversed(names))
