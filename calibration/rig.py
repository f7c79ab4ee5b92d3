"""Everything that is measured once for a lab: the file that `camera` and `rig` fill in."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from calibration.geometry.camera_pose import CameraPose, CameraShift
from calibration.geometry.delay import Delay
from calibration.geometry.lens import Lens
from calibration.geometry.pivot import Stylus
from calibration.geometry.rigid import Array
from calibration.geometry.screen import Screen
from models.common.errors import GazelineError
from models.common.stored import Document, Stored, keep_previous

Step = Lens | Stylus | CameraPose | Screen | Delay
STEPS = ("lens", "stylus", "camera", "screen", "delay")


class ReadyRig(Stored):
    """A rig that can be recorded with."""

    lens: Lens
    stylus: Stylus
    camera: CameraPose
    screen: Screen
    delay: Delay | None

    @property
    def delay_s(self) -> float:
        return self.delay.delay_ms / 1000 if self.delay else 0.0

    @property
    def has_delay(self) -> bool:
        return self.delay is not None and not self.delay.is_at_edge

    def on_screen(self, fractions: ArrayLike) -> Array:
        """In the camera's axes."""
        return self.camera.from_tracker().apply(self.screen.point(fractions))

    def with_screen_size(self, size_mm: Sequence[float] | None) -> Self:
        return self.model_copy(update={"screen": self.screen.of_size(size_mm)}) if size_mm else self


class RigCheck(Stored):
    """How far a sitting found the rig from its file."""

    camera: CameraShift
    screen_mm: float  # RMS, of its corners


class Rig(Document):
    simulated: bool = False
    lens: Lens | None = None
    stylus: Stylus | None = None
    camera: CameraPose | None = None
    screen: Screen | None = None
    delay: Delay | None = None

    @classmethod
    def open(cls, path: Path, simulated: bool) -> Self:
        """The file, or an empty rig where there is none. Real and simulated ones never mix."""
        rig = cls.load(path) if path.exists() else cls(simulated=simulated)
        if rig.simulated != simulated:
            kind = "the simulator's" if rig.simulated else "a real"
            raise GazelineError(f"{path} describes {kind} rig. Name another file with --rig.")
        return rig

    def steps_to_do(self, redo: Collection[str]) -> list[str]:
        if unknown := set(redo) - set(STEPS):
            raise GazelineError(f"There is no step {min(unknown)!r}: use {', '.join(STEPS)}.")
        wanted = {*redo, *["camera"] * ("lens" in redo)}
        if self.delay and self.delay.is_at_edge:
            wanted.add("delay")
        return [step for step in STEPS if step in wanted or getattr(self, step) is None]

    def changed(self, path: Path, step: str, result: Step) -> Self:
        """Saved with that result. If it replaces another, the old file is kept beside it."""
        if getattr(self, step):
            keep_previous(path)
        stale = {"camera": None} if step == "lens" else {}  # the pose was solved through the lens
        rig = self.model_copy(update={step: result, **stale})
        rig.save(path)
        return rig

    def ready(self, path: Path) -> ReadyRig:
        if not (self.lens and self.stylus and self.camera and self.screen):
            state = "is not complete" if path.exists() else "does not exist"
            raise GazelineError(
                f"The rig file {path} {state}. Run `gazeline-calibrate rig`, or name it with --rig."
            )
        return ReadyRig.model_validate(dict(self))


def describe_check(check: RigCheck) -> str:
    return (
        f"Rig check: the camera is within {check.camera.aim_deg:.2f}° of its place, "
        f"and the screen within {check.screen_mm:.1f} mm"
    )


def describe_step(step: Step) -> str:
    """One line with what was found and how well."""
    match step:
        case Lens():
            return (
                f"Lens: focal length {sum(step.focal_px) / 2:.1f} ± {step.focal_error_px:.1f} px, "
                f"centre ({step.centre_px[0]:.1f}, {step.centre_px[1]:.1f}), "
                f"residual {step.residual_px:.2f} px over {step.views} views"
            )
        case Stylus():
            tip = ", ".join(f"{x:.1f}" for x in step.tip_mm)
            return (
                f"Stylus: tip at ({tip}) ± {step.error_mm:.2f} mm, "
                f"residual {step.residual_mm:.2f} mm"
            )
        case CameraPose():
            return (
                f"Camera: pose known to {step.error_deg:.2f}° and {step.error_mm:.1f} mm, "
                f"residuals {step.touch_residual_mm:.2f} mm and {step.residual_px:.2f} px"
            )
        case Screen():
            width, height = step.size_mm
            true = " for a true {:g} by {:g}".format(*size) if (size := step.true_size_mm) else ""
            return (
                f"Screen: {width:.0f} by {height:.0f} mm{true}, residual {step.residual_mm:.2f} mm"
            )
        case Delay():
            return (
                f"Delay: frames come {step.delay_ms:.0f} ± {step.error_ms:.0f} ms late, "
                f"correlation {step.correlation:.2f}"
            )
