"""What the people in the lab are asked to do. The simulator's people act on the same requests."""

from typing import Literal, NamedTuple

Action = Literal["wait", "confirm", "touch", "pivot", "board", "wave", "hold", "pose", "cross"]


class Cue(NamedTuple):
    action: Action
    text: str = ""  # for the operator
    place: str = ""  # what to touch: "screen", "board", or a point of the face
    # A corner or a cross, in fractions of its surface; a board's number; or a pose's yaw.
    values: tuple[float, ...] = ()
    for_subject: str = ""
