"""What Gazeline must know of a family of networks in order to run it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from models.common.boxes import Floats
from models.common.images import Image

Inputs = dict[str, np.ndarray]
Results = Sequence[np.ndarray]
Ranges = Mapping[str, Sequence[Sequence[int]]]  # per input: least, usual and greatest shape


class GazeContract(Protocol):
    outputs: list[str]  # heatmaps at any scale; then, if given, the probability of being in frame
    most_heads: int  # in one run

    def scene(self, image: Image) -> Inputs:
        """The inputs that all heads share."""

    def people(self, image: Image, heads: Floats) -> Inputs: ...


class HeadContract(Protocol):
    outputs: list[str]
    ranges: Ranges  # empty if every picture gives inputs of one shape

    def inputs(self, image: Image) -> Inputs: ...

    def candidates(self, inputs: Inputs, results: Results, least: float) -> tuple[Floats, Floats]:
        """Boxes in fractions, and their scores, from `least` up. One head may have several."""


@dataclass(frozen=True)
class ParityCheck:
    """The warm-up inputs of a GPU's engines, and how their results are compared with the CPU's."""

    outputs: list[str]
    trials: list[list[Inputs]]  # per engine, smallest first: inputs from different pictures
    difference: Callable[[Inputs, Results, Results], float]  # 0 for equal, 1 for unrelated
    ranges: Ranges = field(default_factory=dict)


def sample_photos() -> list[Image]:
    """Real photos of people, since half precision overflows on those and not on noise."""
    from skimage import data

    return [np.ascontiguousarray(data.astronaut()[..., ::-1]), np.dstack([data.camera()[:384]] * 3)]
