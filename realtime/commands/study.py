"""Commands on recorded studies: `analyze`, `regions` and `agree`."""

import json
import logging
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.common.errors import GazelineError
from realtime.commands import options

if TYPE_CHECKING:
    from realtime.analysis.agreement import Agreement

log = logging.getLogger(__name__)


def analyze(
    inputs: Annotated[list[Path], typer.Argument(help="Videos, photos, and folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder per input.")],
    regions: options.RegionsFile = None,
    trials: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV of input, trial, start_s, end_s.")
    ] = None,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Also write the pictures, with gaze drawn on them.")
    ] = False,
    blur: Annotated[bool, typer.Option("--blur", help="Blur the heads in the overlay.")] = False,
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
    """Analyse every frame into tables and reports. Run it again to resume, or to score anew."""
    if blur and not overlay:
        raise GazelineError("--blur is for the overlay: add --overlay.")
    import cv2

    from realtime.analysis import batch
    from realtime.settings import load_settings

    cv2.setNumThreads(1)  # its pool would fight the runtime's
    settings = load_settings(config, model=model, detector=detector, device=device, regions=regions)
    failures = batch.analyze(
        inputs,
        out,
        settings,
        trials=trials,
        overlay=overlay,
        blur=blur,
        cluster=cluster,
        recompute=recompute,
    )
    print(out / "summary.csv")
    if failures:
        raise GazelineError(f"{len(failures)} of the inputs failed: see {out / batch.INPUTS}.")


def regions(
    file: Annotated[Path, typer.Argument(help="The TOML file to make or to change.")],
    source: Annotated[
        str | None, typer.Option(metavar="0|PATH|URL", help="By default camera 0.")
    ] = None,
    at: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="The moment to show.")] = 0,
) -> None:
    """Draw regions with the mouse, on a photo or a frame of a video."""
    from models.common.drawing import fitted
    from models.common.images import PHOTO_SUFFIXES, read_image
    from realtime.attention.regions import read_regions, save_changes
    from realtime.ui.display import why_no_display
    from realtime.ui.window import LARGEST, Window
    from realtime.video.sources import open_source

    if cause := why_no_display():
        raise GazelineError(f"Regions cannot be drawn, as {cause}. They can be typed in {file}.")
    window = Window()
    window.editor.regions = read_regions(file if file.exists() else None)
    if source and Path(source).suffix.lower() in PHOTO_SUFFIXES:
        image = read_image(Path(source))
    else:
        with closing(open_source(source or "0", from_s=at)) as pictures:
            for number, picture in enumerate(pictures):
                image = picture.image
                # A camera's first frames are dark.
                if number == 10 if picture.media_time_s is None else picture.media_time_s >= at:
                    break
    image = fitted(image, *LARGEST)
    while not window.was_closed(30):
        window.show(image.copy(), "Drag a box or click corners   right click removes   q quits")
        if changes := window.editor.take_changes():
            save_changes(file, changes)
            log.info("Saved the regions in %s", file)


def agree(
    folder: Annotated[Path, typer.Argument(help="One input's folder from `analyze`.")],
    coding: Annotated[Path, typer.Argument(help="Your coding of it, as ELAN or CSV.")],
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="A person or target, on both sides. Can be repeated."),
    ] = None,
    blank: Annotated[
        str | None, typer.Option(metavar="TARGET", help="What uncoded time means, if anything.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Compare the looks with your own coding: kappa and a confusion table."""
    from realtime.analysis import agreement

    renames = dict(pair.rpartition("=")[::2] for pair in rename or [])
    if not all(map(all, renames.items())):
        raise GazelineError("--rename takes OLD=NEW, such as out_of_frame=away.")
    each, together, others = agreement.agree(folder, coding, renames, blank)
    if others:
        log.warning("Left out, as nobody in %s has the name: %s", folder, "; ".join(others))
    if as_json:
        people = {person: item.as_fields() for person, item in each.items()}
        print(json.dumps({"version": 1, **together.as_fields(), "people": people}))
        return
    for person, item in [*each.items(), ("everyone", together)][: -1 if len(each) == 1 else None]:
        _print_agreement(person, item)


def _print_agreement(person: str, item: "Agreement") -> None:
    from rich.console import Console
    from rich.table import Table

    kappa = "undefined" if item.kappa is None else f"{item.kappa:.2f}"
    table = Table("yours, by Gazeline's (s)", *item.labels, "no look", box=None)
    for label, row in zip(item.labels, item.seconds, strict=True):
        table.add_row(label, *(f"{seconds:.1f}" for seconds in row))
    summary = f"{person}: kappa {kappa}, agreement {item.observed or 0:.0%}"
    Console(markup=False, highlight=False).print(summary, table, "", sep="\n")
