"""A study lasts: it remembers, counts each video once, and loses nothing."""

import json
import shutil

import numpy as np
import pympi
import pytest
from helpers import FIXTURES, write_video
from studies import REGIONS, contents, looks_in, notes_of, rows, states_of

from models import GazelineError
from models.common.images import write_image
from realtime.analysis import study as study_module
from realtime.analysis.batch import analyze
from realtime.analysis.corrections import Correction
from realtime.analysis.study import Study
from realtime.settings import Settings, load_settings


def test_options_that_are_left_out_are_kept_also_when_their_files_are_gone(study):
    trials, regions = study.parent / "trials.csv", study.parent / "regions.toml"
    trials.write_text("trial,start_s,end_s\nplay,0,30")
    analyze([], study, Settings(attention={"min_look_s": 1}), trials=trials)
    regions.write_text(REGIONS.replace("door", "window"))
    analyze([study.parent / "a.mp4"], study, Settings(attention={"max_gap_s": 1}))
    before = contents(study)
    trials.unlink(), regions.unlink()
    analyze([], study)
    assert contents(study) == before
    found = {(row["input"], row["trial"], row["target"]) for row in rows(study / "summary.csv")}
    assert ("b", "play", "window") in found
    assert Study(study).options.settings["attention"].items() > {
        ("min_look_s", 1),
        ("max_gap_s", 1),
    }


def test_a_moved_study_does_not_take_a_strangers_regions(study):
    before = (study / "summary.csv").read_bytes()
    (study.parent / "regions.toml").write_text("[regions.cup]\nbox = [0, 0, 1, 1]")
    analyze([], study)
    assert (study / "summary.csv").read_bytes() == before


def test_a_video_counts_once_when_copied_renamed_or_swapped(study):
    lab, before = study.parent, contents(study)
    (lab / "My Videos").mkdir()
    shutil.copy(lab / "a.mp4", lab / "My Videos/Zoë 1.mov")
    analyze([lab], study)
    assert "Also found as Zoë 1.mov" in notes_of(study)["a"]
    (lab / "b.mp4").replace(lab / "a.mp4")
    analyze([lab], study)
    assert contents(study) == before and states_of(study) == {"a": "done", "b": "done"}
    link = pympi.Eaf(str(study / "a/looks.eaf")).media_descriptors[0]
    assert link["RELATIVE_MEDIA_URL"] == "../../My Videos/Zoë 1.mov"
    assert link["MIME_TYPE"] == "video/quicktime"
    assert not any(str(lab).encode() in path.read_bytes() for path in study.rglob("*.*"))


def test_files_that_differ_only_between_the_samples_are_two_inputs(tmp_path):
    image = np.zeros((800, 800, 3), np.uint8)
    for name in "ab":
        write_image(tmp_path / f"in/{name}.bmp", image)
        image[760, 0] = 255
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/more").symlink_to(tmp_path / "in")
    (tmp_path / "in/circle").symlink_to(tmp_path / "linked")
    for _ in range(2):
        analyze([tmp_path / "linked"], tmp_path / "o")
        assert states_of(tmp_path / "o") == {"more-a": "done", "more-b": "done"}


def test_a_deleted_video_is_noted_and_can_be_removed_whole(study):
    (study.parent / "trials.csv").write_text("input,trial,start_s,end_s\na,secret,0,9\nb,x,0,9")
    (study.parent / "a.mp4").unlink()
    analyze([], study, trials=study.parent / "trials.csv")
    assert "gazeline remove" in notes_of(study)["a"] and states_of(study)["a"] == "done"
    before = contents(study / "a")
    assert "a.mp4" in analyze([], study, recompute=True)["a"] and contents(study / "a") == before
    Study(study).remove("a")
    assert states_of(study).keys() == {"b"}
    assert not any(b"secret" in path.read_bytes() for path in study.rglob("*.*"))


def test_a_refused_command_leaves_no_folder(tmp_path):
    with pytest.raises(GazelineError, match="does not exist"):
        analyze([tmp_path / "a.mp4"], tmp_path / "o")
    assert not list(tmp_path.iterdir())


def test_a_second_writer_is_refused(study, monkeypatch):
    monkeypatch.setattr(study_module, "LOCK_WAIT_S", 0)
    with Study(study).writing(), pytest.raises(GazelineError, match="Another Gazeline"):
        analyze([], study)


@pytest.mark.parametrize(
    "name",
    ["a/result.json", "a/frames.csv", "a/looks.csv", "a/looks.eaf", "study.json", "looks.csv"],
)
def test_a_cut_off_file_is_repaired(study, name):
    before = contents(study)
    (study / name).write_bytes((study / name).read_bytes()[:90])
    assert not analyze([], study)
    assert contents(study).items() >= before.items() and not any(notes_of(study).values())


def test_a_record_that_lacks_any_key_is_repaired(study):
    before = contents(study)
    shutil.rmtree(study / "b")
    for path in (study / "a/result.json", study / "study.json"):
        for key in ("files", "notes", "frames", "path", "model", "weights", "settings", "inputs"):
            record = json.loads(path.read_text())
            record.pop(key, None)
            path.write_text(json.dumps(record))
            assert not analyze([], study) and states_of(study) == {"a": "done"}
    assert contents(study / "a").items() <= before.items()


