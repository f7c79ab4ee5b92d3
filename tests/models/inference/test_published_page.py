"""PaGE from published safetensors to heatmaps, on a tiny network with made-up weights."""

import numpy as np
import pytest
from safetensors.numpy import save, save_file
from toy_models import published_weights

from models import GazelineError
from models.catalogue import find_model
from models.common.boxes import as_boxes
from models.inference.adapters.page import Page
from models.inference.adapters.page_weights import load_page
from models.inference.gaze import GazeModel

HEADS = as_boxes([(0.31, 0.04, 0.6, 0.38), (0.7, 0.52, 0.95, 0.9), (0.103, 0.11, 0.112, 0.125)])
CELLS = ([5, 30, 41, 63], [50, 9, 33, 0])  # rows, columns
# What the authors' code gives for these weights, heads and `photo()`: each head's heatmap at
# CELLS, as multiples of its mean, and its probability of being in frame.
THEIR_HEATMAPS = [
    [1.8859, 0.9971, 0.2695, 2.1327],
    [1.8617, 1.027, 0.2696, 2.1158],
    [1.7728, 1.072, 0.2584, 2.0779],
]
THEIR_IN_FRAME = [0.04515, 0.04631, 0.03851]


def photo():
    from skimage import data

    return np.ascontiguousarray(data.astronaut()[:333, :, ::-1])


def test_from_download_to_heatmaps_that_match_the_authors(published):
    published("page-s", save(published_weights()))
    heatmaps, in_frame = GazeModel("page-s", "cpu").heatmaps(photo(), HEADS)
    assert heatmaps.shape == (3, 64, 64) and heatmaps.sum((1, 2)) == pytest.approx([1, 1, 1])
    assert 64 * 64 * heatmaps[:, *CELLS] == pytest.approx(np.array(THEIR_HEATMAPS), abs=1e-3)
    assert in_frame == pytest.approx(THEIR_IN_FRAME, abs=1e-4)

    find_model("gaze", "page-s").source.path.unlink()  # the export alone is enough from now on
    crowd, _ = GazeModel("page-s", "cpu").heatmaps(photo(), np.resize(HEADS, (9, 4)))
    assert crowd[-1] == pytest.approx(heatmaps[2], abs=1e-7)
    assert not find_model("gaze", "page-s").source.path.exists()


def test_both_namings_of_the_towers_load_alike(tmp_path):
    states = []
    for nesting in ("", "model."):
        save_file(published_weights(nesting), tmp_path / "weights")
        states.append(load_page(tmp_path / "weights").state_dict())
    assert all((states[0][key] == value).all() for key, value in states[1].items())


@pytest.mark.parametrize("fault", ["missing", "unknown", "shape"])
def test_a_weight_out_of_place_is_an_error(tmp_path, fault):
    weights, key = published_weights(), "head_branch_backbone.model.model.layer.0.mlp.up_proj.bias"
    value = weights.pop(key)
    changes = {"unknown": {key: value, key + "2": value}, "shape": {key: value[1:]}}
    save_file(weights | changes.get(fault, {}), tmp_path / "weights")
    with pytest.raises(GazelineError, match=r"head\.tower\.blocks\.0\.mlp\.fc1\.bias"):
        load_page(tmp_path / "weights")


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3)])
def test_any_picture_and_a_head_under_a_pixel_give_whole_inputs(shape):
    image, page = np.full(shape, 7, np.uint8), Page()
    inputs = page.scene(image) | page.people(image, as_boxes([0.9998, 0.9998, 1, 1]))
    assert [value.shape for value in inputs.values()] == [
        (1, 512, 512, 3),
        (1, 256, 256, 3),
        (1, 4),
    ]
    assert (inputs["scene"] == 7).all() and (inputs["crops"] == 7).all()
