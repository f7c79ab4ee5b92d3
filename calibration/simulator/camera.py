"""The virtual camera: a drawn subject, chessboard and hand, through a lens with some distortion."""

import itertools
import time
import zlib
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from calibration.simulator import room
from calibration.simulator.people import People, Truth
from calibration.simulator.portrait import FINE, Portrait
from calibration.simulator.space import Matrix
from models.common.images import Image
from realtime.settings import CameraSettings
from realtime.types import Frame

BUFFERS = 4  # as a camera's driver has; a reader that is further behind loses frames
SKIN, DARK, LIPS = (150, 180, 225), (50, 40, 35), (90, 90, 170)
DRAWING_S = 0.03
TEXELS = 64  # to a square of the chessboard


class VirtualCamera:
    is_live = True

    def __init__(self, people: People, settings: CameraSettings, subject: str = "") -> None:
        self._people, self._fps = people, settings.fps
        self.conditions, self._axes = people.conditions, people.conditions.camera_axes
        self._portrait = Portrait(zlib.crc32(subject.encode()))
        self.size = (settings.width, settings.height)
        self.focal_px, self.centre_px = room.FOCAL * settings.width, room.CENTRE * self.size
        self.truths: list[Truth] = []  # one for each frame delivered
        grain = np.random.default_rng(0).normal(0, 3, (settings.height + 8, settings.width, 1))
        self._grain = np.repeat(grain + 12, 3, axis=2).clip(0).astype(np.uint8)
        self._wall = np.full((settings.height, settings.width, 3), (150, 140, 130), np.uint8)
        self._board: tuple[int, Image] | None = None

    def __iter__(self) -> Iterator[Frame]:
        """The people can be seen at any past time, so a frame is drawn just before it is due."""
        start_s = time.perf_counter() - self.conditions.delay_s + DRAWING_S
        for index in itertools.count():
            exposed_s = start_s + index / self._fps
            due_s = exposed_s + self.conditions.delay_s
            if time.perf_counter() > due_s + BUFFERS / self._fps:
                continue
            time.sleep(max(max(exposed_s, due_s - DRAWING_S) - time.perf_counter(), 0))
            image = self.grainy(self.picture(exposed_s), index)
            self.truths.append(self._people.truth(exposed_s))
            time.sleep(max(due_s - time.perf_counter(), 0))
            yield Frame(image)

    def close(self) -> None:
        """There is no device to release."""

    def grainy(self, image: Image, frame: int) -> Image:
        return np.asarray(cv2.add(image, self._grain[frame % 8 :][: len(image)], image), np.uint8)

    def picture(self, time_s: float) -> Image:
        _, cue, placement, _ = self._people.doing(time_s)
        if "board" in (cue.action, cue.place):
            if not self._board or self._board[0] != placement:
                self._board = placement, self._draw_board(placement)
            return self._board[1].copy()
        image = self._wall.copy()
        if cue.action in ("wave", "hold"):
            hand = self._people.receiver(1, time_s)[0]
            for radius, colour in ((45, SKIN), (25, LIPS), (10, DARK)):
                self._ball(image, hand, radius, colour)
        else:
            self._draw_subject(image, time_s)
        return image

    def project(self, places: Matrix) -> Matrix:
        """The pixels of points in the room."""
        seen = (places - room.CAMERA) @ self._axes
        rays = seen[..., :2] / seen[..., 2:]
        bend = 1 + room.BARREL * (rays**2).sum(-1, keepdims=True)
        return np.asarray(self.centre_px + self.focal_px * rays * bend)

    def _ball(self, image: Image, place: Matrix, radius_mm: float, colour: tuple[int, ...]) -> None:
        x, y = FINE * self.project(place)
        depth_mm = (place - room.CAMERA) @ self._axes[:, 2]
        radius = round(FINE * self.focal_px * radius_mm / depth_mm)
        cv2.circle(image, (round(x), round(y)), radius, colour, -1, cv2.LINE_AA, 4)

    def _draw_subject(self, image: Image, time_s: float) -> None:
        neck, axes = self._people.head(time_s)
        target = (self._people.target(time_s) - neck) @ axes
        is_blinking = self._people.faults.active("blink", time_s)
        self._portrait.draw(
            image, lambda points: self.project(neck + points @ axes.T), target, is_blinking
        )
        for station in room.HAT:
            if (receiver := self._people.receiver(station, time_s)[0])[2] < neck[2]:
                self._ball(image, receiver, 9, DARK)

    @cached_property
    def _rays(self) -> Matrix:
        """What each pixel looks along."""
        pixels = np.dstack(np.meshgrid(*map(np.arange, self.size)))
        bent = ((pixels - self.centre_px) / self.focal_px).astype(np.float32)
        bent_square = square = bent[..., 0] ** 2 + bent[..., 1] ** 2
        for _ in range(5):
            square = bent_square / (1 + room.BARREL * square) ** 2
        return bent / (1 + room.BARREL * square[..., None])

    def _draw_board(self, placement: int) -> Image:
        board = self._people.board
        squares = np.indices((board.rows + 1, board.columns + 1)).sum(0) % 2 * 200 + 20
        texture = np.pad(squares, 1, constant_values=220).repeat(TEXELS, 0).repeat(TEXELS, 1)
        soft = cv2.GaussianBlur(texture.astype(np.uint8), (0, 0), 1.5)
        centre, axes = room.board_pose(placement, board.square_mm * (board.columns - 1))
        steps = axes[:, :2] * board.square_mm / TEXELS
        first = centre - room.CAMERA - steps @ ((np.array(texture.shape[::-1]) - 1) / 2)
        to_rays = self._axes.T @ np.column_stack([steps, first])
        texels = cv2.perspectiveTransform(self._rays, np.linalg.inv(to_rays))
        grey = cv2.remap(soft, texels[..., 0], texels[..., 1], cv2.INTER_LINEAR, borderValue=[140])
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)
