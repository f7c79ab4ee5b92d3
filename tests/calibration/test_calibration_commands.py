"""Settings, the rig file, and what the commands refuse before they touch a device."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES
from typer.testing import CliRunner

from calibration.cli import app
from calibration.cues import Cue
from calibration.display.painting import subject_view
from calibration.lab import Lab
from calibration.rig import Rig
from calibration.settings import Protocol, load_settings
from models.common.errors import GazelineError


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the test runner keeps its handlers


def run(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)


def test_the_default_protocol_is_the_papers():
    protocol = load_settings(None).protocol
    assert [pose.yaw_deg for pose in protocol.poses] == [0, 30, -30, None]
    assert len(protocol.trials(protocol.poses[0])) * protocol.seconds == 100
    assert len({tuple(cross) for cross in protocol.crosses}) == 10


def test_a_shuffled_loop_shows_every_cross_in_an_order_that_can_be_resumed():
    protocol = Protocol(shuffle=True, loops=2)
    trials = protocol.trials(protocol.poses[0])
    assert trials == protocol.trials(protocol.poses[0]) != sorted(trials)
    assert sorted(trials) == [(loop, cross) for loop in (1, 2) for cross in range(1, 11)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[protocol]\nloop = 2", "did you mean protocol.loops"),
        ("[protocol]\ncrosses = [[50, 50]]", "less than or equal to 1"),
        ('[protocol]\nposes = [{name = "=1+1"}]', "must start with a letter"),
        ("[tracker]\nhemisphere = [0, 0, 0]", "not zeros"),
        ("[display]\nsize_mm = [53.1, 29.9]", "display.size_mm"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    (tmp_path / "lab.toml").write_text(text)
    with pytest.raises(GazelineError, match=message):
        load_settings(tmp_path / "lab.toml")


@pytest.mark.parametrize("name", ["../up", "/root", "a/b", "a\\b", "..", "", "=A1", "a\nb", "nul"])
def test_a_subjects_name_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(GazelineError, match="The subject's name"):
        run("record", "--simulate", "--subject", name, "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--subject old --simulate", "exists. Continue it with --resume"),
        ("--subject new --simulate --resume", "not a subject's recording"),
        ("--subject new --no-window", "cannot be shown the crosses"),
        ("--subject new --simulate --fault smoke", "not a fault"),
        ("--subject new --simulate --rig gone.json", "does not exist"),
    ],
)
def test_a_recording_that_cannot_start_leaves_nothing(tmp_path, options, message):
    (tmp_path / "old").mkdir()
    with pytest.raises(GazelineError, match=message):
        run("record", "--out", ".", *options.split())
    assert [path.name for path in tmp_path.rglob("*")] == ["old"]


def test_the_lens_from_opencvs_photos(shared, tmp_path):
    path = tmp_path / "rig.json"
    assert "13 views" in run("camera", shared / "chessboard", "--rig", path).stdout
    first = Rig.load(path)
    assert first.lens.focal_px == pytest.approx((535.9, 535.9), rel=0.01)
    assert first.lens.centre_px == pytest.approx((342.3, 235.6), abs=3)
    run("camera", *sorted((shared / "chessboard").iterdir())[:6], "--rig", path)
    assert Rig.load(path).lens.views == 6 and Rig.load(tmp_path / "rig.json.previous") == first


def test_a_rig_file_of_another_kind_or_version_is_refused(tmp_path):
    path = tmp_path / "rig.json"
    Rig().save(path)
    with pytest.raises(GazelineError, match="describes a real rig"):
        run("rig", "--simulate", "--rig", path)
    path.write_text('{"version": 2}')
    with pytest.raises(GazelineError, match="is of version 2"):
        run("rig", "--rig", path)


def old_rig(**delay):
    """The last release's, as if of a real lab."""
    fields = json.loads((FIXTURES / "calibration-v1" / "rig.json").read_text())
    fields |= {"simulated": False, "delay": fields["delay"] | delay}
    (path := Path("rig.json")).write_text(json.dumps(fields))
    return path


def test_a_new_rig_needs_the_screens_size():
    with pytest.raises(GazelineError, match=r"size_mm = \[width, height\] under \[display\]"):
        run("rig", "--no-window")


@pytest.mark.parametrize("typed", ["1150 647", "1150,647", "1150,0 x 647,0 mm", "115\n[1150, 647]"])
def test_an_old_rig_gains_the_screens_size_and_loses_nothing(typed):
    was = Rig.load(path := old_rig())
    assert len(run("rig").stdout.splitlines()) == 5 and Rig.load(path) == was  # nobody answers
    assert "for a true 1150 by 647" in run("rig", typed=f"{typed}\n").stdout
    assert Rig.load(path) == was.model_copy(update={"screen": was.screen.of_size([1150, 647])})


@pytest.mark.parametrize("line", ["rig", "record --subject s --out . --no-window"])
def test_an_old_rig_whose_screen_measured_wrong_is_refused(line, monkeypatch):
    monkeypatch.setattr("calibration.commands.record.prepared_lab", lambda s, *_: Lab(s, (), False))
    old_rig()
    Path("lab.toml").write_text("[display]\nsize_mm = [1100, 647]")
    with pytest.raises(GazelineError, match=r"edge measures 11[45]\d mm and is 1100"):
        run(*line.split(), "--config", "lab.toml")


def test_an_old_delay_at_the_edge_of_its_search_is_measured_again():
    assert Rig.load(old_rig(delay_ms=399.5)).steps_to_do(()) == ["delay"]


def test_the_subjects_screen_shows_nothing_of_the_operators_prompts():
    settings = load_settings(None)
    lab = Lab(settings, (), False, crosses=True)

    def screen(text, for_subject):
        lab.ask(Cue("touch", text, "forehead", for_subject=for_subject))
        return subject_view(lab.scene(), (640, 360), settings.display)

    assert np.array_equal(screen("Touch the forehead.", "Sit."), screen("The tip moved.", "Sit."))
    assert np.ptp(screen("The tip moved.", "")) == 0 < np.ptp(screen("", "Sit."))
