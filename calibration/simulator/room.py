"""The virtual lab's furniture and its subject's anatomy, in millimetres.

The room's x is to the seated subject's right, y up, and z from the screen towards the subject.
The head's axes are the room's while it faces the screen. A matrix's columns are a thing's axes.
"""

import numpy as np

from calibration.simulator.space import Matrix, turn, turns

SCREEN_CENTRE = np.array([0.0, 131.5, 0])

CAMERA = np.array([6.0, -15, 150])
CAMERA_AXES = turns(-1, -1.5, 0.8) @ np.diag([-1.0, -1, 1])
FOCAL, CENTRE, BARREL = 1.1, np.array([0.507, 0.491]), -0.08  # the first two in picture sizes

TRANSMITTER = np.array([20.0, -330, 200])
TRANSMITTER_AXES = turns(12, 2, -1) @ np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
STYLUS_TIP = np.array([63.0, 0.7, -1.4])
TABLE = np.array([250.0, -220, 400])

NECK = np.array([0.0, 0, 790])
EYE = np.array([0.0, 0, -90])
FACE = {
    "forehead": np.array([0.0, 50, -105]),
    "left_cheek": np.array([-45.0, -35, -105]),
    "right_cheek": np.array([45.0, -35, -105]),
    "left_rim": np.array([-50.0, 0, -87]),
    "right_rim": np.array([50.0, 0, -87]),
    "nose_bridge": np.array([0.0, 5, -110]),
}
# On an 80 mm circle, 90 mm above the eyes, tilted 10°; each is glued on at its own angle.
HAT = {
    station: (
        turn("x", 10) @ turn("y", around) @ [0, 0, -80] + [0, 90, 0],
        turns(around + 25, 40 - around, 70),
    )
    for station, around in ((2, 0), (3, 120), (4, 240))
}


AT_THE_FACE = -1


def board_pose(number: int, width_mm: float) -> tuple[Matrix, Matrix]:
    """The centre and axes of the chessboard's placement of that number, all over the picture."""
    if number == AT_THE_FACE:
        return NECK + EYE, CAMERA_AXES @ turns(8, -5, 2)
    around, depth = 2.4 * number, width_mm * (2.3, 3.4, 2.7, 3.9)[number % 4]
    spread = 0.36 - 0.62 * width_mm / depth
    centre = depth * np.array([spread * np.cos(around), 0.8 * spread * np.sin(around), 1])
    tilt = turns(28 * np.sin(1.7 * number + 1), 25 * np.cos(1.1 * number), 6 * np.sin(number))
    return CAMERA + CAMERA_AXES @ centre, CAMERA_AXES @ tilt
