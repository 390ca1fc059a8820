"""Lids, the pupil's size, steadiness, and cameras of other kinds. All eyes are simulated."""

from itertools import product

import numpy as np
import pytest

import gazeshift
from gazeshift.geometry import angle_between
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.render import EyeRenderer, EyeState
from gazeshift.simulator.rig import Slip
from gazeshift.simulator.wearer import Wearer
from gazeshift.tracking.slip_filter import SlipFilter

PLACES_DEG = [(0, 0), (-20, 12), (20, 12), (-18, -8), (18, -8)]


def stills(renderer, profile, states, **options):
    """Each still lies seconds from the next."""
    return gazeshift.track(np.array([renderer.render(state).image for state in states]), profile, fps=0.5, **options)


def calibrated(renderers, closure=0):
    angles_deg = GRID_DEG.repeat(3, axis=0)
    states = [EyeState(*angles, closure=closure) for angles in angles_deg]
    frames = {eye: np.array([one.render(state).image for state in states]) for eye, one in renderers.items()}
    table = {"frame": range(len(angles_deg)), "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}
    return gazeshift.calibrate(frames, table, fps=3).profile


def test_openness_follows_the_gap_at_every_gaze(left_profile, wearer):
    heights = np.array([1, 1.25, 0.75, 0.5, 0.25, 0])
    states = [EyeState(*place, closure=1 - height) for place, height in product(PLACES_DEG, heights)]
    table = stills(wearer.eyes["left"], left_profile, states)
    openness, blinks = (table[name].reshape(len(PLACES_DEG), -1) for name in ("eye_openness", "eye_blink"))

    assert np.abs(openness - heights).mean() < 0.11
    assert (openness[:, 1] - openness[:, 0]).mean() > 0.05
    assert (openness[:, -1] <= 0.05).all()
    assert blinks[:, -1].all()
    assert not blinks[:, :4].any()


def test_a_profile_learns_where_its_wearers_lids_rest(left_profile, wearer):
    renderer, states = wearer.eyes["left"], [EyeState(closure=0.2), EyeState()]
    drooping = stills(renderer, calibrated({"left": renderer}, closure=0.2), states)["left_openness"]

    assert stills(renderer, left_profile, states)["eye_openness"][0] < drooping[0] - 0.1
    assert drooping[0] == pytest.approx(1, abs=0.2)
    assert drooping[1] > 1.1


def test_a_fixed_pupil_keeps_its_millimetres_over_gaze(left_profile, wearer):
    states = [EyeState(*place, pupil_mm=size) for size in (3, 5) for place in product((-20, 0, 20), (0, 10, 20))]
    sizes_mm = stills(wearer.eyes["left"], left_profile, states)["eye_pupil_diameter_mm"].reshape(2, -1)
    means_mm = np.nanmean(sizes_mm, axis=1)

    assert np.isfinite(sizes_mm).mean() > 0.8
    assert (np.nanstd(sizes_mm, axis=1) / means_mm < 0.03).all()
    assert means_mm[1] / means_mm[0] == pytest.approx(5 / 3, rel=0.025)
    assert means_mm[0] == pytest.approx(3, rel=0.12)


def test_millimetres_are_in_proportion_to_the_iris(left_profile, frames):
    usual, large = (
        gazeshift.Tracker.load(left_profile, **one).update(frames["left"][5]) for one in ({}, {"iris_mm": 13})
    )

    assert large.eyes["eye"].pupil_diameter_mm / usual.eyes["eye"].pupil_diameter_mm == pytest.approx(13 / 11.8)
    for wrong in (0, 118, float("nan")):
        with pytest.raises(gazeshift.GazeShiftError, match="iris must be"):
            gazeshift.Tracker.load(left_profile, iris_mm=wrong)


@pytest.mark.parametrize("margin", [0.8, 1.3])
def test_a_small_eye_has_the_same_millimetres_and_calibrates(margin):
    renderer, angles_deg = Wearer(seed=4).eyes["left"], GRID_DEG.repeat(4, axis=0)
    images = np.array([renderer.render(EyeState(*angles, pupil_mm=4)).image for angles in angles_deg])
    wide = np.pad(images, [(0, 0), (int(180 * margin),) * 2, (int(240 * margin),) * 2], "edge")
    table = {"frame": range(len(angles_deg)), "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}

    for profile in (None, gazeshift.calibrate(wide, table, fps=4).profile):
        assert np.nanmedian(gazeshift.track(wide, profile, fps=4)["eye_pupil_diameter_mm"]) == pytest.approx(
            4, rel=0.12
        )


def test_the_table_has_the_ellipse_to_a_fraction_of_a_pixel(left_profile, wearer):
    seen = wearer.eyes["left"].render(EyeState(-15, 15))
    eye = gazeshift.Tracker.load(left_profile).update(seen.image).eyes["eye"]
    variances, axes = np.linalg.eigh(seen.pupil_covariance_px)

    assert (eye.pupil_x_px, eye.pupil_y_px) == pytest.approx(seen.pupil_px, abs=0.15)
    assert (eye.pupil_minor_px, eye.pupil_major_px) == pytest.approx(4 * np.sqrt(variances), abs=0.4)
    assert eye.pupil_angle_deg == pytest.approx(np.degrees(np.arctan(axes[1, 1] / axes[0, 1])), abs=3)


def test_a_hidden_pupil_has_no_size(left_profile, wearer):
    table = stills(wearer.eyes["left"], left_profile, [EyeState(0, 0, closure=closure) for closure in (0, 0.75, 1)])

    assert np.isfinite(table["eye_pupil_diameter_mm"]).tolist() == [True, False, False]


def test_slip_adds_no_jitter_and_a_saccade_keeps_its_speed(left_profile, wearer, monkeypatch):
    noisy = EyeRenderer(wearer.eyes["left"].anatomy, wearer.eyes["left"].rig, noise_std=8)
    yaws_deg = np.r_[np.zeros(40), 4, 11, np.full(8, 15)]
    images = [noisy.render(EyeState(yaw_deg, 5, slip=Slip((0.7, -0.5, 0)))).image for yaw_deg in yaws_deg]

    def gaze_deg():
        return np.array([sample[2:4] for sample in map(gazeshift.Tracker.load(left_profile).update, images)])

    steadied = gaze_deg()
    monkeypatch.setattr(SlipFilter, "steady", lambda self, reading: None)
    raw = gaze_deg()

    assert np.diff(steadied[:40], axis=0).std() < 0.97 * np.diff(raw[:40], axis=0).std()
    assert np.abs(steadied - raw).max() < 0.101
    assert np.diff(steadied[:, 0]).max() == pytest.approx(7, abs=0.6)


@pytest.mark.parametrize("kind", ["bright-pupil", "spectacles", "dark", "make-up"])
def test_other_kinds_of_eye_need_no_setting(kind):
    renderer = Wearer(seed=3, kind=kind).eyes["left"]
    places_deg = np.array([(-10, 8), (12, 6), (-6, -4), (9, -5), (3, 11)])
    table = stills(renderer, calibrated({"left": renderer}), [EyeState(*place) for place in places_deg])

    assert angle_between(np.c_[table["yaw_deg"], table["pitch_deg"]], places_deg).mean() < 1.2


def test_a_symmetric_face_is_not_taken_for_its_mirror_image():
    twin = Wearer(seed=200)
    profile, right = calibrated(twin.eyes), [twin.render(EyeState(yaw_deg, 3)) for yaw_deg in range(4)]
    right = {eye: np.array([one[eye].image for one in right]) for eye in twin.eyes}
    wrong = {"left": right["right"][:, :, ::-1], "right": right["left"][:, :, ::-1]}

    assert gazeshift.track(right, profile, fps=30)["valid"].all()
    assert not gazeshift.track(wrong, profile, fps=30)["valid"].any()
