import re
import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest

import gazeshift
from gazeshift import Framing, Tracker
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip
from gazeshift.simulator.wearer import Wearer
from gazeshift.tracking.slip_filter import SlipFilter

PROBES_DEG = [(0, 0), (-12, 8), (15, -5), (6, 11)]


def look(tracker, wearer, change=lambda image: image, **state):
    eyes = wearer.render(EyeState(**state))
    return tracker.update(left=change(eyes["left"].image), right=change(eyes["right"].image))


def error_deg(tracker, wearer, change=lambda image: image, **state):
    samples = [look(tracker, wearer, change, yaw_deg=yaw, pitch_deg=pitch, **state) for yaw, pitch in PROBES_DEG]
    return angle_between([(s.yaw_deg, s.pitch_deg) for s in samples], PROBES_DEG).mean()


def shifted(image, share=0.05):
    move = np.array([[1, 0, share * image.shape[1]], [0, 1, -share * image.shape[0]]])
    return cv2.warpAffine(image, move, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


@pytest.fixture
def tracker(profile):
    return Tracker.load(profile)


def test_frame_by_frame_equals_the_whole_file(tracker, recording, frames):
    from_file = list(tracker.track(recording))[:150]
    for expected, left, right in zip(from_file, frames["left"], frames["right"], strict=False):
        sample = tracker.update(left=left, right=cv2.cvtColor(right, cv2.COLOR_GRAY2BGR), time_s=expected.time_s)
        assert sample[:6] == pytest.approx(expected[:6], abs=1e-3)


@pytest.mark.parametrize("shift_mm", [(1, 0, 0), (0, -1, 0), (-0.6, 0.6, 0.5)])
def test_a_millimetre_of_slip_barely_moves_gaze(tracker, wearer, shift_mm):
    assert error_deg(tracker, wearer, slip=Slip(shift_mm)) < 1.5  # The pupil alone would say 5°.


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image // 4 + 10,
        lambda image: cv2.GaussianBlur(image, (0, 0), 2),
        lambda image: (image * np.linspace(0.5, 1.3, image.shape[1])).clip(0, 255).astype(np.uint8),
    ],
    ids=["dim", "soft", "side-light"],
)
def test_a_worse_picture_barely_moves_gaze(tracker, wearer, change):
    assert error_deg(tracker, wearer, change) < 1


@pytest.mark.parametrize("gain", [16, 257], ids=["12-in-16", "16"])
def test_bit_depth_does_not_move_gaze(tracker, frames, gain):
    plain = tracker.update(left=frames["left"][45])
    deep = tracker.update(left=frames["left"][45].astype(np.uint16) * gain)

    assert (deep.yaw_deg, deep.pitch_deg) == pytest.approx((plain.yaw_deg, plain.pitch_deg), abs=0.1)


def test_a_wider_pupil_is_reported_and_does_not_move_gaze(tracker, wearer):
    narrow, wide = (look(tracker, wearer, yaw_deg=8, pitch_deg=5, pupil_mm=size) for size in (2.5, 6))

    assert wide.eyes["left"].pupil_diameter_px / narrow.eyes["left"].pupil_diameter_px == pytest.approx(2.4, rel=0.1)
    assert (wide.yaw_deg, wide.pitch_deg) == pytest.approx((narrow.yaw_deg, narrow.pitch_deg), abs=1)


def test_a_blink_gives_no_gaze_and_no_spike(tracker, wearer):
    closures = np.r_[np.linspace(0, 1, 30), np.linspace(1, 0, 10)]
    samples = [look(tracker, wearer, yaw_deg=-15, closure=closure) for closure in closures]
    openness = [sample.eyes["left"].openness for sample in samples[:30]]

    assert openness[0] > 0.9 > 0.1 > openness[-1]
    assert np.diff(openness).max() < 0.08
    assert samples[29].eyes["left"].blink
    assert samples[29].eyes["left"].pupil_diameter_px is None
    assert not any(sample.valid for sample in samples if all(eye.blink for eye in sample.eyes.values()))
    assert max(angle_between((s.yaw_deg, s.pitch_deg), (-15, 0)) for s in samples if s.valid) < 2


def test_a_rising_lid_gives_no_gaze_but_a_narrowed_eye_soon_does(tracker, wearer):
    shut, half = (wearer.eyes["left"].render(EyeState(closure=closure)).image for closure in (1, 0.45))
    tracker.update(left=shut, time_s=0)

    assert [tracker.update(left=half, time_s=time_s).valid for time_s in (0.05, 0.15, 0.25)] == [False, False, True]


def test_one_eye_carries_on_through_the_others_wink_or_absence(tracker, wearer):
    right = wearer.eyes["right"].render(EyeState(10, 5)).image
    winking = tracker.update(left=wearer.eyes["left"].render(EyeState(10, 5, closure=1)).image, right=right)
    alone = tracker.update(right=right)

    assert winking.eyes["left"].openness < 0.2 < 0.8 < winking.eyes["right"].openness
    assert list(alone.eyes) == ["right"]
    assert winking[2:6] == pytest.approx(alone[2:6])
    assert (alone.yaw_deg, alone.pitch_deg) == pytest.approx((10, 5), abs=1)
    assert not tracker.update().valid


