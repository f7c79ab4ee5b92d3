"""Picture encoders. Each takes BGR bytes, [n, height, width, 3], and normalises them itself."""

import os
from typing import Any, Self

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when timm imports the hub's client

import timm
import torch
from torch import Tensor, nn

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
DINO_SMALL, DINO_BASE = (f"vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base"))


class Normalise(nn.Module):
    """BGR bytes to the RGB floats, channels first, that ImageNet backbones expect."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        floats = pictures.to(self.mean.dtype)  # first, as TensorRT can only cast bytes
        rgb = floats.permute(0, 3, 1, 2).flip(1)
        return (rgb - self.mean) / self.deviation


def conv_block(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class MobileNet(nn.Module):
    """MobileNetV4-Conv-Small, giving feature maps at strides 8, 16 and 32.

    Without a GPU, the stem and the depthwise kernels are frozen: they are few, and learning them
    takes 40% of a training step on a CPU.
    """

    channels = (64, 96, 128)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        net = timm.create_model(MOBILENET, pretrained=pretrained)
        blocks = list(net.get_submodule("blocks").children())
        self.stem = nn.Sequential(
            Normalise(), net.get_submodule("conv_stem"), net.get_submodule("bn1"), blocks[0]
        )
        self.stages = nn.ModuleList(blocks[1:4])
        self._learns_all = torch.cuda.is_available()
        self.stem.requires_grad_(self._learns_all)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.requires_grad_(self._learns_all)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.stem.train(mode and self._learns_all)
        return self

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [self.stem(pictures)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


def dino_small(side: int, pretrained: bool) -> Any:
    vit: Any = timm.create_model(DINO_SMALL, pretrained=pretrained, img_size=side)
    for block in vit.blocks:
        block.attn.fused_attn = False  # torch's fused kernel is the slower on a CPU
    return vit


class Dino(nn.Module):
    """A frozen DINOv2-small, giving its class token and then its patch tokens."""

    channels = 384

    def __init__(self, side: int, pretrained: bool) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.vit = dino_small(side, pretrained)
        self.requires_grad_(False)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.vit.forward_features(self.normalise(pictures))


class TunedDino(nn.Module):
    """`Dino` at the size base, with all but its first blocks free to learn."""

    channels, frozen_blocks = 768, 4

    def __init__(self, side: int, pretrained: bool) -> None:
        super().__init__()
        self.normalise = Normalise()
        vit: Any = timm.create_model(
            DINO_BASE, pretrained=pretrained, img_size=side, drop_path_rate=0.15
        )
        self.vit = vit.requires_grad_(False)
        self.vit.blocks[self.frozen_blocks :].requires_grad_(True)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.vit.forward_features(self.normalise(pictures))


class AlexNet(nn.Sequential):
    """AlexNet's five convolutional layers: 227 px in, 256 maps of 13 x 13 out."""

    def __init__(self) -> None:
        super().__init__(
            Normalise(),
            *(nn.Conv2d(3, 96, 11, 4), nn.ReLU(), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(96, 256, 5, padding=2, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(256, 384, 3, padding=1), nn.ReLU()),
            *(nn.Conv2d(384, 384, 3, padding=1, groups=2), nn.ReLU()),
            *(nn.Conv2d(384, 256, 3, padding=1, groups=2), nn.ReLU()),
        )
