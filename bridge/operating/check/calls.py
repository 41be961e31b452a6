"""Trying the extra `calls`, in a media process as a call would start it."""

from bridge import calls
from bridge.calls.media.process import start_media
from bridge.calls.protocol import CallEnded
from bridge.config import Config
from bridge.config.models import Calls
from bridge.operating.check.findings import Finding, failed, note, ok

_ENDPOINTS = ("bridge.calls.media.peer", "bridge.calls.media.livekit_room")
_INSTALL = "Run `pip install 'dailiao[calls]'`, or build the image with `--build-arg CALLS=1`."


def may_take_calls(config: Config) -> bool:
    """Whether the config shows that the operator has calls in mind."""
    return config.calls != Calls() or _has_cascade(config)


async def try_calls(config: Config) -> Finding:
    if not calls.is_installed():
        return note(f"The extra `calls` is not installed, so no call is picked up. {_INSTALL}")
    try:
        for endpoint in _ENDPOINTS:
            async with start_media(endpoint) as media:
                if not await anext(media.listen(16_000), None):  # With no caller, it hears silence.
                    raise await media.ended()
    except CallEnded as ended:
        return failed(f"The extra `calls` does not work here ({ended}). {_INSTALL}")
    if _has_cascade(config):
        return ok("The extra `calls` works, and every backend has a voice.")
    return note(
        "The extra `calls` works. Without transcription and speech, only a backend with a voice "
        "of its own can take a call."
    )


def _has_cascade(config: Config) -> bool:
    return bool(config.transcription.base_url and config.speech.base_url)
