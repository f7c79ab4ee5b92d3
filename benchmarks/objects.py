"""Tracking objects: accuracy on VOT sequences, and the live rate with five of them.

python benchmarks/objects.py vot SEQUENCE_FOLDER...
python benchmarks/objects.py live CLIP
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import cv2
import live
import numpy as np

from models.common.boxes import as_boxes, iou
from models.common.images import photos_in, read_image
from realtime.attention.regions import Region, save_changes
from realtime.objects.tracker import ObjectTracker
from realtime.types import Frame

FPS, RIGHT_IOU = 30, 0.3
# In the first frame of Pexels clip 4820867, five things that move: two puppets, two hands, a head.
FIVE = [
    [0.167, 0.812, 0.25, 1.0],
    [0.366, 0.639, 0.477, 0.93],
    [0.435, 0.67, 0.505, 0.77],
    [0.48, 0.72, 0.66, 0.96],
    [0.355, 0.15, 0.525, 0.5],
]


def vot(folder: Path) -> dict[str, object]:
    """From the first frame's box, once through, with no restart."""
    corners = np.loadtxt(folder / "groundtruth.txt", delimiter=",").reshape(-1, 4, 2)
    photos = photos_in(folder)
    truth = as_boxes(np.hstack([corners.min(1), corners.max(1)]))
    truth /= np.tile(read_image(photos[0]).shape[1::-1], 2)
    tracker = ObjectTracker({"it": Region(box=truth[0].tolist(), track=True)})
    overlaps, spent_s = [], 0.0
    for number, (photo, true) in enumerate(zip(photos, truth, strict=True)):
        frame, start_s = Frame(read_image(photo)), time.process_time()
        box = tracker.update(frame, number / FPS, as_boxes([])).get("it")
        spent_s += time.process_time() - start_s
        overlaps.append(iou(as_boxes(box), true[None])[0, 0] if box else np.nan)
    right, visible = np.greater_equal(overlaps, RIGHT_IOU), ~np.isnan(overlaps)
    return {
        "sequence": folder.name,
        "frames": len(photos),
        "right_percent": round(100 * right.mean(), 1),
        "right_of_visible_percent": round(100 * right[visible].mean(), 1),
        "cpu_ms_per_frame": round(1000 * spent_s / len(photos), 1),
    }


def five_live(clip: str) -> list[dict[str, object]]:
    """The live app with no region, then with five tracked ones."""
    with tempfile.TemporaryDirectory() as folder:
        reports, path = [], Path(folder) / "regions.toml"
        for boxes in ([], FIVE):
            save_changes(path, {str(n): Region(box=box, track=True) for n, box in enumerate(boxes)})
            options = ["--regions", str(path), "--loop", "--duration", "21"]
            reports.append({"objects": len(boxes)} | live.measure(clip, options))
    return reports


if __name__ == "__main__":
    cv2.setNumThreads(1)
    match sys.argv[1:]:
        case ["vot", *folders] if folders:
            reports = [vot(Path(folder)) for folder in folders]
        case ["live", clip]:
            reports = five_live(clip)
        case _:
            sys.exit(__doc__)
    print(*map(json.dumps, reports), sep="\n")
