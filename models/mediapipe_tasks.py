"""Opening one of MediaPipe's vision tasks: the right version, quietly, and closed at exit."""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np

from models.common.errors import GazelineError
from models.common.images import Image

VERSION = "0.10.33"  # later ones report their use to Google, and have no switch for it


def require_mediapipe() -> None:
    from importlib import metadata  # slow to import, and few commands need it

    remedy = f"`pip install mediapipe=={VERSION}`"
    try:
        installed = metadata.version("mediapipe")
    except metadata.PackageNotFoundError as error:
        raise GazelineError(f"This needs MediaPipe: {remedy}.") from error
    if installed != VERSION:
        raise GazelineError(
            f"MediaPipe {installed} is not the version known to send nothing to Google: {remedy}."
        )


class Task:
    """`name` is a class of `mediapipe.tasks.python.vision`. It takes one picture at a time."""

    def __init__(self, name: str, model: bytes, **options: Any) -> None:
        import mediapipe
        from mediapipe.tasks.python import BaseOptions, vision

        chosen = getattr(vision, f"{name}Options")(BaseOptions(model_asset_buffer=model), **options)
        try:
            with _silenced():
                self._task = getattr(vision, name).create_from_options(chosen)
                self._mediapipe = mediapipe
                self.detect(np.zeros((8, 8, 3), np.uint8))  # its graph starts lazily
        except OSError as error:
            raise GazelineError(
                f"MediaPipe cannot start ({error}). On Linux: `apt install libgles2 libegl1`."
            ) from error
        # It closes through a thread pool, which is gone by the time that `atexit` runs.
        threading._register_atexit(weakref.finalize(self, self._task.close))  # type: ignore[attr-defined]

    def detect(self, image: Image) -> Any:
        rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        return self._task.detect(self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, rgb))


@contextmanager
def _silenced() -> Iterator[None]:
    """Its native code logs five lines at each start, and no setting stops that."""
    sys.stderr.flush()
    kept = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
