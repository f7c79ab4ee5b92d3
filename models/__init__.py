"""Images in, heads and gaze out."""

from typing import TYPE_CHECKING, Any

from models.common.errors import GazelineError

if TYPE_CHECKING:
    from models.follower import Gaze, GazeFollower

__all__ = ["Gaze", "GazeFollower", "GazelineError"]


def __getattr__(name: str) -> Any:
    # On demand, so that processes and commands that run no model do not load ONNX Runtime.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from models import follower

    return getattr(follower, name)
