"""The language in which the bot speaks to a person."""

from bridge.commands.request import Refusal, Request
from bridge.texts import Phrase

_LANGUAGES = {
    **dict.fromkeys(("en", "english", "英文", "英语"), "en"),
    **dict.fromkeys(("zh", "cn", "chinese", "中文", "简体中文", "汉语"), "zh"),
}


async def lang(request: Request) -> Phrase:
    name = " ".join(request.words).lower().replace("_", "-").partition("-")[0]
    if name not in _LANGUAGES:
        raise Refusal(Phrase("language.usage"))
    request.language = _LANGUAGES[name]
    await (await request.transaction()).owners.save_language(request.sender, request.language)
    return Phrase("language.set")
