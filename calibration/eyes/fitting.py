"""Gazeline's own method: a robust linear fit from head pose and iris position to the gaze."""

from collections.abc import Callable, Sequence
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from calibration.eyes.faces import Case
from calibration.eyes.folds import groups_of, splits_by
from calibration.rig import ReadyRig
from models.eyes.face import CUES, Array, Face
from models.eyes.geometry import Intrinsics, Plane, direction_of, yaw_pitch_deg
from models.eyes.model import EyeModel, Range, Truth, line_of_sight, span_at_unit_depth

# How much each cue varies for other causes than the gaze: another seat, face or expression.
# Its square is the cue's ridge penalty, which counts as PRIOR_LOOKS looks against those seen.
PRIOR_SPREAD = {
    "head": 0.1,
    "place": 0.05,
    "iris": 0.003,
    "pupil": 0.003,
    "inner": 0.01,
    "upper": 0.05,
    "lower": 0.01,
    "cheek": 0.015,
    "mouth": 0.05,
}
PRIOR_LOOKS = 12
PERSONAL_PRIOR_LOOKS, OFFSET_PRIOR_LOOKS, LEAST_PERSONAL_SPREAD = 50, 16, 0.01
ROUNDS, OUTLIER = 5, 4.0  # a residual beyond so many times the median counts for less
MIRROR_COST = 1.15  # if no offset costs more than this, the labels are not about the camera
RARE = (1, 99)  # percentiles; faces beyond them do not count as seen
USUAL_VIEW = 1.15  # a 60° lens's width of view at unit distance; assumed where none is measured
CHECKS = 10  # folds
WEAKEST_FIRST: tuple[Truth, ...] = ("simulator", "crosses", "table", "tracker")


class TrainingSet(NamedTuple):
    """Cases with a face, as arrays. They are made once, and each fit takes a part."""

    cases: list[Case]
    faces: list[Face]
    cues: Array  # [n, CUES, 2]
    outputs: Array  # [n, 2]: what `EyeModel.output` should give
    has_intrinsics: bool

    @classmethod
    def of(cls, cases: Sequence[Case], intrinsics: Intrinsics | None = None) -> "TrainingSet":
        """A recording's own lens comes before `intrinsics`. Unless all have one, none is used."""
        cases = [case for case in cases if case.face]
        faces = [case.face for case in cases if case.face]
        lenses = [case.sample.rig.lens if case.sample.rig else intrinsics for case in cases]
        outputs = np.array([case.sample.label for case in cases]).reshape(-1, 2)
        if cases and cases[0].sample.gives == "angles":
            lines = direction_of(outputs)
            for index, lens in enumerate(lenses if all(lenses) else ()):
                assert lens
                lines[index] = lens.axes_along(faces[index].place) @ lines[index]
            outputs = lines[:, :2]
        cues = np.array([face.cues() for face in faces]).reshape(-1, len(CUES), 2)
        return cls(cases, faces, cues, outputs, all(lenses))

    def part(self, chosen: Sequence[int] | np.ndarray) -> "TrainingSet":
        cases, faces = [self.cases[n] for n in chosen], [self.faces[n] for n in chosen]
        rows = np.array(chosen, int)
        return TrainingSet(cases, faces, self.cues[rows], self.outputs[rows], self.has_intrinsics)

    @property
    def size(self) -> tuple[int, int]:
        return mode(face.size for face in self.faces)

    @property
    def labels(self) -> Array:
        return np.array([case.sample.label for case in self.cases])

    def held_out(self, make: Callable[["TrainingSet"], EyeModel]) -> tuple[str, Array]:
        """The kind of group that is left out in turn, and the estimates of models made without."""
        kind, groups = groups_of(self.cases)
        estimates = np.empty_like(self.outputs)
        for known, held in splits_by(groups, CHECKS):
            estimates[held] = self.part(held).estimates(make(self.part(known)))
        return kind, estimates

    def estimates(self, model: EyeModel) -> Array:
        """In the labels' own terms, for every face, readable or not."""
        outputs = model.output(self.cues)
        if model.gives == "screen":
            return outputs
        rigs = [case.sample.rig if self.has_intrinsics else None for case in self.cases]
        lines = (
            line_of_sight(output, face, rig.lens if rig else model.optics)
            for output, face, rig in zip(outputs, self.faces, rigs, strict=True)
        )
        return np.reshape(list(map(yaw_pitch_deg, lines)), (-1, 2))


def fit(training: TrainingSet) -> EyeModel:
    penalties = np.append(PRIOR_LOOKS * np.square([PRIOR_SPREAD[name] for name in CUES]), 0)
    gives = training.cases[0].sample.gives
    usual = np.zeros((len(CUES) + 1, 2))
    if gives == "angles" and not training.has_intrinsics:
        usual[CUES.index("place")] = -USUAL_VIEW
    solution = _solve(training, usual, penalties, mirrors=gives == "angles")
    return EyeModel(
        gives=gives,
        truth=_truth(training),
        size=training.size,
        **_weights(solution),
        **_coverage(training, mirrors=solution[-1, 0].item() == 0),
    )


