"""ELAN's annotation files (EAF 3.0)."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from graphlib import TopologicalSorter
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from models.common.errors import GazelineError

SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
# The only types that ELAN knows, beside video/*.
MIME_TYPES = {".mp4": "mp4", ".m4v": "mp4", ".mpg": "mpeg", ".mpeg": "mpeg", ".mov": "quicktime"}
MADE_BY, ORIGINAL = "gazeline", "gazeline_original"


class Annotation(NamedTuple):
    tier: str
    value: str
    start_s: float
    end_s: float


class ElanFile(NamedTuple):
    annotations: list[Annotation]  # those that have a value
    media: str  # the video's file name
    made_by: dict[str, Any] | None  # if Gazeline wrote it
    original: list[Annotation] | None  # what Gazeline wrote, before any edit; not from release 0.2


def write_elan(
    path: Path,
    annotations: Iterable[Annotation],
    media: str,
    made_by: Mapping[str, Any],
    made: datetime,
) -> None:
    """Annotations come in order of their start, and those of a tier do not overlap.

    `media` is the video's path from the file's folder. ELAN does not decode percent-escapes.
    """
    date = made.isoformat(timespec="seconds")
    root = Element(
        "ANNOTATION_DOCUMENT", SCHEMA, AUTHOR="Gazeline", DATE=date, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    kind = f"video/{MIME_TYPES.get(Path(media).suffix.lower(), '*')}"
    media = media.encode(errors="replace").decode()
    links = {"MEDIA_URL": media, "RELATIVE_MEDIA_URL": media}
    SubElement(header, "MEDIA_DESCRIPTOR", links, MIME_TYPE=kind)
    SubElement(header, "PROPERTY", NAME=MADE_BY).text = json.dumps(made_by)
    order = SubElement(root, "TIME_ORDER")
    tiers: dict[str, Element] = {}
    ends_ms: dict[str, int] = defaultdict(int)
    count, original = 0, []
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
        original.append((tier, value, start_ms / 1000, end_ms / 1000))
    # By this, edits can be told from the rest, however the study has changed since.
    SubElement(header, "PROPERTY", NAME=ORIGINAL).text = json.dumps(original, separators=(",", ":"))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="gaze", TIME_ALIGNABLE="true")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def read_elan(path: Path) -> ElanFile:
    """Subdivisions that have no times share their parent's evenly, as ELAN shows them."""
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it holds {root.tag}")
        link = root.find("HEADER/MEDIA_DESCRIPTOR")
        media = {} if link is None else link.attrib
        notes = {p.get("NAME"): p.text or "" for p in root.iterfind("HEADER/PROPERTY")}
        made_by, original = (json.loads(notes.get(name) or "null") for name in (MADE_BY, ORIGINAL))
        return ElanFile(
            list(_annotations(root, int(media.get("TIME_ORIGIN", 0)))),
            PureWindowsPath(media.get("MEDIA_URL", "")).name,
            made_by,
            original and [Annotation(*item) for item in original],
        )
    except (ElementTree.ParseError, KeyError, ValueError, TypeError) as error:
        raise GazelineError(f"{path} is not an ELAN file: {error}.") from error


def has_edits(path: Path) -> bool:
    """Whether Gazeline wrote it, and it may now hold other annotations."""
    try:
        file = read_elan(path)
    except (GazelineError, OSError):
        return False
    is_same = file.original is not None and sorted(file.annotations) == sorted(file.original)
    return file.made_by is not None and not is_same


def _annotations(root: Element, shift_ms: int) -> Iterator[Annotation]:
    times = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.attrib["TIME_VALUE"])
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    tiers = {tier.attrib["TIER_ID"]: tier for tier in root.iterfind("TIER")}
    spans: dict[str, tuple[float, float]] = {}
    parents = {name: filter(None, [tier.get("PARENT_REF")]) for name, tier in tiers.items()}
    for name in TopologicalSorter(parents).static_order():
        spans |= _aligned(tiers[name], times) | _referring(tiers[name], spans)
    for name, tier in tiers.items():
        for item in tier.iterfind("ANNOTATION/*"):
            if value := (item.findtext("ANNOTATION_VALUE") or "").strip():
                start_ms, end_ms = spans[item.attrib["ANNOTATION_ID"]]
                yield Annotation(
                    name, value, (start_ms + shift_ms) / 1000, (end_ms + shift_ms) / 1000
                )


def _aligned(tier: Element, times: dict[str, float]) -> dict[str, tuple[float, float]]:
    """Adds to `times` the slots of this tier that have none."""
    slots = {
        item.attrib["ANNOTATION_ID"]: (item.attrib["TIME_SLOT_REF1"], item.attrib["TIME_SLOT_REF2"])
        for item in tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
    }
    following = dict(slots.values())
    for first in [slot for slot in following if slot in times]:
        chain = [following.pop(first)]
        while chain[-1] not in times and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if chain[-1] in times:
            step = (times[chain[-1]] - times[first]) / len(chain)
            times |= {slot: times[first] + step * n for n, slot in enumerate(chain[:-1], 1)}
    if any(slot not in times for pair in slots.values() for slot in pair):
        raise ValueError(f"the tier {tier.get('TIER_ID')} has annotations with no time")
    return {name: (times[start], times[end]) for name, (start, end) in slots.items()}


def _referring(
    tier: Element, spans: Mapping[str, tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    children = defaultdict(list)
    found: dict[str, tuple[float, float]] = {}
    for item in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
        children[item.attrib["ANNOTATION_REF"]].append(item.attrib["ANNOTATION_ID"])
    for parent, own in children.items():
        start, end = spans[parent]
        step = (end - start) / len(own)
        found |= {name: (start + n * step, start + (n + 1) * step) for n, name in enumerate(own)}
    return found
