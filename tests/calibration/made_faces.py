"""Faces from plain geometry, for what needs no landmarker."""

from pathlib import Path

import numpy as np
from virtual_study import exact

from calibration.eyes.faces import Case
from calibration.eyes.samples import LabelledImage
from calibration.simulator.space import turns
from models.eyes.face import PARTS, Face
from models.eyes.geometry import direction_of

RIG = exact(1280, 1024)
# On the picture's right, in millimetres from the middle of the eyeballs: x right, y down, z back.
SHAPE = {
    "outer": (46, 0, -1),
    "inner": (16, 1, -9),
    "upper": (31, -5, -11),
    "lower": (31, 4, -10),
    "cheek": (42, 20, -6),
    "mouth": (25, 68, -12),
    "temple": (72, 12, 50),
    "nostril": (9, 45, -20),
    "forehead": (0, -40, -20),
    "nose": (0, 35, -35),
}


def face_at(gaze_deg, head_deg=(0, 0, 0), eye_mm=(0, 0, 600), **fields):
    """`head_deg` is yaw, pitch and roll, with the signs of the gaze."""
    turn, eye_mm = turns(-head_deg[0], -head_deg[1], head_deg[2]), np.array(eye_mm, float)
    sides = {name: np.array([[-x, y, z], [x, y, z]]) @ turn.T for name, (x, y, z) in SHAPE.items()}
    sides["iris"] = np.array([[-31, 0, 0], [31, 0, 0]]) @ turn.T + 12 * direction_of(gaze_deg)
    offsets = np.array([sides[name] for name in PARTS])
    pixels = RIG.lens.project(offsets + eye_mm).reshape(-1, 2, 2)
    depths = offsets @ eye_mm / np.linalg.norm(eye_mm) * RIG.lens.focal_px[0] / eye_mm[2]
    return Face(np.dstack([pixels, depths]), RIG.lens.size, 0.0)._replace(**fields)


def strip_of(gaze_deg, chance):
    x, y = np.meshgrid(np.arange(150) - 0.4 * gaze_deg[0], np.arange(30) + 0.3 * gaze_deg[1])
    dark = sum(np.exp(-((x - eye) ** 2 + (y - 15) ** 2) / 90) for eye in (30, 120))
    return (200 - 150 * dark + chance.normal(0, 1, x.shape)).astype(np.uint8)


def made_cases(subjects="abc", count=60, rig=None, seed=0):
    chance, cases = np.random.default_rng(seed), []
    for subject in subjects:
        for index in range(count):
            pose, yaw = (("frontal", 0), ("left", 25), ("right", -25))[index % 3]
            gaze = tuple(chance.uniform([-25, -10], [25, 20]))
            eye_mm = chance.uniform([-60, -40, 550], [60, 40, 700])
            face = face_at(gaze, chance.normal([yaw, 0, 0], 4), eye_mm)
            where = (Path(f"{subject}{index}.jpg"), "", subject, pose, str(index % 2), "")
            sample = LabelledImage(*where, gaze, "tracker", "angles", rig and eye_mm[2], rig)
            cases.append(Case(sample, strip_of(gaze, chance), face))
    return cases
