"""The virtual lab as a whole, and its rig as a faultless set-up would measure it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.rig import ReadyRig
from calibration.settings import Settings
from calibration.simulator import room
from calibration.simulator.camera import VirtualCamera
from calibration.simulator.conditions import Conditions
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.unit import Unit


class VirtualLab:
    def __init__(
        self,
        settings: Settings,
        faults: Sequence[str] = (),
        subject: str = "",
        conditions: Conditions | None = None,
    ) -> None:
        """With no `conditions`, its screen is of `display.size_mm`, or else of 52 inches."""
        if not conditions and (size_mm := settings.display.size_mm):
            conditions = Conditions(screen_mm=(size_mm[0], size_mm[1]))
        self.people = People(settings.board, Faults(faults), conditions=conditions)
        self.camera = VirtualCamera(self.people, settings.camera, subject)
        self.unit = Unit(self.people, self.people.faults, noise_mm=self.people.conditions.noise_mm)
        self.screen_mm = self.people.conditions.screen_mm


def exact_rig(camera: VirtualCamera) -> ReadyRig:
    """As the lab was before its camera or its screen was moved."""
    axes, conditions = room.TRANSMITTER_AXES, camera.conditions
    width_mm, height_mm = conditions.screen_mm
    across, down = (np.array([[width_mm, 0, 0], [0, -height_mm, 0]]) @ axes).tolist()
    lens = {
        "size": camera.size,
        "focal_px": [camera.focal_px] * 2,
        "centre_px": camera.centre_px.tolist(),
        "distortion": [room.BARREL, 0, 0, 0, 0],
    }
    pose = {
        "position_mm": ((room.CAMERA - room.TRANSMITTER) @ axes).tolist(),
        "rotation_vector": Rotation.from_matrix(axes.T @ room.CAMERA_AXES).as_rotvec().tolist(),
    }
    corner = (conditions.on_screen((0, 0)) - conditions.screen_moved_mm - room.TRANSMITTER) @ axes
    screen = {"top_left_mm": corner.tolist(), "across_mm": across, "down_mm": down}
    steps = {
        "lens": lens | _zero("views residual_px focal_error_px centre_error_px"),
        "stylus": {"tip_mm": room.STYLUS_TIP.tolist(), **_zero("residual_mm error_mm swing_deg")},
        "camera": pose | _zero("touch_residual_mm residual_px error_deg error_mm strain"),
        "screen": screen | {"true_size_mm": conditions.screen_mm} | _zero("residual_mm"),
        "delay": {"delay_ms": 1000 * conditions.delay_s, "error_ms": 0, "correlation": 1},
    }
    return ReadyRig.model_validate(steps)


def _zero(names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), 0)
