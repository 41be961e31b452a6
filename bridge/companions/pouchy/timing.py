"""Every deadline and pause of the Pouchy client, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Timing:
    request: float = 20.0
    """For a call that does not run the model."""

    turn: float = 330.0
    """For one attempt at a turn. A healthy one may be silent for 300 s."""

    grace: float = 2.0
    """For the `done` frame, once the event stream has shown how the turn ended."""

    replay: float = 600.0
    """For so long after a reply, a server that names turns repeats its answer unbilled."""

    speech: float = 5.0
    """For a reply's audio clip. The text waits too, and a companion may never send one."""

    usage: float = 0.25
    """For the token counts that follow a reply on the stream. The reply waits too."""

    download: float = 30.0

    backlog: float = 60.0
    """For reading what landed while nobody listened. It spans a whole window."""

    quiet: float = 2.0
    """After so long without an event, an old server has no more backlog."""

    stall: float = 15.0
    """After so long without a byte, a stream is dead."""

    window_end: float = 0.5
    """For a stream to end after its `reconnect`. Otherwise its connection is closed."""

    shortest_window: float = 0.2
    """A stream that ends sooner counts as failed, even if it ends cleanly."""

    first_retry: float = 0.5

    closing: float = 10.0
    """For storing the checkpoint and calling `/end`."""

    shutdown: float = 3.0
    """For the same, when the bridge stops with a call's transcript still to send."""
