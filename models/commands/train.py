"""`gazeline-models train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.commands import shared
from models.common.errors import GazelineError
from models.design import Ablation, Design, Network

if TYPE_CHECKING:
    from models.data.cases import GazeCase, HeadPhoto
    from models.training.loop import Schedule
    from models.training.teaching import Teaching

app = typer.Typer(
    help="Train or fine-tune a model. Run a command again to resume it.", no_args_is_help=True
)

Datasets = Annotated[list[Path], typer.Argument(help="Label files, or data sets' folders.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Gets model.onnx and the checkpoint.")]
Start = Annotated[
    str | None, typer.Option("--from", metavar="NAME|PATH", help="Fine-tune this model.")
]
Steps = Annotated[int, typer.Option(min=1, help="How many batches to learn from.")]
Minutes = Annotated[
    float | None, typer.Option(min=0.01, help="End within this long, with fewer steps if need be.")
]
Rate = Annotated[float | None, typer.Option(min=0, help="By default 2e-3, or 3e-4 with --from.")]
Seed = Annotated[int, typer.Option(min=0)]
Exclude = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Names of photos to leave out, one per line.")
]
HoldBack = Annotated[
    float, typer.Option(min=0, max=0.9, help="Share of photos to keep for held-back.json.")
]
Teacher = Annotated[
    str | None,
    typer.Option(metavar="NAME|PATH", help="What `train teacher` made, to learn from as well."),
]
Unlabelled = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Heads for the teacher to teach from. Can be repeated."),
]
Cache = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="For a teacher's outputs and a large model's features."),
]


def _schedule(
    steps: int, minutes: float | None, rate: float | None, seed: int, start: str | None = None
) -> "Schedule":
    shared.require("train")
    from models.training.loop import Schedule

    return Schedule(steps, rate or (3e-4 if start else 2e-3), seed, minutes=minutes)


def _teaching(teacher: str | None, photos: "list[HeadPhoto]", cache: Path) -> "Teaching | None":
    from models.training.export import load_teacher
    from models.training.teaching import Teaching

    if photos and not teacher:
        raise GazelineError("--unlabelled needs a --teacher.")
    return Teaching(load_teacher(teacher), cache, photos) if teacher else None


def _cases(datasets: list[Path], exclude: Path | None) -> "list[GazeCase]":
    from models.data.datasets import read_excluded, read_gaze, without

    cases = [case for dataset in datasets for case in read_gaze(dataset, "train")]
    return without(cases, read_excluded(exclude))


def _photos(datasets: list[Path] | None, exclude: Path | None) -> "list[HeadPhoto]":
    from models.data.datasets import read_excluded, read_heads, without

    photos = []
    for dataset in datasets or []:
        found, complete = read_heads(dataset)
        if not complete:
            raise GazelineError(f"{dataset} marks only some heads, and all are needed.")
        photos += found
    return without(photos, read_excluded(exclude))


@app.command()
def gaze(
    datasets: Datasets,
    out: Out,
    start: Start = None,
    network: Annotated[Network | None, typer.Option(help="By default builtin.")] = None,
    ablation: Annotated[Ablation | None, typer.Option(help="Switch one part off.")] = None,
    teacher: Teacher = None,
    unlabelled: Unlabelled = None,
    steps: Steps = 2000,
    minutes: Minutes = None,
    batch_size: Annotated[int, typer.Option(min=2, help="Photos per step.")] = 16,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
    cache: Cache = None,
) -> None:
    """Train the gaze network, and print the path for --model."""
    if start and (network or ablation):
        raise GazelineError("--from keeps that model's design: drop --network and --ablation.")
    schedule = _schedule(steps, minutes, learning_rate, seed, start)
    from models.training import runs

    cases = runs.hold_back(_cases(datasets, exclude), hold_back, out)
    photos = runs.not_held_back(_photos(unlabelled, exclude), hold_back)
    teaching = _teaching(teacher, photos, cache or out / runs.CACHE)
    design = start or Design.of(network or "builtin", ablation)
    print(runs.train_gaze(cases, out, schedule, design, batch_size, teaching, cache))


@app.command()
def direction(
    datasets: Datasets,
    out: Out,
    start: Start = None,
    teacher: Teacher = None,
    unlabelled: Unlabelled = None,
    verifier: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Heads for the verifier to learn from. Can be repeated."),
    ] = None,
    detector: shared.Detector = "builtin",
    steps: Steps = 2000,
    minutes: Minutes = None,
    batch_size: Annotated[int, typer.Option(min=2, help="Heads per step.")] = 32,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
    cache: Cache = None,
) -> None:
    """Train the direction network, and print the path for the setting direction_model."""
    schedule = _schedule(steps, minutes, learning_rate, seed, start)
    from models.training import runs
    from models.training.verifier import doubtful_heads

    cases = runs.hold_back(_cases(datasets, exclude), hold_back, out)
    photos, marked = (
        runs.not_held_back(_photos(files, exclude), hold_back) for files in (unlabelled, verifier)
    )
    teaching = _teaching(teacher, photos, cache or out / runs.CACHE)
    doubtful = doubtful_heads(marked, detector) if verifier else None
    print(runs.train_direction(cases, out, schedule, start, batch_size, teaching, doubtful))


@app.command()
def teacher(
    datasets: Datasets,
    out: Out,
    steps: Steps = 2000,
    minutes: Minutes = None,
    batch_size: Annotated[int, typer.Option(min=2, help="Photos per step.")] = 48,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
) -> None:
    """Train a network that is too large to run live, on a GPU, and print the path for --teacher."""
    schedule = _schedule(steps, minutes, learning_rate, seed)
    from models.training import runs

    cases = runs.hold_back(_cases(datasets, exclude), hold_back, out)
    print(runs.train_teacher(cases, out, schedule, batch_size))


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
    schedule = _schedule(steps, None, learning_rate, seed)
    from models.training import runs

    networks = model or ["builtin", "large"], detector, direction_model
    print(runs.train_chooser(_cases(datasets, exclude), out, schedule, *networks))


@app.command()
def heads(
    datasets: Datasets,
    out: Out,
    start: Start = None,
    steps: Steps = 2000,
    minutes: Minutes = None,
    learning_rate: Rate = None,
    seed: Seed = 0,
    exclude: Exclude = None,
    hold_back: HoldBack = 0,
) -> None:
    """Train the head detector, and print the path for --detector."""
    schedule = _schedule(steps, minutes, learning_rate, seed, start)
    from models.training import runs

    photos = runs.hold_back(_photos(datasets, exclude), hold_back, out)
    print(runs.train_heads(photos, out, schedule, start))
