"""Options that several commands have in common."""

from typing import Annotated

import typer

from models.catalogue import Device

Config = Annotated[
    str | None, typer.Option(metavar="FILE|PRESET", help="Settings; options override them.")
]
Model = Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The gaze model.")]
Detector = Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The head detector.")]
EyeModel = Annotated[
    str | None, typer.Option(metavar="FILE", help="From `gazeline-calibrate fit`: reads the eyes.")
]
OnDevice = Annotated[Device | None, typer.Option(help="Where the models run.")]
RegionsFile = Annotated[str | None, typer.Option(metavar="FILE", help="Named regions, in TOML.")]
Source = Annotated[
    list[str] | None,
    typer.Option(
        metavar="0|PATH|URL|demo",
        help="By default camera 0. Repeat it for several. A tcp:// address takes pushed frames.",
    ),
]
Rotate = Annotated[
    int | None, typer.Option(metavar="90|180|270", help="Turn the picture clockwise, first.")
]
Mirror = Annotated[bool | None, typer.Option(help="Then swap its left and right.")]
Crop = Annotated[
    str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="Then keep only this part, in fractions.")
]
Keys = Annotated[str | None, typer.Option(metavar="DIR", help="A folder from `gazeline keys`.")]
Open = Annotated[bool | None, typer.Option("--open", help="Let other machines in with no key.")]
Bind = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="By default tcp://127.0.0.1:5556.")
]
