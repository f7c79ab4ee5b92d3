"""Cameras on this machine."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from models.common.errors import GazelineError
from realtime.settings import CameraSettings
from realtime.types import Frame

log = logging.getLogger(__name__)

NO_CAMERA = "`gazeline doctor` lists the cameras, and `--source demo` needs none."
PERMISSION_S, RETRY_S = 45.0, 1.0  # for the user to answer macOS; and between tries
DEVICES, DESCRIPTIONS = Path("/dev"), Path("/sys/class/video4linux")


class Camera:
    is_live = True

    def __init__(self, source: str, wanted: CameraSettings) -> None:
        self._source, self._wanted = source, wanted
        self._capture = _open(source)
        # Compressed, as USB has too little room for raw 720p at 30 fps. The format goes first.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, wanted.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, wanted.height)
        self._capture.set(cv2.CAP_PROP_FPS, wanted.fps)

    def __iter__(self) -> Iterator[Frame]:
        delivered, image = self._capture.read()
        if not delivered:
            raise GazelineError(
                f"Camera {self._source} gives no picture. Close any other program that uses it."
            )
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        log.info("Camera %s: %d x %d at %g fps", self._source, *image.shape[1::-1], fps)
        while delivered:
            yield Frame(np.asarray(image, np.uint8))
            delivered, image = self._capture.read()
        raise GazelineError(f"Camera {self._source} stopped delivering.")

    def close(self) -> None:
        self._capture.release()


def cameras() -> dict[str, str]:
    """The name of each camera that the system lists, by what `--source` calls it."""
    if sys.platform != "linux":
        from cv2_enumerate_cameras import enumerate_cameras

        backend = cv2.CAP_MSMF if sys.platform == "win32" else cv2.CAP_AVFOUNDATION
        return {str(camera.index): camera.name for camera in enumerate_cameras(backend)}
    names = {str(path): "unnamed" for path in sorted(DEVICES.glob("video*"))}
    for device in names:
        with suppress(OSError):
            names[device] = (DESCRIPTIONS / Path(device).name / "name").read_text().strip()
    return names


def _open(source: str) -> cv2.VideoCapture:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if sys.platform == "linux":
        device = f"/dev/video{int(source)}" if source.isdecimal() else source
        if not Path(device).exists():
            raise GazelineError(f"There is no camera at {device}. {NO_CAMERA}")
        if not os.access(device, os.R_OK | os.W_OK):
            raise GazelineError(
                f"You may not use {device}. Run `sudo usermod -aG video $USER`, and log in again."
            )
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
    else:
        capture = cv2.VideoCapture(int(source)) if source.isdecimal() else cv2.VideoCapture()
    if sys.platform == "darwin" and not capture.isOpened() and source in cameras():
        return _open_when_allowed(source)
    if not capture.isOpened():
        raise GazelineError(
            f"Cannot open camera {source}: it is busy, not a camera, or not allowed. {NO_CAMERA}"
        )
    return capture


def _open_when_allowed(source: str) -> cv2.VideoCapture:
    """On macOS the first try asks the user for permission, and fails without waiting for it."""
    log.info("Waiting for camera %s. If macOS asks whether it may be used, allow it.", source)
    end_s = time.monotonic() + PERMISSION_S
    while time.monotonic() < end_s:
        time.sleep(RETRY_S)
        if (capture := cv2.VideoCapture(int(source))).isOpened():
            return capture
    raise GazelineError(
        f"Camera {source} may not be used. Allow your terminal in System Settings, under "
        "Privacy & Security, Camera; then open the terminal again."
    )
