"""Options and output that several commands have in common."""

import importlib.util
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from models.catalogue import Device
from models.common.errors import GazelineError

if TYPE_CHECKING:
    from models.inference.session import Session

REPORT_VERSION = 1
HEADINGS = {
    "auc": "AUC",
    "dist": "Dist.",
    "min_dist": "Min Dist.",
    "angle_deg": "Angle",
    "in_out_ap": "In/out AP",
    "ap50": "AP",
    "recall": "Recall",
    "precision": "Precision",
    "right": "Right",
    "wrong": "Wrong",
    "unsure": "Unsure",
    "person_precision": "Looks at a person that are right",
    "camera_precision": "Eye contact, precision",
    "camera_recall": "Eye contact, recall",
    "out_ap": "Out-of-frame AP",
    "direction_deg": "Direction, degrees off",
}
EXTRAS = {"train": ("torch", "timm", "onnx", "onnxscript"), "baselines": ("sklearn",)}

Model = Annotated[str, typer.Option(metavar="NAME|PATH", help="The gaze model.")]
Detector = Annotated[str, typer.Option(metavar="NAME|PATH", help="The head detector.")]
DirectionModel = Annotated[str, typer.Option(metavar="NAME|PATH", help="The direction network.")]
Chooser = Annotated[str, typer.Option(metavar="NAME|PATH", help="The chooser of targets.")]
OnDevice = Annotated[Device, typer.Option(help="Where the models run.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def require(*extras: str) -> None:
    if not all(importlib.util.find_spec(name) for extra in extras for name in EXTRAS[extra]):
        raise GazelineError(
            f'This command needs more packages: pip install ".[{",".join(extras)}]"'
        )


def provenance(session: "Session") -> dict[str, str]:
    return {"model": session.model.name, "sha256": session.sha256, "provider": session.device}


def as_json(report: Mapping[str, Any]) -> str:
    return json.dumps({"version": REPORT_VERSION, **report}, allow_nan=False)


def print_scores(rows: Mapping[str, Mapping[str, Any]], caption: str) -> None:
    """A row per named result, each value over its 95% interval."""
    from rich.console import Console
    from rich.table import Table

    keys = [key for key in HEADINGS if any(row.get(key) is not None for row in rows.values())]
    table = Table("", *(HEADINGS[key] for key in keys), caption=caption, box=None)
    for name, row in rows.items():
        table.add_row(name, *(_cell(row, key) for key in keys))
    Console(markup=False).print(table)


def print_measures(name: str, scores: Mapping[str, Any], caption: str) -> None:
    """One result with many measures, a line for each."""
    from models.common.terminal import aligned_lines

    keys = [key for key in HEADINGS if scores.get(key) is not None]
    rows = [(HEADINGS[key], *_cell(scores, key).split()) for key in keys]
    print(f"{name}: {caption}", *aligned_lines(rows), sep="\n")


def _cell(row: Mapping[str, Any], key: str) -> str:
    if row.get(key) is None:
        return ""
    digits = 1 if key.endswith("_deg") else 3
    low, high = row["intervals"][key]
    return f"{row[key]:.{digits}f}\n{low:.{digits}f}-{high:.{digits}f}"
