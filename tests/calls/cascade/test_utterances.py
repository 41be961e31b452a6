import io
import wave

from bridge.calls.protocol import Frame
from bridge.calls.voices.utterances import Utterances


def cut(*stretches):
    """Of silence and speech in turn, in frames. This gives each utterance's frames, by number."""
    flags = [bool(at % 2) for at, length in enumerate(stretches) for _ in range(length)]
    utterances, found = Utterances(), []
    for number, is_speech in enumerate(flags):
        if sound := utterances.add(Frame(number.to_bytes(2, "little"), is_speech)):
            with wave.open(io.BytesIO(sound.data)) as reader:
                found.append(list(memoryview(reader.readframes(-1)).cast("h")))
    return found


def test_an_utterance_has_what_came_just_before_it_and_ends_after_half_a_second():
    assert cut(100, 50, 24) == []
    assert cut(100, 50, 25) == [list(range(85, 175))]


def test_coughs_do_not_add_up():
    assert cut(10, 7, 25, 7, 25, 7, 25) == []


def test_a_short_pause_ends_nothing():
    assert cut(0, 20, 24, 20, 25) == [list(range(89))]


def test_no_frame_is_lost_or_doubled_around_a_longer_pause():
    assert cut(0, 20, 30, 20, 25) == [list(range(45)), list(range(45, 95))]


def test_a_long_utterance_is_cut_between_words_and_an_endless_one_at_thirty_seconds():
    assert cut(0, 1100, 3, 100, 25) == [list(range(1101)), list(range(1101, 1228))]
    assert cut(0, 1600, 25) == [list(range(1500)), list(range(1500, 1625))]
