"""Converts the trial model from safetensors to 8-bit GGUF, without PyTorch.

It knows only what SmolLM2 needs: Llama's architecture, bfloat16 weights, one file.
"""

import json
import os
import threading
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from taskwood.errors import ConfigurationError

_Q8 = gguf.GGMLQuantizationType.Q8_0


def convert(source: Path, target: Path, closing: threading.Event) -> None:
    """`target` appears whole or not at all. The caller holds a lock on it."""
    part = target.with_suffix(".part")
    config = _read_json(source / "config.json")
    writer = gguf.GGUFWriter(part, "llama")
    try:
        _add_architecture(writer, config)
        _add_tokenizer(writer, config, source)
        _add_tensors(writer, config, source / "model.safetensors", closing)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
    with part.open("r+b") as file:
        os.fsync(file.fileno())
    part.replace(target)


def _add_architecture(writer: Any, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: Any, config: dict[str, Any], source: Path) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(source / "tokenizer_config.json")["chat_template"])


def _add_tensors(writer: Any, config: dict[str, Any], path: Path, closing: threading.Event) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        index.pop("__metadata__", None)
        # The format leaves no gaps between tensors, so in this order we read straight through.
        for name, entry in sorted(index.items(), key=lambda item: item[1]["data_offsets"]):
            if closing.is_set():
                raise ConfigurationError("The conversion was stopped; it starts again next time.")
            start, end = entry["data_offsets"]
            weights = _from_bfloat16(file.read(end - start)).reshape(entry["shape"])
            if count := heads.get(name.split(".")[-2]):
                weights = _interleave_halves(weights, count)
            new_name = names.get_name(name, try_suffixes=(".weight",))
            if weights.ndim == 1:
                writer.add_tensor(new_name, weights)
            else:
                writer.add_tensor(new_name, gguf.quantize(weights, _Q8), raw_dtype=_Q8)


def _from_bfloat16(data: bytes) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)


def _interleave_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head against each other; llama.cpp, neighbours."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, -1, columns).swapaxes(1, 2).reshape(rows, columns)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