def test_an_interrupted_video_goes_on_with_the_same_ids(tmp_path, scene):
    images = [scene[::2, ::2].copy() for _ in range(12)]
    for image in images[:2]:
        image[:, :256] = 0  # so that the right one is id 1, which a fresh start would not make it
    video, shares = write_video(tmp_path / "a.mp4", images, range(0, 12000, 1000)), []

    def interrupt(_, share):
        if share > 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze([video], tmp_path / "o", progress=interrupt)
    assert states_of(tmp_path / "o") == {"a": "unfinished"}
    analyze([], tmp_path / "o", progress=lambda _, share: shares.append(share))
    analyze([video], tmp_path / "whole")
    assert shares[0] > 0.4 and not list(tmp_path.glob("o/a/.*"))
    resumed, whole = (
        [(r["time_s"], r["person"], float(r["head_x1"]) > 0.5) for r in rows(path / "a/frames.csv")]
        for path in (tmp_path / "o", tmp_path / "whole")
    )
    assert sorted(resumed) == sorted(whole) and len(whole) == 22


def test_an_interrupted_recompute_does_not_repeat_what_it_finished(tmp_path, scene):
    videos = [write_video(tmp_path / f"{n}.mp4", [scene[::4, ::4].copy()] * n) for n in (1, 2)]
    analyze(videos, tmp_path / "o")
    names = set()

    def interrupt(name, _):
        if name == "2":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze([], tmp_path / "o", recompute=True, progress=interrupt)
    assert states_of(tmp_path / "o") == {"1": "done", "2": "done"}
    analyze([], tmp_path / "o", recompute=True, progress=lambda name, _: names.add(name))
    assert names == {"2"}


def test_names_and_corrections_outlive_other_settings_but_not_another_video(tmp_path, clip, scene):
    out, folder = tmp_path / "o", tmp_path / "o" / "Zoë 1"
    write_image(tmp_path / "a.png", scene)
    analyze([clip, tmp_path / "a.png"], out)
    (folder / "people.toml").write_text("[people]\nAnn = 1")
    Study(out).correct("Zoë 1", [Correction("Ann", "person", "2", 0, 0.48)])
    analyze([clip], out, load_settings("robot"))
    assert states_of(out) == {"Zoë 1": "done", "a": "outdated"}
    assert {row["input"] for row in rows(out / "summary.csv")} == {"Zoë 1"}
    assert "Ann 2 0 0.48" in looks_in(folder)
    analyze([clip], out, Settings(heads={"threshold": 1}))
    assert looks_in(folder) == ["Ann 2 0 0.48"] and "no longer find" in notes_of(out)["Zoë 1"]
    write_video(clip, [scene] * 3)
    analyze([clip], out, Settings(heads={"threshold": 0.45}))
    assert {row["person"] for row in rows(folder / "frames.csv")} == {"1", "2"}
    assert "Ann" in (folder / "replaced/people.toml").read_text()


@pytest.fixture
def old_study(tmp_path):
    """Made by release 0.2.0, with its weights."""
    shutil.copytree(FIXTURES / "study-v1", tmp_path, dirs_exist_ok=True)
    return tmp_path / "study"


@pytest.mark.parametrize("damage", ["none", "record", "copy"])
def test_an_upgrade_keeps_every_frame_look_event_and_name(old_study, damage):
    folder, tables = old_study / "clip", ("frames.csv", "looks.csv", "events.csv")
    before, stored = (
        [rows(folder / name) for name in tables],
        (folder / "sightings.zip").read_bytes(),
    )
    if damage == "record":
        (folder / "result.json").write_text("{")
    if damage == "copy":
        shutil.copytree(folder, old_study / "copy", ignore=shutil.ignore_patterns("people.toml"))
    assert not analyze([old_study.parent / "clip.mp4"], old_study, overlay=damage == "none")
    assert (folder / "sightings.zip").read_bytes() == stored
    for name, old in zip(tables, before, strict=True):
        assert all(a.items() <= b.items() for a, b in zip(old, rows(folder / name), strict=True))
    summary = rows(old_study / "summary.csv")
    assert {row["input"] for row in summary} == {"clip"} and summary[0]["target"] == "tripod"
    assert "camera" not in {row["target_kind"] for row in summary}
    # With no record, nothing says whether release 0.2's ELAN file was edited.
    assert bool(notes_of(old_study)["clip"]) == (damage == "record")


def test_old_and_new_weights_are_told_apart_until_recomputed(old_study, clip, caplog):
    def weights():
        return {row["weights"] for row in rows(old_study / "summary.csv")}

    def places_of_ann():
        frames = rows(old_study / "clip/frames.csv")
        return [float(row["head_x1"]) for row in frames if row["person"] == "Ann"]

    analyze([old_study.parent / "clip.mp4", clip], old_study)
    assert len(weights()) == 2 and "--recompute" in caplog.text
    before = places_of_ann()
    assert not analyze([old_study.parent / "clip.mp4"], old_study, recompute=True)
    assert len(weights()) == 1 and set(states_of(old_study).values()) == {"done"}
    assert all(row["at_camera"] for row in rows(old_study / "clip/frames.csv"))
    assert places_of_ann() == pytest.approx(before, abs=0.05)
