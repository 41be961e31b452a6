"""Real recognition and speech, in English, behind OpenAI's two routes: `server.py FOLDER PORT`.

It runs in an environment of its own, since Piper is under the GPL. It listens on loopback, and
prints its address once it is ready. `make speech-server PORT=8000` sets it up and starts it.
"""

import asyncio
import io
import os
import sys
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it as it loads.

import av
from aiohttp import web
from faster_whisper import WhisperModel
from piper import PiperVoice, SynthesisConfig

EVENLY = SynthesisConfig(noise_scale=0, noise_w_scale=0)
"""The same words then always give the same sound."""


class Models:
    def __init__(self, folder):
        self._whisper = WhisperModel(str(folder / "whisper"), compute_type="int8", cpu_threads=1)
        self._piper = PiperVoice.load(folder / "voice.onnx")
        self._thread = ThreadPoolExecutor(1)

    async def transcriptions(self, request):
        parts = await request.multipart()  # `request.post` would put the sound in a file.
        async for part in parts:
            if part.name == "file":
                words = await self._run(self._transcribe, await part.read())
                return web.json_response({"text": words})
        return refusal("There is no file.")

    async def speech(self, request):
        body = await request.json()
        if (kind := body.get("response_format")) not in ("wav", "opus"):
            return refusal("The formats are wav and opus.")
        sound = await self._run(self._speak, body["input"])
        if kind == "opus":
            return web.Response(body=await self._run(as_opus, sound), content_type="audio/ogg")
        return web.Response(body=sound, content_type="audio/wav")

    def _run(self, work, argument):
        return asyncio.get_running_loop().run_in_executor(self._thread, work, argument)

    def _transcribe(self, sound):
        segments, _ = self._whisper.transcribe(
            io.BytesIO(sound), language="en", beam_size=1, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    def _speak(self, text):
        file = io.BytesIO()
        with wave.open(file, "wb") as writer:
            self._piper.synthesize_wav(text, writer, EVENLY)
        return file.getvalue()


def as_opus(sound):
    file = io.BytesIO()
    with av.open(io.BytesIO(sound)) as source, av.open(file, "w", format="ogg") as target:
        stream = target.add_stream("libopus", rate=48_000, layout="mono")
        for frame in [*source.decode(audio=0), None]:
            target.mux(stream.encode(frame))
    return file.getvalue()


def refusal(message):
    return web.json_response({"error": {"message": message}}, status=400)


if __name__ == "__main__":
    models, port = Models(Path(sys.argv[1])), int(sys.argv[2])
    app = web.Application(client_max_size=25_000_000)
    app.router.add_post("/v1/audio/transcriptions", models.transcriptions)
    app.router.add_post("/v1/audio/speech", models.speech)
    web.run_app(
        app,
        host="127.0.0.1",
        port=port,
        print=lambda _: print(f"http://127.0.0.1:{port}/v1", flush=True),
    )
