"""Fetch whisper-tiny and a Piper voice into a folder: `fetch.py FOLDER`.

Whisper is rewritten for CTranslate2, whose own converter needs PyTorch.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

WHISPER = "openai/whisper-tiny"
VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


class Weights:
    """Those whose names begin alike."""

    def __init__(self, tensors, prefix):
        self._tensors, self._prefix = tensors, prefix

    def __getitem__(self, name):
        return self._tensors[f"{self._prefix}.{name}"]

    def under(self, name):
        return Weights(self._tensors, f"{self._prefix}.{name}")

    def fill_norm(self, norm, name):
        norm.gamma, norm.beta = self[f"{name}.weight"], self[f"{name}.bias"]

    def fill_linear(self, linear, *names):
        """CTranslate2 fuses projections. That of the keys has no bias."""
        weights = [self[f"{name}.weight"] for name in names]
        biases = [
            np.zeros(len(weight), weight.dtype) if name == "k_proj" else self[f"{name}.bias"]
            for name, weight in zip(names, weights, strict=True)
        ]
        linear.weight, linear.bias = np.concatenate(weights), np.concatenate(biases)

    def fill_attention(self, attention, name, *fused):
        self.fill_norm(attention.layer_norm, f"{name}_layer_norm")
        for linear, names in zip(attention.linear, [*fused, ["out_proj"]], strict=True):
            self.under(name).fill_linear(linear, *names)

    def fill_stack(self, stack):
        stack.position_encodings.encodings = self["embed_positions.weight"]
        self.fill_norm(stack.layer_norm, "layer_norm")
        for number, layer in enumerate(stack.layer):
            own = self.under(f"layers.{number}")
            own.fill_attention(layer.self_attention, "self_attn", ["q_proj", "k_proj", "v_proj"])
            if hasattr(layer, "attention"):
                own.fill_attention(
                    layer.attention, "encoder_attn", ["q_proj"], ["k_proj", "v_proj"]
                )
            own.fill_norm(layer.ffn.layer_norm, "final_layer_norm")
            own.fill_linear(layer.ffn.linear_0, "fc1")
            own.fill_linear(layer.ffn.linear_1, "fc2")


def whisper_json(name):
    return json.loads(Path(hf_hub_download(WHISPER, f"{name}.json")).read_bytes())


def fetch_whisper(folder):
    shape, generation, tokenizer = map(whisper_json, ["config", "generation_config", "tokenizer"])
    sizes = ["encoder_layers", "encoder_attention_heads", "decoder_layers"]
    spec = WhisperSpec(*(shape[name] for name in [*sizes, "decoder_attention_heads"]))
    tensors = load_file(hf_hub_download(WHISPER, "model.safetensors"))
    encoder, decoder = Weights(tensors, "model.encoder"), Weights(tensors, "model.decoder")
    encoder.fill_stack(spec.encoder)
    encoder.fill_linear(spec.encoder.conv1, "conv1")
    encoder.fill_linear(spec.encoder.conv2, "conv2")
    decoder.fill_stack(spec.decoder)
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = decoder["embed_tokens.weight"]
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    spec.register_vocabulary(sorted(ids, key=ids.get))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization="int8")
    folder.mkdir(parents=True, exist_ok=True)
    spec.save(str(folder))
    shutil.copyfile(hf_hub_download(WHISPER, "tokenizer.json"), folder / "tokenizer.json")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    fetch_whisper(target / "whisper")
    for ending in (".json", ""):  # The Makefile takes the last file to mean that all are there.
        shutil.copyfile(hf_hub_download(VOICES, VOICE + ending), target / f"voice.onnx{ending}")
