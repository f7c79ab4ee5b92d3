"""The choices that define a gaze network. Stored in every exported model; needs no torch."""

from dataclasses import dataclass, replace
from typing import Any, Literal

Network = Literal["builtin", "large", "paper"]
Readout = Literal["heatmap", "shifted-grids", "grid-5", "grid-10", "point"]
Ablation = Literal[
    "no-image", "no-position", "no-head", "no-product", "grid-5", "grid-10", "l2-loss"
]

# The paper's Table 1(b), as changes to a design.
ABLATIONS: dict[Ablation, dict[str, Any]] = {
    "no-image": {"image": False},
    "no-position": {"position": False},
    "no-head": {"head": False},
    "no-product": {"product": False},
    "grid-5": {"readout": "grid-5"},
    "grid-10": {"readout": "grid-10"},
    "l2-loss": {"readout": "point"},
}


@dataclass(frozen=True)
class Design:
    network: Network = "builtin"
    readout: Readout = "heatmap"
    image: bool = True
    position: bool = True
    head: bool = True
    product: bool = True

    @classmethod
    def of(cls, network: Network, ablation: Ablation | None = None) -> "Design":
        full = cls(network, "shifted-grids" if network == "paper" else "heatmap")
        return replace(full, **ABLATIONS[ablation]) if ablation else full
