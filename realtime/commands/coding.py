"""Commands on a study's results and a user's own coding: `correct`, `adapt`, `agree`, `remove`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.common.errors import GazelineError
from models.common.terminal import aligned_lines

if TYPE_CHECKING:
    from realtime.analysis.agreement import Agreement

Renames = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Another name for a person or target. Can be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


def correct(
    folder: Annotated[Path, typer.Argument(help="One input's folder, or the whole study.")],
    files: Annotated[
        list[Path], typer.Argument(help="An edited looks.eaf, or person, target, start_s, end_s.")
    ],
    rename: Renames = None,
) -> None:
    """Take looks from an ELAN file or a table as corrections, and score again."""
    from realtime.analysis.correct import correct

    count, failures = correct(folder, files, _pairs(rename))
    print(f"Took {count} {'correction' if count == 1 else 'corrections'}.")
    _raise_for(failures)


def adapt(
    folder: Annotated[Path, typer.Argument(help="A study with corrections.")],
    off: Annotated[bool, typer.Option("--off", help="Go back to the gaze model alone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Learn this study's set-up from its corrections, and use that if it helps."""
    from realtime.analysis.adapt import adapt
    from realtime.analysis.study import Study

    if off:
        with (study := Study.open(folder)).writing():
            study.set_adapter(None)
            return _raise_for(study.score())
    (_, seconds, left_out, before, after, helps), failures = adapt(folder)
    if as_json:
        facts = {"version": 1, "corrected_s": round(seconds, 1), "left_out": left_out}
        print(
            json.dumps(
                facts | {"before": before._asdict(), "after": after._asdict(), "used": helps}
            )
        )
    else:
        print(f"Agreement with {seconds:.0f} s of corrections, on {left_out} left out in turn:")
        rows = {"before": before, "after": after}.items()
        _print_table(["", *before._fields], ([n, *(f"{s:.0%}" for s in own)] for n, own in rows))
        print("The study now uses it." if helps else "It does not help enough, and is not used.")
    _raise_for(failures)


def remove(
    folder: Annotated[Path, typer.Argument(help="One input's folder from `analyze`.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete all that a study holds of one input, as when consent is withdrawn."""
    from realtime.analysis.study import Study

    study, name = Study.around(folder)
    if not name:
        raise GazelineError(f"{folder} is a whole study: name one input's folder in it.")
    if not yes:
        typer.confirm(f"Delete the results, names and corrections of {name} for good?", abort=True)
    path = study.inputs[name].path
    study.remove(name)
    print(
        f"Removed {name}." + f" {path} is still there: analysing it adds it again." * path.exists()
    )


def agree(
    first: Annotated[
        Path, typer.Argument(help="A study or one input's folder; or a first coder's coding.")
    ],
    coding: Annotated[list[Path], typer.Argument(help="ELAN files, tables, or folders of them.")],
    rename: Renames = None,
    blank: Annotated[
        str | None, typer.Option(metavar="TARGET", help="What uncoded time means, if anything.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare your coding with the model's looks or another coder's: kappa, dwell and events."""
    from realtime.analysis import store
    from realtime.analysis.agree import agree, agree_between
    from realtime.analysis.study import Study

    is_model = Study.is_at(first) or (first / store.NAME).exists()
    result = (agree if is_model else agree_between)(first, coding, _pairs(rename), blank)
    groups = {"people": result.by_person(), "inputs": result.by_input()}
    if as_json:
        parts = {kind: {n: a.as_fields() for n, a in own.items()} for kind, own in groups.items()}
        print(json.dumps({"version": 2, **result.as_fields(), **parts}))
        return
    print(f"In all: {_headline(result)}")
    for own in groups.values():
        for name, part in own.items() if len(own) > 1 else ():
            print(f"  {name}: {_headline(part)}")
    _print_details(result, ("yours", "Gazeline's") if is_model else ("first", "second"))


def _headline(item: "Agreement") -> str:
    kappa = "undefined" if item.kappa is None else f"{item.kappa:.2f}"
    interval = " (95% CI {:.2f} to {:.2f})".format(*item.interval) if item.interval else ""
    return (
        f"kappa {kappa}{interval}, agreement {item.observed or 0:.0%} of {item.seconds.sum():.1f} s"
    )


def _print_details(item: "Agreement", sides: tuple[str, str]) -> None:
    confusion = zip(item.labels, item.seconds, strict=True)
    _print_table(
        ["{}, by {} (s)".format(*sides), *item.labels, "no look"],
        ([label, *(f"{seconds:.1f}" for seconds in row)] for label, row in confusion if row.any()),
    )
    _print_table(
        ["dwell per input (s)", "target", sides[0], "bias", "95% CI"],
        (
            [
                person,
                target,
                f"{coded_s:.1f}",
                f"{bias_s:+.1f}",
                "{:+.1f} to {:+.1f}".format(*span) if span else "",
            ]
            for person, target, coded_s, bias_s, span in item.biases()
        ),
    )
    _print_table(
        ["events", *sides, "in both", "F1"],
        ([kind, *map(str, count), f"{count.f1:.2f}"] for kind, count in item.events().items()),
    )


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("", *aligned_lines([header, *rows]), sep="\n")


def _pairs(renames: list[str] | None) -> dict[str, str]:
    pairs = dict(pair.rpartition("=")[::2] for pair in renames or [])
    if not all(map(all, pairs.items())):
        raise GazelineError("--rename takes OLD=NEW, such as out_of_frame=away.")
    return pairs


def _raise_for(failures: Mapping[str, str]) -> None:
    if failures:
        causes = " ".join(f"{name}: {cause}" for name, cause in failures.items())
        raise GazelineError(f"Not every input could be scored. {causes}")
