"""Published data sets, read as their authors distribute them."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from models.common.boxes import Floats, areas, as_boxes, centres
from models.common.errors import GazelineError
from models.common.images import image_size
from models.common.tables import blame, table_rows
from models.data.cases import GazeCase, HeadPhoto, checked_heads, existing_photo
from models.data.rows import numbers

log = logging.getLogger(__name__)

NO_POINTS = np.empty((0, 2), np.float32)
CHILDPLAY_NUMBERS = ("frame", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "gaze_x", "gaze_y")
CHILDPLAY_COLUMNS = ("clip", "gaze_class", *CHILDPLAY_NUMBERS)
CHILDPLAY_UNSCORED = {
    *("gaze_shift", "inside_occluded", "inside_uncertain", "eyes_closed", "not_annotated"),
}


def read_gazefollow(path: Path) -> Iterable[GazeCase]:
    """The extended annotations. Rows that share a photo and an eye point are one case."""
    cases: dict[tuple[Path, float, float], GazeCase] = {}
    skipped: Counter[str] = Counter()
    for origin, cells in table_rows(path):
        with blame(origin):
            eye_x, eye_y, gaze_x, gaze_y, *box = numbers(cells[6:], 8)
            # Only the training file has an in/out column; the test file has the source there.
            flag = cells[14].removesuffix(".0") if len(cells) > 14 else ""
            if flag == "-1":
                skipped["marked invalid"] += 1
                continue
            image, inside = existing_photo(path.parent / cells[0]), flag != "0"
            head = _heads(box, image)[0]
            gaze = np.array([[gaze_x, gaze_y]], np.float32)
            if inside and (gaze == -1).all():
                skipped["without a point"] += 1
                continue
            if inside and np.abs(gaze - 0.5).max() > 1:
                raise ValueError("the gaze point must be in fractions of the photo")
        key, eye = (image, eye_x, eye_y), np.array([eye_x, eye_y], np.float32)
        if key not in cases:
            cases[key] = GazeCase(image, head, eye, gaze if inside else NO_POINTS, inside, origin)
        elif inside:
            cases[key] = replace(cases[key], gaze=np.vstack([cases[key].gaze, gaze]), in_frame=True)
    _report(path, skipped)
    return cases.values()


def read_video_attention_target(split: Path) -> Iterator[GazeCase]:
    """`split` is ROOT/annotations/SPLIT, which holds SHOW/CLIP/PERSON.txt."""
    for path in sorted(split.glob("*/*/*.txt")):
        frames = split.resolve().parents[1] / "images" / path.parent.relative_to(split)
        for origin, cells in table_rows(path):
            with blame(origin):
                *box, x, y = numbers(cells[1:], 6)
                point = None if x < 0 and y < 0 else (x, y)
                case = _video_case(frames / cells[0], box, point, origin)
            yield case


def read_childplay(files: Sequence[Path]) -> Iterator[GazeCase]:
    """`files` are ROOT/annotations/SPLIT/CLIP.csv."""
    skipped: Counter[str] = Counter()
    for path in files:
        rows = table_rows(path)
        names = ([cell.lower() for cell in cells] for _, cells in rows)
        header = next((cells for cells in names if "gaze_class" in cells), [])
        if missing := [name for name in CHILDPLAY_COLUMNS if name not in header]:
            raise GazelineError(f"{path}: no header has the columns {', '.join(missing)}.")
        for origin, cells in rows:
            row = dict(zip(header, cells + [""] * len(header), strict=False))
            kind = row["gaze_class"].lower()
            if kind in CHILDPLAY_UNSCORED:
                skipped[kind] += 1
                continue
            with blame(origin):
                if kind not in ("inside_visible", "outside_frame"):
                    raise ValueError(f"unknown gaze_class {kind!r}")
                values = [row[name] for name in CHILDPLAY_NUMBERS]
                frame, x, y, width, height = numbers(values, 5)
                point = numbers(values[5:], 2) if kind == "inside_visible" else None
                if point == [-1, -1]:
                    skipped["without a point"] += 1
                    continue
                image = _childplay_frame(path.resolve().parents[2], row["clip"], int(frame))
                case = _video_case(image, [x, y, x + width, y + height], point, origin)
            yield case
    _report(files[0].parent, skipped)


def read_voc_heads(root: Path) -> Iterator[HeadPhoto]:
    """PASCAL VOC's layout with a head per object, as SCUT-HEAD uses it."""
    empty = 0
    for path in sorted(root.glob("Annotations/*.xml")):
        try:
            boxes = ElementTree.parse(path).iter("bndbox")
        except ElementTree.ParseError as error:
            raise GazelineError(f"{path}: {error}.") from error
        with blame(str(path)):
            image = existing_photo(root / "JPEGImages" / f"{path.stem}.jpg")
            corners = ("xmin", "ymin", "xmax", "ymax")
            pixels = as_boxes([numbers([box.findtext(c, "") for c in corners], 4) for box in boxes])
        heads = as_boxes(pixels / np.tile(image_size(image), 2))
        has_area = areas(heads.clip(0, 1)) > 0
        empty += int((~has_area).sum())
        yield HeadPhoto(image, heads[has_area], str(path))
    if empty:
        log.warning("%s: left out boxes that have no area in the picture: %d.", root, empty)


def _childplay_frame(root: Path, clip: str, frame: int) -> Path:
    """A clip is named VIDEO_FIRST-LAST and counts from 1; its frames keep the video's numbers."""
    video, _, span = clip.removesuffix("-downsample").rpartition("_")
    return root / "images" / clip / f"{video}_{int(span.partition('-')[0]) + frame - 1}.jpg"


def _heads(pixels: Sequence[float], image: Path) -> Floats:
    return checked_heads(as_boxes(as_boxes(pixels) / np.tile(image_size(image), 2)))


def _video_case(
    image: Path, box: Sequence[float], point: Sequence[float] | None, origin: str
) -> GazeCase:
    head = _heads(box, existing_photo(image))[0]
    gaze = NO_POINTS if point is None else np.divide([point], image_size(image)).clip(0, 1)
    return GazeCase(
        image, head, centres(head), gaze.astype(np.float32), bool(point), origin, from_video=True
    )


def _report(path: Path, skipped: Counter[str]) -> None:
    if skipped:
        counts = ", ".join(f"{count} {reason}" for reason, count in sorted(skipped.items()))
        log.warning("%s: left out rows that the data set gives no target for: %s.", path, counts)
