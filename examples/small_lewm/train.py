"""Trains a small LeWM on TwoRoom, with stable-worldmodel's own classes, environment and loss."""

import argparse
import json
from pathlib import Path

import hydra
import numpy as np
import torch
from stable_worldmodel.envs.two_room.env import TwoRoomEnv
from stable_worldmodel.wm.loss import SIGReg
from torchvision.transforms import v2

SIZE, WIDTH, BLOCK, HISTORY = 12, 8, 5, 3
MODULES = "stable_worldmodel.wm.lewm.module"
PROJECTOR = {
    "_target_": f"{MODULES}.MLP",
    "hidden_dim": 128,
    "output_dim": WIDTH,
    "norm_fn": {"_target_": "torch.nn.BatchNorm1d", "_partial_": True},
}
CONFIG = {
    "_target_": "stable_worldmodel.wm.lewm.LeWM",
    "encoder": {
        "_target_": "transformers.ViTModel",
        "config": {
            "_target_": "transformers.ViTConfig",
            "image_size": SIZE,
            "patch_size": SIZE,  # With smaller patches, so short a training folds the rooms up.
            "hidden_size": 64,
            "intermediate_size": 128,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
        },
        "add_pooling_layer": False,
    },
    "predictor": {
        "_target_": f"{MODULES}.Predictor",
        "num_frames": HISTORY,
        "input_dim": WIDTH,
        "hidden_dim": 64,
        "output_dim": WIDTH,
        "depth": 2,
        "heads": 2,
        "dim_head": 16,
        "mlp_dim": 128,
    },
    "action_encoder": {"_target_": f"{MODULES}.Embedder", "input_dim": 2 * BLOCK, "emb_dim": WIDTH},
    "projector": {**PROJECTOR, "input_dim": 64},
    "pred_proj": {**PROJECTOR, "input_dim": WIDTH},
}
PREPROCESS = v2.Compose(
    [
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
        v2.Resize(SIZE),
    ]
)


def collect(episodes: int, blocks: int = 12) -> tuple[torch.Tensor, np.ndarray]:
    """Frames [episodes,blocks+1,3,SIZE,SIZE], and the actions [episodes,blocks,BLOCK,2] between."""
    env, rng = TwoRoomEnv(), np.random.default_rng(0)
    held = rng.uniform(-1, 1, (episodes, blocks, 1, 2))
    held *= np.sqrt(rng.random((episodes, blocks, 1, 1)))  # So that standing still is seen too.
    actions = (held + rng.normal(0, 0.1, (episodes, blocks, BLOCK, 2))).clip(-1, 1)
    frames = []
    for seed, episode in enumerate(actions):
        env.reset(seed=seed)
        frames.append(PREPROCESS(env.render()))
        for block in episode:
            for action in block:
                env.step(action)
            frames.append(PREPROCESS(env.render()))
    return torch.stack(frames).unflatten(0, (episodes, blocks + 1)), actions


def train(frames: torch.Tensor, blocks: torch.Tensor, steps: int) -> torch.nn.Module:
    torch.manual_seed(0)
    model, spread = hydra.utils.instantiate(CONFIG), SIGReg(num_proj=64)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for step in range(steps):
        episode = torch.randint(len(frames), (64, 1))
        times = torch.randint(frames.shape[1] - HISTORY, (64, 1)) + torch.arange(HISTORY + 1)
        seen = model.encode(
            {"pixels": frames[episode, times], "action": blocks[episode, times[:, :-1]]}
        )
        predicted = model.predict(seen["emb"][:, :-1], seen["act_emb"])
        error = (predicted - seen["emb"][:, 1:]).square().mean()
        optimiser.zero_grad()
        (error + 0.09 * spread(seen["emb"].transpose(0, 1))).backward()
        optimiser.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step} of {steps}: prediction error {error.item():.3f}")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    frames, actions = collect(options.episodes)
    mean, std = actions.mean(axis=(0, 1, 2)), actions.std(axis=(0, 1, 2))
    blocks = torch.tensor((actions - mean) / std, dtype=torch.float32).flatten(2)
    model = train(frames, blocks, options.steps)
    options.output.mkdir(parents=True, exist_ok=True)
    torch.save(model.state_dict(), options.output / "weights.pt")
    stats = {"action": {"mean": mean.tolist(), "std": std.tolist()}}
    for name, data in (("config.json", CONFIG), ("stats.json", stats)):
        (options.output / name).write_text(json.dumps(data, indent=1))


if __name__ == "__main__":
    main()
