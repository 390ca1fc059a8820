import json
import logging

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import gazeshift
from gazeshift.errors import CalibrationError, TrainingError
from gazeshift.geometry import angle_between
from gazeshift.sources.framing import resized
from gazeshift.tracking.model import Model
from gazeshift.training.changes import find_blinks
from gazeshift.training.frame_cache import row_type
from gazeshift.training.networks.point_encoder import PointEncoder
from gazeshift.training.networks.warp import Warp
from gazeshift.training.route import is_blind

INPUT_WH = 128, 96
STEPS = 1500  # With far fewer, the error depends on the seed, and so on how a processor rounds.


def in_bands(images):
    """No camera does this, so no built-in model has seen it: grey levels wrap around, from dark to light to dark."""
    return (127 + 120 * np.sin(images / 20)).astype(np.uint8)


@pytest.fixture(scope="module")
def plain(frames):
    return np.stack([resized(image, INPUT_WH) for image in frames["left"]])


@pytest.fixture(scope="module")
def video(plain):
    return in_bands(plain)


@pytest.fixture(scope="module")
def model(video, tmp_path_factory):
    return gazeshift.train(video, tmp_path_factory.mktemp("bands") / "model", steps=STEPS, fps=30)


@pytest.fixture(scope="module")
def own_profile(video, recording, model):
    return gazeshift.calibrate(video, recording / "calibrate.csv", model=model, fps=30).profile


def test_the_default_turns_to_redirection_alone_where_the_built_in_model_is_blind(model, video, tmp_path, caplog):
    settings = json.loads((model / "model.json").read_text())
    caplog.set_level(logging.INFO, "gazeshift")
    gazeshift.train(video, model, steps=STEPS, fps=30)

    assert (settings["recipe"]["method"], settings["training"]["started_from"]) == ("warp", "random weights")
    assert "already trained" in caplog.text


def test_redirection_teaches_a_point_to_travel_with_the_eye(model, video, plain):
    """An untrained network's features can be calibrated too, but its points barely move, and score about 1 here."""
    pupils, points = (Model(one).encode(images, 4 / 3)[0][:, :2] for one, images in ((None, plain), (model, video)))
    apart = np.linalg.norm(points - pupils - np.median(points - pupils, axis=0), axis=1)

    assert np.median(apart) < 0.6 * np.median(np.linalg.norm(pupils - np.median(pupils, axis=0), axis=1))


def test_it_gives_gaze_and_blinks_and_leaves_the_rest_empty(video, recording, own_profile):
    gaze = gazeshift.track(video, own_profile, fps=30)

    # The headset slips by about 8° of gaze, and a constant guess is 12° off. Training was very short.
    assert gazeshift.evaluate(gaze, recording / "test.csv")["mean_deg"] < 5
    assert 0.85 < gaze["valid"].mean() < 1
    assert "blink" in set(gaze["reason"])
    for name in ("openness", "pupil_x_px", "pupil_diameter_px", "pupil_diameter_mm"):
        assert np.isnan(gaze[f"eye_{name}"]).all()


def test_the_expected_error_grows_where_slip_changes_how_the_eye_looks(video, own_profile, truth):
    gaze = gazeshift.track(video, own_profile, fps=30)
    errors_deg = angle_between(*(np.c_[table["yaw_deg"], table["pitch_deg"]] for table in (gaze, truth)))
    calibrated_deg, slipped_deg = np.split(gaze["expected_error_deg"], [9 * 30])

    assert np.nanmedian(slipped_deg) > 1.3 * np.nanmedian(calibrated_deg)
    assert (errors_deg[9 * 30 :] < 2 * slipped_deg)[np.isfinite(slipped_deg)].mean() > 0.9


def test_slip_is_undone(video, own_profile):
    move = np.c_[np.eye(2), (3, -2)]
    moved = np.stack([cv2.warpAffine(one, move, INPUT_WH, borderMode=cv2.BORDER_REPLICATE) for one in video[:150]])
    still, slipped = (gazeshift.track(images, own_profile, fps=30) for images in (video[:150], moved))
    angles_deg = (np.c_[gaze["yaw_deg"], gaze["pitch_deg"]] for gaze in (still, slipped))

    assert np.nanmedian(angle_between(*angles_deg)) < 2.5  # Those pixels are about 7° of the pupil's travel.


