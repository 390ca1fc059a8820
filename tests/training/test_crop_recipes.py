import numpy as np
import pytest
import safetensors.torch
import torch
from crop_datasets import crops, write_columbia
from torch.utils.flop_counter import FlopCounterMode

import gazeshift
from gazeshift import View
from gazeshift.errors import GazeShiftError
from gazeshift.training.dataset_frames import DatasetFrames
from gazeshift.training.encoders import flat_encoder
from gazeshift.training.engine.learner import as_batch
from gazeshift.training.labels import training_split
from gazeshift.training.picture_cache import PictureCache
from gazeshift.training.recipe import built_in_names, load_recipe
from gazeshift.training.run import build_objective


@pytest.fixture(scope="module")
def objective_for(tmp_path_factory):
    root, cache = write_columbia(tmp_path_factory.mktemp("columbia"), 1), PictureCache.at(None)

    def build(recipe):
        frames = DatasetFrames.for_recipe(training_split(root, recipe)[0], View(), recipe, cache)
        return build_objective(recipe, frames, None, cache, 0)

    return build


@pytest.mark.parametrize("name", [name for name in built_in_names() if "remote" in name and "imagenet" not in name])
def test_gradients_reach_every_weight_that_learns(objective_for, name):
    objective = objective_for(load_recipe(name).overridden(batch_size=4))
    objective(as_batch(objective.sample_batch(np.random.default_rng(0)))).backward()

    assert all(weight.grad.isfinite().all() for weight in objective.parameters() if weight.requires_grad)
    assert next(objective.encoder.parameters()).grad.abs().sum() > 0


@pytest.mark.parametrize(("name", "parameters", "multiply_adds"), [("remote", 1, 2), ("remote-resnet18", 11, 75)])
def test_the_encoders_have_the_sizes_of_table_7(name, parameters, multiply_adds):
    encoder = flat_encoder(load_recipe(name).overridden(contrast="raw"), 12).eval()
    with FlopCounterMode(display=False) as counter:
        encoder(torch.zeros(1, 1, 32, 64), None)

    assert sum(weight.numel() for weight in encoder.parameters()) / 1e6 == pytest.approx(parameters, rel=0.05)
    assert counter.get_total_flops() / 2e6 == pytest.approx(multiply_adds, rel=0.05)


@pytest.mark.parametrize(("people", "is_shared"), [(5, True), (4, False)])
def test_remote_fast_keeps_what_eyes_share_where_enough_people_show_both(tmp_path, people, is_shared):
    images, pictures = np.resize(crops(0, 60)[0], (1000, 36, 60)), np.arange(1000) // 2
    np.savez(tmp_path / "eyes.npz", image=images, picture=pictures, subject=pictures % people)
    recipe, cache = load_recipe("remote-fast"), PictureCache.at(None)
    frames = DatasetFrames.for_recipe(training_split(tmp_path / "eyes.npz", recipe)[0], View(), recipe, cache)
    objective = build_objective(recipe, frames, None, cache, 0)
    objective.finish()

    assert (torch.linalg.matrix_rank(objective.encoder.projection) < 32) == is_shared


def test_pretrained_weights_come_from_a_file_beside_the_recipe(objective_for, tmp_path):
    from torchvision.models import resnet18

    weights = resnet18().state_dict()
    safetensors.torch.save_file(weights, tmp_path / "net.safetensors")
    (tmp_path / "mine.toml").write_text('base = "remote-imagenet"\npretrained = "net.safetensors"')
    recipe = load_recipe(tmp_path / "mine.toml")

    assert objective_for(recipe).encoder.resnet.layer4[1].conv2.weight.equal(weights["layer4.1.conv2.weight"])
    assert recipe.to_json()["pretrained"] == "net.safetensors"
    safetensors.torch.save_file({"other": torch.zeros(1)}, tmp_path / "net.safetensors")
    with pytest.raises(GazeShiftError, match="holds another network"):
        objective_for(recipe)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('base = "remote"\npairs = "time"', "pairs must be a list"),
        ('base = "remote"\npairs = ["pose"]', "head-pose"),
        ('base = "paper"\nmethod = "simclr"', "not for a near camera"),
        ('base = "remote-fast"\nbackbone = "resnet18"', "needs a base"),
        ('base = "remote"\npretrained = "timm/resnet18.a1_in1k"', "need backbone"),
        ('base = "remote-imagenet"\npretrained = "absent.safetensors"', "do not exist"),
    ],
)
def test_a_bad_recipe_names_its_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)

    with pytest.raises(GazeShiftError, match=cause):
        load_recipe(tmp_path / "mine.toml")


def test_a_missing_library_is_named_with_its_extra(monkeypatch, tmp_path):
    monkeypatch.setattr("gazeshift.core.extras.find_spec", lambda package: package != "lightly")

    with pytest.raises(GazeShiftError, match=r"needs lightly.*\[baselines]"):
        gazeshift.train(crops(0, 60)[0], tmp_path / "model", recipe="remote-byol")


@pytest.mark.parametrize(("gain", "cause"), [(0, "no usable eye"), (1, "no moving eye")])
def test_blank_or_frozen_crops_give_no_model(tmp_path, gain, cause):
    with pytest.raises(GazeShiftError, match=cause):
        gazeshift.train(crops(0, 60)[0][[0] * 30] * np.uint8(gain), tmp_path / "model")
    assert not (tmp_path / "model").exists()
