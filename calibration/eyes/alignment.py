"""The paper's section 4.1: from five landmarks to an aligned face and its eye strip."""

import cv2
import numpy as np

from models.common.images import Image, warp
from models.eyes.face import Array

FACE_PX, UPPER_FACE_PX = 256, 96
STRIP = (30, 150)  # rows and columns


def upper_face_px(five_px: Array) -> float:
    """From the eyes' centre to the mouth's."""
    return float(np.linalg.norm(five_px[:2].mean(0) - five_px[3:].mean(0)))


def aligned(image: Image, five: Array) -> tuple[Image, Array]:
    """The face, scaled and with the nose tip at its centre, and the landmarks in its pixels."""
    points = five * image.shape[1::-1]
    scale = UPPER_FACE_PX / max(upper_face_px(points), 1)
    shift = FACE_PX / 2 - scale * points[2]
    face = warp(image, np.column_stack([scale * np.eye(2), shift]), FACE_PX, FACE_PX)
    return face, scale * points + shift


def eye_strip(image: Image, five: Array) -> Image:
    face, points = aligned(image, five)
    centre = points[:2].mean(0) - 0.5  # OpenCV counts from pixel centres
    grey = cv2.cvtColor(face, cv2.COLOR_BGR2GRAY)
    return np.asarray(cv2.getRectSubPix(grey, STRIP[::-1], centre.tolist()), np.uint8)
