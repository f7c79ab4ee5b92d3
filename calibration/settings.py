"""Settings of a lab and its protocol, from a TOML file. See docs/calibration-reference.md."""

import random
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from realtime.settings import CameraSettings, Section, SourceName, read_toml, validated

DEFAULT_BIND = "tcp://127.0.0.1:5558"
STYLUS, HAT = 1, (2, 3, 4)  # the button works only on station 1
CROSSES = [
    *([x, 0.1] for x in (0.05, 0.5, 0.95)),
    *([x, 0.5] for x in (0.95, 0.65, 0.35, 0.05)),
    *([x, 0.9] for x in (0.05, 0.5, 0.95)),
]


def checked_name(name: str) -> str:
    """A name that is one folder on every system, and that no spreadsheet takes for a formula."""
    plain = name[:1].isalnum() and name.isprintable() and not re.search(r'[/\\:*?"<>|]', name)
    device = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE)
    if not plain or name.endswith((".", " ")) or len(name) > 60:
        raise ValueError(
            f"{name!r} must start with a letter or digit, not end in a dot or space, "
            'and have at most 60 characters, none of them / \\ : * ? " < > |'
        )
    if device:
        raise ValueError(f"{name!r} is the name of a device on Windows")
    return name


Fractions = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=2, max_length=2)]
Pixels = Annotated[int, Field(ge=320, le=16384)]
Millimetres = Annotated[float, Field(ge=80, le=10_000)]
Rgb = Annotated[list[Annotated[int, Field(ge=0, le=255)]], Field(min_length=3, max_length=3)]


class TrackerSettings(Section):
    port: str | None = None
    baud: Literal[1200, 2400, 4800, 9600, 19200, 38400, 57600, 115200] | None = None
    binary: bool = True
    repeat_position: bool = True
    hemisphere: list[Annotated[float, Field(ge=-1, le=1)]] = Field(
        [0.0, 0.0, -1.0], min_length=3, max_length=3
    )

    @field_validator("hemisphere")
    @classmethod
    def _points_somewhere(cls, zenith: list[float]) -> list[float]:
        if not any(zenith):
            raise ValueError("give the direction from the transmitter to the work, not zeros")
        return zenith


class Pose(Section):
    name: Annotated[str, AfterValidator(checked_name)]
    yaw_deg: float | None = Field(None, ge=-90, le=90)  # to the subject's left; None is free


class Protocol(Section):
    crosses: list[Fractions] = Field(CROSSES, min_length=1)
    seconds: float = Field(2.0, ge=0.1, le=600)
    loops: int = Field(5, ge=1, le=1000)
    shuffle: bool = False
    seed: int = 0
    poses: list[Pose] = Field(
        [
            Pose(name="frontal", yaw_deg=0),
            Pose(name="left", yaw_deg=30),
            Pose(name="right", yaw_deg=-30),
            Pose(name="free"),
        ],
        min_length=1,
    )
    pose_tolerance_deg: float = Field(5.0, gt=0, le=90)

    @field_validator("poses")
    @classmethod
    def _named_apart(cls, poses: list[Pose]) -> list[Pose]:
        if len({pose.name for pose in poses}) < len(poses):
            raise ValueError("each pose needs a name of its own")
        return poses

    def trials(self, pose: Pose) -> list[tuple[int, int]]:
        """Loop and cross, both counted from 1, in the order of showing."""
        chance, trials = random.Random(f"{self.seed} {pose.name}"), []
        for loop in range(1, self.loops + 1):
            order = list(range(1, len(self.crosses) + 1))
            if self.shuffle:
                chance.shuffle(order)
            trials += [(loop, target) for target in order]
        return trials


class DisplaySettings(Section):
    origin: list[int] = Field([0, 0], min_length=2, max_length=2)
    size: Annotated[list[Pixels], Field(min_length=2, max_length=2)] | None = None
    size_mm: Annotated[list[Millimetres], Field(min_length=2, max_length=2)] | None = None
    operator_origin: list[int] = Field([40, 40], min_length=2, max_length=2)
    cross_size: float = Field(0.04, gt=0, le=0.5)
    colour: Rgb = Field([255, 0, 0])
    background: Rgb = Field([200, 200, 200])


class Validity(Section):
    settle_s: float = Field(0.5, ge=0, le=60)
    max_gap_s: float = Field(0.08, ge=0.04, le=0.5)
    max_late_s: float = Field(0.05, gt=0)
    max_residual_mm: float = Field(3.0, gt=0)
    max_twist_deg: float = Field(3.0, gt=0)
    max_drift_mm: float = Field(5.0, gt=0, lt=40)
    max_camera_moved_deg: float = Field(0.4, gt=0, le=10)
    max_screen_moved_mm: float = Field(6.0, gt=0, le=100)
    max_eye_turn_deg: float = Field(50.0, ge=10, le=90)
    max_eye_yaw_deg: float = Field(45.0, ge=10, le=90)
    max_eye_up_deg: float = Field(35.0, ge=10, le=90)


class EyeSettings(Section):
    ahead_mm: float = Field(3.0, ge=-30, le=30)
    above_mm: float = Field(0.0, ge=-30, le=30)
    error_mm: float = Field(3.0, ge=0, le=30)


class Board(Section):
    columns: int = Field(9, ge=3, le=50)
    rows: int = Field(6, ge=3, le=50)
    square_mm: float = Field(25.0, ge=1, le=500)

    @property
    def size_mm(self) -> tuple[float, float]:
        """Between the outermost inner corners."""
        return self.square_mm * (self.columns - 1), self.square_mm * (self.rows - 1)


class FrameSettings(Section):
    format: Literal["jpg", "png"] = "jpg"
    quality: int = Field(92, ge=1, le=100)


class LabCamera(CameraSettings):
    width: int = Field(1280, ge=16, le=8192)
    height: int = Field(1024, ge=16, le=8192)


class Settings(Section):
    source: SourceName = "0"
    bind: str = DEFAULT_BIND
    tracker: TrackerSettings = TrackerSettings()
    camera: LabCamera = LabCamera()
    board: Board = Board()
    protocol: Protocol = Protocol()
    display: DisplaySettings = DisplaySettings()
    validity: Validity = Validity()
    eye: EyeSettings = EyeSettings()
    frames: FrameSettings = FrameSettings()


def default_settings(tracker: bool, simulate: bool) -> Settings:
    """With no tracker: a short protocol, for a webcam at the size that `gazeline run` asks for."""
    values: dict[str, Any] = {"protocol": {"seconds": 1.0, "loops": 1}} if simulate else {}
    if not tracker:
        poses = [{"name": "frontal", "yaw_deg": 0}, {"name": "free"}]
        short = {"camera": {"height": 720}, "protocol": {"loops": 2, "poses": poses}}
        values = _merged(short | {"validity": {"settle_s": 0.7}}, values)  # no delay is taken off
    return Settings.model_validate(values)


def load_settings(config: Path | None, base: Settings | None = None, **options: Any) -> Settings:
    """`base`, overridden by the file, and that by the options that are not None."""
    values = _merged((base or Settings()).model_dump(), read_toml(config) if config else {})
    validated(Settings, values, f"{config}: ")
    return validated(Settings, _merged(values, options), "")


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            merged[key] = _merged(old[key], value)
        elif value is not None:
            merged[key] = value
    return merged