@pytest.mark.parametrize("noise", [0, 3, 60])
def test_a_picture_of_nothing_gives_no_gaze(tracker, noise):
    images = np.random.default_rng(0).normal(90, noise, (20, 180, 240)).clip(0, 255).astype(np.uint8)

    assert not any(tracker.update(left=image).valid for image in images)


def test_a_black_frame_is_no_blink(tracker):
    assert tracker.update(left=np.zeros((180, 240), np.uint8)).eyes == {}


@pytest.mark.parametrize("share", [0.05, 0.14])
def test_recentring_restores_a_shifted_picture_and_survives_saving(tracker, wearer, tmp_path, share):
    before_deg = error_deg(tracker, wearer)
    ahead = {eye: np.stack([shifted(one.image, share)] * 10) for eye, one in wearer.render(EyeState()).items()}
    tracker.recentre(ahead, fps=10)
    tracker.profile.save(tmp_path / "p")

    assert error_deg(Tracker.load(tmp_path / "p"), wearer, lambda image: shifted(image, share)) < before_deg + 0.5


def test_recentring_with_shut_eyes_is_refused(tracker, wearer):
    before = tracker.profile
    shut = {eye: np.stack([one.image] * 10) for eye, one in wearer.render(EyeState(closure=1)).items()}

    with pytest.raises(CalibrationError, match="0 of 10"):
        tracker.recentre(shut, fps=10)
    assert tracker.profile is before


def test_the_recentre_command_corrects_a_profile_in_place(cli, left_profile, frames, tmp_path):
    moved = np.stack([shifted(image, 0.14) for image in frames["left"][:30]])
    np.savez(tmp_path / "ahead.npz", image=moved)
    (tmp_path / "p").write_bytes(left_profile.read_bytes())
    cli("calibrate", tmp_path / "ahead.npz", "--recentre", "--out", tmp_path / "p")
    sample = Tracker.load(tmp_path / "p").update(shifted(frames["left"][145], 0.14))

    assert (sample.yaw_deg, sample.pitch_deg) == pytest.approx((20, 0), abs=1.5)


def test_exchanged_cameras_give_a_warning_and_swap_restores_them(profile, frames, caplog):
    straight = gazeshift.track(frames, profile, fps=30)
    assert "does not fit" not in caplog.text
    exchanged = {"left": frames["right"], "right": frames["left"]}

    assert gazeshift.track(exchanged, profile, fps=30)["confidence"].mean() < 0.5 < straight["confidence"].mean()
    assert "does not fit the left eye" in caplog.text
    np.testing.assert_array_equal(
        gazeshift.track(exchanged, profile, fps=30, swap=True)["yaw_deg"], straight["yaw_deg"]
    )


def test_another_wearer_of_the_same_headset_gives_a_warning(tracker, caplog):
    stranger = Wearer(seed=3, person=1)
    for _ in range(25):
        look(tracker, stranger)

    assert "does not fit" in caplog.text


def test_side_by_side_video_equals_two_videos(recording, profile, frames):
    joined = np.concatenate([frames["left"], frames["right"]], axis=2)
    own = gazeshift.calibrate(joined, recording / "calibrate.csv", framing=Framing(side_by_side=True), fps=30).profile
    expected = gazeshift.track(recording, profile)

    np.testing.assert_allclose(
        gazeshift.track(joined, own, fps=30)["left_yaw_deg"], expected["left_yaw_deg"], atol=0.01
    )


def test_the_documented_export_example_reproduces_track(cli, recording, frames, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    writer = cv2.VideoWriter("eye.avi", cv2.VideoWriter.fourcc(*"MJPG"), 30, (320, 240))
    for image in frames["left"]:
        writer.write(cv2.cvtColor(cv2.resize(image, (320, 240)), cv2.COLOR_GRAY2BGR))
    writer.release()
    gazeshift.calibrate("eye.avi", recording / "calibrate.csv", "me.profile")
    stated = cli("export", "me.profile", "--out", "gaze.onnx").stdout
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    Path("example.py").write_text(example)
    runpy.run_path("example.py")
    yaw_deg, pitch_deg, valid = np.loadtxt(capsys.readouterr().out.splitlines()).T
    steadied = gazeshift.track("eye.avi", "me.profile")
    monkeypatch.setattr(SlipFilter, "steady", lambda self, reading: None)  # The graph knows no earlier frames.
    gaze = gazeshift.track("eye.avi", "me.profile")

    assert np.nanmax(np.hypot(yaw_deg - steadied["yaw_deg"], pitch_deg - steadied["pitch_deg"])) < 0.101
    assert stated.strip() in page
    assert len([line for line in example.splitlines() if line]) <= 10
    assert set(gaze["reason"][valid != gaze["valid"]]) <= {"lid", "blink"}  # The graph sees each frame alone.
    assert (valid != gaze["valid"]).mean() < 0.05
    assert valid[gaze["valid"]].all()
    assert np.nanmax(np.abs([yaw_deg - gaze["yaw_deg"], pitch_deg - gaze["pitch_deg"]])) < 0.01
