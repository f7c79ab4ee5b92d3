import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from models import GazelineError
from models.common.images import write_image
from models.data.datasets import read_excluded, read_gaze, read_heads, without
from models.data.native import write_labels
from models.evaluation.crop_test import crop_pairs

BLANK = np.zeros((100, 200, 3), np.uint8)
HEAD = pytest.approx([0.1, 0.1, 0.3, 0.5])
GAZEFOLLOW = "test2/a.jpg,1,0,0,1,1,0.2,0.3,{},60,50,20,10,{}coco,a.jpg\n"
CHILDPLAY = (
    "clip,frame,person_id,bbox_x,bbox_y,bbox_width,bbox_height,gaze_class,gaze_x,gaze_y,is_child\n"
    "a_b_11-20,1,1,20,10,40,40,inside_visible,100,25,1\n"
    "a_b_11-20,2,1,20,10,40,40,outside_frame,-1,-1,1\n"
    "a_b_11-20,2,2,20,10,40,40,eyes_closed,-1,-1,0\n"
)


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            write_image(root / name, BLANK)
        else:
            (root / name).write_text(content, "utf-8")
    return root


def test_gazefollow_test_rows_join_into_one_case(tmp_path):
    rows = "\ufeff" + GAZEFOLLOW.format("0.5,0.6", "") + GAZEFOLLOW.format("0.7,0.8", "")
    lay_out(tmp_path, {"test2/a.jpg": None, "test_annotations_release.txt": rows})
    (case,) = read_gaze(tmp_path)
    assert case.head == HEAD  # its corners were swapped
    assert case.gaze.ravel() == pytest.approx([0.5, 0.6, 0.7, 0.8])


def test_gazefollow_training_flags_are_obeyed_and_reported(tmp_path, caplog):
    rows = GAZEFOLLOW.format("-1,-1", "0,") + GAZEFOLLOW.format("0.5,0.5", "-1,")
    lay_out(tmp_path, {"test2/a.jpg": None, "train_annotations_release.txt": rows})
    assert [case.in_frame for case in read_gaze(tmp_path, "train")] == [False]
    assert "1 marked invalid" in caplog.text


def test_video_attention_target(tmp_path):
    rows = "1.jpg,20,10,60,50,100,25\n1.jpg,20,10,60,50,-1,-1\n"
    files = {"images/A show/7/1.jpg": None, "annotations/test/A show/7/s00.txt": rows}
    inside, outside = read_gaze(lay_out(tmp_path, files))
    assert (inside.head, inside.gaze.tolist()) == (HEAD, [[0.5, 0.25]])
    assert inside.from_video and not outside.in_frame


