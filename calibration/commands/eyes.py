"""`baselines` and `fit`: from labelled pictures to the paper's tables, and to an eye model."""

import importlib.util
import logging
from pathlib import Path
from typing import Annotated

import typer

from models.common.errors import GazelineError

log = logging.getLogger(__name__)

Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="TABLE.csv|FOLDER...", help="Recordings, a folder of them, or tables of angles."
    ),
]
Frames = Annotated[
    int, typer.Option(min=0, help="Evenly spaced valid frames of each subject and pose; 0 is all.")
]
LandmarksFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="For landmarks.csv to correct, and contact sheets.")
]
PAPERS_FRAMES = 225
MOST_TRAINED = 5000


def baselines(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results and plots.")] = Path(
        "baselines"
    ),
    landmarks: LandmarksFolder = Path("landmarks"),
    frames: Frames = PAPERS_FRAMES,
    most_trained: Annotated[
        int,
        typer.Option(min=100, max=20_000, help="Pictures for each fit of the paper's methods."),
    ] = MOST_TRAINED,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Compare the OMEG paper's six methods and Gazeline's, on subjects that they have not seen."""
    _require_extra()
    from calibration.eyes.experiments import check_subjects
    from calibration.eyes.faces import read_faces
    from calibration.eyes.results import check_folder, run_baselines
    from calibration.eyes.samples import read_samples

    samples = read_samples(inputs, frames)
    check_subjects(samples)
    check_folder(out)
    results = run_baselines(read_faces(samples, landmarks), out, frames, most_trained)
    print(results.as_json() if as_json else "\n".join(results.lines()))
    log.info("Results and plots are in %s.", out)


def fit(
    inputs: Inputs,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default eye-model.json, or personal-model.json."),
    ] = None,
    personalise: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Adapt this model to one subject.")
    ] = None,
    rig_file: Annotated[
        Path | None,
        typer.Option("--rig", metavar="FILE", help="By default that of the newest recording."),
    ] = None,
    landmarks: LandmarksFolder = Path("landmarks"),
    frames: Frames = PAPERS_FRAMES,
) -> None:
    """Make a model for `gazeline run --eye-model`, and say how good it is."""
    _require_extra()
    from calibration.eyes.faces import read_faces
    from calibration.eyes.making import describe_model, make_model, save_model
    from calibration.eyes.samples import read_samples
    from calibration.rig import Rig
    from models.eyes.model import EyeModel

    samples = read_samples(inputs, frames)
    if personalise and len(subjects := {sample.subject for sample in samples}) > 1:
        raise GazelineError(f"--personalise takes one subject, and there are {len(subjects)}.")
    base = EyeModel.load(personalise) if personalise else None
    out = out or Path("personal-model.json" if personalise else "eye-model.json")
    if personalise and out.resolve() == personalise.resolve():
        raise GazelineError(f"That would replace {personalise}: give another --out.")
    if base and base.about.get("personalised"):
        raise GazelineError(f"{personalise} is one person's already. Start from the general model.")
    rig = Rig.load(rig_file).ready(rig_file) if rig_file else None
    if out.exists():
        try:
            EyeModel.load(out)
        except GazelineError as error:
            raise GazelineError(
                f"{out} exists and is not an eye model: give another --out."
            ) from error
    model = make_model(read_faces(samples, landmarks), rig, base)
    save_model(model, out)
    print(*describe_model(model), f"Saved in {out}", sep="\n")


def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("sklearn", "matplotlib"))):
        raise GazelineError('This needs more packages: pip install ".[calibration]"')
