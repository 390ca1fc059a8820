import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from paper_datasets import dataset

import gazeshift
from gazeshift import View
from gazeshift.errors import GazeShiftError
from gazeshift.geometry import to_vector
from gazeshift.training.dataset_frames import DatasetFrames
from gazeshift.training.engine.distributed import DistributedContext
from gazeshift.training.engine.learner import FitSettings, as_batch
from gazeshift.training.engine.loop import fit
from gazeshift.training.labels import feature_labels, training_split
from gazeshift.training.networks.gaze_loss import angular_loss, calibrated
from gazeshift.training.networks.pupil_loss import anchor_loss
from gazeshift.training.picture_cache import PictureCache
from gazeshift.training.recipe import built_in_names, load_recipe
from gazeshift.training.run import build_objective

VARIANTS = [
    name
    for name in built_in_names()
    if name != "paper-small" and "remote" not in name and not load_recipe(name).has_keypoints
]


def objective_for(recipe, layout="vrgaze"):
    cache, split = PictureCache.at(None), training_split(dataset(layout), recipe)[0]
    return build_objective(recipe, DatasetFrames.for_recipe(split, View(), recipe, cache), None, cache, 0)


def assert_gradients_reach_every_weight(objective):
    loss = objective(as_batch(objective.sample_batch(np.random.default_rng(0))))
    loss.backward()

    assert loss.isfinite()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in objective.parameters())
    assert next(objective.encoder.parameters()).grad.abs().sum() > 0


@pytest.mark.parametrize("name", VARIANTS)
def test_a_small_recipe_differs_from_its_full_one_only_in_size_and_takes_a_step(name):
    full, small = load_recipe(name), load_recipe(f"{name}-small")

    assert (full.input_wh, small.input_wh) == ((400, 400), (48, 48))
    assert (full.method, full.redirection.gamma, full.supervision.gaze_loss) == (
        small.method,
        small.redirection.gamma,
        small.supervision.gaze_loss,
    )
    assert_gradients_reach_every_weight(objective_for(small))


def test_redirection_alone_takes_a_dataset():
    objective = objective_for(load_recipe("redirection"))
    assert_gradients_reach_every_weight(objective)
    objective.finish()

    assert objective.encoder.to_offsets.isfinite().all()


@pytest.mark.parametrize("name", ["ablation-2", "cross-encoder", "vae"])
def test_the_other_decoders_work_at_the_papers_size(name):
    assert_gradients_reach_every_weight(objective_for(load_recipe(name).overridden(batch_size=2)))


@pytest.mark.parametrize("layout", ["openeds", "nvgaze"])
@pytest.mark.parametrize("name", ["cross-encoder", "supervised", "features"])
def test_baselines_take_single_eyes(name, layout):
    assert_gradients_reach_every_weight(objective_for(load_recipe(f"{name}-small"), layout))


@pytest.mark.parametrize("name", ["supervised-plain", "features"])
def test_labels_belong_to_their_images_so_they_can_be_learnt(name, tmp_path):
    objective = objective_for(load_recipe(f"{name}-small"))
    losses = fit(objective, FitSettings(3e-3, 0.05, 2.0, steps=60), DistributedContext("cpu"), 0, tmp_path).losses

    assert np.mean(losses[-5:]) < 0.4 * losses[0]


@given(st.floats(0.5, 1.5), st.floats(-5, 5), st.floats(-5, 5))
def test_the_calibration_aware_loss_forgives_what_calibration_undoes(gain, yaw_deg, pitch_deg):
    angles_deg = np.random.default_rng(0).uniform(-15, 15, (30, 2))
    wanted, off = (torch.tensor(to_vector(a)).float() for a in (angles_deg, gain * angles_deg + (yaw_deg, pitch_deg)))

    assert angular_loss(calibrated(off, wanted), wanted) < np.radians(0.2)
    assert angular_loss(calibrated(off.roll(1, dims=0), wanted), wanted) > np.radians(5)


def test_the_simulators_features_lie_on_the_pupil_and_the_glints():
    recipe = load_recipe("features")
    split = training_split(dataset("vrgaze"), recipe)[0]
    points_px = feature_labels(split, recipe)[0].reshape(2, 3, 2).round().astype(int)
    levels = np.array([split.image(0, eye)[points[:, 1], points[:, 0]] for eye, points in enumerate(points_px)])

    assert (levels[:, 0] < 60).all()
    assert (levels[:, 1:].max(axis=1) > 200).all()


def test_a_users_table_names_its_own_columns(tmp_path):
    (tmp_path / "marks.csv").write_text("File name;Pupil X;Pupil Y\nP0000_000002_L.jpg;10,5;20\nother.jpg;1;2\n")
    columns = {"feature_image_column": "File name", "feature_columns": ["Pupil X", "Pupil Y"]}
    recipe = load_recipe("features").overridden(feature_table=str(tmp_path / "marks.csv"), **columns)
    split = training_split(dataset("vrgaze"), recipe)[0]

    np.testing.assert_array_equal(feature_labels(split, recipe), [[[10.5, 20], [np.nan, np.nan]]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('encoder = "net.py:Net"', "needs a base"),
        ('base = "fast-small"', "base must be one of"),
        ('base = "paper-small"\nencoder = "absent.py:Net"', "absent.py does not exist"),
        ('base = "paper-small"\nencoder = "torch.nn:Identity"', r"must turn 2 images into the shape \(2, 12\)"),
        ('base = "paper-small"\nencoder = "torch.nn:Absent"', "AttributeError"),
        ('base = "ablation-2"\ngamma = 1', "no attention to focus by"),
        ('base = "features-small"\nfeature_columns = ["a", "b"]', "no header row with image and a and b"),
        ('base = "features-small"\nfeature_table = 3', "text in quotes"),
    ],
)
def test_a_bad_baseline_recipe_names_its_cause_and_writes_no_model(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)

    with pytest.raises(GazeShiftError, match=cause):
        gazeshift.train(dataset("vrgaze"), tmp_path / "model", recipe=tmp_path / "mine.toml", steps=1)
    assert not (tmp_path / "model").exists()


def test_a_recording_has_no_labels_to_supervise_with(tmp_path):
    with pytest.raises(GazeShiftError, match="give it a dataset"):
        gazeshift.train(np.zeros((2, 40, 40), np.uint8), tmp_path, recipe="supervised-small")


def test_on_a_dataset_fast_draws_each_pairs_shift_and_its_anchors_are_judged_by_it():
    objective = objective_for(load_recipe("fast"))
    shifts = as_batch(objective.sample_batch(np.random.default_rng(0)))["shifts"]
    before = torch.rand(len(shifts), objective.anchors, 2)
    following, stuck = torch.cat([before, before + shifts[:, None]]), torch.cat([before, before])

    assert 0 < shifts.abs().median() < 0.05
    assert anchor_loss(following, shifts) < anchor_loss(stuck, shifts)
    assert_gradients_reach_every_weight(objective)
