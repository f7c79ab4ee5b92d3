"""`gazeline-models evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from models.commands import shared
from models.common.errors import GazelineError
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD

app = typer.Typer(help="Score a model on a labelled data set.", no_args_is_help=True)

Dataset = Annotated[Path, typer.Argument(help="A label file, or a data set's folder.")]
Split = Annotated[str, typer.Option(help="Which split of a data set's folder.")]
Draw = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Draw the best and worst cases into this folder.")
]


@app.command()
def gaze(
    dataset: Dataset,
    model: shared.Model = "builtin",
    detector: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="Use detected heads in place of labelled ones."),
    ] = None,
    crop_test: Annotated[
        bool, typer.Option("--crop-test", help="Crop each photo to keep, and to lose, the target.")
    ] = False,
    alone: Annotated[
        bool, typer.Option("--alone", help="The gaze network by itself, as papers measure it.")
    ] = False,
    split: Split = "test",
    device: shared.OnDevice = "auto",
    draw: Draw = None,
    json: shared.AsJson = False,
) -> None:
    """AUC, Dist., Min Dist., angle and in/out AP, with 95% intervals."""
    from models.data.datasets import read_gaze
    from models.evaluation import gallery
    from models.evaluation.crop_test import crop_pairs
    from models.evaluation.gaze import run_cases, summarise, with_detected_heads
    from models.follower import GazeFollower, load_detector
    from models.inference.gaze import Estimator, GazeModel

    follower = None if alone else GazeFollower(model, device, detector=detector or "builtin")
    network = follower.model if follower else GazeModel(model, device)
    estimator: Estimator = follower.estimate if follower else network
    session = network.session
    cases = [case for case in read_gaze(dataset, split) if case.kind]
    extra: dict[str, Any] = {}
    if crop_test:
        total, cases = len(cases), crop_pairs(cases)
        extra["cases_not_croppable"] = total - len(cases) // 2
    if detector:
        finder = follower.detector if follower else load_detector(detector, device)
        pairs = with_detected_heads(finder, cases)
        extra["cases_not_detected"] = len(cases) - len(pairs)
        extra["detector"] = shared.provenance(finder.session)
        cases = [detected for _, detected in pairs]
    if not cases:
        raise GazelineError(f"No case of {dataset} is left to score: {_left_out(extra)}.")
    if detector:
        extra["labelled_heads"] = summarise(run_cases(estimator, [case for case, _ in pairs]))
    outcomes = run_cases(estimator, cases)
    scores = summarise(outcomes)
    if draw:
        gallery.draw_gaze(estimator, outcomes, draw)
    if json:
        settings = {"dataset": dataset.name, "split": split, "crop_test": crop_test, "alone": alone}
        print(shared.as_json(scores | extra | shared.provenance(session) | settings))
        return
    rows = {session.model.name: scores, "by highest cell": _by_highest_cell(scores)}
    if detector:
        rows["labelled heads"] = extra["labelled_heads"]
    counts = f"{scores['cases']} cases, {scores['cases_in_frame']} in frame"
    shared.print_scores(rows, "; ".join(filter(None, [counts, _left_out(extra), "95% intervals"])))


@app.command()
def looks(
    dataset: Dataset,
    model: shared.Model = "builtin",
    detector: shared.Detector = "builtin",
    direction_model: shared.DirectionModel = "builtin",
    chooser: shared.Chooser = "builtin",
    study: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Score what `gazeline analyze` wrote, not stills."),
    ] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="Leave out the labels that are marked as guesses.")
    ] = False,
    split: Split = "test",
    device: shared.OnDevice = "auto",
    json: shared.AsJson = False,
) -> None:
    """How often the target is right, eye contact, and direction, with 95% intervals."""
    from models.data.datasets import read_gaze
    from models.evaluation.looks import run_stills, summarise
    from models.evaluation.study import read_answers
    from models.follower import GazeFollower

    cases = [case for case in read_gaze(dataset, split) if not (clear and case.is_guess)]
    if not cases:
        raise GazelineError(f"Every label of {dataset} is a guess.")
    about: dict[str, Any] = {"dataset": dataset.name, "split": split, "clear": clear}
    if study:
        name = about["study"] = study.resolve().name
        scores = summarise(list(read_answers(study, cases)))
    else:
        follower = GazeFollower(
            model, device, detector=detector, direction_model=direction_model, chooser=chooser
        )
        about["networks"] = {part: shared.provenance(s) for part, s in follower.sessions.items()}
        name, scores = (
            follower.model.session.model.name,
            summarise(list(run_stills(follower, cases))),
        )
    if json:
        print(shared.as_json(scores | about))
    else:
        caption = f"{scores['cases']} cases, {_left_out(scores)}; 95% intervals"
        shared.print_measures(name, scores, caption)


@app.command()
def heads(
    dataset: Dataset,
    detector: shared.Detector = "builtin",
    threshold: Annotated[float, typer.Option(min=0.01, max=1)] = HEAD_THRESHOLD,
    detector_size: Annotated[int, typer.Option(min=64, max=2048)] = DETECTOR_SIZE,
    device: shared.OnDevice = "auto",
    draw: Draw = None,
    json: shared.AsJson = False,
) -> None:
    """AP, recall and precision at IoU 0.5. A gaze data set gives recall alone."""
    from models.data.datasets import read_heads
    from models.evaluation import gallery
    from models.evaluation.heads import run_photos, summarise
    from models.follower import load_detector

    finder = load_detector(detector, device, size=detector_size)
    photos, complete = read_heads(dataset)
    findings = run_photos(finder, photos, threshold)
    scores = summarise(findings, complete)
    if draw:
        gallery.draw_heads(findings, complete, draw)
    if json:
        settings = {"dataset": dataset.name, "threshold": threshold, "detector_size": detector_size}
        print(shared.as_json(scores | shared.provenance(finder.session) | settings))
    else:
        caption = f"{scores['heads']} heads, {scores['photos']} photos; 95% intervals"
        shared.print_scores({finder.session.model.name: scores}, caption)


def _by_highest_cell(scores: dict[str, Any]) -> dict[str, Any]:
    def renamed(values: dict[str, Any]) -> dict[str, Any]:
        prefix = "highest_cell_"
        return {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}

    return renamed(scores) | {"intervals": renamed(scores["intervals"])}


def _left_out(extra: dict[str, Any]) -> str:
    counts = {k: v for k, v in extra.items() if k.startswith("cases_")}
    return ", ".join(f"{count} {key[6:].replace('_', ' ')}" for key, count in counts.items())
