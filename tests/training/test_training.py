import json
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import gazeshift
from gazeshift import Framing, View
from gazeshift.core.runtime import open_session
from gazeshift.errors import ModelError, OutputError, SettingsError, TrainingError
from gazeshift.geometry import aspect_scale
from gazeshift.sources.framing import resized
from gazeshift.sources.opening import open_recording
from gazeshift.tracking.model import STARTER, Model
from gazeshift.training.checks import check_not_collapsed
from gazeshift.training.engine import checkpoint, loop
from gazeshift.training.engine.devices import choose_device
from gazeshift.training.frame_cache import recorded_frames, row_type
from gazeshift.training.job import EncoderJob
from gazeshift.training.networks.attention import GazeCrossAttention
from gazeshift.training.networks.focused_loss import focused_loss
from gazeshift.training.networks.keypoint_encoder import KeypointEncoder
from gazeshift.training.networks.keypoint_graph import keypoint_graph
from gazeshift.training.objectives.face_shift import face_shift
from gazeshift.training.objectives.pairs import PairSampler
from gazeshift.training.objectives.redirection import AttentionObjective
from gazeshift.training.output_folder import sole_trainer
from gazeshift.training.picture_cache import PictureCache
from gazeshift.training.recipe import Recipe, load_recipe
from gazeshift.training.run import build_objective

CROP = Framing(View((8, 6, 224, 168)), View((8, 6, 224, 168), mirror=True))


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """The default recipe, with fewer simulated stills to rehearse."""
    path = tmp_path_factory.mktemp("recipe") / "quick.toml"
    path.write_text("simulated_people = 30\nsteps = 40\n")
    return path


@pytest.fixture(scope="module")
def model(recording, quick, tmp_path_factory):
    return gazeshift.train(recording, tmp_path_factory.mktemp("Größe 视线 3") / "model", recipe=quick, framing=CROP)


def error_deg(recording, model, **options):
    profile = gazeshift.calibrate(recording, recording / "calibrate.csv", model=model, **options).profile
    return gazeshift.evaluate(gazeshift.track(recording, profile), recording / "test.csv")["mean_deg"]


def test_a_trained_model_tracks_and_its_framing_travels(recording, model):
    profile = gazeshift.calibrate(recording, recording / "calibrate.csv", model=model).profile

    assert profile.settings.framing == CROP
    assert error_deg(recording, model) < 1.5
    assert sorted(p.name for p in model.iterdir()) == ["encoder.onnx", "logs", "model.json", "weights.safetensors"]
    assert not any(b"site-packages" in p.read_bytes() for p in model.rglob("*.*"))
    with pytest.raises(ModelError, match="crops frames of 240x180"):
        gazeshift.embed(np.zeros((2, 300, 400), np.uint8), model)


@pytest.mark.parametrize("keypoints", [1, 8], ids=["built-in", "trained"])
def test_onnx_agrees_with_the_saved_weights(frames, model, keypoints):
    folder = STARTER if keypoints == 1 else model
    weights = load_file(folder / "weights.safetensors")
    encoder = KeypointEncoder((128, 96), keypoints).eval()
    encoder.load_state_dict({k.removeprefix("encoder."): v for k, v in weights.items() if k.startswith("encoder.")})
    images = np.stack([resized(image, (128, 96)) for image in frames["left"][::60]])
    with torch.no_grad():
        expected = encoder(torch.tensor(images)[:, None].float(), torch.tensor(aspect_scale([4 / 3] * 9)).float())

    network = open_session(keypoint_graph(encoder, (128, 96), with_state=True, centres=False), "", "")
    inputs = {"image": images[:, None].astype(np.float32), "scale": aspect_scale([4 / 3] * 9).astype(np.float32)}
    for found, wanted in zip(network.run(None, inputs), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)
    assert Model(folder).graph == keypoint_graph(encoder, (128, 96), with_state=True)


def test_the_built_in_model_is_small():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 2e6


def test_a_stopped_run_resumes_to_the_same_weights(recording, quick, model, tmp_path, monkeypatch, caplog):
    save = checkpoint.save

    def save_then_stop(path, objective, optimiser, state, best):
        if state.steps == 15:
            save(path, objective, optimiser, state, best)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
        patch.setattr(loop, "_MOST_SAVING_SHARE", np.inf)
        patch.setattr(checkpoint, "save", save_then_stop)
        gazeshift.train(recording, tmp_path, recipe=quick, framing=CROP)
    with pytest.raises(ModelError, match="has not finished"):
        gazeshift.embed(recording, tmp_path)
    with pytest.raises(OutputError, match="other inputs or settings"):
        gazeshift.train(recording, tmp_path, recipe=quick, framing=CROP, seed=1)
    caplog.set_level("INFO", "gazeshift")
    gazeshift.train(recording, tmp_path, recipe=quick, framing=CROP)

    assert "Resuming at step 15" in caplog.text
    assert (tmp_path / "weights.safetensors").read_bytes() == (model / "weights.safetensors").read_bytes()


