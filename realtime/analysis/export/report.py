"""An input's report: one HTML file that needs no other, and holds no picture of anybody."""

import base64
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from models.common.drawing import PALETTE
from realtime.analysis.looks import LookRow
from realtime.analysis.scoring import ScoredInput
from realtime.analysis.social import TotalRow
from realtime.analysis.summary import SummaryRow
from realtime.attention.regions import Regions

UNNAMED = {"other": "#9aa0a6", "out_of_frame": "#474b50", "camera": "#7b3fe4"}
MOST_PEOPLE, MOST_ROWS, MOST_TICKS = 24, 1000, 10
PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(
    path: Path,
    score: ScoredInput,
    summary: Sequence[SummaryRow],
    totals: Sequence[TotalRow],
    regions: Regions,
    record: Mapping[str, Any],
) -> None:
    seen = {number: own for number, own in score.totals.items() if own.frames}
    shown = sorted(sorted(seen, key=lambda number: -seen[number].frames)[:MOST_PEOPLE])
    looks: dict[str, list[LookRow]] = defaultdict(list)
    for look in score.final.looks:
        looks[look.person].append(look)
    people = [
        {
            "label": score.final.labels[number],
            "looks": looks[score.final.labels[number]],
            "corrections": list(score.corrections.get(number, ())),
            "heat": _picture(np.asarray(seen[number].heat)),
            "in_frame": float(np.sum(seen[number].heat)) / seen[number].frames,
            "place": np.divide(seen[number].places, seen[number].frames).tolist(),
        }
        for number in shown
    ]
    keys = dict.fromkeys((look.target_kind, look.target) for look in score.final.looks)
    inks = cycle(f"#{r:02x}{g:02x}{b:02x}" for b, g, r in PALETTE)
    rows = [row for row in summary if row.frames or row.looks or not row.observed_s]
    page = PAGES.get_template("report.html").render(
        record=record,
        people=people,
        everyone=len(seen),
        colours={key: UNNAMED.get(key[0]) or next(inks) for key in keys},
        episodes=score.final.episodes,
        trials=score.trials,
        ticks=_ticks(record["duration_s"]),
        summary=rows[:MOST_ROWS],
        more_rows=len(rows) > MOST_ROWS,
        totals=[row for row in totals if row.occurrences][:MOST_ROWS],
        regions=regions,
    )
    path.write_text(page, "utf-8", errors="replace")


def _picture(heat: np.ndarray) -> str:
    levels = cv2.resize(heat / max(heat.max(), 1e-9), (128, 128), interpolation=cv2.INTER_CUBIC)
    image = cv2.applyColorMap((255 * levels.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return base64.b64encode(cv2.imencode(".png", image)[1].tobytes()).decode()


def _ticks(duration_s: float) -> dict[int, str]:
    steps = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
    step = next((step for step in steps if duration_s / step <= MOST_TICKS), steps[-1])
    return {s: f"{s // 60}:{s % 60:02}" for s in range(0, int(0.97 * duration_s) + 1, step)}
