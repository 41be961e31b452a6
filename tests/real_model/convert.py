"""Fetch a small Llama-shaped model by name and write it as GGUF: `convert.py NAME FILE`.

llama.cpp's own converter is not in its conda package, and needs PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def convert(source, target):
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    add_shape(writer, config)
    add_vocabulary(writer, source)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(writer, source):
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def add_weights(writer, source, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_tensors(source / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, where Transformers pairs its halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        # Four bits spoil its tool calls, and are slower where llama.cpp is built without AVX.
        kind = gguf.GGMLQuantizationType["F32" if weights.ndim == 1 else "Q8_0"]
        known_as = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(known_as, gguf.quantize(weights, kind), raw_dtype=kind)


def read_tensors(file):
    """NumPy has no bfloat16, which is the upper half of a float32."""
    with gguf.utility.SafetensorsLocal(file) as tensors:
        for name, tensor in tensors.items():
            assert tensor.dtype == "BF16"
            bits = tensor.mmap_bytes().view(np.uint16).astype(np.uint32) << 16
            yield name, bits.view(np.float32).reshape(tensor.shape)


if __name__ == "__main__":
    name, target = sys.argv[1], Path(sys.argv[2])
    source = target.with_suffix("")
    for file in FILES:
        hf_hub_download(name, file, local_dir=source)
    convert(source, target.with_suffix(".part"))
    target.with_suffix(".part").replace(target)