def personalised(model: EyeModel, training: TrainingSet) -> EyeModel:
    """`model`, moved as far towards one person as a short recording can justify."""
    spread = np.maximum([PRIOR_SPREAD[name] for name in CUES], LEAST_PERSONAL_SPREAD)
    penalties = np.append(PERSONAL_PRIOR_LOOKS * spread**2, OFFSET_PRIOR_LOOKS)
    solution = _solve(training, np.array([*map(model.weights.get, CUES), model.offset]), penalties)
    truth = min(model.truth, _truth(training), key=WEAKEST_FIRST.index)
    size = model.size if model.optics or model.gives == "screen" else training.size
    return model.model_copy(
        update={
            "truth": truth,
            "size": size,
            **_weights(solution),
            **_coverage(training, False, model),
        }
    )


def with_rig(model: EyeModel, training: TrainingSet, rig: ReadyRig) -> EyeModel:
    """So that it gives points on that rig's screen. The tracker's distances give faces a size."""
    to_camera, screen = rig.camera.from_tracker(), rig.screen
    across, down = to_camera.rotation.apply([screen.across_mm, screen.down_mm]).tolist()
    corner = to_camera.apply(screen.top_left_mm).tolist()
    spans_mm = [
        case.sample.eye_z_mm * span_at_unit_depth(face, case.sample.rig.lens)
        for case, face in zip(training.cases, training.faces, strict=True)
        if case.sample.eye_z_mm and case.sample.rig
    ]
    changes = {
        "size": rig.lens.size,
        "optics": Intrinsics.model_validate(dict(rig.lens)),
        "screen": Plane(top_left_mm=corner, across_mm=across, down_mm=down),
        "span_mm": float(np.median(spans_mm)) if spans_mm else model.span_mm,
    }
    return model.model_copy(update=changes)


def _solve(training: TrainingSet, start: Array, penalties: Array, mirrors: bool = False) -> Array:
    """The weights, then the offset, for x and y: by ridge regression towards `start`.

    `penalties` are divided by the number of looks, as the frames of one look are nearly the same.
    With `mirrors`, x gets no offset if the data allow it, so that a pose turned to one side
    also trains the other side.
    """
    samples = [case.sample for case in training.cases]
    looks = len({(s.subject, s.sitting, s.pose, s.target or s.label) for s in samples})
    # With a measured lens, what the face's place does to the angles is known and not learnt.
    cues = training.cues * [[name != "place" or not training.has_intrinsics] for name in CUES]
    outputs = training.outputs - (cues * start[:-1]).sum(1) - start[-1]
    columns = [(cues[..., axis], outputs[:, axis], penalties / looks) for axis in range(2)]
    (across, residual), (down, _) = (_ridge(*each) for each in columns)
    if mirrors:
        odd, odd_residual = _ridge(*columns[0], offset=False)
        across = odd if odd_residual < MIRROR_COST * residual else across
    return np.asarray(start + np.column_stack([across, down]))


def _ridge(
    cues: Array, wanted: Array, penalties: Array, offset: bool = True
) -> tuple[Array, float]:
    """With Huber's loss, by iteratively reweighted least squares. Also gives the mean residual."""
    middle, huber = offset * cues.mean(0), np.ones(len(wanted))
    design = np.column_stack([cues - middle, offset * huber])
    for _ in range(ROUNDS):
        weighted = design.T * huber / huber.sum()
        found = np.linalg.lstsq(weighted @ design + np.diag(penalties), weighted @ wanted)[0]
        residuals = np.abs(design @ found - wanted) + 1e-9
        huber = np.minimum(OUTLIER * np.median(residuals) / residuals, 1)
    return np.append(found[:-1], offset * (found[-1] - middle @ found[:-1])), float(
        residuals.mean()
    )


def _weights(solution: Array) -> dict[str, Any]:
    *weights, offset = map(tuple, solution.tolist())
    return {"weights": dict(zip(CUES, weights, strict=True)), "offset": offset}


def _coverage(
    training: TrainingSet, mirrors: bool, earlier: EyeModel | None = None
) -> dict[str, Any]:
    """A model that `mirrors` has in effect seen each face's mirror image too."""

    def range_of(cue: str, before: Range | None) -> Range:
        ends = np.percentile(training.cues[:, CUES.index(cue)], RARE, axis=0)
        ends = np.vstack(
            [ends, *[ends * [-1, 1]] * mirrors, *([before.low, before.high] if before else [])]
        )
        return Range(low=ends.min(0).tolist(), high=ends.max(0).tolist())

    spans = np.percentile(
        [face.interocular_px / face.size[0] for face in training.faces], RARE
    ).tolist()
    spans += earlier.spans if earlier else ()
    return {
        "turns": range_of("head", earlier.turns if earlier else None),
        "places": range_of("place", earlier.places if earlier else None),
        "spans": (min(spans), max(spans)),
    }


def _truth(training: TrainingSet) -> Truth:
    return min({case.sample.truth for case in training.cases}, key=WEAKEST_FIRST.index)
