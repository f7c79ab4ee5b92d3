"""The virtual lab as a whole, and its rig as a faultless set-up would measure it."""

from collections.abc import Sequence

from scipy.spatial.transform import Rotation

from calibration.rig import ReadyRig
from calibration.settings import Settings
from calibration.simulator import room
from calibration.simulator.camera import VirtualCamera
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.port import Port
from calibration.simulator.unit import Unit


class VirtualLab:
    def __init__(self, settings: Settings, faults: Sequence[str] = (), subject: str = "") -> None:
        planned = Faults(faults)
        self.people = People(settings.board, planned)
        self.camera = VirtualCamera(self.people, settings.camera, subject)
        self.port = Port(Unit(self.people, planned))

    def close(self) -> None:
        self.port.close()


def exact_rig(camera: VirtualCamera) -> ReadyRig:
    axes = room.TRANSMITTER_AXES
    across, down = (room.SCREEN_SIDES @ axes).tolist()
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
    corner = ((room.SCREEN_TOP_LEFT - room.TRANSMITTER) @ axes).tolist()
    steps = {
        "lens": lens | _zero("views residual_px focal_error_px centre_error_px"),
        "stylus": {"tip_mm": room.STYLUS_TIP.tolist(), **_zero("residual_mm error_mm swing_deg")},
        "camera": pose | _zero("touch_residual_mm residual_px error_deg error_mm"),
        "screen": {"top_left_mm": corner, "across_mm": across, "down_mm": down, "residual_mm": 0},
        "delay": {"delay_ms": 1000 * room.CAMERA_DELAY_S, "error_ms": 0, "correlation": 1},
    }
    return ReadyRig.model_validate(steps)


def _zero(names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), 0)
