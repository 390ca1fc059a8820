import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gazeshift
from gazeshift import Profile, Screen, Tracker

SCREEN = Screen((2000, 1000), (100, 50), 50)  # The eye is 1000 pixels away.


def expected_px(yaw_deg, pitch_deg):
    yaw, pitch = np.radians([yaw_deg, pitch_deg])
    return 1000 + 1000 * np.tan(yaw), 500 - 1000 * np.tan(pitch) / np.cos(yaw)


@given(st.floats(-3000, 5000), st.floats(-3000, 4000))
def test_pixels_come_back_from_their_angles_even_beyond_the_edges(x_px, y_px):
    screen = Screen((1920, 1200), (53.1, 29.9), 63)
    assert screen.point_px(*screen.to_angles(np.array([x_px, y_px]))) == pytest.approx((x_px, y_px), abs=1e-6)


def test_gaze_that_points_away_from_the_screen_has_no_pixel():
    assert SCREEN.point_px(170, 0) is None


def test_a_saved_profile_remembers_its_screen(profile, frames, tmp_path):
    Profile.load(profile).with_screen(SCREEN).save(tmp_path / "desk.profile")
    eyes = {eye: images[:20] for eye, images in frames.items()}
    sample = [one for one in Tracker.load(tmp_path / "desk.profile").track(eyes) if one.valid][-1]

    assert (sample.x_px, sample.y_px) == pytest.approx(expected_px(sample.yaw_deg, sample.pitch_deg))
    assert {one.x_px for one in Tracker.load(profile).track(eyes)} == {None}


def test_eye_cameras_need_the_screens_distance(profile):
    with pytest.raises(gazeshift.GazeShiftError, match="--distance-cm"):
        Tracker.load(profile, screen=Screen((2000, 1000), (100, 50)))


def test_calibration_on_a_screen_puts_pixels_in_the_table(recording, frames):
    rows = np.genfromtxt(recording / "calibrate.csv", delimiter=",", names=True)
    x_px, y_px = expected_px(rows["yaw_deg"], rows["pitch_deg"])
    targets = {"frame": rows["frame"], "x_px": x_px, "y_px": y_px}
    profile = gazeshift.calibrate(recording / "left.mp4", targets, screen=SCREEN).profile
    gaze = gazeshift.track(frames["left"], profile, fps=60)

    assert list(gaze)[list(gaze).index("eye_reason") + 1 :][:2] == ["x_px", "y_px"]
    assert np.nanmedian(np.abs(gaze["x_px"][rows["frame"].astype(int)] - x_px)) < 20
    assert np.isnan(gaze["y_px"][~gaze["valid"]]).all()


def test_track_takes_a_screen_for_a_profile_that_has_none(profile, frames):
    eyes = {eye: images[:20] for eye, images in frames.items()}
    gaze = gazeshift.track(eyes, profile, screen=SCREEN)
    assert gaze["y_px"] == pytest.approx(expected_px(gaze["yaw_deg"], gaze["pitch_deg"])[1], nan_ok=True)
    assert "x_px" not in gazeshift.track(eyes, profile)
