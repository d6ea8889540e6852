"""Embeddings of instructions, kept on disk because the text encoder takes 11 GB."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from starwam.backbone import wan22
from starwam.data import lerobot

from wamprobe_core import UsageError
from wamprobe_core.plugin import digest, release_gpu_memory, user_cache

from ._network import reading
from ._options import Options
from ._release import file_digest


def embed(options: Options, config: Any, instruction: str, make_room: Callable[[], None]) -> Any:
    """The embedding [L,4096] and its mask [L]. `make_room` is called before the encoder loads.

    An embedding is used only as StarWAM stores it, in bfloat16, so that all runs agree.
    """
    paths, data = options.paths, config.data
    template = data.text_prompt_template or lerobot.DEFAULT_TEXT_PROMPT
    prompt = lerobot.format_text_prompt(instruction, template)
    encoder_id = data.text_cache_encoder_id or lerobot.DEFAULT_TEXT_CACHE_ENCODER_ID
    name = lerobot.text_cache_filename(prompt, data.text_len, encoder_id)
    if "text_cache" in paths and (paths["text_cache"] / name).is_file():
        path = paths["text_cache"] / name
    elif "text_encoder" in paths:
        dtype = torch.float32 if options.device == "cpu" else torch.bfloat16
        # Each encoder gets a folder, as StarWAM's file names do not depend on its weights.
        key = digest([file_digest(paths["text_encoder"]), file_digest(paths["tokenizer"]), dtype])
        cache = Path(os.environ.get("WAMPROBE_CACHE") or user_cache()).expanduser()
        path = cache / "starwam" / key[:16] / name
        if not path.is_file():
            make_room()
            (embedding,), (mask,) = _load_encoder(options, data.text_len, dtype).encode([prompt])
            lerobot.save_text_cache(path, embedding, mask, prompt, instruction)
            release_gpu_memory()
    else:
        raise UsageError(
            f"{paths['text_cache']} has no embedding of {instruction!r}, and the backbone folder "
            "has no text encoder to make one"
        )
    with reading(path):
        return lerobot.load_text_cache(path, data.text_len)


def _load_encoder(options: Options, length: int, dtype: torch.dtype) -> Any:
    weights, tokenizer = str(options.paths["text_encoder"]), str(options.paths["tokenizer"])
    usual = torch.get_default_dtype()
    torch.set_default_dtype(dtype)  # Else it is built in float32 first, at twice the size.
    try:
        with reading(weights):
            return wan22.Wan22TextEncoder(weights, tokenizer, length, options.device, dtype)
    finally:
        torch.set_default_dtype(usual)