@pytest.mark.parametrize(
    "resave",
    [
        str,
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n\r\n"),
        lambda text: "\ufeffMy clip\n" + text.replace("gaze_", "Gaze_") + ",,,\n",
    ],
)
def test_childplay_as_people_save_it(tmp_path, resave):
    files = {f"images/a_b_11-20/a_b_{n}.jpg": None for n in (11, 12)}
    files["annotations/test/a_b_11-20.csv"] = resave(CHILDPLAY)
    inside, outside = read_gaze(lay_out(tmp_path, files))
    assert (inside.head, inside.gaze.tolist()) == (HEAD, [[0.5, 0.25]])
    assert (outside.image.name, outside.in_frame) == ("a_b_12.jpg", False)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (GAZEFOLLOW.format("0.5,0.6", "").replace("a.jpg", "b.jpg"), "b.jpg is missing"),
        (GAZEFOLLOW.format("0.5,x", ""), "'x'"),
        (GAZEFOLLOW.format("0.5,nan", ""), "finite"),
        (GAZEFOLLOW.format("120,40", ""), "fractions"),
        ("test2/a.jpg,1,0,0,1,1,0.2\n", "short"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row, cause):
    rows = GAZEFOLLOW.format("0.5,0.6", "") + "\n" + row
    lay_out(tmp_path, {"test2/a.jpg": None, "test_annotations_release.txt": rows})
    with pytest.raises(GazelineError, match=f"release.txt, line 3: .*{cause}"):
        read_gaze(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("photo 1", "gone", "line 4: the photo .*gone.jpg is missing"),
        ("0.65", "650", "line 3: head.0"),
        ('"in_frame": false', '"in_frame": true', "line 3: gaze is empty"),
        ("[0.15", "[,0.15", "line 2: not JSON"),
    ],
)
def test_a_bad_entry_is_named_by_file_and_line(labels, old, new, cause):
    labels.write_text(labels.read_text().replace(old, new))
    with pytest.raises(GazelineError, match=f"labels.json, {cause}"):
        read_gaze(labels)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_file_reads_or_gives_our_error(tmp_path, data):
    entry = {"image": "test2/a.jpg", "head": [0.1, 0.1, 0.3, 0.5], "gaze": [[0.5, 0.5]]}
    samples = {"a.txt": GAZEFOLLOW.format("0.5,0.6", ""), "a.json": json.dumps([entry])}
    name, text = data.draw(st.sampled_from(sorted(samples.items())))
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + data.draw(st.text('019.,-"[]e\n', max_size=3)) + text[start + 1 :]
    lay_out(tmp_path, {"test2/a.jpg": None, name: text})
    try:
        cases = read_gaze(tmp_path / name)
    except GazelineError as error:
        assert name in str(error)
    else:
        assert all(0 <= case.head.min() < case.head.max() <= 1 for case in cases)


def test_labels_survive_being_written_elsewhere(labels, tmp_path):
    cases = read_gaze(labels)
    write_labels(tmp_path / "deep" / "copy.json", cases)
    for old, new in zip(cases, read_gaze(tmp_path / "deep" / "copy.json"), strict=True):
        assert (new.image.resolve(), new.in_frame) == (old.image, old.in_frame)
        assert new.head == pytest.approx(old.head) and new.gaze == pytest.approx(old.gaze)


def test_head_labels_say_whether_they_are_complete(labels, tmp_path):
    box = "<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>50</ymax></bndbox>"
    lay_out(tmp_path, {"JPEGImages/a.jpg": None, "Annotations/a.xml": f"<a>{box}</a>"})
    (photo,), complete = read_heads(tmp_path)
    assert complete and photo.heads[0] == HEAD
    assert not read_heads(labels)[1]


def test_a_head_box_with_no_area_is_reported_and_left_out(tmp_path, caplog):
    box = "<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>{}</xmax><ymax>50</ymax></bndbox>"
    boxes = "".join(map(box.format, (20, 60, 5)))
    lay_out(tmp_path, {"JPEGImages/a.jpg": None, "Annotations/a.xml": f"<a>{boxes}</a>"})
    (photo,), _ = read_heads(tmp_path)
    assert len(photo.heads) == 1 and photo.heads[0] == HEAD
    assert "no area in the picture: 2" in caplog.text


def test_an_excluded_coco_photo_is_dropped_under_any_of_its_names(tmp_path):
    names = ["COCO_val2014_000000000009.jpg", "000000000009.jpg", "000000000010.jpg"]
    entries = json.dumps([{"image": name, "heads": []} for name in names])
    lay_out(tmp_path, dict.fromkeys(names) | {"a.json": entries, "no.txt": "000000000009\n"})
    kept = without(read_heads(tmp_path / "a.json")[0], read_excluded(tmp_path / "no.txt"))
    assert [photo.image.name for photo in kept] == names[2:]


def test_crop_pairs_keep_the_head_and_keep_or_lose_the_target(labels):
    labels.write_text(labels.read_text().replace("0.3, 0.3], [0.32", "0.7, 0.3], [0.72"))
    pairs = crop_pairs(read_gaze(labels))
    assert [case.in_frame for case in pairs] == [True, False] * 4
    for case in pairs:
        assert case.head.min() >= 0 and case.head.max() <= 1
        assert (np.abs(case.gaze.mean(0) - 0.5).max() < 0.5) == case.in_frame
