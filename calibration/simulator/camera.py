"""The virtual camera: a drawn subject, chessboard and hand, through a lens with some distortion."""

import itertools
import time
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from calibration.simulator import room
from calibration.simulator.people import People, Truth
from calibration.simulator.space import Matrix
from models.images import Image
from realtime.settings import CameraSettings
from realtime.video.sources import Picture

BUFFERS = 4  # as a camera's driver has; a reader that is further behind loses frames
SKIN, WHITE, DARK, LIPS = (150, 180, 225), (245, 245, 245), (50, 40, 35), (90, 90, 170)
TEXELS = 64  # to a square of the chessboard
FINE = 16  # OpenCV draws to a sixteenth of a pixel with shift=4


class VirtualCamera:
    is_live = True

    def __init__(self, people: People, settings: CameraSettings) -> None:
        self._people, self._fps = people, settings.fps
        self.size = (settings.width, settings.height)
        self.focal_px, self.centre_px = room.FOCAL * settings.width, room.CENTRE * self.size
        self.truths: list[Truth] = []  # one for each frame delivered
        grain = np.random.default_rng(0).normal(0, 3, (settings.height + 8, settings.width, 1))
        self._grain = np.repeat(grain + 12, 3, axis=2).clip(0).astype(np.uint8)
        self._wall = np.full((settings.height, settings.width, 3), (150, 140, 130), np.uint8)
        self._board: tuple[int, Image] | None = None

    def __iter__(self) -> Iterator[Picture]:
        start_s = time.perf_counter()
        for index in itertools.count():
            exposed_s = start_s + index / self._fps
            due_s = exposed_s + room.CAMERA_DELAY_S
            if time.perf_counter() > due_s + BUFFERS / self._fps:
                continue
            time.sleep(max(exposed_s - time.perf_counter(), 0))
            image = self.picture(exposed_s)
            cv2.add(image, self._grain[index % 8 :][: len(image)], image)
            self.truths.append(self._people.truth(exposed_s))
            time.sleep(max(due_s - time.perf_counter(), 0))
            yield Picture(image)

    def close(self) -> None:
        """There is no device to release."""

    def picture(self, time_s: float) -> Image:
        _, cue, placement = self._people.doing(time_s)
        if "board" in (cue.action, cue.place):
            if not self._board or self._board[0] != placement:
                self._board = placement, self._draw_board(placement)
            return self._board[1].copy()
        image = self._wall.copy()
        if cue.action == "wave":
            hand = self._people.receiver(1, time_s)[0]
            for radius, colour in ((45, SKIN), (25, LIPS), (10, DARK)):
                self._ball(image, hand, radius, colour)
        else:
            self._draw_subject(image, time_s)
        return image

    def _ball(self, image: Image, place: Matrix, radius_mm: float, colour: tuple[int, ...]) -> None:
        seen = (place - room.CAMERA) @ room.CAMERA_AXES
        ray = seen[:2] / seen[2]
        x, y = FINE * (self.centre_px + self.focal_px * ray * (1 + room.BARREL * ray @ ray))
        radius = round(FINE * self.focal_px * radius_mm / seen[2])
        cv2.circle(image, (round(x), round(y)), radius, colour, -1, cv2.LINE_AA, 4)

    def _draw_subject(self, image: Image, time_s: float) -> None:
        neck, axes = self._people.head(time_s)
        head = [
            ((0, 45, 0), 90, (110, 70, 40)),
            ((0, -5, -25), 80, SKIN),
            ((0, -55, -45), 55, SKIN),
        ]
        nose = [((0, -30, -118), 11, (125, 155, 205))]
        mouth = [((x, -68 + x * x / 90, -98), 5, LIPS) for x in range(-20, 21, 5)]
        for place, radius, colour in head + nose + mouth:
            self._ball(image, neck + axes @ place, radius, colour)
        for side in (-31, 31):
            eye = neck + axes @ (room.EYE + np.array([side, 0, 0]))
            sight = self._people.target(time_s) - eye
            self._ball(image, eye, 12, WHITE)
            self._ball(image, eye + 10 * sight / np.linalg.norm(sight), 5.5, DARK)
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
        to_rays = room.CAMERA_AXES.T @ np.column_stack([steps, first])
        texels = cv2.perspectiveTransform(self._rays, np.linalg.inv(to_rays))
        grey = cv2.remap(soft, texels[..., 0], texels[..., 1], cv2.INTER_LINEAR, borderValue=[140])
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)
