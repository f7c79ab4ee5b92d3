"""Tables of images and angles, the paper's features, and the experiments' fairness."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES
from made_faces import made_cases
from typer.testing import CliRunner

from calibration.cli import app
from calibration.eyes import paper
from calibration.eyes.alignment import aligned, eye_strip, upper_face_px
from calibration.eyes.experiments import Experiments
from calibration.eyes.landmarks import Found, Key, Landmarks
from calibration.eyes.nearest import NearestHeads
from calibration.eyes.samples import read_samples
from calibration.eyes.scores import scores_of
from calibration.recording.folder import Recording
from calibration.settings import Settings
from models.common.errors import GazelineError
from models.common.tables import write_table
from models.inference.session import Session

HEADER = "image,subject,pose,yaw_deg,pitch_deg\n"
CLEAN = HEADER + "p/a.jpg,Zoë,frontal,-10.5,2\np/b.jpg,Zoë,frontal,3,-4.25\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "p").mkdir()
    for name in "ab":
        (tmp_path / "p" / f"{name}.jpg").touch()

    def write(text):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,,\r\n",
        "My study\n\nImage;Subject;Pose;Yaw (°);Pitch (deg)\n"
        "p\\a.jpg;Zoë;frontal;\N{MINUS SIGN}10,5;2\n;;;;\np\\b.jpg ;ZOË;Frontal;3°;-4,25\n",
        "valid\tpitch_deg\tyaw_deg\tpose\tsubject\timage\nTRUE\t2\t-10.5\tfrontal\tZoë\tp/a.jpg\n"
        "0\t\t\tfrontal\tZoë\tgone.jpg\n1.0\t-4.25\t3\tfrontal\tZoë\tp/b.jpg\n",
    ],
)
def test_a_table_from_a_spreadsheet_reads_like_a_clean_one(table, text):
    def read(text):
        return [sample._replace(origin="") for sample in read_samples([table(text)], 225)]

    assert read(text) == read(CLEAN) and read(CLEAN)[0].label == (-10.5, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN, "at least two subjects, and there is only 'Zoë'"),
        (CLEAN.replace("b.jpg,Zoë", "b.jpg,Al"), "Too few pictures"),
        (CLEAN.replace("b.jpg", "c.jpg"), r"line 3: there is no image .*c\.jpg"),
        (CLEAN.replace("-4.25", "#N/A"), "line 3: pitch_deg is '#N/A', not a number"),
        (CLEAN.replace("-4.25", ""), "line 3: pitch_deg is empty"),
        (CLEAN.replace("-4.25", "540"), "between -90 and 90"),
        (CLEAN.replace("subject", "who"), "no header row with the columns image, subject"),
        (HEADER, "no valid row"),
    ],
)
def test_a_bad_table_is_refused_before_any_work(table, tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GazelineError, match=message):
        CliRunner().invoke(app, ["baselines", str(table(text))], catch_exceptions=False)
    assert {path.name for path in tmp_path.iterdir()} == {"p", "t.csv"}


def test_each_pose_gives_225_evenly_spaced_valid_frames(table):
    rows = [f"p/a.jpg,s,{pose},{n / 100},0,{n % 2}\n" for pose in "xy" for n in range(898)]
    samples = read_samples([table(HEADER.replace("\n", ",valid\n") + "".join(rows))], 225)
    assert [round(100 * sample.label[0]) for sample in samples] == [*range(1, 898, 4)] * 2


def test_the_alignment_is_the_papers():
    image = np.zeros((400, 600, 3), np.uint8)
    five = np.array([[270, 150], [330, 150], [305, 180], [280, 198], [320, 198]])
    for x, y in five[:2]:
        image[y - 2 : y + 2, x - 2 : x + 2] = 255
    face, points = aligned(image, five / [600, 400])
    assert face.shape == (256, 256, 3) and points[2] == pytest.approx([128, 128])
    assert points[3, 1] - points[0, 1] == pytest.approx(96)
    strip = eye_strip(image, five / [600, 400])
    rows, columns = np.nonzero(strip > 127)
    assert strip.shape == (30, 150) and (rows.mean(), columns.mean()) == (14.5, 74.5)
    assert (columns.min(), columns.max()) == (11, 138)


def test_igo_is_the_gradients_orientation_whatever_the_light():
    ramp = np.add.outer(4 * np.arange(30), 3 * np.arange(150)).astype(np.float32)[None]
    assert paper.igo(ramp)[0, :, 9, 9] == pytest.approx([0.6, 0.8])
    assert paper.igo(0.3 * ramp + 20) == pytest.approx(paper.igo(ramp), abs=1e-4)
    for feature in (paper.igo, paper.intensity):
        assert paper.lowest_frequencies(feature(ramp)).shape == (1, 90)


def test_mda_has_a_class_for_each_cross_in_each_pose():
    cases = [
        case._replace(sample=case.sample._replace(target=str(index % 10)))
        for index, case in enumerate(made_cases())
    ]
    assert len(set(paper.mda_classes(cases))) == 30


def test_the_scores_are_mean_absolute_error_and_pearsons_correlation():
    labels = np.array([[0.0, 5], [1, 5], [2, 5]])
    found = scores_of(np.array([[1.0, 4], [0, 5], [5, 9]]), labels)
    expected = {"mae_yaw": 5 / 3, "mae_pitch": 5 / 3, "pcc_yaw": 4 / 28**0.5, "pcc_pitch": None}
    assert found == pytest.approx(expected)


def test_every_method_learns_and_none_from_the_subject_that_it_is_tested_on():
    cases = made_cases()
    study = Experiments(cases, 100)
    honest = study.leave_one_out()
    del honest["mean"]
    assert [study.scores(angles)["pcc_yaw"] > 0.9 for angles in honest.values()] == [True] * 7
    # Other labels for c, and other pictures beside its first, must leave that one's answers alone.
    others = made_cases("c", seed=1)
    changed = [*cases[:120], cases[120]._replace(sample=others[0].sample), *others[1:]]
    for method, angles in Experiments(changed, 100).leave_one_out().items():
        if method in honest:
            assert angles[120] == pytest.approx(honest[method][120], abs=1e-3), method


def test_poses_are_crossed_between_different_subjects():
    cases = made_cases("ab")
    cases[60:] = [
        c._replace(sample=c.sample._replace(label=np.add(c.sample.label, 20))) for c in cases[60:]
    ]
    cases = [c._replace(sample=c.sample._replace(label=tuple(c.sample.label))) for c in cases]
    study = Experiments(cases, 100)
    crossed = study.cross_pose()
    assert list(crossed) == ["frontal", "left", "right"]
    assert study.scores(crossed["left"]["gazeline"], "left")["mae_yaw"] == pytest.approx(20, abs=3)


def test_a_pose_with_a_single_look_is_crossed_too():
    cases = [
        c._replace(sample=c.sample._replace(label=(0, 0))) if c.sample.pose == "left" else c
        for c in made_cases("ab", 30)
    ]
    assert Experiments(cases, 100).cross_pose()["left"]["igo-mda"] == pytest.approx(
        np.zeros((60, 2))
    )


@pytest.mark.parametrize("odd", [{"simulated": True}, {"simulated": False, "tracker": False}])
def test_rehearsals_and_crosses_are_not_mixed_with_real_angles(table, tmp_path, odd):
    Recording(subject="t", settings=Settings(), **odd).create(tmp_path / "t")
    header = HEADER.replace("\n", ",screen_x,screen_y\n")
    (tmp_path / "t" / "labels.csv").write_text(header + "../p/a.jpg,t,free,1,2,0.5,0.5")
    with pytest.raises(GazelineError, match=r"labels.csv was made with --.* and .*t.csv was not"):
        read_samples([table(CLEAN), tmp_path / "t"], 0)


def test_what_a_user_saved_in_the_landmarks_outlives_later_runs_and_moves(tmp_path):
    face = made_cases("a", 1)[0].face
    images = {Key.of(Path(name), b"pixels"): Path(name) for name in ("=old/a.jpg", "b.jpg")}
    (first, second), landmarks = images, Landmarks(tmp_path, "models")
    landmarks.save({first: Found(face, face.size, "")}, images)
    header, row = (line.split(",") for line in landmarks.table.read_text().splitlines())
    assert row[1] == "'=old/a.jpg"
    row[header.index("nose_x")] = "0,25"
    lines = [
        "Checked",
        ";".join(["My Note", *header, "", "x"]),
        ";".join(['"a\nb"', *row, "1", "2"]),
    ]
    landmarks.table.write_bytes(saved := "\r\n".join(lines).encode("utf-8-sig"))
    landmarks.save(
        {first: Found(face, face.size, ""), second: Found(None, (9, 9), "no_face")}, images
    )
    again = Landmarks(tmp_path, "models")
    assert again.table.read_bytes().startswith(saved) and again.entries[second].five is None
    assert again.entries[Key.of(Path("new/a.jpg"), b"pixels")].five[2, 0] == 0.25
    assert Key.of(images[first], b"other pixels") not in again.entries
    assert again.found[first].face.cues() == pytest.approx(face.cues())
    assert not Landmarks(tmp_path, "other models").found
    again.table.write_bytes(saved.replace(b"0,25", b"320"))
    with pytest.raises(GazelineError, match="line 4: landmarks are fractions"):
        Landmarks(tmp_path, "models")


@pytest.mark.parametrize("cache", ["of the last release", "of this one", "deleted"])
def test_rows_from_another_detector_count_as_corrected_only_if_a_user_moved_them(tmp_path, cache):
    folder = shutil.copytree(FIXTURES / "calibration-v1" / "landmarks", tmp_path / "landmarks")
    made_by = str(np.load(folder / "landmarks-cache.npz")["made_by"][1])
    found = {}
    for key, (face, size, doubt) in Landmarks(folder, made_by).found.items():
        shift = [0.04 * upper_face_px(face.five * size), 0, 0]  # the most seen on real faces
        found[key] = Found(face._replace(parts=face.parts + shift), size, doubt)
    if cache == "of this one":
        Landmarks(folder, "a new detector").save(found, {})
    elif cache == "deleted":
        (folder / "landmarks-cache.npz").unlink()
    rows = list(csv.DictReader((folder / "landmarks.csv").read_text("utf-8").splitlines()))
    rows[3]["nose_x"] = float(rows[3]["nose_x"]) - 0.02
    write_table(folder / "landmarks.csv", list(rows[0]), [list(row.values()) for row in rows])
    landmarks = Landmarks(folder, "a new detector")
    corrected = [key for key in found if landmarks.is_corrected(key, found[key])]
    assert [landmarks.entries[key].number for key in corrected] == [int(rows[3]["number"])]


def test_the_detector_runs_once_on_a_picture_with_a_near_head(scene, monkeypatch):
    heads, runs, run = NearestHeads(), [], Session.run
    monkeypatch.setattr(Session, "run", lambda *given: runs.append(1) or run(*given))
    assert len(heads(scene[:256, 580:900].copy())) == 1 and len(runs) == 1
