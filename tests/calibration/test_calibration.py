import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gazeshift
from gazeshift import Framing, View
from gazeshift.calibration.fitting import fit_eye
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between, aspect_scale, rotation_to, to_angles, to_vector
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip
from gazeshift.tables.targets import read_targets

SCALE = aspect_scale(4 / 3)
PROBES_DEG = np.random.default_rng(0).uniform((-18, -13), (18, 13), (200, 2))


def pupils(angles_deg, camera_deg=(-15, -25), roll_deg=0, mirror=False):
    """Where a pinhole camera 45 mm from the eye's centre sees a pupil."""
    seen = 10.5 * to_vector(angles_deg) @ rotation_to(camera_deg)
    points = 2.2 * seen[:, :2] / (45 - seen[:, 2:]) * (-1 if mirror else 1, 1)
    return points @ cv2.getRotationMatrix2D((0, 0), roll_deg, 1)[:, :2] / SCALE


def at_30_hz(angles_deg):
    table = {"frame": range(len(angles_deg)), "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}
    return read_targets(table, np.arange(len(angles_deg)) / 30)


def probe_error_deg(fit, **camera):
    return angle_between(fit.mapping.predict(pupils(PROBES_DEG, **camera))[0], PROBES_DEG).mean()


@given(st.floats(-89, 89), st.floats(-89, 89))
def test_angles_survive_the_trip_through_a_vector(yaw_deg, pitch_deg):
    assert to_angles(to_vector((yaw_deg, pitch_deg))) == pytest.approx((yaw_deg, pitch_deg), abs=1e-9)
    assert rotation_to((yaw_deg, pitch_deg)) @ (0, 0, 1) == pytest.approx(to_vector((yaw_deg, pitch_deg)))


def test_right_and_up_are_positive():
    assert to_vector((20, 15)) == pytest.approx((0.3304, 0.2588, 0.9077), abs=1e-4)


@given(st.floats(0, 35), st.floats(0, 2 * np.pi), st.floats(-180, 180), st.booleans())
def test_five_targets_calibrate_a_camera_on_any_side(off_axis_deg, side, roll_deg, mirror):
    camera_deg = off_axis_deg * np.array([np.cos(side), np.sin(side)])
    camera = {"camera_deg": camera_deg, "roll_deg": roll_deg, "mirror": mirror}
    labels_deg = GRID_DEG[[0, 1, 3, 5, 7]].repeat(10, axis=0)

    assert probe_error_deg(fit_eye(pupils(labels_deg, **camera), at_30_hz(labels_deg), SCALE), **camera) < 0.5


def test_the_default_bends_where_the_linear_ridge_cannot():
    labels_deg = GRID_DEG.repeat(10, axis=0)
    default, ridge = (fit_eye(pupils(labels_deg), at_30_hz(labels_deg), SCALE, linear_only=x) for x in (False, True))

    assert probe_error_deg(default) < 0.2 < 0.8 < probe_error_deg(ridge) < 3
    assert default.error_deg < ridge.error_deg


@pytest.mark.parametrize("missed", range(9))
def test_a_target_that_the_wearer_missed_is_named_and_left_out(missed):
    looked_deg = GRID_DEG.copy()
    looked_deg[missed] += (-7, 5)
    targets = at_30_hz(GRID_DEG.repeat(10, axis=0))
    fit = fit_eye(pupils(looked_deg.repeat(10, axis=0)), targets, SCALE)

    assert list(fit.bad_targets) == [targets.groups[10 * missed]]
    assert probe_error_deg(fit) < 0.4


def test_frames_before_the_eye_arrives_are_left_out():
    labels_deg = GRID_DEG.repeat(30, axis=0)
    fit = fit_eye(pupils(np.roll(labels_deg, 10, axis=0)), at_30_hz(labels_deg), SCALE)

    assert (fit.used % 30 >= 10).all()
    assert probe_error_deg(fit) < 0.2
    assert fit.lag_s is None


@pytest.mark.parametrize("lag_s", [-0.05, 0, 0.17])
def test_the_lag_behind_a_moving_target_is_found(lag_s):
    def path_deg(times_s):
        return np.c_[20 * np.sin(0.9 * times_s), 15 * np.sin(0.55 * times_s + 1)]

    times_s = np.arange(600) / 30
    fit = fit_eye(pupils(path_deg(times_s - lag_s)), at_30_hz(path_deg(times_s)), SCALE)

    assert fit.lag_s == pytest.approx(lag_s, abs=0.015)
    assert probe_error_deg(fit) < 0.3


@pytest.mark.parametrize(
    ("angles_deg", "calibrator", "cause"),
    [
        (GRID_DEG[:2], "ridge", "2 different targets"),
        (np.outer(np.arange(5), (8, 3)), "ridge", "on one line"),
        (np.outer(np.arange(5), (8, 3)), "default", "does not follow"),
        (np.radians(3 * GRID_DEG), "default", "radians"),
        (GRID_DEG[[4, 8, 1, 6, 0, 3, 7, 2, 5]], "default", "does not follow"),
    ],
    ids=["two for a free fit", "collinear for a free fit", "falsely collinear", "radians", "shuffled"],
)
def test_refused_targets_leave_the_profile_as_it_was(recording, left_profile, tmp_path, angles_deg, calibrator, cause):
    out, starts_s = tmp_path / "p", np.arange(len(angles_deg))
    out.write_bytes(left_profile.read_bytes())
    table = {"start_s": starts_s, "end_s": starts_s + 1, "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}

    with pytest.raises(CalibrationError, match=cause):
        gazeshift.calibrate(recording / "left.mp4", table, out, calibrator=calibrator)
    assert out.read_bytes() == left_profile.read_bytes()


def test_shut_eyes_are_refused_with_counts_per_target(recording, frames, truth):
    shut = np.repeat(frames["left"][[truth["left_openness"].argmin()]], 270, axis=0)
    shut[15:18] = frames["left"][15:18]

    with pytest.raises(CalibrationError, match="0: 3 of 19, 1: 0 of 19"):
        gazeshift.calibrate(shut, recording / "calibrate.csv")


@pytest.mark.parametrize(
    "view", [View(rotate_deg=90), View(rotate_deg=180), View((10, 5, 220, 170), 35), View(mirror=True)], ids=str
)
def test_a_turned_or_mirrored_camera_keeps_its_signs_through_a_saved_profile(recording, tmp_path, view):
    video = recording / "right.mp4"
    gazeshift.calibrate(video, recording / "calibrate.csv", tmp_path / "p", framing=Framing(view))

    assert gazeshift.evaluate(gazeshift.track(video, tmp_path / "p"), recording / "test.csv")["mean_deg"] < 2


def test_a_headset_that_slips_during_calibration_is_still_calibrated(wearer):
    rng = np.random.default_rng(0)
    labels_deg = np.r_[GRID_DEG, GRID_DEG / 2 + 2, PROBES_DEG[:12]]
    states = [EyeState(*angles, slip=Slip(tuple(rng.normal(0, 0.5, 3)))) for angles in labels_deg]
    images = np.stack([wearer.eyes["left"].render(state).image for state in states])
    known, unseen = (
        {"frame": rows, "yaw_deg": labels_deg[rows, 0], "pitch_deg": labels_deg[rows, 1]}
        for rows in np.split(np.arange(30), [18])
    )
    gaze = gazeshift.track(images, gazeshift.calibrate(images, known, fps=1).profile, fps=1)

    assert gazeshift.evaluate(gaze, unseen)["mean_deg"] < 1.5  # The pupil alone would say 3.5°.


def test_a_picture_in_which_nothing_stays_put_is_not_taken_for_slip():
    labels_deg = np.r_[GRID_DEG, PROBES_DEG[:30]]
    images = np.random.default_rng(0).normal(150, 2, (39, 120, 160)).astype(np.uint8)
    for image, centre in zip(images, ((80, 60) + labels_deg * (0.7, -0.7)) * 16, strict=True):
        for radius_px, intensity in ((22, 95), (9, 20)):
            cv2.circle(image, centre.astype(int).tolist(), radius_px * 16, intensity, -1, cv2.LINE_AA, 4)
    profile = gazeshift.calibrate(
        images, {"frame": range(9), "yaw_deg": GRID_DEG[:, 0], "pitch_deg": GRID_DEG[:, 1]}, fps=1
    ).profile
    gaze = gazeshift.track(images, profile, fps=1)

    assert angle_between(np.c_[gaze["yaw_deg"], gaze["pitch_deg"]], labels_deg).max() < 2
