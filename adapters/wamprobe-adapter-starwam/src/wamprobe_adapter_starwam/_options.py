"""The adapter's options, and the files and the recipe that they lead to."""

import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from wamprobe_core import UsageError

from ._release import BACKBONE_FILES, RELEASED_SETTINGS, SUPPORTED_SETTINGS


@attrs.frozen
class Options:
    paths: Mapping[str, Path]
    device: str
    verify: bool
    overrides: Mapping[str, Any]


def locate(checkpoint: Any, backbone: Any, **others: Any) -> dict[str, Path]:
    """Where each file or folder should be, as far as these options say."""
    given = {"checkpoint": checkpoint, "backbone": backbone, **others}
    paths = {key: Path(value).expanduser().absolute() for key, value in given.items() if value}
    if "checkpoint" in paths and "stats" not in paths:
        # The release and training runs keep the statistics one folder above the checkpoint.
        beside = paths["checkpoint"].with_name("action_stats.json")
        paths["stats"] = beside if beside.is_file() else beside.parent.parent / beside.name
    if folder := paths.pop("backbone", None):
        paths |= {key: folder / name for key, name in BACKBONE_FILES.items()}
        if "text_cache" in paths and not paths["text_encoder"].is_file():
            del paths["text_encoder"]
    return paths


def read_recipe(options: Options) -> Any:
    """StarWAM's configuration, with the overrides applied."""
    from starwam.config import load_config
    from starwam.utils.config_cli import apply_overrides

    try:
        config = load_config(options.paths["recipe"])
    except Exception as error:
        raise UsageError(f"{options.paths['recipe']} is no StarWAM recipe: {error}") from None
    # An override is deliberate, while an edited recipe may be an accident.
    expected = {k: v for k, v in RELEASED_SETTINGS.items() if k not in options.overrides}
    if options.verify and (changes := _differences(config, expected)):
        raise UsageError(f"the recipe is not the released one: {changes}; verify=false accepts it")
    try:
        apply_overrides(config, [f"{key}={value}" for key, value in options.overrides.items()])
    except (ValueError, SyntaxError) as error:
        raise UsageError(f"an override does not fit the recipe: {error}") from None
    if changes := _differences(config, SUPPORTED_SETTINGS):
        raise UsageError(f"only StarWAM's LIBERO MoT recipe is supported: {changes}")
    return config


def _differences(config: Any, expected: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key} is {found!r}, not {value!r}"
        for key, value in expected.items()
        if (found := operator.attrgetter(key)(config)) != value
    )
