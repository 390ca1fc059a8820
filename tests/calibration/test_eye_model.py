"""The optical axis with no targets, and gaze with a few."""

from functools import cache

import cv2
import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

import gazeshift
from gazeshift import Framing, View
from gazeshift.calibration.eye_model import survey
from gazeshift.calibration.eye_model.sightings import Camera
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between, to_pixels, to_vector
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.rig import Slip
from gazeshift.simulator.wearer import Wearer
from gazeshift.tracking import chunks
from gazeshift.tracking.eye_model import EyeModel

SEED, FPS, HOLD = 100, 10, 4
PLACES_DEG = np.r_[GRID_DEG, np.random.default_rng(0).uniform((-20, -15), (20, 15), (7, 2))]
GAZE_DEG = np.repeat(PLACES_DEG, HOLD, axis=0)


@cache
def film(eye="left", shift_mm=0.0):
    """Return an eye's pictures of `GAZE_DEG`, and their true axes."""
    renderer = Wearer(SEED).eyes[eye]
    rendered = [renderer.render(EyeState(*angles, slip=Slip((shift_mm, 0, 0)))) for angles in GAZE_DEG]
    return np.stack([one.image for one in rendered]), np.array([one.axis for one in rendered])


@cache
def tracked():
    return gazeshift.track(film()[0], fps=FPS)


def axes_of(table, eye="eye"):
    return np.stack([table[f"{eye}_axis_{name}"] for name in "xyz"], axis=1)


def apart_deg(axes, others):
    assert np.isfinite(axes[:, 0]).mean() > 0.8
    return np.nanmean(np.degrees(np.linalg.norm(axes - others, axis=1)))


