"""`gazeline-models train`."""

from pathlib import Path
from typing import Annotated

import typer

from models.commands import shared
from models.design import Ablation, Design, Network
from models.errors import GazelineError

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
    from models.data.datasets import read_excluded, read_gaze, without
    from models.training import runs
    from models.training.loop import Schedule

    cases = [case for dataset in datasets for case in read_gaze(dataset, "train")]
    cases = runs.hold_back(without(cases, read_excluded(exclude)), hold_back, out)
    schedule = Schedule(steps, _rate(learning_rate, start), seed)
    design = start or Design.of(network or "builtin", ablation)
    print(runs.train_gaze(cases, out, schedule, design, batch_size, teacher, cache))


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
    from models.data.datasets import read_excluded, read_heads, without
    from models.training import runs
    from models.training.loop import Schedule

    photos = []
    for dataset in datasets:
        found, complete = read_heads(dataset)
        if not complete:
            raise GazelineError(f"{dataset} marks only some heads, and the detector needs all.")
        photos += found
    photos = runs.hold_back(without(photos, read_excluded(exclude)), hold_back, out)
    print(runs.train_heads(photos, out, Schedule(steps, _rate(learning_rate, start), seed), start))
