"""Makes a table for `gazeline-calibrate baselines` from the Eye-Tracking-ViT webcam frames.

    python benchmarks/webcam.py Eye-Tracking-ViT/data webcam.csv

They have no geometry, so the place in the 4 x 4 grid stands in for the angles: steps of 10° across
and 6° down, about what a laptop's screen spans at 55 cm.
"""

import json
import sys
from pathlib import Path

from models.common.tables import write_table

STEP_YAW_DEG, STEP_PITCH_DEG = 10, 6


def main(data: Path, table: Path) -> None:
    rows = []
    for path in sorted(data.resolve().glob("*/*/capture_data.json")):
        dots = {dot["filename"]: dot for dot in json.loads(path.read_text())["image_data"]}
        xs, ys = (sorted({dot[axis] for dot in dots.values()}) for axis in "xy")
        for name, dot in dots.items():  # the screen's left is the picture's right
            yaw = STEP_YAW_DEG * (1.5 - xs.index(dot["x"]))
            pitch = STEP_PITCH_DEG * (1.5 - ys.index(dot["y"]))
            rows.append([str(path.parent / name), path.parts[-3], "free", yaw, pitch])
    write_table(table, ["image", "subject", "pose", "yaw_deg", "pitch_deg"], rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
