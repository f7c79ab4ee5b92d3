"""Tracked regions and transforms in a study."""

import csv
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import with_toy, write_video

from models import GazelineError
from realtime.analysis.batch import analyze
from realtime.commands import study as commands
from realtime.settings import load_settings
from realtime.video.sources import open_source


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_toy_is_tracked_in_a_turned_video_and_its_track_is_kept(tmp_path, scene, toy_tracker):
    shots = [(scene, None)] * 2 + [with_toy(scene, (0.35 + n / 100, 0.8)) for n in range(8)]
    clip = write_video(tmp_path / "a.mp4", [np.rot90(image).copy() for image, _ in shots])
    regions, out = tmp_path / "regions.toml", tmp_path / "out"
    regions.write_text(f"[regions.toy]\nbox = {shots[6][1]}\ntrack = true\nat_s = 0.24\n")
    masks = tmp_path / "masks.toml"
    masks.write_text(
        "[regions.m]\nbox = [0, 0, 0.1, 0.1]\nkeyframes = [{at_s = 0.2, box = [0.9, 0, 1, 0.1]}]"
    )
    settings = load_settings(regions=str(regions), rotate=90, people={"most": 1})
    assert not analyze([clip], out, settings, overlay=True, masks=masks)
    table = rows(out / "a" / "regions.csv")
    assert list(table[0]) == ["frame", "time_s", "region", "x1", "y1", "x2", "y2", "visible"]
    assert [row["visible"] for row in table] == ["0"] * 2 + ["1"] * 8
    lefts = [float(row["x1"]) for row in table[2:]]
    assert lefts == pytest.approx([box[0] for _, box in shots[2:]], abs=0.02)
    assert len(rows(out / "a" / "frames.csv")) == 10
    with closing(open_source(str(out / "a" / "overlay.mp4"))) as overlay:
        last = list(overlay)[-1].image
    assert last.shape == scene.shape and last[5:45, -90:].max() < 30 < last[5:45, :90].min()

    # With neither the video nor the tracker, it is scored again, and remembers its turn.
    clip.unlink()
    toy_tracker.unlink()
    regions.write_text(
        regions.read_text().replace("toy", "ball") + "[regions.b]\nbox = [1, 0, 2, 1]"
    )
    assert not analyze([], out)
    assert rows(out / "a" / "regions.csv") == [row | {"region": "ball"} for row in table]
    masks.write_text("[regions.m]\nbox = [0, 0, 0.1, 0.1]\ntrack = true")
    assert "cannot be tracked" in analyze([], out)["a"]


def test_a_sideways_photo_gets_a_hint_and_names_do_not_cross_a_turn(tmp_path, scene, caplog):
    cv2.imwrite(str(tmp_path / "a.png"), np.rot90(scene))
    analyze([tmp_path / "a.png"], tmp_path / "out")
    assert "a: The picture seems sideways: try --rotate 90." in caplog.text
    (tmp_path / "out" / "a" / "people.toml").write_text("")
    assert not analyze([], tmp_path / "out", load_settings(rotate=90, crop="0.5,0,1,1"))
    assert len(rows(tmp_path / "out" / "a" / "frames.csv")) == 1
    assert list((tmp_path / "out" / "a").glob("people.outdated*"))


def test_an_address_is_refused_without_its_password(tmp_path):
    with pytest.raises(GazelineError, match="a file or a folder") as error:
        commands.analyze(tmp_path, [Path("rtsp://ann:secret@127.0.0.1/live")])
    assert "secret" not in str(error.value)
