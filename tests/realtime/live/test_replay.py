"""Regions and markers during a replay, on a recording of the last release."""

import threading

import pytest
from helpers import FIXTURES, PATIENCE_S

from realtime.attention.regions import Region
from realtime.client import Control, messages
from realtime.live.replay import StreamEditor, replay
from realtime.settings import Settings
from realtime.transport.recording import read_recording
from realtime.transport.sockets import Access

RECORDING = FIXTURES / "stream-v1" / "demo.stream"


def test_a_client_sets_regions_and_marks(address):
    player = threading.Thread(target=replay, args=(RECORDING, address, Access()), daemon=True)
    player.start()
    control, seen = Control(address, timeout_s=PATIENCE_S), []
    control.set_regions({"left": {"box": [0, 0, 0.5, 1]}})
    for topic, fields, _ in messages(address, timeout_s=PATIENCE_S):
        if not seen:
            control.mark("now")
        seen.append(fields)
        if topic == "status" and fields["state"] == "stopped":
            break
    player.join()
    (marker,) = (fields for fields in seen if fields.get("label") == "now")
    assert "left" in seen[-1]["regions"] and abs(marker["time"] - seen[0]["time"]) < 5


@pytest.mark.parametrize("is_of_last_release", [True, False])
def test_a_new_region_takes_looks_and_every_look_ends(is_of_last_release):
    editor, sent = StreamEditor(Settings()), []
    for _, message in read_recording(RECORDING):
        people = message.fields["people"] if message.topic == "gaze" else []
        for person in people:
            person |= {
                "in_frame": 0.9,
                "target": {"kind": "other", "name": None, "probability": 0.9},
            }
            person |= {} if is_of_last_release else {"at_camera": 0.0, "direction": [1, 0, 0]}
        if people and message.fields["seq"] == 1:
            x, y = people[0]["point"]
            editor.change({"there": Region(box=[x - 0.1, y - 0.15, x + 0.1, y + 0.15], track=True)})
        sent += editor.edited(message, [])
    events = [message.fields for message in sent if message.topic == "event"]
    looks = [
        e["kind"]
        for e in events
        if e["people"] == [1] and (e["target"] or {}).get("name") == "there"
    ]
    assert looks[:2] == ["look_start", "look_end"]
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert sum(m.topic == "gaze" for m in sent) == sum(m.topic == "heatmap" for m in sent) > 2
