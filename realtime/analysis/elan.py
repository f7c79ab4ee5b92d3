"""ELAN's annotation files (EAF 3.0)."""

import mimetypes
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from models.common.errors import GazelineError

SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


class Annotation(NamedTuple):
    tier: str
    value: str
    start_s: float
    end_s: float


def write_elan(path: Path, annotations: Iterable[Annotation], media: Path, made_by: str) -> None:
    """Annotations come in order of their start, and those of a tier do not overlap."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element(
        "ANNOTATION_DOCUMENT", SCHEMA, AUTHOR="Gazeline", DATE=date, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    kind = mimetypes.guess_type(media)[0] or "video/*"
    link = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=media.as_uri(), MIME_TYPE=kind)
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(media, path.parent)).as_posix()
        link.set("RELATIVE_MEDIA_URL", quote(os.fsencode(relative)))
    SubElement(header, "PROPERTY", NAME="gazeline").text = made_by
    order = SubElement(root, "TIME_ORDER")
    tiers: dict[str, Element] = {}
    ends_ms: dict[str, int] = defaultdict(int)
    count = 0
    for tier, value, start_s, end_s in annotations:
        start_ms, end_ms = max(round(1000 * start_s), ends_ms[tier]), round(1000 * end_s)
        if end_ms <= start_ms:
            continue
        if tier not in tiers:
            tiers[tier] = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="gaze", TIER_ID=tier)
        count, ends_ms[tier] = count + 1, end_ms
        slots = {"TIME_SLOT_REF1": f"ts{2 * count - 1}", "TIME_SLOT_REF2": f"ts{2 * count}"}
        for slot, time_ms in zip(slots.values(), (start_ms, end_ms), strict=True):
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time_ms))
        outer = SubElement(tiers[tier], "ANNOTATION")
        inner = SubElement(outer, "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=f"a{count}")
        SubElement(inner, "ANNOTATION_VALUE").text = value
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="gaze", TIME_ALIGNABLE="true")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def read_elan(path: Path) -> Iterator[Annotation]:
    """Those that have a value and both times. One that refers to another takes its times."""
    try:
        root = ElementTree.parse(path).getroot()
        times = {s.get("TIME_SLOT_ID"): s.get("TIME_VALUE") for s in root.iter("TIME_SLOT")}
        by_id = {item.get("ANNOTATION_ID"): item for item in root.iterfind("TIER/ANNOTATION/*")}
        origin = root.find("HEADER/MEDIA_DESCRIPTOR[@TIME_ORIGIN]")
        shift_ms = 0 if origin is None else int(origin.attrib["TIME_ORIGIN"])
        for tier in root.iterfind("TIER"):
            for item in tier.iterfind("ANNOTATION/*"):
                value = (item.findtext("ANNOTATION_VALUE") or "").strip()
                for _ in range(10):  # no tier is nested deeper
                    item = by_id.get(item.get("ANNOTATION_REF", ""), item)
                start, end = (times.get(item.get(f"TIME_SLOT_REF{n}")) for n in (1, 2))
                if value and start and end:
                    span = ((int(start) + shift_ms) / 1000, (int(end) + shift_ms) / 1000)
                    yield Annotation(tier.attrib["TIER_ID"], value, *span)
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise GazelineError(f"{path} is not an ELAN file: {error}.") from error
