"""What `fit` does: choose the pictures, fit, say how good it is, and save."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from calibration.eyes.faces import Cases
from calibration.eyes.fitting import TrainingSet, fit, personalised, with_rig
from calibration.eyes.folds import LEAST_TRAINED
from calibration.eyes.samples import AXES
from calibration.eyes.scores import scores_of
from calibration.rig import ReadyRig
from models.common.errors import GazelineError
from models.common.stored import keep_previous
from models.eyes.model import EyeModel

log = logging.getLogger(__name__)

LEAST_CORRELATION = 0.5
TRUTHS = {
    "tracker": "It learnt from a tracker's angles.",
    "simulator": "Not tracker-verified: it learnt from the simulator, and is not for real people.",
    "table": "Not tracker-verified: it learnt from a table's angles.",
    "crosses": "Not tracker-verified: it learnt from the crosses alone.",
}


def make_model(found: Cases, rig: ReadyRig | None, base: EyeModel | None) -> EyeModel:
    """With `base`, that model is made personal. `rig` is the one that it will be used on."""
    cases = [case for case in found.cases if case.is_readable]
    if len(cases) < LEAST_TRAINED:
        reasons = Counter(case.face.flaw() if case.face else "no_face" for case in found.cases)
        causes = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common() if reason)
        raise GazelineError(
            f"The eyes can be read in {len(cases)} pictures, and a fit needs {LEAST_TRAINED}"
            + (f" ({causes})." if causes else ".")
        )
    if (np.ptp([case.sample.label for case in cases], axis=0) == 0).any():
        raise GazelineError("A fit needs looks that differ both sideways, and up and down.")
    newest = max((case.sample for case in cases), key=lambda sample: sample.recorded_s)
    if rig and newest.gives == "screen":
        raise GazelineError("--rig is for angles, and this recording has only the crosses.")
    if rig and base and not base.optics:
        raise GazelineError("That model was fitted with no rig. Fit it again with --rig first.")
    rig = rig or newest.rig
    if base and base.gives != newest.gives:
        raise GazelineError(f"That model gives {base.gives}, and these pictures {newest.gives}.")
    if base and not base.optics:  # its weights stand for a camera that was not measured
        cases, rig = [c._replace(sample=c.sample._replace(rig=None)) for c in cases], None
    training = TrainingSet.of(cases, rig.lens if rig else base.optics if base else None)

    def made_from(part: TrainingSet) -> EyeModel:
        model = personalised(base, part) if base else fit(part)
        return with_rig(model, part, rig) if rig and part.has_intrinsics else model

    model = made_from(training)
    unmeasured = (case.face.size for case in cases if case.face and not case.sample.rig)
    if odd := next((size for size in unmeasured if not model.has_shape(size)), None):
        whose = "the rig has" if rig else "that model has" if base else "most pictures have"
        sizes = "{} x {} pixels, and some pictures {} x {}".format(*model.size, *odd)
        cause = f"A model is for one camera, but {whose} {sizes}."
        if model.optics or model.gives == "screen":
            raise GazelineError(cause)
        log.warning(cause)
    about = {
        "landmarker_sha256": found.landmarker_sha256,
        "subjects": len({case.sample.subject for case in cases}),
        "pictures": len(cases),
        "personalised": int(base is not None),
    }
    kind, estimates = training.held_out(made_from)
    checked = {"held_out": kind} | scores_of(estimates, training.labels, AXES[model.gives])
    return model.model_copy(update={"about": about | checked})


def describe_model(model: EyeModel) -> list[str]:
    about, (x, y) = model.about, AXES[model.gives]
    gives = {"angles": "yaw and pitch", "screen": "points on the screen"}[model.gives]
    lines = [
        f"Fitted on {about['pictures']} pictures of {about['subjects']} subject(s). "
        f"It gives {gives}{', and points on the screen' * bool(model.screen)}.",
        TRUTHS[model.truth],
    ]
    form = (
        "{:.2f}° of yaw, {:.2f}° of pitch"
        if model.gives == "angles"
        else "{:.1%} of the screen's width, {:.1%} of its height"
    )
    error = form.format(about[f"mae_{x}"], about[f"mae_{y}"])
    lines.append(f"Mean error on {about['held_out']} left out of the fit: {error}.")
    for axis, way in ((x, "Sideways"), (y, "Up and down")):
        if float(about[f"pcc_{axis}"] or 0) < LEAST_CORRELATION:
            lines.append(
                f"{way}, that is little better than a guess. Record more, or in better light."
            )
    return lines


def save_model(model: EyeModel, path: Path) -> None:
    """A model that it replaces is kept beside it."""
    if path.exists():
        EyeModel.load(path)  # which refuses any other file
        keep_previous(path)
    model.save(path)
