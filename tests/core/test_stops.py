import pytest

from bridge.core.stops import asks_to_stop


@pytest.mark.parametrize(
    "text",
    [
        *("stop", "STOP!!!", "Stop.", "stooop", "ｓｔｏｐ", "please stop", "stop it now", "pause"),
        *("stop answering Bob", "Don’t reply to anyone", "wait, stop", "dailiao: stop", "🛑"),
        *("no more replies", "I'll take it from here", "turn it off", "can you stop?"),
        *("先别回了，我自己来", "停", "暂停一下", "别回了", "不要再回复他了", "我自己来", "閉嘴"),
        *("stop sending messages", "stop until tomorrow", "pause bob", "turn off auto reply"),
        *("先别回了我自己来", "别发了", "别再发消息了", "先别回Bob了", "别回王总了", "暂停一小时"),
    ],
)
def test_a_stop(text):
    assert asks_to_stop(text)


@pytest.mark.parametrize(
    "text",
    [
        *("Stop by at five", "don't stop", "the bus stop", "how do I stop it later", "hello", ""),
        *(
            "non-stop",
            "I'm off to lunch",
            "stopwatch",
            "停车场在哪",
            "别回头",
            "别回家了",
            "不要停",
            "👍",
        ),
    ],
)
def test_no_stop(text):
    assert not asks_to_stop(text)