def test_another_kind_of_picture_gives_no_gaze(video, own_profile):
    for other in (255 - video[:60], video[:60, ::-1]):
        assert not gazeshift.track(other, own_profile, fps=30)["valid"].any()


def test_the_graph_agrees_with_the_saved_weights(model, video):
    encoder, weights = PointEncoder(INPUT_WH, 12).eval(), load_file(model / "weights.safetensors")
    encoder.load_state_dict({k.removeprefix("encoder."): v for k, v in weights.items() if k.startswith("encoder.")})
    with torch.no_grad():
        expected, _ = encoder(torch.tensor(video[::60])[:, None].float(), None)

    np.testing.assert_allclose(Model(model).encode(video[::60], 4 / 3)[0], expected, atol=2e-3)


def test_init_goes_on_with_redirection(model, video, tmp_path):
    gazeshift.train(video, tmp_path, init=model, steps=1, fps=30)
    before, after = (np.sort(Model(one).encode(video[:9], 4 / 3)[0][:, :24]) for one in (model, tmp_path))

    np.testing.assert_allclose(after, before, atol=0.05)


def test_calibrate_says_when_training_would_help(video, recording):
    with pytest.raises(CalibrationError, match="gazeshift train"):
        gazeshift.calibrate(video, recording / "calibrate.csv", fps=30)


def test_a_model_that_is_sure_of_a_spot_on_the_lens_does_not_follow_the_pupil(plain, video):
    with_spot = np.repeat(plain[15:16], len(video[::5]), axis=0)  # A still pupil, beside an eye that moves.
    with_spot[:, 24:72, :40] = video[::5, 24:72, 64:104]

    for images, expected in ((plain[::5], False), (with_spot, True)):
        rows = np.zeros(len(images), row_type(INPUT_WH))
        rows["image"], rows["aspect"] = images, 4 / 3
        assert is_blind(Model(), rows, ["eye"]) == expected


@pytest.mark.parametrize(("cause", "steady_share"), [("no usable eye", 0), ("no moving eye", 1)])
def test_noise_is_not_a_moving_eye(video, tmp_path, cause, steady_share):
    noisy = steady_share * video[15] + np.random.default_rng(0).normal(8, 4, video[:90].shape)

    with pytest.raises(TrainingError, match=cause):
        gazeshift.train(noisy.clip(0, 255).astype(np.uint8), tmp_path / "model", steps=1, fps=30)


def test_a_brief_look_at_a_place_where_the_eye_also_rests_is_no_blink(plain):
    ahead, corner, shut = plain[15], plain[45], np.full_like(plain[0], 120)
    shut[46:50] = 20
    pictures, counts = (ahead, corner, ahead, shut, ahead, corner), (40, 5, 40, 5, 200, 30)
    is_shut, is_open = find_blinks(np.repeat(pictures, counts, axis=0), np.arange(sum(counts)) / 30)

    assert np.flatnonzero(is_shut).tolist() == [85, 86, 87, 88, 89]
    assert is_open[100:290].all()


def test_points_that_move_as_the_picture_does_redirect_it_without_error():
    picture = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 8, (48, 64)).astype(np.float32), (0, 0), 2)
    shifts_px = np.array([(0, 0), (3, 0), (-2, 4)])
    details = torch.tensor(np.array([[np.roll(picture, shift_px[::-1], (0, 1)) for shift_px in shifts_px]]))
    points, places = torch.tensor(shifts_px / (32, 24)).float()[None, :, None], torch.rand(1, 50, 2) / 5
    points = torch.cat([points, torch.zeros_like(points)], dim=2)
    warp = Warp(2).requires_grad_(False)
    warp.leads += 2

    assert warp(details, points, places).max() < 1e-4
    assert warp(details, -points, places).mean() > 0.5