def test_a_killed_command_resumes_within_its_budget(cli, recording, quick, tmp_path):
    arguments = ["train", recording / "left.mp4", "--out", tmp_path, "--recipe", quick, "--minutes", "0.33"]
    often = "import gazeshift.training.engine.loop as l, gazeshift.cli as c; l.CHECKPOINT_EVERY_S = 0.2; c.main()"
    with subprocess.Popen([sys.executable, "-c", often, *arguments]) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.safetensors").exists():
            time.sleep(0.02)
        process.kill()

    assert "Resuming at step" in cli(*arguments).stderr
    training = json.loads((tmp_path / "model.json").read_text())["training"]
    assert training["seconds"] < 20 or training["steps"] == loop.LEAST_TIMED_STEPS
    assert "already trained" in cli(*arguments).stderr


def test_another_runs_model_is_never_overwritten(recording, quick, model):
    before = (model / "weights.safetensors").read_bytes()

    with pytest.raises(OutputError, match="other inputs or settings"):
        gazeshift.train(recording, model, recipe=quick, init=model)
    assert (model / "weights.safetensors").read_bytes() == before


def test_two_runs_cannot_train_into_one_folder(recording, quick, tmp_path):
    with sole_trainer(tmp_path / "model"), pytest.raises(OutputError, match="Another run is writing"):
        gazeshift.train(recording, tmp_path / "model", recipe=quick)
    assert not (tmp_path / "model").exists()


def test_init_starts_from_that_model(frames, recording, quick, model, tmp_path):
    gazeshift.train(frames["left"], tmp_path, recipe=quick, init=model, steps=1, fps=30)

    assert np.median(np.abs(gazeshift.embed(recording, tmp_path) - gazeshift.embed(recording, model))) < 0.01


def test_random_weights_learn_gaze_without_labels(recording, tmp_path):
    gazeshift.train(recording, tmp_path, init="none", steps=500)

    assert error_deg(recording, tmp_path) < 3  # A constant guess is 12° off.


def test_the_papers_design_runs_through_every_step(recording, tmp_path):
    recipe = tmp_path / "small.toml"
    recipe.write_text(
        'base = "paper"\ninput_wh = [64, 64]\ngaze_channels = [8, 16, 32]\nappearance_channels = [8, 16]\n'
        "appearance_repeats = 1\ntoken_size = 32\nlearning_rate = 3e-3\nepochs = 6\nbatch_size = 30\n"
    )
    model = gazeshift.train(recording, tmp_path / "model", recipe=recipe)
    training = json.loads((model / "model.json").read_text())["training"]

    assert training["steps"] == 6 * 1020 // 30
    assert training["losses"][-1] < training["losses"][0] / 3
    assert gazeshift.embed(recording, model).shape == (510, 24)

    # Nine targets are too few for twelve values, and two eyes of so rough a model disagree. The frames that
    # calibrate are also scored, which shows only that tracking applies the fit.
    video, pursuit = recording / "left.mp4", recording / "test.csv"
    profile = gazeshift.calibrate(video, pursuit, model=model, calibrator="ridge").profile
    scores = gazeshift.evaluate(gazeshift.track(video, profile), pursuit)
    assert scores["mean_deg"] < 0.75 * scores["constant_guess_deg"]


def test_the_paper_recipe_has_the_published_shape_and_gradients_reach_its_encoder(frames):
    rows = np.zeros(2, row_type((400, 400)))
    rows["image"], rows["aspect"] = [resized(image, (400, 400)) for image in frames["left"][[15, 45]]], 1
    objective = AttentionObjective(load_recipe("paper"), rows)
    images = torch.tensor(rows["image"].copy())[:, None].float()
    objective.redirection_loss(objective.redirector, images, objective.encoder(images, None)[0]).backward()

    assert objective.redirector.appearance(images).shape == (2, 256, 10, 10)
    assert sum(p.numel() for p in objective.encoder.parameters()) == pytest.approx(342_000, rel=0.1)
    assert next(objective.encoder.parameters()).grad.abs().sum() > 0


def test_one_query_equals_the_papers_uniform_queries():
    torch.manual_seed(0)
    layer, features, embedding = GazeCrossAttention(8, 3), torch.randn(2, 8, 4, 5), torch.randn(2, 3)
    tokens = features.flatten(2).transpose(1, 2)
    context, _ = layer.attention(layer.to_query(embedding)[:, None].expand(-1, 20, -1), tokens, tokens)

    torch.testing.assert_close(layer(features, embedding).flatten(2).transpose(1, 2), tokens + context)


@pytest.mark.parametrize(("gamma", "expected"), [(0, 2.5), (1, 13 / 4), (2, 37 / 10)])
def test_gamma_sharpens_the_focus(gamma, expected):
    target, focus = torch.tensor([[[[1.0, 2.0]]]]), torch.tensor([[[[1.0, 3.0]]]], requires_grad=True)
    loss = focused_loss(torch.zeros_like(target), target, focus, gamma)

    assert loss.item() == pytest.approx(expected)
    assert not loss.requires_grad


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 100)), min_size=1, max_size=40))
def test_a_pair_is_one_eye_at_nearby_times(rows):
    clips, times_s = np.array(rows).T
    one, other = PairSampler(clips, times_s, 10).sample(30, np.random.default_rng(0)).reshape(2, -1)

    assert (clips[one] == clips[other]).all()
    assert (np.abs(times_s[one] - times_s[other]) <= 10).all()


