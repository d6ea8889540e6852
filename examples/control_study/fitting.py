"""Weights that are trained once and then read from disk."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click
import torch
from torch import nn

from wamprobe.plugin import replacing

Network = TypeVar("Network", bound=nn.Module)


def trained(
    path: Path, build: Callable[[], Network], learn: Callable[[Network], object], seed: int = 0
) -> Network:
    """The network with the weights in `path`, which are learned first if they are not there."""
    torch.manual_seed(seed)
    network = build()
    if not path.exists():
        click.echo(f"Training {path}", err=True)
        learn(network)
        with replacing(path) as file:
            torch.save(network.state_dict(), file)
    network.load_state_dict(torch.load(path, weights_only=True))
    return network
