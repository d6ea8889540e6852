"""The adapter's options, and the files and the recipe that they lead to."""

import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from wamprobe_core import UsageError

from ._release import ARTIFACTS, RELEASED_SETTINGS, SUPPORTED_SETTINGS, TOKENIZER

OWN_SETTINGS = {
    "backbone.pretrained_model_id": "backbone",
    "data.action_stats_path": "stats",
    "data.state_stats_path": "stats",
    "data.text_embedding_cache_dir": "text_cache",
}
"""The recipe's paths are never read. Each has an option in its place."""


def _path(value: str | Path | None) -> Path | None:
    return Path(value).expanduser().absolute() if value else None


@attrs.frozen(kw_only=True)
class Options:
    checkpoint: Path | None = attrs.field(converter=_path)
    backbone: Path | None = attrs.field(converter=_path)
    recipe: Path | None = attrs.field(converter=_path)
    stats: Path | None = attrs.field(converter=_path)
    text_cache: Path | None = attrs.field(converter=_path)
    device: str
    verify: bool
    overrides: Mapping[str, Any]

    def files(self) -> dict[str, Path | None]:
        """Where each artifact that is needed should be; None if no option says."""
        files = {"checkpoint": self.checkpoint, "stats": self.stats or self._stats_nearby()}
        for key in ("vae", "text_encoder"):
            files[key] = self.backbone and self.backbone / ARTIFACTS[key].name
        encoder = files["text_encoder"]
        if self.text_cache and not (encoder and encoder.is_file()):
            del files["text_encoder"]
        return files

    def file(self, key: str) -> Path:
        """One of `files`, once they are known to be there."""
        path = self.files()[key]
        assert path
        return path

    @property
    def tokenizer(self) -> Path | None:
        return self.backbone and self.backbone / TOKENIZER

    def read_recipe(self) -> Any:
        """StarWAM's configuration, with the overrides applied."""
        from starwam.config import load_config
        from starwam.utils.config_cli import apply_overrides

        try:
            config = load_config(self.recipe)
        except Exception as error:
            raise UsageError(f"{self.recipe} is no StarWAM recipe: {error}") from None
        if self.verify:
            # An override is deliberate, while an edited recipe may be an accident.
            expected = {k: v for k, v in RELEASED_SETTINGS.items() if k not in self.overrides}
            if difference := _difference(config, expected):
                raise UsageError(
                    f"the recipe is not the released one: {difference}; verify=false accepts it"
                )
        try:
            apply_overrides(config, [f"{key}={value}" for key, value in self.overrides.items()])
        except (ValueError, SyntaxError) as error:
            raise UsageError(f"an override does not fit the recipe: {error}") from None
        if difference := _difference(config, SUPPORTED_SETTINGS):
            raise UsageError(f"only StarWAM's LIBERO MoT recipe is supported: {difference}")
        return config

    def _stats_nearby(self) -> Path | None:
        """Beside the checkpoint or, as in the release and in training runs, one folder up."""
        if not self.checkpoint:
            return None
        beside = self.checkpoint.parent / "action_stats.json"
        return beside if beside.is_file() else self.checkpoint.parent.parent / beside.name


def _difference(config: Any, expected: Mapping[str, Any]) -> str:
    found = {key: operator.attrgetter(key)(config) for key in expected}
    return ", ".join(
        f"{key} is {found[key]!r}, not {value!r}"
        for key, value in expected.items()
        if found[key] != value
    )
