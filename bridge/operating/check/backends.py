"""Trying each backend, and the servers for sound and embeddings, without any owner's token."""

from bridge.companions import errors
from bridge.companions.openai import OpenAiCompanion, Synthesizer, Transcriber
from bridge.companions.openai.embedder import Embedder
from bridge.companions.openai.failures import KeyWanted
from bridge.companions.protocol import Companion
from bridge.config import Backend, OpenAiBackend
from bridge.config.models import Embeddings, Speech, Transcription
from bridge.core.ids import UserId
from bridge.core.media import wav_file
from bridge.operating.check import findings
from bridge.operating.check.findings import Finding, Verdict, failed, note, ok, plainly, within
from bridge.operating.check.models import try_model

_NOBODYS_TOKEN = "pchy_dailiao_check"
_MEND = "Check that it runs, and base_url."
_SAMPLES_PER_SECOND = 16_000


async def try_backend(backend: Backend, companion: Companion, bot: UserId) -> Finding:
    is_model = isinstance(backend, OpenAiBackend)
    seconds = findings.MODEL_DEADLINE if is_model else findings.DEADLINE
    finding = await within(seconds, _try_backend(backend, companion, bot), _MEND)
    if isinstance(companion, OpenAiCompanion) and finding.verdict is Verdict.OK:
        assert isinstance(backend, OpenAiBackend)
        return await try_model(backend, companion)
    return finding


async def _try_backend(backend: Backend, companion: Companion, bot: UserId) -> Finding:
    try:
        await companion.check(bot, _NOBODYS_TOKEN if companion.abilities.needs_token else "")
    except errors.BadToken:  # Which is just what Pouchy should say to that one.
        return ok(f"{backend.base_url} answers. Each owner's token is tried at their `!login`.")
    except errors.CompanionError as error:
        is_keyless = isinstance(backend, OpenAiBackend) and not (backend.api_key or backend.headers)
        if is_keyless and isinstance(error, KeyWanted):
            return note(
                f"{backend.base_url} wants a key. Set api_key, unless each owner brings their own."
            )
        return _failure(backend.base_url, error)
    return ok(f"{backend.base_url} answers.")


async def try_transcription(config: Transcription) -> Finding:
    return await within(findings.MODEL_DEADLINE, _transcribe_silence(config), _MEND)


async def _transcribe_silence(config: Transcription) -> Finding:
    silence = wav_file(bytes(2 * _SAMPLES_PER_SECOND), _SAMPLES_PER_SECOND)
    try:
        await Transcriber(config).transcribe(silence)
    except errors.CompanionError as error:
        return _failure(str(config.base_url), error)
    return ok(f"{config.base_url} answers, with {config.model}.")


async def try_speech(config: Speech) -> Finding:
    return await within(findings.MODEL_DEADLINE, _say_hello(config), _MEND)


async def _say_hello(config: Speech) -> Finding:
    synthesizer = Synthesizer(config)
    try:
        await synthesizer.for_call("Hello.")
    except errors.CompanionError as error:
        return _failure(str(config.base_url), error)
    answers = f"{config.base_url} answers, with {config.model} and the voice {config.voice}."
    try:
        await synthesizer.voice_message("Hello.")
    except errors.CompanionError as error:
        return note(f"{answers} It serves calls, but not `!voice on` ({plainly(error)}).")
    return ok(answers)


async def try_embeddings(config: Embeddings) -> Finding:
    return await within(findings.MODEL_DEADLINE, _embed_two_words(config), _MEND)


async def _embed_two_words(config: Embeddings) -> Finding:
    try:
        await Embedder(config).embed(["hello", "你好"])
    except errors.CompanionError as error:
        return _failure(str(config.base_url), error)
    return ok(f"{config.base_url} answers, with {config.model}.")


def _failure(address: str, error: errors.CompanionError) -> Finding:
    said = f" It says: {error.reason}" if error.reason else ""
    if isinstance(error, errors.Misconfigured | errors.Redirected):  # These carry their own mend.
        return failed(f"{address}: {error}.{said}")
    return failed(f"{address} does not answer as it should ({plainly(error)}). {_MEND}{said}")
