"""The report: one HTML file with its plots inside, which loads nothing."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from calibration.geometry.rigid import Array
from calibration.recording.labels import REASONS, Label
from calibration.report.budget import columns
from calibration.report.summary import Summary
from calibration.rig import STEPS, describe_check, describe_step
from models.common.drawing import PALETTE

WIDTH, HEIGHT = 400, 260
INKS = PALETTE[:3] + PALETTE[4:]  # its yellow is too faint on white
INVALID = "#999"


class Plot(NamedTuple):
    """In the drawing's own pixels."""

    x_ticks: list[tuple[int, str]]
    y_ticks: list[tuple[int, str]]
    dots: list[tuple[str, str]]  # a colour, and a path of points


def page(summary: Summary, labels: list[Label]) -> str:
    colours = {
        block.pose: "#{2:02x}{1:02x}{0:02x}".format(*INKS[number % len(INKS)])
        for number, block in enumerate(summary.blocks)
    }
    measured = [label for label in labels if label.valid and summary.tracker]
    valid = {pose: [label for label in measured if label.pose == pose] for pose in colours}

    def plot(x: str, y: str, *more: tuple[str, Array]) -> Plot | None:
        series = [(colours[pose], columns(rows, x, y)) for pose, rows in valid.items() if rows]
        return scatter([*more, *series]) if series else None

    slipped = [x for x in labels if x.reason == "hat_slipped" and x.residual_mm is not None]
    bent = columns(slipped, "frame", "residual_mm").reshape(-1, 2)
    angles = columns(measured, "yaw_deg", "pitch_deg")
    steps = [getattr(summary.rig, name, None) for name in STEPS]
    checks = [describe_check(summary.check)] if summary.check else []
    templates = Environment(
        loader=PackageLoader("calibration.report", "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("report.html").render(
        summary=summary,
        colours=colours,
        reasons=REASONS,
        rig=[describe_step(step) for step in steps if step] + checks,
        spans=np.transpose([angles.min(0), angles.max(0)]) if len(angles) else None,
        gaze=plot("yaw_deg", "pitch_deg"),
        head=plot("head_yaw_deg", "head_pitch_deg"),
        residuals=plot("frame", "residual_mm", (INVALID, bent)),
        width=WIDTH,
        height=HEIGHT,
    )


def scatter(series: list[tuple[str, Array]]) -> Plot:
    """Points that fall on one pixel are drawn once, so the page stays small."""
    x_ticks, y_ticks = map(_ticks, np.vstack([points for _, points in series]).T)

    def across(values: Array) -> Iterable[int]:
        return np.interp(values, x_ticks[[0, -1]], (0, WIDTH)).round().astype(int).tolist()

    def down(values: Array) -> Iterable[int]:
        return np.interp(values, y_ticks[[0, -1]], (HEIGHT, 0)).round().astype(int).tolist()

    dots = []
    for colour, points in series:
        pixels = sorted(set(zip(across(points[:, 0]), down(points[:, 1]), strict=True)))
        dots.append((colour, "".join(f"M{x} {y}h0" for x, y in pixels)))
    return Plot(
        list(zip(across(x_ticks), map("{:g}".format, x_ticks), strict=True)),
        list(zip(down(y_ticks), map("{:g}".format, y_ticks), strict=True)),
        dots,
    )


def _ticks(values: Array) -> Array:
    """Round numbers that take in all the values."""
    rough = max(np.ptp(values), 1) / 8
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough)
    return step * np.arange(math.floor(values.min() / step), math.floor(values.max() / step) + 2.0)
