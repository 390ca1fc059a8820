"""What earlier releases wrote still opens, and gives the same numbers. fixtures/README.md says what each file is."""

from pathlib import Path

import numpy as np
import pytest

import gazeshift

OLD = Path(__file__).with_name("fixtures") / "format-1"
SECOND = OLD.with_name("format-2")
PEOPLE = OLD.with_name("people-format-1")
RECORDING = OLD / "recording"


def error_deg(profile):
    return gazeshift.evaluate(gazeshift.track(RECORDING, profile), RECORDING / "test.csv")["mean_deg"]


def test_a_version_1_profile_gives_the_gaze_that_it_always_gave(tmp_path):
    gazeshift.export(OLD / "wearer.profile", tmp_path / "exported.onnx")
    expected = np.genfromtxt(OLD / "gaze.csv", delimiter=",", names=True)
    assert 0 < (expected["valid"] == 0).sum() < 5  # The blink.

    for profile in (OLD / "wearer.profile", tmp_path / "exported.onnx"):
        found = gazeshift.track(RECORDING, profile)
        for name in expected.dtype.names:
            np.testing.assert_allclose(found[name], expected[name], atol=0.02, err_msg=name)


def test_a_version_2_profile_and_model_give_what_they_always_gave():
    expected = np.genfromtxt(SECOND / "gaze.csv", delimiter=",", names=True)
    found = gazeshift.track(RECORDING, SECOND / "wearer.profile")
    embedding = np.load(SECOND / "embedding.npy")

    for name in ("yaw_deg", "pitch_deg", "valid", "left_openness", "left_pupil_x_px", "left_axis_x", "vergence_deg"):
        np.testing.assert_allclose(found[name], expected[name], atol=0.05, err_msg=name)
    assert np.nanmedian(found["left_pupil_diameter_mm"] / expected["left_pupil_diameter_mm"]) == pytest.approx(1, 0.01)
    np.testing.assert_allclose(gazeshift.embed(RECORDING, SECOND / "model"), embedding, atol=1e-3)


@pytest.mark.parametrize("prefix", ["", "paper-"])
def test_a_version_1_model_gives_the_embeddings_that_it_always_gave(prefix):
    expected = np.load(OLD / f"{prefix}embedding.npy")
    found = gazeshift.embed(RECORDING, OLD / f"{prefix}model")

    np.testing.assert_allclose(found, expected, atol=0.01 * expected.std(axis=0).max())


def test_a_version_1_model_can_be_fine_tuned_and_calibrated(tmp_path):
    (recipe := tmp_path / "quick.toml").write_text("simulated_people = 2\nsteps = 2")
    tuned = gazeshift.train(RECORDING, tmp_path / "tuned", init=OLD / "model", recipe=recipe)

    for model in (OLD / "model", tuned):
        profile = gazeshift.calibrate(RECORDING, RECORDING / "calibrate.csv", model=model).profile
        assert profile.settings.framing.right.rotate_deg == 180
        assert error_deg(profile) < 1  # A constant guess is 9.7° off.


@pytest.mark.parametrize("mode", ["image", "video"])
def test_a_version_1_model_of_people_gives_the_gaze_that_it_always_gave(mode):
    expected = np.genfromtxt(PEOPLE / f"{mode}.csv", delimiter=",", names=True)
    images = np.load(PEOPLE / "heads.npz")["image"][..., None].repeat(3, axis=3)
    boxes = {name: expected[name] for name in ("frame", "x1", "y1", "x2", "y2")}
    found = gazeshift.wild.predict(images, model=PEOPLE / "model", boxes=boxes, fps=8, mode=mode, exact=True)

    assert np.ptp(expected["yaw_deg"]) > 3
    for name in ("yaw_deg", "pitch_deg"):
        np.testing.assert_allclose(found[name], expected[name], atol=0.05, err_msg=name)


def test_a_version_1_model_of_people_can_be_fine_tuned(tmp_path):
    heads = PEOPLE / "heads.npz"
    tuned = gazeshift.wild.train(heads, tmp_path, init=PEOPLE / "model", steps=1, learning_rate=1e-6, device="cpu")
    results = gazeshift.wild.benchmark(heads, [PEOPLE / "model", tuned], mode="image")
    errors_deg = {result["method"]: result["mean_deg"] for result in results if result["subset"] == "Open"}

    assert errors_deg[tuned.name] == pytest.approx(errors_deg["model"], abs=2)
