"""Every deadline and pause of the N.E.K.O client, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Timing:
    request: float = 30.0
    """For an HTTP call, or the answer to a ping."""

    start: float = 60.0
    """For a session to start. A healthy one can take 17 s."""

    aftermath: float = 4.0
    """For the ending of a turn that was cut short. It comes a second or two later."""

    queue: float = 900.0
    """For a turn to get one of the few places."""

    turn: float = 240.0
    """For one attempt at a turn, from getting its place to the last of its speech."""

    flags: float = 1.0
    """Before asking again whether the agent is off, when its server has not said."""

    ping: float = 10.0
    """Between pings while a reply is awaited."""

    grace: float = 5.0
    """For more text, after an ending that names no request."""

    first_sound: float = 8.0
    """For speech to begin, once the text is whole."""

    quiet: float = 2.0
    """After so long without a sound, the speech of an older server is over."""

    speech: float = 45.0
    """For all of the speech, once the text is whole."""

    recheck: float = 5.0
    """Between checks, during a call, that the server is still dedicated."""

    saving: float = 2.0
    """For the server to save a closed session: before a deletion, and again before its check."""

    sweep: float = 300.0
    """Between searches for idle characters, and for what has been saved of erased ones since."""

    closing: float = 5.0
    """For the server to agree that a socket is closed."""
