"""The `gazeline-models` command."""

from pathlib import Path
from typing import Annotated

import typer

from models.catalogue import KINDS, ModelFile, catalogue, find_model
from models.commands import evaluate, shared, train
from models.common.errors import GazelineError
from models.common.files import replace_text
from models.common.terminal import aligned_lines, command_line, run_command
from models.design import Network
from models.downloads import download_folder

app = command_line("Fetch, measure, train and look inside the models.")
app.add_typer(evaluate.app, name="evaluate")
app.add_typer(train.app, name="train")


@app.command("list")
def list_models() -> None:
    """Show the models that can be named, and whether each is ready to run."""
    rows = [("KIND", "NAME", "SIZE", "STATE", "AUC/DIST.", "LICENCE", "")]
    for kind in KINDS:
        for name, entry in catalogue()[kind].items():
            size, state = ("", "") if "first_of" in entry else _standing(find_model(kind, name))
            accuracy = f"{entry['auc']:.3f}/{entry['dist']:.3f}" if "auc" in entry else ""
            licence = entry.get("licence", "")
            rows.append((kind, name, size, state, accuracy, licence, entry["about"]))
    print(*aligned_lines(rows), sep="\n")
    print(
        "\nAUC and Dist. are the authors' own, on GazeFollow. Sizes of downloads are approximate.\n"
        f"Downloads go to {download_folder()}; set GAZELINE_MODELS for another folder.\n"
        "Whatever the licence, the gaze models and the built-in detector learnt from data sets\n"
        "meant for research: see docs/models.md and docs/model-card.md."
    )


def _standing(model: ModelFile) -> tuple[str, str]:
    """The size of all that a model consists of, and what is left to do."""
    size = sum(download.size_bytes for download in model.downloads())
    if not (model.source and size):
        size += model.path.stat().st_size
    state = "not exported" if model.needs_export else "installed"
    if not all(download.path.exists() for download in model.downloads()):
        state = "not fetched"
    return f"{size / 1e6:.0f} MB", state


@app.command()
def fetch(names: Annotated[list[str], typer.Argument(metavar="NAME|PATH...")]) -> None:
    """Download, check and export now what these models would on first use."""
    from models.inference.gaze import export_published

    known = {name: kind for kind in reversed(KINDS) for name in catalogue()[kind]}
    if odd := [name for name in names if name not in known and not Path(name).is_file()]:
        raise GazelineError(f"No model is called {odd[0]!r}: give {', '.join(sorted(known))}.")
    for name in names:
        model = find_model(known.get(name, "gaze"), name, export_published)
        for path in dict.fromkeys([model.fetch(), *(item.path for item in model.downloads())]):
            print(path)


@app.command()
def explain(
    source: Annotated[Path, typer.Argument(metavar="IMAGE|FOLDER")],
    out: Annotated[
        Path | None, typer.Option(help="The picture to write; by default NAME-explained.jpg.")
    ] = None,
    model: shared.Model = "builtin",
    detector: shared.Detector = "builtin",
    device: shared.OnDevice = "auto",
) -> None:
    """Draw each person's gaze mask, the saliency, their product and the result.

    For a folder, draw the photos that most excite each saliency unit.
    """
    from models.common.images import photos_in, read_image, write_image
    from models.explain import pathway_sheet, unit_sheet
    from models.follower import GazeFollower

    out = out or Path(f"{source.resolve().stem}-explained.jpg")
    if out.resolve() == source.resolve():
        raise GazelineError(f"--out would overwrite {source}: choose another name.")
    follower = GazeFollower(model, device, detector=detector)
    if source.is_dir():
        page = unit_sheet(follower.model, photos_in(source))
    elif people := follower(image := read_image(source)):
        page = pathway_sheet(follower.model, image, people)
    else:
        raise GazelineError(f"No head was found in {source}.")
    write_image(out, page)
    print(out)


@app.command()
def compare(
    train_set: Annotated[Path, typer.Argument(metavar="TRAIN")],
    test_set: Annotated[Path, typer.Argument(metavar="TEST")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets table.json and the networks.")],
    network: Annotated[Network, typer.Option(help="The network to train and ablate.")] = "paper",
    steps: Annotated[int, typer.Option(min=0, help="Per network; 0 for baselines alone.")] = 200,
    learning_rate: Annotated[float, typer.Option(min=0)] = 3e-4,
    seed: train.Seed = 0,
    json: shared.AsJson = False,
) -> None:
    """The paper's Table 1: baselines, a network and its ablations, on your data."""
    shared.require("train", "baselines")
    from models.comparison import baseline_rows, network_rows
    from models.data.datasets import read_gaze
    from models.evaluation.gaze import summarise
    from models.training.loop import Schedule

    learn, test = read_gaze(train_set, "train"), read_gaze(test_set, "test")
    if both := {case.image.resolve() for case in learn} & {case.image.resolve() for case in test}:
        raise GazelineError(f"{len(both)} photos are in both TRAIN and TEST, such as {min(both)}.")
    out.mkdir(parents=True, exist_ok=True)
    rows = {name: summarise(outcomes) for name, outcomes in baseline_rows(learn, test)}
    if steps:
        schedule = Schedule(steps, learning_rate, seed)
        trained = network_rows(learn, test, network, schedule, out)
        rows |= {name: summarise(outcomes) | shared.provenance(s) for name, outcomes, s in trained}
    settings = {"network": network, "steps": steps, "learning_rate": learning_rate, "seed": seed}
    report = shared.as_json(
        {"rows": rows, "train": train_set.name, "test": test_set.name} | settings
    )
    replace_text(out / "table.json", report + "\n")
    if json:
        print(report)
    else:
        shared.print_scores(rows, f"{len(test)} cases; 95% intervals")


@app.command()
def label(
    folders: Annotated[list[Path], typer.Argument(help="Folders of photos.")],
    teacher: Annotated[Path, typer.Option(metavar="FILE", help="A YOLO wholebody25 ONNX model.")],
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The label file to write.")],
) -> None:
    """Have a teacher mark the heads in photos, for `train heads`."""
    from models.common.images import photos_in
    from models.data.native import write_labels
    from models.training.head_labels import label_heads

    if out.exists():
        raise GazelineError(f"{out} exists, and may hold corrected labels: choose another name.")
    write_labels(out, label_heads([p for folder in folders for p in photos_in(folder)], teacher))
    print(out)


def main() -> None:
    run_command(app)
