"""`agree` and `adapt`, on stored results whose truth is known."""

import json

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from studies import LEFT, RIGHT, looks_in, make_study, notes_of, person, rows
from typer.testing import CliRunner

from models import GazelineError
from realtime.analysis.adapt import adapt
from realtime.analysis.agree import agree, agree_between
from realtime.analysis.batch import analyze
from realtime.analysis.correct import correct
from realtime.cli import app

HEADER = "input,person,target,start_s,end_s\n"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def table(path, text):
    path.write_text(HEADER + text)
    return path


def test_all_coded_time_counts_and_corrections_do_not(study, caplog):
    mine = table(
        study.parent / "mine.csv", "a,child,Toy,0,25\na,child,parent,35,60\nb,child,door,0,10"
    )
    correct(study, [mine])
    result = agree(study / "a", [mine])
    assert (result.labels, result.seconds.tolist()) == (["parent", "toy"], [[25, 0, 0], [0, 20, 5]])
    assert (result.observed, result.kappa) == pytest.approx((0.9, (0.9 - 0.45) / 0.55))
    assert result.interval[0] < result.kappa < result.interval[1]
    assert agree(study / "a", [mine], blank="toy").seconds.tolist() == [[25, 0, 0], [5, 20, 10]]
    whole = json.loads(run("agree", study, mine, "--json"))
    assert (whole["agreement"], whole["inputs"]["b"]["agreement"]) == (0.75, 0)
    assert {(b["target"], b["bias_s"]) for b in whole["dwell"]} == {
        ("toy", 2.5),
        ("door", -5),
        ("parent", 0),
    }
    assert whole["events"]["look"] == {"coded": 3, "found": 3, "matched": 2, "f1": 2 / 3}
    assert "agreement 75% of 60.0 s" in run("agree", study, mine)
    agree(study, [table(mine, "a,child,toys,0,1")])
    assert "No target is called toys; did you mean toy?" in caplog.text
    with pytest.raises(GazelineError, match="codes kid, but the people in a are child, parent"):
        agree(study, [table(mine, "a,kid,toy,0,1")])
    with pytest.raises(GazelineError, match="milliseconds"):
        agree(study, [table(mine, "a,child,toy,0,15000")])


def test_the_version_is_printed_and_recorded(study):
    version = run("--version").split()[1]
    assert {row["gazeline"] for row in rows(study / "looks.csv")} == {version}
    for name in ("overview.html", "study.json", "a/report.html", "a/looks.eaf", "a/result.json"):
        assert version in (study / name).read_text("utf-8")


def test_the_models_own_files_agree_with_it_in_every_event(study):
    result = agree(study, [study / "a/looks.eaf", study / "b/looks.eaf"])
    assert result.kappa == 1
    assert result.events() == {
        "look": (8,) * 3,
        "joint_attention": (2,) * 3,
        "mutual_gaze": (2,) * 3,
    }


def test_two_coders_kappa_is_that_of_an_independent_library(tmp_path):
    rng = np.random.default_rng(0)
    first = rng.choice(["toy", "away", "door"], 300)
    second = np.where(rng.random(300) < 0.7, first, rng.choice(["toy", "away", "unsure"], 300))
    files = [
        table(
            tmp_path / name,
            "".join(f"v{n // 50},child,{c},{n % 50},{n % 50 + 1}\n" for n, c in enumerate(codes)),
        )
        for name, codes in {"first.csv": first, "second.csv": second}.items()
    ]
    result = agree_between(files[0], files[1:])
    assert result.kappa == pytest.approx(cohen_kappa_score(first, second))
    assert len(result.by_input()) == 6 and 0.05 < np.diff(result.interval) < 0.3
    assert "first, by second" in run("agree", *files)


def turning(mistake):
    """Someone turns between the toy and the door, and the model takes the door for `mistake`."""

    def people_at(time_s):
        is_door, jitter = int(time_s) % 4 >= 2, 0.1 * np.sin(37 * time_s)
        turner = person(1, LEFT, mistake if is_door else "toy", (jitter - is_door, 0.5, 0))
        return [turner, person(2, RIGHT, "toy", (-1, 0.5, 0))]

    return people_at


@pytest.mark.parametrize("targets", [("toy", "door"), (None, "door")])
def test_corrected_inputs_put_another_right_also_from_mistakes_alone(tmp_path, targets):
    study = make_study(tmp_path, dict.fromkeys("abc", turning("toy")), 16)
    with pytest.raises(GazelineError, match="0 s of corrected looks"):
        adapt(study)
    spans = [(name, targets[s % 4 // 2], s) for name in "ab" for s in range(0, 16, 2)]
    mine = "".join(f"{name},1,{target},{s},{s + 2}\n" for name, target, s in spans if target)
    correct(study, [table(tmp_path / "mine.csv", mine)])
    result = json.loads(run("adapt", study, "--json"))
    assert (result["before"]["right"], result["after"]["right"]) == (0.5, 1) and result["used"]
    assert sorted(looks_in(study / "c")) == sorted(looks_in(study / "a"))
    assert len(looks_in(study / "c")) == 9
    assert "2 toy 0 16" in looks_in(study / "c")  # someone whom no correction is about
    assert {row["adapted"] for row in rows(study / "summary.csv")} == {"1"}
    assert agree(study, [tmp_path / "mine.csv"]).observed <= 0.5
    (study / "c/regions.toml").write_text("")
    analyze([], study)
    assert "not adapted" in notes_of(study)["c"] and "1 toy 0 16" in looks_in(study / "c")
    run("remove", study / "a", "--yes")
    assert not (study / "adapter.json").exists()


def test_an_adapter_that_does_not_help_is_not_used(tmp_path):
    study = make_study(tmp_path, {"a": turning("door")}, 32)
    mine = "".join(f"a,1,{('toy', 'door')[s % 4 // 2]},{s},{s + 2}\n" for s in range(0, 32, 2))
    correct(study, [table(tmp_path / "mine.csv", mine)])
    said = run("adapt", study)
    assert "stretches left out" in said and "not used" in said
    assert not (study / "adapter.json").exists()
