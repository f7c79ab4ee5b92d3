"""Looking times, names and study-wide results, on stored results whose truth is known."""

import pytest
from python_calamine import CalamineWorkbook
from studies import (
    LEFT,
    RIGHT,
    contents,
    looks_in,
    make_study,
    notes_of,
    person,
    rows,
    states_of,
    summary_of,
)

from realtime.analysis import store
from realtime.analysis.batch import analyze
from realtime.analysis.export import workbook


def score(study, people=None, trials=None):
    if people is not None:
        (study / "a/people.toml").write_text(people)
    if trials:
        (study.parent / "trials.csv").write_text(trials)
    return analyze([], study, trials=trials and study.parent / "trials.csv")


def measures(folder, *key):
    columns = "dwell_s", "looks", "first_look_s", "dwell_share", "frames", "seen_s", "missing_share"
    return pytest.approx([summary_of(folder, column)[key] for column in columns], abs=1e-4)


def test_merged_ids_are_one_person_as_looker_and_as_target(study):
    assert looks_in(study / "a", "person", "target", "start_s", "end_s", "ended_by") == [
        "child toy 0 20 missing",
        "parent toy 0 40 shifted",
        "child parent 30 60 stopped",
        "parent child 40 60 stopped",
    ]
    events = [(r["kind"], r["start_s"], r["end_s"]) for r in rows(study / "a/events.csv")]
    assert events == [("joint_attention", "0", "20"), ("mutual_gaze", "40", "60")]
    assert measures(study / "a", "all", "child", "toy") == [20, 1, 0, 0.4, 200, 50, 1 / 6]
    assert measures(study / "a", "all", "child", "door") == [0, 0, None, 0, 0, 50, 1 / 6]


def test_trials_cut_looks_and_missing_data_is_not_zero(study):
    score(study, "[people]\nchild = [1, 3]", "trial,start,end\na,15,35\nhidden,22,28\nlate,55,65")
    assert measures(study / "a", "a", "child", "2") == [5, 1, 15, 0.5, 50, 10, 0.5]
    assert measures(study / "a", "hidden", "child", "toy") == [None, None, None, None, 0, 0, 1]
    assert summary_of(study / "a", "missing_share")["late", "child", "2"] == 0.5


def test_an_ignored_id_neither_looks_nor_is_looked_at(study):
    score(study, "ignore = [2]")
    assert looks_in(study / "a", "person", "target") == ["1 toy", "3 other"]


def test_a_split_id_is_two_people_as_looker_and_as_target(study):
    score(study, "split = [{ id = 2, at_s = 50, new_id = 9 }]\n[people]\nsibling = 9")
    assert looks_in(study / "a")[2:] == [
        "3 2 30 50",
        "2 3 40 50",
        "3 sibling 50 60",
        "sibling 3 50 60",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[people]\na = [1, 2]", "seen together"),
        ("[people]\na = 9", "id 9 is not in this input"),
        ("[people]\na = 1\nb = 1", "id 1 is listed twice"),
        ("[people]\n2 = 1", "same as another person's id"),
        ("[people]\nAnn = 1\nann = 2", "same as another person's id or name"),
        ("split = [{ id = 1, at_s = 25, new_id = 9 }]", "seen from 0.00 s to 20.00 s"),
        ("split = [{ id = 1, at_s = 5, new_id = 3 }]", "new_id 3 is in use"),
    ],
)
def test_wrong_names_are_refused_and_nothing_is_lost(study, text, message):
    before = contents(study)
    assert message in score(study, text)["a"]
    assert contents(study) == before and states_of(study) == {"a": "failed", "b": "done"}
    assert str(study) not in (study / "a/result.json").read_text()


@pytest.mark.parametrize(
    ("text", "note"), [("[people]\nChild = 1", "spell them alike"), ("", "Nobody has a name")]
)
def test_names_that_cannot_be_pooled_are_noted(study, text, note):
    score(study, text)
    assert note in " ".join(notes_of(study).values())


