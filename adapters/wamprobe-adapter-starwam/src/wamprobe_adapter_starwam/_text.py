"""Embeddings of instructions, kept on disk because the text encoder takes 11 GB."""

import hashlib
import os
from pathlib import Path
from typing import Any

import torch
from starwam.backbone import wan22
from starwam.data import lerobot

from wamprobe_core import UsageError
from wamprobe_core.plugin import user_cache

from ._network import reading
from ._options import Options
from ._release import file_digest, folder_digest


class Embeddings:
    """Files in StarWAM's own format, in the user's `text_cache` or else in our cache."""

    def __init__(self, options: Options, config: Any) -> None:
        self._options = options
        self._length = config.data.text_len
        self._template = config.data.text_prompt_template or lerobot.DEFAULT_TEXT_PROMPT
        self._encoder_id = (
            config.data.text_cache_encoder_id or lerobot.DEFAULT_TEXT_CACHE_ENCODER_ID
        )
        self._dtype = torch.float32 if options.device == "cpu" else torch.bfloat16
        self._own_folder = self._find_own_folder() if "text_encoder" in options.files() else None

    def stored(self, instruction: str) -> tuple[torch.Tensor, torch.Tensor] | None:
        """The embedding [L,4096] and its mask [L], if the instruction has been encoded."""
        for folder in filter(None, (self._options.text_cache, self._own_folder)):
            if (path := self._path(folder, instruction)).is_file():
                with reading(path):
                    embedding, mask = lerobot.load_text_cache(path, self._length)
                return embedding, mask
        return None

    def encode(self, instruction: str) -> None:
        """Store an embedding. It is used only as stored, in bfloat16, so that all runs agree."""
        if self._own_folder is None:
            raise UsageError(
                f"{self._options.text_cache} has no embedding of {instruction!r}, and the "
                "backbone folder has no text encoder to make one"
            )
        weights = self._options.file("text_encoder")
        usual = torch.get_default_dtype()
        # The encoder would otherwise be built in float32 first, at twice the size.
        torch.set_default_dtype(self._dtype)
        try:
            with reading(weights):
                encoder = wan22.Wan22TextEncoder(
                    str(weights),
                    str(self._options.tokenizer),
                    self._length,
                    self._options.device,
                    self._dtype,
                )
        finally:
            torch.set_default_dtype(usual)
        prompt = lerobot.format_text_prompt(instruction, self._template)
        (embedding,), (mask,) = encoder.encode([prompt])
        path = self._path(self._own_folder, instruction)
        lerobot.save_text_cache(path, embedding, mask, prompt, instruction)

    def _path(self, folder: Path, instruction: str) -> Path:
        names = (self._length, self._template, self._encoder_id)
        return Path(lerobot.text_cache_path(folder, instruction, *names))

    def _find_own_folder(self) -> Path:
        """Each encoder gets a folder, as StarWAM's file names do not depend on its weights."""
        options = self._options
        assert options.tokenizer
        encoder = file_digest(options.file("text_encoder")), folder_digest(options.tokenizer)
        name = hashlib.sha256(repr((encoder, self._dtype)).encode()).hexdigest()[:16]
        return Path(os.environ.get("WAMPROBE_CACHE") or user_cache()) / "starwam" / name
