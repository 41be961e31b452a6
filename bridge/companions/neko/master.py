"""The master's profile, which the server puts into the prompt of every character."""

from bridge.companions.errors import Misconfigured
from bridge.core.wire import Json

# A new server names the same fields in the language that it was first started in.
NICKNAME_FIELDS = (
    "昵称",
    "暱稱",
    "Nickname",
    "ニックネーム",
    "닉네임",
    "Apodo",
    "Apelido",
    "Прозвище",
)
_GENDER_FIELDS = ("性别", "性別", "Gender", "성별", "Género", "Gênero", "Пол")
_SERVERS_RECORDS = ("_reserved", "_field_order")
_ALLOWED = {"档案名", *NICKNAME_FIELDS, *_GENDER_FIELDS, *_SERVERS_RECORDS}


def require_blank_master(profile: Json) -> None:
    """The error names no field, since owners read it and a field's name can be private too."""
    if any(_is_filled(value) for field, value in profile.items() if field not in _ALLOWED):
        raise Misconfigured(
            "N.E.K.O's master profile is filled in, and every visitor could get it out of their "
            "character; on its web page, delete all its fields but the name, gender and nickname"
        )


def _is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value not in (None, [], {})
