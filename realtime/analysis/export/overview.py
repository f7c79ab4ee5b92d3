"""A study's overview: one HTML file with quality flags, looking times and a methods paragraph."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

from models.common.tables import from_text
from realtime.analysis.export.report import MOST_ROWS, PAGES

if TYPE_CHECKING:
    from realtime.analysis.status import Status

_RECASENS = (
    "after Recasens et al., 2015",
    "Recasens, A., Khosla, A., Vondrick, C., & Torralba, A. (2015). Where are they looking? "
    "Advances in Neural Information Processing Systems, 28.",
)
_GAZE_LLE = (
    "Ryan et al., 2025",
    "Ryan, F., Bati, A., Lee, S., Bolya, D., Hoffman, J., & Rehg, J. M. (2025). Gaze-LLE: Gaze "
    "target estimation via large-scale learned encoders. CVPR.",
)
SOURCES = {"builtin": _RECASENS, "large": _RECASENS, "gazelle": _GAZE_LLE}  # by a name's first word


class Mean(NamedTuple):
    weights: str
    condition: str
    person: str
    kind: str
    target: str
    inputs: int
    mean: float
    deviation: float | None


def write_overview(
    path: Path, inputs: Sequence["Status"], study: Mapping[str, Any], summary: Path
) -> None:
    pooled = [status for status in inputs if status.is_pooled]
    made_by = {status.made_by["weights"]: status.made_by for status in pooled}
    counts = Counter(status.made_by["weights"] for status in pooled)
    families = {m["model"]["name"]: m["model"]["name"].split("-")[0] for m in made_by.values()}
    page = PAGES.get_template("overview.html").render(
        inputs=inputs,
        pooled=pooled,
        to_check=sum(bool(s.notes or s.flags or s.state != "done") for s in inputs),
        minutes=sum(status.duration_s or 0 for status in pooled) / 60,
        groups=[(made_by[weights], count) for weights, count in counts.items()],
        releases=sorted({status.made_by["gazeline"] for status in pooled}),
        sources={name: SOURCES[family] for name, family in families.items() if family in SOURCES},
        means=list(_means(summary, {status.name: status.named for status in pooled}))[:MOST_ROWS],
        study=study,
        **{
            name: sum(getattr(status, name) for status in pooled)
            for name in ("seen_s", "unsure_s", "corrected_s")
        },
    )
    path.write_text(page, "utf-8", errors="replace")


def _means(summary: Path, named: Mapping[str, list[str]]) -> Iterator[Mean]:
    """An input's trials of one condition are added up first, so that each input counts once."""
    seconds: dict[tuple[str, ...], dict[str, tuple[float, float]]] = defaultdict(dict)
    with summary.open(encoding="utf-8", newline="") as file:
        for cells in csv.DictReader(file):
            row = {column: from_text(cell) for column, cell in cells.items()}
            people = [row["person"], *[row["target"]] * (row["target_kind"] == "person")]
            if row["dwell_s"] and set(people) <= set(named[row["input"]]):
                key = tuple(
                    row[c] for c in ("weights", "condition", "person", "target_kind", "target")
                )
                dwell_s, seen_s = seconds[key].get(row["input"], (0, 0))
                dwell_s, seen_s = dwell_s + float(row["dwell_s"]), seen_s + float(row["seen_s"])
                seconds[key][row["input"]] = dwell_s, seen_s
    for key, by_input in sorted(seconds.items()):
        shares = [dwell_s / seen_s for dwell_s, seen_s in by_input.values() if seen_s]
        if any(shares):
            spread = stdev(shares) if len(shares) > 1 else None
            yield Mean._make([*key, len(shares), fmean(shares), spread])
