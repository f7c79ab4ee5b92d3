"""Reading PaGE's published safetensors into our network. Every weight must find its place."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from models.common.errors import GazelineError
from models.inference.adapters.page_network import PageNet

# Applied in order. The towers were saved by `transformers`, whose versions differ by one `model.`.
RENAMES = {
    r"^(scene|head)_branch_backbone\.(backbone\.)?(model\.)+": r"\1.tower.",
    r"tower\.embeddings\.patch_embeddings": "tower.patch_embed.proj",
    r"tower\.embeddings\.register_tokens": "tower.reg_token",
    r"tower\.embeddings\.": "tower.",
    r"tower\.layer\.": "tower.blocks.",
    r"\.attention\.": ".attn.",
    r"\.o_proj\.": ".proj.",
    r"\.up_proj\.": ".fc1.",
    r"\.down_proj\.": ".fc2.",
    r"layer_scale(\d)\.lambda1": r"gamma_\1",
    r"^(scene|head)_proj\.1": r"\1.project",
    r"^(scene|head)_(inout_token|register_tokens)": r"\1.\2",
    r"^(scene|head)_self_attn_layers\.0": r"\1.first",
    r"^scene_head_interaction_layers\.(\d+)\.cross_attn_(scene|head)": r"\2.glances.\1",
    r"^scene_head_interaction_layers\.(\d+)\.vit_block_(scene|head)": r"\2.blocks.\1",
    r"^inout_head\.3": "inout_head.2",
}


def load_page(path: Path) -> PageNet:
    """The network's size is read from the weights, so nothing else is downloaded."""
    weights = dict(_renamed(load_file(path)))
    if "scene.project.weight" not in weights:
        raise GazelineError(f"{path} does not hold PaGE's weights.")
    width, tower_width = weights["scene.project.weight"].shape
    depth, rounds = (
        sum(bool(re.fullmatch(rf"scene\.{part}\.\d+\.norm1\.weight", key)) for key in weights)
        for part in (r"tower\.blocks", "blocks")
    )
    net = PageNet(tower_width, depth, width, rounds).eval()
    wanted = {(key, value.shape) for key, value in net.named_parameters()}
    if odd := sorted(wanted ^ {(key, value.shape) for key, value in weights.items()}):
        raise GazelineError(
            f"{path} does not fit PaGE: {odd[0][0]} is missing, unknown or of another shape."
        )
    net.load_state_dict(dict(net.state_dict()) | weights)  # the rest is ImageNet's constants
    return net


def _renamed(published: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    for key, value in published.items():
        for pattern, replacement in RENAMES.items():
            key = re.sub(pattern, replacement, key)
        if ".qkv." in key:
            for name, part in zip("qkv", value.chunk(3), strict=True):
                yield key.replace("qkv", name), part
        elif key.endswith(".project.weight"):  # published as a 1 x 1 convolution
            yield key, value.flatten(1)
        elif not key.endswith(".tower.mask_token"):  # only pretraining uses it
            yield key, value
