"""Trials and ELAN files, as users save them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pympi
import pytest
from studies import contents
from xlsxwriter import Workbook

from models import GazelineError
from realtime.analysis.batch import analyze
from realtime.analysis.export.elan import Annotation, read_elan, write_elan
from realtime.analysis.trials import InputNames, by_input, read_trials

INPUTS = InputNames({"s1": Path("Zoë.mp4"), "a": Path("a/video.mp4"), "b": Path("b/video.mp4")})


def trials_in(path):
    return [trial[:3] for trial in by_input(read_trials(path, INPUTS), INPUTS)["s1"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "File name,trial,start_s,end_s\nzoë,Würfel,0.5,1.25\na,other,0,1",
        "Study 3\r\n\r\nVideo;Trial;Start (s);End (s);Note\r\n"
        "ZOË.MP4;Würfel;0,500;1,250;a,b,c,d,e,f,g,h,i\r\n",
        "trial\tstart\tend\nWürfel\t0:00:00.500\t0:01.25",
    ],
)
def test_trials_as_users_save_them(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert trials_in(tmp_path / "t.csv") == [("Würfel", 0.5, 1.25)]


def test_trials_in_any_sheet_of_a_workbook(tmp_path):
    with Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write(0, 0, "Notes")
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["trial", "start", "end"])
        sheet.write_row(3, 1, [1, 0.1 + 0.2])
        sheet.write_datetime(
            3, 3, timedelta(seconds=75.5), book.add_format({"num_format": "mm:ss.0"})
        )
    assert trials_in(tmp_path / "t.xlsx") == [("1", 0.3, 75.5)]
    (tmp_path / "t.xlsx").write_text("no workbook")
    with pytest.raises(GazelineError, match="not a workbook"):
        trials_in(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("first", "rows", "message"),
    [
        ("input", "a,t,1,5,2,5", "line 2: .*more cells"),
        ("input", 'a,t,"1,500",2000', "line 2: .*two ways"),
        ("input", "a,t,5,1", "line 2: .*after start_s"),
        ("input", "a,t,nan,1", "line 2: .*not a time"),
        ("input", "video,t,0,1", "line 2: .*any of a, b"),
        ("input", "a,t,0,1\n,u,1,2\nb,t,0,1", "line 3: the column input is empty"),
        ("clip", "s1,t,0,1\nb,u,1,2", "the column clip"),
        ("Dyad ID", "01,t,0,1\n02,u,1,2", "the column dyad_id"),
    ],
)
def test_unclear_trials_are_refused(tmp_path, first, rows, message):
    (tmp_path / "t.csv").write_text(f"{first},trial,start_s,end_s\n{rows}")
    with pytest.raises(GazelineError, match=message):
        trials_in(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("t,0,25501", "probably milliseconds"),
        ("t,0,1500", "frame numbers"),
        ("t,0:00:00,25:10:00", "minutes:seconds for hours:minutes"),
        ("t,0,1\nt,1,2", "the trial t twice"),
    ],
)
def test_trials_that_cannot_be_right_change_nothing(study, rows, message):
    before, path = contents(study), study.parent / "t.csv"
    path.write_text(f"trial,start,end\n{rows}")
    with pytest.raises(GazelineError, match=message):
        analyze([], study, trials=path)
    assert not analyze([], study) and contents(study) == before


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(21_000_000)
    with pytest.raises(GazelineError, match="the limit is 20 MB"):
        trials_in(tmp_path / "t.csv")


def test_elan_files_go_both_ways_with_an_independent_library(tmp_path):
    ours = [Annotation("<b>", "=1+1 & é", 0.04, 1.0), Annotation("<b>", "x", 1.0, 1.0002)]
    write_elan(tmp_path / "a.eaf", ours, "../my clip.mp4", {}, datetime.now(UTC))
    document = pympi.Eaf(str(tmp_path / "a.eaf"))
    assert document.get_annotation_data_for_tier("<b>") == [(40, 1000, "=1+1 & é")]
    document.constraints["Symbolic_Association"] = ""
    document.add_linguistic_type("note", "Symbolic_Association", False)
    document.add_tier("second", "note", "<b>")
    document.add_ref_annotation("second", "<b>", 500, "toy")
    document.add_tier("parts", "gaze", "<b>")
    document.timeslots["ts9"] = None  # a subdivision whose middle has no time
    document.tiers["parts"][0].update(a8=("ts1", "ts9", "x", None), a9=("ts9", "ts2", "y", None))
    document.to_file(str(tmp_path / "b.eaf"))
    assert read_elan(tmp_path / "b.eaf").annotations == [
        ours[0],
        ("second", "toy", 0.04, 1.0),
        ("parts", "x", 0.04, 0.52),
        ("parts", "y", 0.52, 1.0),
    ]