def targets(*places, gain=1):
    frames = np.flatnonzero(np.isin(np.arange(len(GAZE_DEG)) // HOLD, places))
    return {"frame": frames, "yaw_deg": gain * GAZE_DEG[frames, 0], "pitch_deg": gain * GAZE_DEG[frames, 1]}


def error_deg(source, calibration):
    gaze = gazeshift.track(source, calibration.profile, fps=FPS)
    assert gaze["valid"].mean() > 0.8
    return np.nanmean(angle_between(np.c_[gaze["yaw_deg"], gaze["pitch_deg"]], GAZE_DEG))


def test_the_model_finds_the_gaze_that_put_the_pupil_there():
    to_camera = -cv2.Rodrigues(np.array([0.4, -0.2, 0.7]))[0]
    model = EyeModel(np.zeros(2), np.array([1.2, 0.8]), np.array([0.1, 0]), np.zeros(2), 0.5, 0.3, 0.8, to_camera)

    np.testing.assert_allclose(model.angles_deg(model.pupils(to_vector(GRID_DEG))), GRID_DEG, atol=0.1)


@pytest.mark.parametrize("view", [View((10, 30, 150, 120), 90), View((50, 5, 160, 130), 35, mirror=True)], ids=repr)
def test_the_point_that_the_camera_faces_follows_the_view(view):
    frame = np.zeros((181, 241), np.uint8)
    frame[89:92, 119:122] = 255
    moments = cv2.moments(np.ascontiguousarray(view.apply(frame)))
    found_px = to_pixels(Camera(view, (241, 181)).principal, view.size_wh((241, 181)))

    np.testing.assert_allclose(found_px, np.divide((moments["m10"], moments["m01"]), moments["m00"]), atol=0.2)


def test_with_no_profile_the_axis_is_the_eyes_and_yaw_stays_empty():
    axes, true_axes = axes_of(tracked()), film()[1]
    seen = np.isfinite(axes[:, 0])

    assert apart_deg(axes, true_axes) < 3
    assert apart_deg(axes @ orthogonal_procrustes(axes[seen], true_axes[seen])[0], true_axes) < 1
    np.testing.assert_allclose(np.linalg.norm(axes[seen], axis=1), 1, atol=1e-5)
    assert np.isnan(tracked()["yaw_deg"]).all() and not tracked()["valid"].any()


def test_the_axis_turns_and_mirrors_with_the_view_and_ignores_a_crop():
    table = gazeshift.track(film()[0], fps=FPS, framing=Framing(View((30, 0, 200, 180), 90, mirror=True)))

    assert apart_deg(axes_of(table), axes_of(tracked())[:, [1, 0, 2]]) < 2.5


@pytest.mark.parametrize(("shift_mm", "most_deg"), [(1, 2), (6, 3)], ids=["slipped", "put on again"])
def test_the_axis_follows_a_headset_that_moves(shift_mm, most_deg):
    (first, first_axes), (second, second_axes) = film(), film(shift_mm=shift_mm)
    errors = axes_of(gazeshift.track(np.r_[first, second], fps=FPS)) - np.r_[first_axes, second_axes]

    assert apart_deg(*np.split(errors, 2)) < most_deg  # Unfollowed, each millimetre would be 5°.


def test_the_axis_does_not_depend_on_chunks(monkeypatch):
    whole = axes_of(tracked())
    monkeypatch.setattr(chunks, "usable_cores", lambda: 3)
    monkeypatch.setattr(chunks, "_LEAST_CHUNK_FRAMES", 5)
    monkeypatch.setattr(chunks, "_CHUNK_FRAMES", 7)

    np.testing.assert_allclose(axes_of(gazeshift.track(film()[0], fps=FPS)), whole, atol=1e-4)


@pytest.mark.parametrize("shift_mm", [0, 2], ids=["at rest", "under a slipping headset"])
def test_an_eye_that_never_moved_gives_no_angles_but_its_pupils_size(shift_mm, caplog):
    renderer = Wearer(SEED).eyes["left"]
    states = [EyeState(pupil_mm=3 + n / 20, slip=Slip((shift_mm * (n // 10) / 2, 0, 0))) for n in range(30)]
    images = np.stack([renderer.render(state).image for state in states])
    table = gazeshift.track(images, fps=FPS)

    assert np.isnan(axes_of(table)).all()
    assert "looking left, right, up and down" in caplog.text
    assert np.nanmean(table["eye_pupil_diameter_mm"]) == pytest.approx(3.7, rel=0.2)
    with pytest.raises(CalibrationError, match="moves by only"):
        gazeshift.calibrate(images, targets(0), fps=FPS)


def test_pictures_of_eyes_in_unrelated_places_give_no_axis(caplog):
    rng = np.random.default_rng(0)
    stills = np.stack([np.roll(image, rng.integers(-35, 35, 2), (0, 1)) for image in film()[0]])
    table = gazeshift.track(stills, fps=1)

    assert np.isfinite(table["eye_pupil_x_px"]).mean() > 0.8
    assert np.isnan(axes_of(table)).all()
    assert "does not show one eye" in caplog.text


def test_a_pupil_on_which_mirror_images_disagree_gives_no_axis(monkeypatch, caplog):
    monkeypatch.setattr(survey, "pupil_doubt_irises", lambda *_: 0.05)  # As for a real iris as dark as its pupil.

    assert np.isnan(axes_of(gazeshift.track(film()[0], fps=FPS))).all()
    assert "no pupil that the model follows" in caplog.text


def test_events_come_from_the_axis(tmp_path):
    pytest.importorskip("pymovements")
    gazeshift.track(film()[0], out=tmp_path / "g.csv", fps=30, events=True)
    saccades, fixations = (
        np.genfromtxt(tmp_path / f"g.{kind}.csv", delimiter=",", names=True) for kind in ("saccades", "fixations")
    )
    jumps = np.ceil(saccades["start_s"] * 30 / HOLD).astype(int)

    assert len(saccades) >= 10 and len(fixations) >= 10
    true_deg = angle_between(PLACES_DEG[jumps - 1], PLACES_DEG[jumps])
    assert np.median(np.abs(saccades["amplitude_deg"] / true_deg - 1)) < 0.08
    assert np.isnan(fixations["yaw_deg"]).all()


def test_one_look_ahead_gives_gaze_with_an_error_that_is_called_expected(caplog):
    calibration = gazeshift.calibrate(film()[0], targets(0), fps=FPS)

    assert error_deg(film()[0], calibration) < 1.5
    assert calibration.error_is_expected and 1 < calibration.error_deg < 4
    assert "expected error" in calibration.describe() and "cross-validated" not in calibration.describe()
    assert "taken to be no mirror image" in calibration.notices[0]
    assert calibration.notices[0] in caplog.text


def test_one_eye_shows_that_the_other_is_mirrored():
    pair = {"left": film("left")[0], "right": film("right")[0]}
    framing = Framing(left=View(mirror=True), right=View(rotate_deg=90))

    assert error_deg(pair, gazeshift.calibrate(pair, targets(0), fps=FPS, framing=framing)) < 2.5  # Mirrored: over 10°.


def test_three_targets_need_no_assumption_about_a_mirrored_camera_on_its_head():
    images = np.ascontiguousarray(film()[0][:, ::-1])
    calibration = gazeshift.calibrate(images, targets(0, 1, 3), fps=FPS)

    assert error_deg(images, calibration) < 1
    assert not calibration.notices


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (targets(0, 1, 3, gain=0.5), "does not follow"),
        (targets(0, 4) | {"frame": np.arange(8, 16)} | {"yaw_deg": np.repeat([0, 3], 4)}, "does not follow"),
        ({"frame": range(24), "yaw_deg": [0] * 24, "pitch_deg": [0] * 24}, "wanders"),
    ],
    ids=["half angles", "other moments", "not held"],
)
def test_few_targets_that_the_eye_did_not_follow_are_refused(table, cause):
    with pytest.raises(CalibrationError, match=cause):
        gazeshift.calibrate(film()[0], table, fps=FPS)
