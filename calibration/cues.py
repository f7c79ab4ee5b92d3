"""What the people in the lab are asked to do. The simulator's people act on the same requests."""

from typing import Literal, NamedTuple


class Cue(NamedTuple):
    action: Literal["rest", "touch", "pivot", "board", "wave", "pose", "cross"]
    text: str = ""  # for the operator
    place: str = ""  # what to touch
    values: tuple[float, ...] = ()  # a board's number, a pose's yaw, or a cross's position
