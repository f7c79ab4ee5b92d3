"""`gazeline-models train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.commands import shared
from models.common.errors import GazelineError
from models.design import Ablation, Design, Network

if TYPE_CHECKING:
    from models.data.cases import GazeCase, HeadPhoto

app = typer.Typer(
    help="Train or fine-tune a model. Run a command again to resume it.", no_args_is_help=True
)

Datasets = Annotated[list[Path], typer.Argument(help="Label files, or data sets' folders.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Gets model.onnx and the checkpoint.")]
Start = Annotated[
    str | None, typer.Option("--from", metavar="NAME|PATH", help="Fine-tune this model.")
]
Steps = Annotated[int, typer.Option(min=1, help="How many batches to learn from.")]
Rate = Annotated[float | None, typer.Option(min=0, help="By default 2e-3, or 3e-4 with --from.")]
Seed = Annotated[int, typer.Option(min=0)]
Exclude = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Names of photos to leave out, one per line.")
]
HoldBack = Annotated[
    float, typer.Option(min=0, max=0.9, help="Share of photos to keep for held-back.json.")
]


def _rate(chosen: float | None, start: str | None) -> float:
    return chosen or (3e-4 if start else 2e-3)


def _cases(datasets: list[Path], exclude: Path | None) -> "list[GazeCase]":
    from models.data.datasets import read_excluded, read_gaze, without

    cases = [case for dataset in datasets for case in read_gaze(dataset, "train")]
    return without(cases, read_excluded(exclude))


def _photos(datasets: list[Path], exclude: Path | None) -> "list[HeadPhoto]":
    from models.data.datasets import read_excluded, read_heads, without

    photos = []
    for dataset in datasets:
        found, complete = read_heads(dataset)
        if not complete:
            raise GazelineError(f"{dataset} marks only some heads, and the detector needs all.")
        photos += found
    return without(photos, read_excluded(exclude))


@app.command()
def gaze(
    datasets: Datasets,
    out: Out,
    start: Start = None,
    network: Annotated[Network | None, typer.Option(help="By default builtin.")] = None,
    ablation: Annotated[Ablation | None, typer.Option(help="Switch one part off.")] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="A large model to learn from as well.")
    ] = None,
    steps: Steps = 2000,
    batch_size: Annotated[int, typer.Option(min=2, help="Photos per step.")] = 16,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For a large model's features.")
    ] = None,
) -> None:
    """Train the gaze network, and print the path for --model."""
    if start and (network or ablation):
        raise GazelineError("--from keeps that model's design: drop --network and --ablation.")
    shared.require("train")
    from models.training import runs
    from models.training.loop import Schedule

    cases = runs.hold_back(_cases(datasets, exclude), hold_back, out)
    schedule = Schedule(steps, _rate(learning_rate, start), seed)
    design = start or Design.of(network or "builtin", ablation)
    print(runs.train_gaze(cases, out, schedule, design, batch_size, teacher, cache))


@app.command()
def direction(
    datasets: Datasets,
    out: Out,
    start: Start = None,
    steps: Steps = 2000,
    batch_size: Annotated[int, typer.Option(min=2, help="Heads per step.")] = 32,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
) -> None:
    """Train the direction network, and print the path for the setting direction_model."""
    shared.require("train")
    from models.training import runs
    from models.training.loop import Schedule

    cases = runs.hold_back(_cases(datasets, exclude), hold_back, out)
    schedule = Schedule(steps, _rate(learning_rate, start), seed)
    print(runs.train_direction(cases, out, schedule, start, batch_size))


@app.command()
def chooser(
    datasets: Datasets,
    out: Out,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help="Can be repeated. By default builtin and large."),
    ] = None,
    detector: shared.Detector = "builtin",
    direction_model: shared.DirectionModel = "builtin",
    steps: Steps = 2000,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
) -> None:
    """Train the chooser of targets, on labels that the other networks have not learnt from."""
    shared.require("train")
    from models.training import runs
    from models.training.loop import Schedule

    schedule = Schedule(steps, _rate(learning_rate, None), seed)
    networks = model or ["builtin", "large"], detector, direction_model
    print(runs.train_chooser(_cases(datasets, exclude), out, schedule, *networks))


@app.command()
def heads(
    datasets: Datasets,
    out: Out,
    start: Start = None,
    steps: Steps = 2000,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
) -> None:
    """Train the head detector, and print the path for --detector."""
    shared.require("train")
    from models.training import runs
    from models.training.loop import Schedule

    photos = runs.hold_back(_photos(datasets, exclude), hold_back, out)
    print(runs.train_heads(photos, out, Schedule(steps, _rate(learning_rate, start), seed), start))


@app.command()
def verifier(
    datasets: Datasets,
    out: Out,
    detector: shared.Detector = "builtin",
    direction_model: shared.DirectionModel = "builtin",
    steps: Steps = 2000,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
) -> None:
    """Teach a direction network to verify doubtful heads, and print its new path."""
    shared.require("train")
    from models.training import runs
    from models.training.loop import Schedule

    photos, schedule = _photos(datasets, exclude), Schedule(steps, _rate(learning_rate, None), seed)
    print(runs.train_verifier(photos, out, schedule, direction_model, detector))