def test_shares_are_of_the_time_seen_with_unsure_beside_them(tmp_path):
    def drawing(time_s):
        return [person(1, LEFT, "toy" if time_s < 6.4 else "unsure")]

    study = make_study(tmp_path, {"a": drawing}, 10)
    shares = [summary_of(study, c)["all", "1", "toy"] for c in ("dwell_share", "unsure_share")]
    assert shares == [0.64, 0.36]
    assert "Unsure for 36%" in rows(study / "inputs.csv")[0]["flags"]


def test_tables_grow_in_step_with_the_number_of_ids(tmp_path):
    study = make_study(tmp_path, {"a": lambda s: [person(int(s * 2) + 1, LEFT, "toy")]}, 75)
    assert len(rows(study / "summary.csv")) == 150 * 5 and len(rows(study / "totals.csv")) == 150


def test_sequences_and_totals(tmp_path):
    plan = ["toy", 2, "toy", "other", "other", 2, "door", "camera"]
    study = make_study(
        tmp_path, {"a": lambda s: [person(1, LEFT, plan[int(s)]), person(2, RIGHT, 1)]}, 8
    )
    assert [(r["kind"], r["target"], r["start_s"]) for r in rows(study / "sequences.csv")] == [
        ("gaze_alternation", "toy", "1"),
        ("social_referencing", "toy", "1"),
        ("gaze_alternation", "toy", "2"),
        ("gaze_alternation", "door", "6"),
    ]
    totals = {
        row["kind"]: (row["occurrences"], row["duration_s"])
        for row in rows(study / "totals.csv")
        if row["person"] == "1"
    }
    assert totals == {
        "mutual_gaze": ("2", "2"),
        "joint_attention": ("0", "0"),
        "eye_contact": ("1", "1"),
        "gaze_follow": ("0", ""),
        "gaze_alternation": ("3", ""),
        "social_referencing": ("1", ""),
    }


def test_study_tables_carry_conditions_and_add_up_alike(study, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 20)
    trials = "input,trial,start,end,Condition,person,age\n*,007,0,35,=1+1,x,-2\na,b,35,60,<b>,y,3"
    score(study, trials=trials)
    looks, summary = rows(study / "looks.csv"), rows(study / "summary.csv")
    total_s = sum(float(row["dwell_s"]) for row in summary)
    assert total_s == sum(float(row["duration_s"]) for row in looks) == 170
    assert {(r["trial"], r["condition"], r["trial_person"], r["age"]) for r in looks + summary} == {
        ("007", "'=1+1", "x", "-2"),
        ("b", "<b>", "y", "3"),
    }
    events = [(r["input"], r["trial"], r["kind"]) for r in rows(study / "events.csv")]
    assert events == [
        ("a", "007", "joint_attention"),
        ("a", "b", "mutual_gaze"),
        ("b", "007", "joint_attention"),
    ]
    book = CalamineWorkbook.from_path(study / "study.xlsx")
    header, first, *_ = book.get_sheet_by_name("summary", load_merged_cells=False).to_python()
    cells = dict(zip(header, first, strict=True))
    assert [cells[name] for name in ("trial", "condition", "dwell_s")] == ["007", "=1+1", 20]
    assert (
        book.get_sheet_by_name("summary 2", load_merged_cells=False).height - 1 == len(summary) - 20
    )
    page = (study / "overview.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page and "Recasens" in page


def test_the_store_is_read_by_time(study):
    path = study / "a" / store.NAME
    starts = [chunk.start_s[0] for chunk in store.read_chunks(path)]
    assert len(starts) == 2
    for span, wanted in {(0, 1): starts[:1], (59, 60): starts[1:], (1, 59): starts}.items():
        assert [chunk.start_s[0] for chunk in store.read_chunks(path, *span)] == wanted
