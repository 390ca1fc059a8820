"""What engines and headsets get: the axis, vergence and depth, named outputs, and one graph for every wearer."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import gazeshift
from gazeshift.errors import ModelError, OutputError
from gazeshift.geometry import angle_between
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer
from gazeshift.sources.framing import resized
from gazeshift.tracking.axis import TARGET_DISTANCE_KEY

OLD = Path(__file__).parents[1] / "fixtures" / "format-1"


def seen_by(profile, rendered):
    tracker = gazeshift.Tracker(profile)
    return tracker.update(**{eye: one.image for eye, one in rendered.items()})


def run(path, images, **inputs):
    session = onnxruntime.InferenceSession(path)
    inputs |= {eye: np.stack([resized(image, (128, 96)) for image in own]) for eye, own in images.items()}
    return dict(zip([one.name for one in session.get_outputs()], session.run(None, inputs), strict=True))


def test_a_calibrated_tracker_gives_each_eyes_axis_in_its_cameras_frame(profile, wearer):
    rendered = wearer.render(EyeState(10, -5))
    sample = seen_by(gazeshift.Profile.load(profile), rendered)

    for eye, one in sample.eyes.items():
        assert np.degrees(np.linalg.norm((one.axis_x, one.axis_y, one.axis_z) - rendered[eye].axis)) < 4


@pytest.mark.parametrize(("distance_m", "vergence_deg"), [(0.25, 14.3), (0.5, 7.2)])
def test_a_near_target_gives_its_vergence_and_depth(profile, wearer, distance_m, vergence_deg):
    sample = seen_by(gazeshift.Profile.load(profile), wearer.render(EyeState(5, 0), 1000 * distance_m))

    assert sample.vergence_deg == pytest.approx(vergence_deg, abs=1.6)
    assert sample.depth_m == pytest.approx(distance_m, rel=0.2)


def test_depth_counts_from_the_targets_distance_and_is_empty_where_noise_swamps_it(profile, wearer):
    loaded, parallel = gazeshift.Profile.load(profile), wearer.render(EyeState())
    far = seen_by(loaded, parallel)
    at_desk, in_scene = (seen_by(loaded.with_metadata(TARGET_DISTANCE_KEY, cm), parallel) for cm in ("60", "nan"))

    assert abs(far.vergence_deg) < 1.3 and far.depth_m is None
    assert at_desk.depth_m == pytest.approx(0.6, rel=0.2)
    assert in_scene.vergence_deg == far.vergence_deg and in_scene.depth_m is None


@pytest.mark.parametrize("is_shared", [False, True], ids=["whole", "shared"])
def test_named_outputs_give_the_columns_of_track(profile, wearer, tmp_path, is_shared):
    rendered = [wearer.render(EyeState(yaw_deg, 3), 400) for yaw_deg in np.linspace(-15, 15, 12)]
    images = {eye: np.stack([one[eye].image for one in rendered]) for eye in wearer.eyes}
    table = gazeshift.track(images, profile, fps=1)
    gazeshift.export(profile, tmp_path / "e.onnx", calibration=tmp_path / "me.npy" if is_shared else None)
    outputs = run(tmp_path / "e.onnx", images, **{"calibration": np.load(tmp_path / "me.npy")} if is_shared else {})

    assert table["left_valid"].all() and table["right_valid"].all()
    for eye in ("", "left_", "right_"):
        gaze_deg = np.c_[table[f"{eye}yaw_deg"], table[f"{eye}pitch_deg"]]
        assert angle_between(outputs[f"{eye}gaze_deg"], gaze_deg).mean() < 0.15
    np.testing.assert_allclose(outputs["left_axis"].T, [table[f"left_axis_{name}"] for name in "xyz"], atol=0.01)
    for name, tolerance in {"right_openness": 0.06, "vergence_deg": 0.5, "depth_m": 0.03}.items():
        np.testing.assert_allclose(outputs[name][:, 0], table[name], atol=tolerance)


def test_one_graph_serves_another_wearer_camera_and_number_of_targets(left_profile, tmp_path):
    renderer = Wearer(100, size_wh=(200, 200)).eyes["left"]
    path_deg = np.r_[np.zeros((3, 2)), np.random.default_rng(0).uniform(-15, 15, (27, 2))]
    images = np.stack([renderer.render(EyeState(*angles)).image for angles in path_deg])
    gazeshift.calibrate(images, {"frame": [1], "yaw_deg": [0], "pitch_deg": [0]}, tmp_path / "other.profile", fps=5)
    gazeshift.export(left_profile, tmp_path / "first.onnx", calibration=tmp_path / "first.npy")
    gazeshift.export(tmp_path / "other.profile", tmp_path / "other.onnx", calibration=tmp_path / "other.npy")
    outputs = run(tmp_path / "first.onnx", {"eye": images}, calibration=np.load(tmp_path / "other.npy"))
    table = gazeshift.track(images, tmp_path / "other.profile", fps=5)

    assert (tmp_path / "first.onnx").read_bytes() == (tmp_path / "other.onnx").read_bytes()
    assert (tmp_path / "other.npy").stat().st_size < 125_000
    assert np.nanmean(angle_between(outputs["gaze_deg"], np.c_[table["yaw_deg"], table["pitch_deg"]])) < 0.15


def test_a_shared_graph_is_refused_for_an_old_profile_and_replaces_no_other_array(left_profile, tmp_path):
    np.save(tmp_path / "mine.npy", np.arange(5))

    with pytest.raises(ModelError, match="shares no graph"):
        gazeshift.export(OLD / "wearer.profile", tmp_path / "e.onnx", calibration=tmp_path / "me.npy")
    with pytest.raises(OutputError, match=r"mine\.npy"):
        gazeshift.export(left_profile, tmp_path / "e.onnx", calibration=tmp_path / "mine.npy")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.npy"]
