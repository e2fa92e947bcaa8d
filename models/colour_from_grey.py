"""Widens a grey model into a colour one that denoises brightness, for training to start from."""

import argparse
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file

WIDER = {48: 64, 80: 96, 96: 128}
FEATURES = 6  # Of each channel. Two more planes follow them.


def widened(weight: torch.Tensor, outputs: int, inputs: int) -> torch.Tensor:
    """New outputs start at random, and the old ones ignore new inputs."""
    wide = torch.zeros(outputs, inputs, *weight.shape[2:])
    wide[len(weight) :].normal_(std=0.5 * float(weight.std()))
    wide[: len(weight), : weight.shape[1]] = weight
    return wide


def in_colour(name: str, weight: torch.Tensor) -> torch.Tensor:
    outputs, inputs = weight.shape[:2]
    # Brightness is the channels' sum over the root of 3, which leaves its noise at their level.
    if name == "head.weight":
        weight = torch.cat([weight[:, :FEATURES] / 3**0.5] * 3 + [weight[:, FEATURES:]], dim=1)
        return widened(weight, WIDER[outputs], weight.shape[1])
    if name == "tail.weight":
        return widened(torch.cat([weight / 3**0.5] * 3), 3 * outputs, WIDER[inputs])
    if name.endswith("up.weight"):
        return torch.cat([widened(q, WIDER[len(q)], WIDER[inputs]) for q in weight.chunk(4)])
    return widened(weight, WIDER[outputs], WIDER[inputs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grey", type=Path)
    parser.add_argument("colour", type=Path)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    with safe_open(arguments.grey, "pt") as grey:
        names = [name for name in grey.offset_keys() if name.endswith(".weight")]
        weights = {name: in_colour(name, grey.get_tensor(name).float()) for name in sorted(names)}
        save_file({k: v.half() for k, v in weights.items()}, arguments.colour, grey.metadata())


if __name__ == "__main__":
    main()
