"""What earlier releases wrote still opens, and gives the same numbers. fixtures/README.md says what each file is."""

from pathlib import Path

import numpy as np
import pytest

import gazeshift

OLD = Path(__file__).with_name("fixtures") / "format-1"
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
