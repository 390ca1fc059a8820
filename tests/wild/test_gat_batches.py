"""What a step of GaT's training sees: crops, augmentation, balance, the loss, the schedule and the start."""

import numpy as np
import pytest
import torch
from toy_heads import toy_heads

from gazeshift.errors import ModelError
from gazeshift.training.engine.learner import as_batch
from gazeshift.training.picture_cache import PictureCache
from gazeshift.wild.datasets.opening import open_heads
from gazeshift.wild.gat.crops import crop_head
from gazeshift.wild.gat.network import GazeTransformer
from gazeshift.wild.training.learner import GatLearner, pools_of
from gazeshift.wild.training.patches import Patches
from gazeshift.wild.training.recipe import GatRecipe, cosine_schedule
from gazeshift.wild.training.start import starting_network


def learner_of(folder, *datasets, mode="both", black_gaps=False, **recipe):
    pools = []
    for number, arrays in enumerate(datasets):
        heads = open_heads(arrays, "train")
        patches = Patches(heads, np.arange(len(heads)), 64, -0.1, PictureCache.at(folder), str(number))
        pools += pools_of(heads, patches, mode, black_gaps=black_gaps)
    return GatLearner(GazeTransformer("small"), pools, GatRecipe("small", mode, **recipe))


@pytest.mark.parametrize("box", [(100, 50, 300, 250), (-40, 200, 60, 330), (10, 10, 50, 50)])
def test_training_sees_the_crop_that_prediction_sees(tmp_path, box):
    down, across = np.mgrid[:300, :400]
    image = (128 + 100 * np.stack([np.sin(across / 20), np.sin(down / 20), np.sin((down + across) / 30)], -1)).astype(
        "u1"
    )
    learner = learner_of(tmp_path, {"image": [image], "gaze": [(0, 0)], "box": [box]}, augment=False)

    drawn = learner.sample_batch(np.random.default_rng(0))["clips"][0, 0]

    assert np.abs(drawn.astype(int) - crop_head(image, box, 64)).mean() < 2


def test_a_flip_negates_x_and_is_shared_by_a_clip(tmp_path):
    image = np.full((48, 48), 100, np.uint8)
    image[:, :16] = 20
    arrays = {"image": [image] * 8, "gaze": [(0.6, 0.48, -0.64)] * 8, "track": [0] * 8, "time_s": np.arange(8) / 8}

    drawn = learner_of(tmp_path, arrays, mode="video", batch_size=160).sample_batch(np.random.default_rng(0))

    levels = drawn["clips"][:, :, 10:40].mean(axis=(2, 4))
    is_dark_on_left = levels[..., 8:14].mean(axis=-1) < levels[..., -14:-8].mean(axis=-1)
    assert 0.25 < is_dark_on_left.mean() < 0.75
    assert drawn["gaze"][..., 0] == pytest.approx(np.where(is_dark_on_left, 0.6, -0.6))
    assert drawn["gaze"][..., 1] == pytest.approx(0.48)
    assert (drawn["clips"] == drawn["clips"][:, :1]).all()
    assert np.ptp(levels[:, 0, 32]) > 40  # The brightness varies.


def test_a_frame_that_a_clip_lacks_is_black_and_has_no_label(tmp_path):
    arrays = {"image": np.full((2, 48, 48), 100, "u1"), "gaze": [(0, 0, -1)] * 2, "track": [0, 0], "time_s": [0, 1 / 8]}
    learner = learner_of(tmp_path, arrays, mode="video", black_gaps=True, batch_size=40)

    drawn = learner.sample_batch(np.random.default_rng(0))

    is_lit = drawn["clips"].any(axis=(2, 3, 4))
    assert {tuple(np.flatnonzero(clip)) for clip in is_lit} == {(3, 4), (2, 3)}
    assert (drawn["gaze"].any(axis=2) == is_lit).all()
    assert GatRecipe("tiny").black_gaps and not GatRecipe("small").black_gaps


def test_a_small_dataset_gets_as_many_batches_as_a_large_one(tmp_path):
    few = {"image": np.zeros((2, 8, 8), np.uint8), "gaze": [(0, 1, 0)] * 2}
    learner, rng = learner_of(tmp_path, toy_heads(0), few, batch_size=4), np.random.default_rng(0)

    batches = [learner.sample_batch(rng)["gaze"] for _ in range(300)]

    kinds = [(gaze.shape[1], (gaze[..., 1] == 1).mean()) for gaze in batches]
    assert [kinds.count(kind) for kind in ((1, 0), (8, 0), (1, 1))] == pytest.approx([100] * 3, abs=25)


def test_the_loss_is_the_mean_angle_of_the_labelled_frames(tmp_path):
    arrays = toy_heads(0, tracks=2)
    arrays["gaze"][::2] = np.nan
    learner = learner_of(tmp_path, arrays, mode="video")
    batch = as_batch(learner.sample_batch(np.random.default_rng(0)))

    loss = learner(batch)
    loss.backward()

    cosines = (learner.network(batch["clips"]) * batch["gaze"]).sum(-1)[batch["gaze"].any(-1)]
    assert len(cosines) < 64
    assert loss.item() == pytest.approx(cosines.acos().mean().item(), abs=1e-4)
    assert all(weight.grad.isfinite().all() for weight in learner.parameters())


def test_the_schedule_is_that_of_section_b():
    rates = [GatRecipe().peak_rate * cosine_schedule(epoch / 50) for epoch in (0, 2.5, 5, 27.5, 50)]
    assert rates == pytest.approx([2e-5, 6e-5, 1e-4, 5e-5, 0])


def test_the_full_size_starts_from_torchvisions_swin3d_t(tmp_path, monkeypatch):
    """Random weights stand in for the download, in the place where PyTorch keeps it."""
    from torchvision.models.video import Swin3D_T_Weights, swin3d_t

    with torch.device("meta"):
        shapes = swin3d_t().state_dict()
    # Expanded from one number each, so that the file is small.
    state = {name: torch.tensor(n % 7, dtype=t.dtype).expand(t.shape) for n, (name, t) in enumerate(shapes.items())}
    path = tmp_path / "hub/checkpoints" / Swin3D_T_Weights.KINETICS400_V1.url.rpartition("/")[2]
    path.parent.mkdir(parents=True)
    torch.save(state, path)
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path / "hub"))

    trunk = starting_network("tiny", "kinetics", 0).trunk.state_dict()

    assert set(state) - set(trunk) == {"head.weight", "head.bias"}
    assert all(torch.equal(weight, state[name]) for name, weight in trunk.items())


class Foreign:
    pass


@pytest.mark.parametrize(("content", "message"), [({"a": torch.ones(1)}, "lacks"), ({"a": Foreign()}, "plain weights")])
def test_a_start_of_other_weights_or_of_pickled_objects_is_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "start.pth")
    with pytest.raises(ModelError, match=message):
        starting_network("small", tmp_path / "start.pth", 0)
