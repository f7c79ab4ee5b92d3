import numpy as np
import pytest
from helpers import blob
from hypothesis import given
from hypothesis import strategies as st

from models.common.boxes import as_boxes, iou
from models.common.images import resize
from models.grids import GRIDS, HEATMAP_SIDE
from models.inference.crops import WIDE, head_crops
from models.inference.detector import weighted_nms
from models.inference.heatmaps import LIKELY, cell_centres, likely_points

fractions = st.floats(0.1, 0.9)
points = st.tuples(fractions, fractions)


@given(points)
def test_one_peak_is_read_to_within_half_a_cell(point):
    assert likely_points(blob(point)[None])[0] == pytest.approx(point, abs=1 / 64)


@given(st.lists(points, min_size=2, max_size=4))
def test_the_point_is_never_in_the_gap_between_peaks(peaks):
    heatmap = sum(map(blob, peaks))
    column, row = (likely_points(heatmap[None])[0] * 32).astype(int)
    assert heatmap[row, column] >= 0.99 * LIKELY * heatmap.max()


@given(points, st.integers(24, 300), st.sampled_from([(1280, 720), (600, 900)]))
def test_a_crop_is_centred_on_the_head_whatever_its_size(centre, size_px, shape):
    x, y = np.round(np.multiply(centre, shape)).astype(int)
    image, half = np.full((*shape[::-1], 3), 114, np.uint8), size_px // 8
    image[y - half : y + half, x - half : x + half] = 255
    head = (np.array([x, y, x, y]) + size_px * np.array([-0.5, -0.5, 0.5, 0.5])) / np.tile(shape, 2)
    light = head_crops(image, as_boxes(head), 64)[0, ..., 0].ravel() - 114.0
    found = light @ cell_centres(64, 64) / light.sum()
    assert found == pytest.approx([0.5, 0.5 - WIDE.drop / WIDE.extent], abs=0.005)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (720, 640))[..., None].repeat(3, 2)
    assert np.abs(resize(stripes, 250, 250) - 127.5).max() <= 1


def test_iou_by_hand():
    others = as_boxes([[1, 1, 3, 3], [5, 5, 6, 6]])
    assert iou(as_boxes([0, 0, 2, 2]), others)[0] == pytest.approx([1 / 7, 0])


def test_boxes_on_one_head_merge_and_neighbours_stay():
    boxes = as_boxes([[0.1, 0.1, 0.3, 0.3], [0.12, 0.1, 0.32, 0.3], [0.28, 0.1, 0.48, 0.3]])
    heads = weighted_nms(boxes, np.array([0.8, 0.8, 0.6], np.float32), 0.5)
    assert heads.boxes == pytest.approx(as_boxes([[0.11, 0.1, 0.31, 0.3], boxes[2]]))


@given(points)
def test_shifted_grids_peak_where_the_point_is(point):
    grids = GRIDS["shifted-grids"]
    chosen = np.eye(25)[grids.classes(np.array([point]))[0]]
    heatmap = chosen.ravel() @ grids.spread()
    peak = cell_centres(HEATMAP_SIDE, HEATMAP_SIDE)[heatmap > 0.999 * heatmap.max()].mean(0)
    assert heatmap.sum() == pytest.approx(1)
    assert peak == pytest.approx(point, abs=0.07)
