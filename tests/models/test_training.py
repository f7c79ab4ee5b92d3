"""Needs the `train` extra. Nothing here downloads: it starts from the shipped weights, or none."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import command

torch = pytest.importorskip("torch", reason='needs pip install ".[train]"')

import timm  # noqa: E402

from models import GazeFollower, GazelineError  # noqa: E402
from models.data.cases import HeadPhoto, by_picture  # noqa: E402
from models.data.datasets import read_gaze  # noqa: E402
from models.design import ABLATIONS, Design  # noqa: E402
from models.evaluation import looks  # noqa: E402
from models.evaluation.gaze import run_cases, summarise  # noqa: E402
from models.inference.direction import DirectionModel  # noqa: E402
from models.inference.heatmaps import cell_centres  # noqa: E402
from models.networks.gaze import GazeNet  # noqa: E402
from models.training import export, loop, runs, verifier  # noqa: E402
from models.training.augment import move_points  # noqa: E402
from models.training.cache import store  # noqa: E402
from models.training.gaze_batches import GazeBatches  # noqa: E402
from models.training.gaze_losses import gaze_losses, taught_heatmaps  # noqa: E402
from models.training.teaching import Teaching  # noqa: E402
from models.training.views import random_view  # noqa: E402

SMALL = {"pretrained": False, "depth": 1}


def train(*arguments):
    result = command("models", "train", *arguments, "--from", "builtin")
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_fine_tuning_moves_the_gaze_to_the_labels(labels, tmp_path, follower):
    entries = [entry | {"gaze": [[0.1, 0.9]]} for entry in json.loads(labels.read_text())[::2]]
    labels.write_text(json.dumps(entries))
    options = "--steps", 25, "--batch-size", 2, "--learning-rate", 2e-3
    tuned = GazeFollower(train("gaze", labels, "--out", tmp_path / "run", *options))
    before, after = (summarise(run_cases(f.model, read_gaze(labels))) for f in (follower, tuned))
    assert after["dist"] < before["dist"] / 2


def test_a_fine_tuned_detector_runs(labels, tmp_path, scene):
    heads = [[0.15, 0.12, 0.27, 0.39], [0.65, 0.03, 0.8, 0.37]]
    labels.write_text(json.dumps([{"image": "photo 0.jpg", "heads": heads}]))
    path = train("heads", labels, "--out", tmp_path / "run", "--steps", 2)
    assert len(GazeFollower(detector=path)(scene)) == 2


def test_fine_tuning_turns_the_direction_to_the_labels(labels, tmp_path, scene):
    entry = json.loads(labels.read_text())[1] | {"direction": [0, -1, 0]}
    labels.write_text(json.dumps([entry]))
    options = "--steps", 20, "--batch-size", 2, "--learning-rate", 4e-3
    path = train("direction", labels, "--out", tmp_path / "run", *options)
    (gaze,) = GazeFollower(direction_model=path)(scene, [entry["head"]])
    assert gaze.direction[1] < -0.8


def test_a_verifier_learns_what_is_called_a_head(labels, tmp_path, scene, monkeypatch):
    monkeypatch.setattr(verifier, "BEYOND_DOUBT", 1)
    cases = read_gaze(labels)
    cameraman, astronaut = cases[0].head, cases[1].head
    doubtful = verifier.doubtful_heads([HeadPhoto(cases[0].image, cameraman[None])], "builtin")
    schedule = loop.Schedule(40, 3e-3)
    path = runs.train_direction(cases, tmp_path, schedule, "builtin", 2, doubtful=doubtful)
    model = DirectionModel(path)
    assert model.is_head(scene, astronaut) < 0.2 and model.is_head(scene, cameraman) > 0.8


def test_a_teacher_learns_and_passes_its_cues_on(labels, tmp_path, scene, monkeypatch):
    create = timm.create_model
    with monkeypatch.context() as patch:  # one block, and nothing to download
        patch.setattr(timm, "create_model", lambda name, **options: create(name, **options | SMALL))
        patch.setattr(runs, "load_gaze", lambda _name: GazeNet(Design.of("large")))
        up = {"gaze": np.float32([[0.7, 0]]), "direction": np.float32([0, -1, 0])}
        upward = [replace(read_gaze(labels)[1], **up)]
        path = runs.train_teacher(upward, tmp_path / "teacher", loop.Schedule(8, 1e-3), 1)
        teacher = export.load_teacher(str(path))
    # The student's only label is of the other head, and has no direction.
    other = replace(read_gaze(labels)[0], gaze=np.zeros((0, 2)), in_frame=False)
    teaching = Teaching(teacher, tmp_path / "cache", [HeadPhoto.of(upward)])
    path = runs.train_direction([other], tmp_path, loop.Schedule(40, 3e-3), "builtin", 4, teaching)
    (gaze,) = GazeFollower(direction_model=path)(scene, [upward[0].head])
    assert gaze.direction[1] < -0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_teachers_target_lands_where_the_label_does_in_every_view(labels, tmp_path, seed):
    photo = HeadPhoto.of(read_gaze(labels)[:1])
    cases, outputs = Teaching(export.load_teacher("builtin"), tmp_path, [photo]).prepare([])
    case = replace(cases[0], gaze=np.float32([[12.5 / 32, 20.5 / 32]]), in_frame=True)
    record = np.array([outputs.head(case)])
    record["heatmap"] = 0
    record["heatmap"][0, 20, 12] = 1
    store(outputs.head_path(case), record.view(np.uint8))
    made = GazeBatches([[case]], 12, 0, (32, 32), teacher=outputs)(np.random.default_rng(seed))
    heatmaps, mass = taught_heatmaps({name: torch.from_numpy(v) for name, v in made.items()})
    inside = (made["in_frame"] > 0) & (np.abs(made["point"] - 0.5).max(1) < 0.42)
    assert inside.any() and mass[inside].min() > 0.7 and mass[made["in_frame"] == 0].max() < 0.5
    points = heatmaps.numpy() @ cell_centres(32, 32)
    assert points[inside] == pytest.approx(made["point"][inside], abs=0.01)


def test_a_run_with_a_time_limit_ends_at_its_lowest_rate():
    schedule = loop.Schedule(1000, 1.0, minutes=2)
    assert schedule.share_done(100, 60) == schedule.share_done(500, 1) == 0.5
    assert schedule.rate_at(schedule.share_done(100, 125)) == pytest.approx(0.01)


def test_a_chooser_learns_its_labels(labels, tmp_path):
    entries = json.loads(labels.read_text())
    for left, right in zip(entries[::2], entries[1::2], strict=True):
        left |= {"gaze": [], "in_frame": False, "at_camera": True}
        right |= {"gaze": [[0.2, 0.25]], "in_frame": True, "target_head": left["head"]}
    labels.write_text(json.dumps(entries))
    options = "--out", tmp_path / "run", "--steps", 60, "--model", "builtin"
    path = command("models", "train", "chooser", labels, *options).stdout.strip()
    answers = looks.run_stills(GazeFollower(chooser=path), read_gaze(labels))
    assert [answer.call for answer in answers] == ["camera", "person"] * 4


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "STEPS_PER_CHECKPOINT", 10)

    def run(name, stop_after=None, recipe="a"):
        calls = iter(range(stop_after or 1000))

        def losses(net, batch):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return {"error": (net(batch["x"]) - 1).square().mean()}

        torch.manual_seed(0)
        net = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(3, 1))
        schedule = loop.Schedule(40, 0.05)
        loop.fit(net, lambda rng: {"x": rng.random((4, 3), "f")}, losses, schedule, name, recipe)
        return net[1].weight

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "a.pt", stop_after=25)
    assert torch.equal(run(tmp_path / "a.pt", stop_after=20), run(tmp_path / "b.pt"))
    with pytest.raises(GazelineError, match="other data or settings"):
        run(tmp_path / "a.pt", recipe="b")


@pytest.mark.parametrize("seed", range(20))
def test_a_view_moves_cached_features_as_it_moves_pixels(labels, seed):
    view = random_view(read_gaze(labels)[:2], (1024, 512), np.random.default_rng(seed), True)
    point = np.array([0.3, 0.6])
    in_view = move_points(point * (1024, 512), view.pixels) / view.size
    assert move_points(2 * in_view - 1, view.sampling_grid) == pytest.approx(
        2 * point - 1, abs=1e-4
    )


@pytest.mark.parametrize("network", ["paper", "builtin"])
@pytest.mark.parametrize("ablation", [None, *ABLATIONS])
def test_each_design_learns_and_ignores_just_what_is_switched_off(labels, network, ablation):
    torch.manual_seed(0)
    net = GazeNet(Design.of(network, ablation))
    batches = GazeBatches(
        by_picture(read_gaze(labels)), 2, 0, (net.scene.side, net.gaze.side), None
    )
    batch = {k: torch.from_numpy(v) for k, v in batches(np.random.default_rng(0)).items()}
    optimiser, losses = torch.optim.Adam(net.parameters(), 1e-5), []
    for _ in range(3):
        torch.manual_seed(0)  # the same dropout each time
        optimiser.zero_grad()
        terms = gaze_losses(net, batch)
        terms["point"].backward()
        optimiser.step()
        losses.append(terms["point"].item())
    assert losses[2] < losses[1] < losses[0]

    def heatmap(**changes):
        inputs = {"scene": batch["scenes"][:1], "crops": batch["crops"][:1], "kept": None}
        inputs |= {"owners": torch.tensor([0])}
        inputs |= {"heads": torch.tensor([[0.1, 0.1, 0.2, 0.2]]), "aspect": torch.ones(1)}
        torch.manual_seed(0)  # the same dropout each time
        with torch.no_grad():
            return net(**inputs | changes)[0]

    usual = heatmap()
    assert usual.sum() == pytest.approx(1, abs=1e-4)
    for switch, change in {
        "no-image": {"scene": 255 - batch["scenes"][:1]},
        "no-head": {"crops": 255 - batch["crops"][:1]},
        "no-position": {"heads": torch.tensor([[0.7, 0.7, 0.8, 0.8]])},
    }.items():
        assert torch.equal(heatmap(**change), usual) == (ablation == switch)


def test_the_papers_network_has_the_papers_shapes():
    net, pictures = GazeNet(Design.of("paper")), torch.zeros(1, 227, 227, 3, dtype=torch.uint8)
    _, _, mask, saliency = net(
        pictures, None, pictures, torch.rand(1, 4), torch.ones(1), torch.tensor([0])
    )
    assert mask.shape == saliency.shape == (1, 1, 13, 13)
    assert net.readout.layers[-1].out_features == 5 * 25
