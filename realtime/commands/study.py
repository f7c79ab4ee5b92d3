"""Commands on recorded studies: `analyze` and `regions`."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from models.common.errors import GazelineError
from realtime.address import kind_of
from realtime.commands import options

log = logging.getLogger(__name__)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gazeline {version('gazeline')}")
        raise typer.Exit


def version_option(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def analyze(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The study: a folder per input.")],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(help="Videos, photos, and folders of them. By default the study's."),
    ] = None,
    regions: options.RegionsFile = None,
    trials: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of input, trial, start_s, end_s.")
    ] = None,
    overlay: Annotated[
        bool | None, typer.Option(help="Also write the pictures, with gaze drawn on them.")
    ] = None,
    blur: Annotated[bool | None, typer.Option(help="Blur all of the overlay's picture.")] = None,
    blur_heads: Annotated[
        bool,
        typer.Option("--blur-heads", help="Blur only heads that are found. Others stay sharp."),
    ] = False,
    masks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Regions to black out in the overlay.")
    ] = None,
    rotate: options.Rotate = None,
    mirror: options.Mirror = None,
    crop: options.Crop = None,
    config: options.Config = None,
    model: options.Model = None,
    detector: options.Detector = None,
    device: options.OnDevice = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run the inputs on.")
    ] = None,
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Run the models again on inputs that are done.")
    ] = False,
) -> None:
    """Analyse every frame into tables and reports. Run it again to resume, or to score anew.

    An option that is left out keeps the study's value.
    """
    import cv2

    from realtime.analysis import batch
    from realtime.analysis.pooling import INPUTS
    from realtime.settings import load_settings

    cv2.setNumThreads(1)  # its pool would fight the runtime's
    if any(kind_of(str(path)) == "stream" for path in inputs or []):  # which may hold a password
        raise GazelineError(
            "An input is a file or a folder. `gazeline run --source` reads addresses."
        )
    models = {"model": model, "detector": detector, "device": device}
    settings = load_settings(
        config, **models, regions=regions, rotate=rotate, mirror=mirror, crop=crop
    )
    failures = batch.analyze(
        inputs or [],
        out,
        settings,
        trials=trials,
        overlay=overlay,
        blur="heads" if blur_heads and not blur else blur,
        masks=masks,
        cluster=cluster,
        recompute=recompute,
    )
    print(out / "summary.csv")
    if failures:
        raise GazelineError(f"{len(failures)} of the inputs failed: see {out / INPUTS}.")


def regions(
    file: Annotated[Path, typer.Argument(help="The TOML file to make or to change.")],
    source: Annotated[
        str | None, typer.Option(metavar="0|PATH|URL", help="By default camera 0.")
    ] = None,
    at: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="The moment to show.")] = 0,
    rotate: options.Rotate = None,
    mirror: options.Mirror = None,
    crop: options.Crop = None,
) -> None:
    """Draw regions with the mouse, on a photo or a frame of a video."""
    from models.common.drawing import fitted
    from models.common.images import PHOTO_SUFFIXES, read_image
    from realtime.attention.regions import read_regions, save_changes
    from realtime.settings import load_settings
    from realtime.ui.display import why_no_display
    from realtime.ui.window import LARGEST, Window
    from realtime.video.sources import open_source
    from realtime.video.transform import Transform

    if cause := why_no_display():
        raise GazelineError(f"Regions cannot be drawn, as {cause}. They can be typed in {file}.")
    transform = Transform.of(load_settings(rotate=rotate, mirror=mirror, crop=crop))
    window = Window()
    editor = window.editor
    editor.regions = read_regions(file if file.exists() else None)
    if source and Path(source).suffix.lower() in PHOTO_SUFFIXES:
        image = read_image(Path(source))
    else:
        with closing(open_source(source or "0", from_s=at)) as pictures:
            for number, picture in enumerate(pictures):
                image, editor.at_s = picture.image, picture.media_time_s
                # A camera's first frames are dark.
                if number == 10 if picture.media_time_s is None else picture.media_time_s >= at:
                    break
    image, editor.adds_keyframes = fitted(transform.image(image), *LARGEST), editor.at_s is not None
    while not window.was_closed(30):
        moving = {name: region for name, region in editor.regions.items() if region.moves}
        editor.boxes = {n: tuple(r.boxes_at([editor.at_s or 0])[0]) for n, r in moving.items()}
        window.show(image.copy(), "Drag a box or click corners   right click removes   q quits")
        if changes := editor.take_changes():
            save_changes(file, changes)
            log.info("Saved the regions in %s", file)
