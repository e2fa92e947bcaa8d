"""FFDNet and Tessera's U-Net in eager PyTorch, to compare speed and values with."""

from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

Denoiser = Callable[[Tensor, float], Tensor]


def ffdnet(weights: dict[str, Tensor]) -> Denoiser:
    def denoise(noisy: Tensor, level: float) -> Tensor:
        x = F.pixel_unshuffle(noisy, 2)
        x = torch.cat([x, torch.full_like(x[:, :1], level)], 1)
        for layer in range(0, len(weights), 2):
            name = f"model.{layer}"
            x = x.relu() if layer else x
            x = F.conv2d(x, weights[f"{name}.weight"], weights[f"{name}.bias"], padding=1)
        return F.pixel_shuffle(x, 2)

    return denoise


def features(noisy: Tensor, level: float) -> Tensor:
    quads = F.pixel_unshuffle(noisy, 2).unflatten(1, (-1, 4))
    mean = quads.mean(2)
    near = F.avg_pool2d(F.pad(mean, (1, 1, 1, 1), mode="replicate"), 3, 1)
    far = F.interpolate(F.avg_pool2d(mean, 4), scale_factor=4, mode="bilinear")
    coarse = torch.stack([2 * (mean - near), mean - far], 2)
    differences = torch.cat([quads - mean.unsqueeze(2), coarse], 2).flatten(1, 2)
    one = torch.ones_like(mean[:, :1])
    return torch.cat([64 * torch.tanh(differences / (64 * level)), 0 * one, one], 1)


def unet(weights: dict[str, Tensor], inputs: Tensor, activation: str = "relu") -> Tensor:
    def conv(name: str, x: Tensor, stride: int = 1) -> Tensor:
        weight = weights[f"{name}.weight"]
        return F.conv2d(x, weight, stride=stride, padding=(weight.shape[-1] - 1) // 2)

    def blocks(series: str, x: Tensor) -> Tensor:
        for name in sorted({key.rsplit(".", 2)[0] for key in weights if key.startswith(series)}):
            x = x + conv(f"{name}.2", getattr(F, activation)(conv(f"{name}.0", x)))
        return x

    def from_level(x: Tensor, depth: int) -> Tensor:
        if depth == 2:
            return blocks("bottom", x)
        skip = blocks(f"level{depth}.encode", x)
        coarse = conv(
            f"level{depth}.up", from_level(conv(f"level{depth}.down", skip, 2), depth + 1)
        )
        by_channel = coarse.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2)
        return blocks(f"level{depth}.decode", skip + F.pixel_shuffle(by_channel, 2))

    return F.pixel_shuffle(conv("tail", from_level(conv("head", inputs), 0)), 2)


def tessera_unet(weights: dict[str, Tensor], activation: str) -> Denoiser:
    return lambda noisy, level: noisy - level * unet(weights, features(noisy, level), activation)


def load(path: Path, device: str = "cpu") -> Denoiser:
    weights = {name: value.float() for name, value in load_file(path, device=device).items()}
    if "head.weight" not in weights:
        return ffdnet(weights)
    with safe_open(path, "pt") as file:
        return tessera_unet(weights, file.metadata().get("activation", "relu"))
