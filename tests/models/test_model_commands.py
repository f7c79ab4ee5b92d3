import json
import re

import pytest
from helpers import command

from models.common.images import read_image


def models(*arguments):
    result = command("models", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_evaluate_gaze_prints_json_and_draws(labels, tmp_path, follower):
    report = json.loads(models("evaluate", "gaze", labels, "--json", "--draw", tmp_path / "out"))
    assert (report["cases"], report["cases_in_frame"], report["model"]) == (8, 4, "builtin")
    errors = []
    for entry in json.loads(labels.read_text())[::2]:
        heads = [entry["head"], json.loads(labels.read_text())[1]["head"]]
        gaze, _ = follower(read_image(tmp_path / entry["image"]), heads)
        errors.append(abs(complex(*gaze.point) - sum(complex(*p) for p in entry["gaze"]) / 2))
    assert report["dist"] == pytest.approx(sum(errors) / 4, abs=1e-4)
    for name in ("auc", "dist", "min_dist", "angle_deg", "in_out_ap"):
        low, high = report["intervals"][name]
        assert low <= report[name] <= high
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"best.jpg", "worst.jpg"}


def test_evaluate_gaze_with_detected_heads_prints_a_table(labels):
    table = models("evaluate", "gaze", labels, "--detector", "builtin")
    assert "labelled heads" in table and "0 not detected" in " ".join(table.split())


def test_evaluate_heads_counts_a_miss_and_a_false_alarm(labels, tmp_path):
    heads = [[0.15, 0.12, 0.27, 0.39], [0.4, 0.8, 0.5, 0.9]]
    (tmp_path / "heads.json").write_text(json.dumps([{"image": "photo 0.jpg", "heads": heads}]))
    report = json.loads(models("evaluate", "heads", tmp_path / "heads.json", "--json"))
    assert (report["recall"], report["precision"]) == (0.5, 0.5)
    report = json.loads(models("evaluate", "heads", labels, "--json"))
    assert (report["recall"], report["ap50"]) == (1, None)


def test_a_broken_photo_stops_the_score(labels, tmp_path):
    (tmp_path / "photo 2.jpg").write_text("text")
    result = command("models", "evaluate", "gaze", labels)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch("Error: .*labels.json, line 6: .*photo 2.jpg.*\n", result.stderr)


def test_explain_draws_a_row_per_person_and_units_for_a_folder(labels, tmp_path):
    models("explain", tmp_path, "--out", tmp_path / "out" / "units.png")
    assert read_image(tmp_path / "out" / "units.png").std() > 20
    models("explain", tmp_path / "photo 0.jpg", "--out", tmp_path / "people.png")
    assert read_image(tmp_path / "people.png").shape == (2 * 204, 4 * 404, 3)


def test_list_names_the_models_and_their_terms():
    assert re.search("(?s)gaze +builtin.*large.*heads +builtin.*research", models("list"))
