"""Options that several commands have in common."""

from typing import Annotated

import typer

from models.catalogue import Device

Config = Annotated[
    str | None, typer.Option(metavar="FILE|PRESET", help="Settings; options override them.")
]
Model = Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The gaze model.")]
Detector = Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The head detector.")]
OnDevice = Annotated[Device | None, typer.Option(help="Where the models run.")]
RegionsFile = Annotated[str | None, typer.Option(metavar="FILE", help="Named regions, in TOML.")]
Source = Annotated[
    str | None,
    typer.Option(metavar="0|PATH|URL|demo", help="A camera, by default 0; a file; a stream."),
]
Bind = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="By default tcp://127.0.0.1:5556.")
]
