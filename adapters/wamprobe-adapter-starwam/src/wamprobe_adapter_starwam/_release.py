"""What identifies StarWAM's release: its code, its files and its recipe."""

import functools
import hashlib
import importlib.util
from pathlib import Path

import attrs

from wamprobe_core.plugin import sha256_of

REPOSITORY = "https://github.com/shaohua-pan/StarWAM"
REVISION = "f6c771fc3be0a9bc271ea4f1531d8ea35efb0ec7"
SOURCE_SHA256 = "0f54b710eec0285c44a41fd9e7f88cfa281f8bbac30528a1f172675f63ced61d"
"""`source_digest()` at that revision."""
RECIPE = "examples/libero/configs/recipes/starwam_libero_mot_wan22_5b.yaml"
TOKENIZER = "google/umt5-xxl"

_WEIGHTS = "ModelScope panshaohua/starwam"
_BACKBONE = "Hugging Face Wan-AI/Wan2.2-TI2V-5B"


@attrs.frozen
class Artifact:
    """A released file: its path within `origin`, the option that locates it, its size and hash."""

    name: str
    origin: str
    option: str
    gigabytes: float = 0.0
    sha256: str | None = None


ARTIFACTS = {
    "checkpoint": Artifact(
        "starwam-libero/mot/starwam_wan225b_mot.pt",
        _WEIGHTS,
        "checkpoint=FILE",
        gigabytes=12.0,
        sha256="d24edea01579880327cfd9dc84d24adab82e420dca9652e614ad697bc8cc5378",
    ),
    "stats": Artifact(
        "starwam-libero/action_stats.json",
        _WEIGHTS,
        "stats=FILE",
        sha256="9f65fb518ca446e0d5ca9e8127e960fe3d11e6466e4f48ba9bb1135b1e0fb4f0",
    ),
    "vae": Artifact(
        "Wan2.2_VAE.pth",
        _BACKBONE,
        "backbone=DIR",
        gigabytes=2.8,
        sha256="20eb789667fa5e60e7516bf509512f6cb61f01b0aa0695eadaea930c13892b36",
    ),
    "text_encoder": Artifact(
        "models_t5_umt5-xxl-enc-bf16.pth",
        _BACKBONE,
        "backbone=DIR",
        gigabytes=11.4,
        sha256="7cace0da2b446bbbbc57d031ab6cf163a3d59b366da94e5afe36745b746fd81d",
    ),
}
BACKBONE_FILES = {
    "vae": ARTIFACTS["vae"].name,
    "text_encoder": ARTIFACTS["text_encoder"].name,
    "tokenizer": TOKENIZER,
    "backbone_config": "config.json",
}

SUPPORTED_SETTINGS = {
    "taxonomy.model_family": "mot_wam",
    "backbone.type": "wan22_5b",
    "framework.action_dim": 7,
    "framework.proprio_dim": 8,
    "data.video_keys": ["observation.images.image", "observation.images.wrist_image"],
    "data.concat_multi_camera": "horizontal",
    "data.normalize_actions": True,
    "data.action_norm_mode": "minmax",
    "data.normalize_states": True,
    "data.state_norm_mode": "minmax",
}
"""The settings that `_processing` assumes."""

RELEASED_SETTINGS = {
    "framework.chunk_size": 32,
    "framework.action_video_conditioning": "first_frame",
    "framework.action_scheduler.num_train_timesteps": 1000,
    "framework.action_scheduler.infer_shift": 5.0,
    "data.video_size": [224, 224],
    "data.text_len": 128,
    "data.text_prompt_template": (
        "A video recorded from a robot's point of view executing the following instruction: {task}"
    ),
}
"""Settings that change the actions, but with which the released weights would still load."""


def source_digest() -> str | None:
    """A hash of the installed `starwam` package, as all revisions have one version number."""
    spec = importlib.util.find_spec("starwam")
    if spec is None or spec.origin is None:
        return None
    root = Path(spec.origin).parent
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        digest.update(repr((name, (root / name).read_bytes().splitlines())).encode())
    return digest.hexdigest()


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's files. Each is read once, unless it changes."""
    if path.is_dir():
        files = [(p.name, file_digest(p)) for p in sorted(path.iterdir()) if p.is_file()]
        return hashlib.sha256(repr(files).encode()).hexdigest()
    status = path.stat()
    return _digest(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.cache
def _digest(path: Path, _version: tuple[int, ...]) -> str:
    return sha256_of(path)
