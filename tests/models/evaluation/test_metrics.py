import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.common.boxes import as_boxes
from models.evaluation import metrics
from models.inference.heatmaps import highest_cell

HEATMAP = np.array([[0.1, 0.2], [0.3, 0.4]], np.float32)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([[0.75, 0.75]], 1),
        ([[0.25, 0.25]], 0),
        ([[0.25, 0.75]], 2 / 3),  # 0.3 outranks two of the three others
        ([[0.75, 0.25], [0.75, 0.75]], 3 / 4),  # 0.2 wins one of two, 0.4 both
        ([[0.25, 0.75], [0.26, 0.76]], 2 / 3),  # one pixel is one positive
        ([[1, 1]], 1),
    ],
)
def test_auc_by_hand(labels, expected):
    assert metrics.photo_auc(HEATMAP, np.array(labels), (2, 2)) == pytest.approx(expected)


def test_a_flat_heatmap_scores_chance():
    flat = np.ones((8, 8), np.float32)
    assert metrics.photo_auc(flat, np.array([[0.2, 0.9]]), (64, 48)) == 0.5
    assert metrics.video_auc(flat, np.array([0.2, 0.9])) == 0.5


def test_video_auc_counts_nine_cells_each_way():
    heatmap = np.zeros((64, 64), np.float32)
    heatmap[23:42, 7:26] = 1
    assert metrics.video_auc(heatmap, np.array([0.25, 0.5])) == 1
    assert metrics.video_auc(heatmap, np.array([0.25 + 1 / 64, 0.5])) < 1


@given(st.integers(0, 1000))
def test_auc_and_ap_agree_with_scikit_learn(seed):
    reference = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(seed)
    heatmap, labels = rng.integers(0, 6, (9, 12)).astype(np.float32), rng.random((5, 2))
    truth = np.zeros(heatmap.shape, bool)
    truth[(labels[:, 1] * 9).astype(int), (labels[:, 0] * 12).astype(int)] = True
    truth, scores = truth.ravel(), heatmap.ravel()
    auc = metrics.photo_auc(heatmap, labels, (12, 9))
    assert auc == pytest.approx(reference.roc_auc_score(truth, scores))
    precision = metrics.average_precision(scores, truth)
    assert precision == pytest.approx(reference.average_precision_score(truth, scores))


def test_distances_and_angle_by_hand():
    labels, eye = np.array([[0.4, 0.0], [0.4, 0.2]]), np.array([0.1, 0.1])
    errors = metrics.point_errors(np.array([0.1, 0.5]), labels, eye)
    assert errors == pytest.approx((0.5, 0.3 * 2**0.5, 90))


def test_the_highest_cell_is_read_with_no_half_cell_offset():
    assert highest_cell(HEATMAP).tolist() == [0.5, 0.5]


def test_detection_ap_by_hand():
    # Precision is 1 at the first hit and 2/3 at the second; two of four heads are never found.
    scores, correct = np.array([0.7, 0.9, 0.8]), np.array([True, True, False])
    assert metrics.detection_ap(scores, correct, 4) == pytest.approx((1 + 2 / 3) / 4)


def test_a_labelled_head_matches_only_one_detection():
    found = as_boxes([[0, 0, 1, 0.9], [0, 0, 1, 1], [2, 0, 3, 0.4]])
    assert metrics.match(found, as_boxes([[2, 0, 3, 1], [0, 0, 1, 1]])).tolist() == [1, -1, -1]


def test_intervals_resample_photos_and_not_people():
    values = np.random.default_rng(0).normal(size=100)

    def width(rows, photos):
        low, high = metrics.intervals(lambda chosen: {"m": rows[chosen].mean()}, photos)["m"]
        return high - low

    alone = width(values, range(100))
    assert alone == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.15)
    assert width(values.repeat(9), np.arange(100).repeat(9)) == pytest.approx(alone)