def test_a_run_is_recognised_by_the_fingerprint_that_0_2_0_stored():
    recipe = Recipe.from_settings(
        {"method": "attention", "init": "none", "input_wh": (80, 80), "token_size": 48, "batch_size": 30}
        | {"learning_rate": 3e-3, "weight_decay": 0.05, "gradient_clip": 2.0, "minutes": 30}
        | {"focus": "attention", "gamma": 2, "pairs": ["time"]}
    )
    video = (np.arange(6 * 60 * 80) % 251).astype(np.uint8).reshape(6, 60, 80)
    options = {"init": None, "seed": 2, "leave_out": None, "framing": None, "fps": 30, "timestamps": None}
    job = EncoderJob.of([video], recipe, (None, None, None), **options)

    assert job.model_settings(cache_gb=1.5).fingerprint == "6cad1c940568a57fdb4a7573d2e3766e"


def test_a_default_run_that_0_2_0_finished_is_not_trained_again(tmp_path):
    video = (np.arange(6 * 60 * 80) % 251).astype(np.uint8).reshape(6, 60, 80)
    stored = json.loads((Path(__file__).parents[1] / "fixtures/format-1/model/model.json").read_text())
    stored["fingerprint"] = "fece12578b35cf367b6aa04ae9e37b72"  # What that release computes for this call.
    (tmp_path / "model.json").write_text(json.dumps(stored))

    assert gazeshift.train(video, tmp_path, seed=2, fps=30) == tmp_path
    with pytest.raises(OutputError, match="other inputs or settings"):
        gazeshift.train(video, tmp_path, seed=3, fps=30)


@pytest.mark.parametrize("cause", ["no usable eye", "no moving eye"])
def test_video_that_teaches_nothing_writes_no_model(frames, tmp_path, cause):
    video = np.repeat(frames["left"][:1], 50, axis=0) * np.uint8(cause == "no moving eye")

    with pytest.raises(TrainingError, match=cause):
        gazeshift.train(video, tmp_path / "model", steps=1)
    assert not (tmp_path / "model").exists()


def test_whole_faces_are_not_an_eye(sample_data, tmp_path):
    for video in sorted((sample_data / "people").glob("*.mp4"))[:3]:
        with pytest.raises(TrainingError, match="no usable eye"):
            gazeshift.train(video, tmp_path / "model", steps=1)


def test_a_collapsed_embedding_is_reported(recording, tmp_path):
    cache = PictureCache.at(tmp_path)
    rows = recorded_frames(cache, [open_recording(recording / "left.mp4")], Framing(), (128, 96))
    objective = build_objective(load_recipe("fast"), rows, None, cache, seed=0)
    for parameter in objective.encoder.parameters():
        parameter.data.zero_()

    with pytest.raises(TrainingError, match="collapsed"):
        check_not_collapsed(objective)


def test_a_gpu_that_fails_to_start_falls_back_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: "cuda:99")

    assert choose_device().type == "cpu"
    assert caplog.text.count("GPU failed to start") == 1
    with pytest.raises(SettingsError, match="cuda:99"):
        choose_device("cuda:99")


def test_a_pytorch_without_cuda_is_named_as_the_cause(monkeypatch, caplog):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr("shutil.which", lambda name: name)
    choose_device()

    assert "built without CUDA" in caplog.text
    with pytest.raises(SettingsError, match="built without CUDA"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rte = 0.1", "no setting 'learning_rte'"),
        ('gamma = "high"', "gamma must be a positive number"),
        ("steps = 2.5", "steps must be a positive whole number"),
        ("steps = 5\nminutes = 2", "only one of"),
        ("input_wh = [100, 100]", "multiples of 16"),
        ("gamma = 0,5", "line 1"),
        ("gamma = nan", "gamma must be a positive number"),
        ("batch_size = true", "batch_size must be a positive whole number"),
        ('focus = "dark"', "focus must be 'darkening' or 'attention', got 'dark'"),
        ("input_wh = 128", "input_wh must be a width and a height"),
        ("[optimisation]\nsteps = 3", "no setting 'optimisation'"),
    ],
)
def test_a_bad_recipe_names_its_file_and_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)

    with pytest.raises(SettingsError, match=f"mine.toml.*{cause}"):
        load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("shift_px", [(0, 0), (3, -2), (-1.5, 2.5)])
def test_the_faces_shift_is_found_whatever_the_eye_and_the_light_do(frames, shift_px):
    before, after = frames["left"][[45, 165]]  # Opposite corners of the grid, before any slip.
    move = np.c_[np.eye(2), shift_px]
    after = cv2.warpAffine(cv2.convertScaleAbs(after, alpha=0.7), move, (240, 180), borderMode=cv2.BORDER_REPLICATE)

    assert face_shift(before, after) * (120, 90) == pytest.approx(shift_px, abs=0.5)
