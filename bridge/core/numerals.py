"""One spelling for what people type in several: full-width, traditional, or numbers in words."""

import re
import unicodedata

_SIMPLIFIED = str.maketrans(
    "鐘時個週兩點後禮號這從間裡裏頭關閉總開結來過內為會兒現與東區倫紐約磯國臺廣爾舊門華灣〇",
    "钟时个周两点后礼号这从间里里头关闭总开结来过内为会儿现与东区伦纽约矶国台广尔旧门华湾零",
)
_ONES = [
    *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ENGLISH = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[- ]({'|'.join(_ONES[:9])}))?|({'|'.join(_ONES)}))\b"
)
_DIGITS = str.maketrans("零一二两三四五六七八九", "01223456789")
_NUMERAL = "[零一二两三四五六七八九十百]"
# Only beside a unit: 一到五 alone is more likely Monday to Friday than one to five o'clock.
_CHINESE = re.compile(
    rf"(?<=点){_NUMERAL}++(?!\d)"
    rf"|(?<!\d)(?<!{_NUMERAL}){_NUMERAL}++(?= ?[个小钟分秒刻天周星礼点时月日号年区])"
)
_COUNTED = re.compile(r"(?:([1-9])百(?:0|(?![1-9]$)))?(?:([1-9]?)(十))?([1-9])?")
_FILLER = re.compile(r"^(?:please |请)|,? ?(?:\b(?:please|pls|thanks)|谢谢|[吧啊哦呀])$")


def plain(text: str) -> str:
    """In lower case and simplified characters, with ASCII digits and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().translate(_SIMPLIFIED).split())


def without_filler(text: str) -> str:
    """Without the courtesy and the punctuation around a `plain` text."""
    return _FILLER.sub("", text.rstrip(" .。!~"))


def with_digits(text: str) -> str:
    """`forty-five` and `四十五` become `45`. What is no one number, such as `两三`, stays."""
    return _CHINESE.sub(_chinese_number, _ENGLISH.sub(_english_number, text))


def _english_number(found: re.Match[str]) -> str:
    tens, ones = found[1], found[2] or found[3]
    total = 20 + 10 * _TENS.index(tens) if tens else 0
    return str(total + (1 + _ONES.index(ones) if ones else 0))


def _chinese_number(found: re.Match[str]) -> str:
    digits = found[0].translate(_DIGITS)
    if re.fullmatch(r"0\d?|20\d\d", digits):  # Minutes and years are read digit by digit.
        return digits
    if counted := _COUNTED.fullmatch(digits):
        hundreds, tens, has_tens, ones = counted.groups()
        total = 100 * int(hundreds or 0) + int(ones or 0)
        return str(total + (10 * int(tens or 1) if has_tens else 0))
    return found[0]
