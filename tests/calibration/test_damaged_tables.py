"""Tables that do not match their video are corrected or refused, and never give a good-looking wrong profile."""

from pathlib import Path

import numpy as np
import pytest

import gazeshift
from gazeshift.calibration.measuring import Footage
from gazeshift.calibration.wearer import calibrate_wearer
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer

PAPER_MODEL = Path(__file__).parents[1] / "fixtures" / "format-1" / "paper-model"
BY_ROWS = [1, 2, 3, 8, 0, 4, 7, 6, 5]


def spans(angles_deg, lengths_s=1):
    ends_s = np.cumsum(np.broadcast_to(lengths_s, len(angles_deg)))
    return {"start_s": ends_s - lengths_s, "end_s": ends_s, "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}


def grid_error_deg(profile, frames):
    gaze = gazeshift.track(frames["left"][25:270:30], profile, fps=1)
    return np.nanmean(angle_between(np.c_[gaze["yaw_deg"], gaze["pitch_deg"]], GRID_DEG))


@pytest.fixture(scope="module")
def fixations(frames, truth):
    """Return a function that films a look at some of the grid's targets, at 10 frames a second."""
    open_frames = [start + truth["left_openness"][start : start + 15].argmax() for start in range(15, 270, 30)]

    def film(order, lengths_s=1):
        return frames["left"][np.repeat(np.take(open_frames, order), np.multiply(lengths_s, 10).astype(int))]

    return film


@pytest.mark.parametrize("early_s", [1.5, 2, -1])
def test_an_offset_between_table_and_video_is_found_and_told(frames, early_s):
    shown = np.clip(np.arange(330) - round(30 * early_s), 0, None)
    result = gazeshift.calibrate(frames["left"][shown], spans(GRID_DEG), fps=30)

    assert result.offset_s == pytest.approx(early_s + 0.2, abs=0.15)  # The wearer reacts in 0.2 s.
    assert f"{abs(result.offset_s):.2f} s {'later' if early_s > 0 else 'earlier'}" in result.describe()
    assert grid_error_deg(result.profile, frames) < 1


def test_reaction_time_and_a_missed_target_are_no_offset(frames):
    shown = np.arange(330)
    shown[127:157] = 115
    result = gazeshift.calibrate(frames["left"][shown], spans(GRID_DEG), fps=30)

    assert result.offset_s == 0
    assert list(result.eyes["eye"].bad_targets) == ["(20°, 0°)"]


def test_a_grid_that_is_one_row_out_of_step_is_corrected(frames, fixations):
    result = gazeshift.calibrate(fixations([0, 0, 0, *BY_ROWS]), spans(GRID_DEG[BY_ROWS]), fps=10)

    assert result.offset_s == pytest.approx(3, abs=0.15)
    assert grid_error_deg(result.profile, frames) < 1


def test_angles_out_of_step_with_uneven_times_are_refused(fixations):
    lengths_s = np.array([1, 3, 0.5, 2, 0.5, 3, 1, 0.5, 2])

    with pytest.raises(CalibrationError, match="out of step"):
        gazeshift.calibrate(fixations(BY_ROWS, lengths_s), spans(np.roll(GRID_DEG[BY_ROWS], 1, 0), lengths_s), fps=10)


def test_one_mistyped_target_of_five_is_refused_and_the_profile_kept(fixations, left_profile, tmp_path):
    (out := tmp_path / "me.profile").write_bytes(left_profile.read_bytes())
    angles_deg = GRID_DEG[[0, 1, 3, 5, 7]]
    angles_deg[2, 0] = 2

    with pytest.raises(CalibrationError, match="mistyped"):
        gazeshift.calibrate(fixations([0, 1, 3, 5, 7]), spans(angles_deg), out, fps=10)
    assert out.read_bytes() == left_profile.read_bytes()


@pytest.mark.parametrize("scale", [0.4, 2.5], ids=["inches", "centimetres"])
def test_a_table_in_another_unit_is_refused_although_it_fits(fixations, scale):
    with pytest.raises(CalibrationError, match="Check the unit"):
        gazeshift.calibrate(fixations(range(9)), spans(scale * GRID_DEG), fps=10)


def test_a_scale_that_few_eyes_have_is_added_to_the_error(fixations):
    right, wrong = (gazeshift.calibrate(fixations(range(9)), spans(gain * GRID_DEG), fps=10) for gain in (1, 1.6))

    assert not right.notices
    assert "which few eyes do" in wrong.notices[0]
    assert wrong.profile.settings.error_deg == wrong.error_deg > 2 * right.error_deg


@pytest.fixture(scope="module")
def circling():
    """Seven seconds of a widening spiral at 10 frames a second, and its angles."""
    times_s = np.arange(70) / 10
    angles_deg = (8 + times_s[:, None]) * np.c_[np.cos(1.2 * times_s), 0.8 * np.sin(1.2 * times_s)]
    renderer = Wearer(seed=3).eyes["left"]
    return np.array([renderer.render(EyeState(*angles)).image for angles in angles_deg]), angles_deg


def rows(angles_deg):
    return {"frame": range(len(angles_deg)), "yaw_deg": angles_deg[:, 0], "pitch_deg": angles_deg[:, 1]}


def test_a_lag_that_a_circling_target_hides_is_in_the_stated_error(circling):
    images, angles_deg = circling
    result = gazeshift.calibrate(images[:-2], rows(angles_deg[2:]), fps=10)
    gaze = gazeshift.track(images, result.profile, fps=10)
    true_deg = np.nanmean(angle_between(np.c_[gaze["yaw_deg"], gaze["pitch_deg"]], angles_deg))

    assert "circles steadily" in result.notices[0]
    assert true_deg / 2 < result.error_deg < 2 * true_deg


def test_a_circling_target_that_the_eye_leaves_at_its_end_is_refused(circling):
    images, angles_deg = circling

    with pytest.raises(CalibrationError, match="times"):
        gazeshift.calibrate(images[np.r_[10:70, [69] * 10]], rows(angles_deg), fps=10)


@pytest.mark.parametrize("options", [{"model": PAPER_MODEL}, {"calibrator": "ridge"}], ids=["paper", "ridge"])
def test_shuffled_targets_are_refused_whatever_the_model(fixations, options):
    table = spans(GRID_DEG[[4, 8, 1, 6, 0, 3, 7, 2, 5]])

    with pytest.raises(CalibrationError, match="does not follow"):
        gazeshift.calibrate(fixations(range(9)), table, fps=10, framing=gazeshift.Framing(), **options)


def test_an_eye_whose_camera_went_out_is_refused_by_name(wearer, tmp_path):
    turns = np.linspace(0, 4 * np.pi, 80)
    path_deg = np.c_[np.linspace(-20, 20, 80), 12 * np.sin(turns)]
    rendered = [wearer.render(EyeState(*angles)) for angles in path_deg.tolist()]
    for eye, count in (("left", 80), ("right", 40)):
        images = [frame[eye].image for frame in rendered[:count]]
        np.savez(tmp_path / f"{eye}.npz", image=images, time_s=np.arange(count) / 8)
    table = {"frame": range(80), "yaw_deg": path_deg[:, 0], "pitch_deg": path_deg[:, 1]}

    with pytest.raises(CalibrationError, match=r"The right eye .* of the targets' area"):
        gazeshift.calibrate(tmp_path, table)


def test_the_search_for_an_offset_reads_little_of_a_long_video(fixations, monkeypatch):
    asked, measure_with = [], Footage.measure_with
    monkeypatch.setattr(Footage, "measure_with", lambda *given: asked.extend(given[2]) or measure_with(*given))
    clip = fixations([0, 0, *range(9), *[0] * 60])

    assert gazeshift.calibrate(clip, spans(GRID_DEG), fps=10).offset_s == pytest.approx(2, abs=0.15)
    assert max(asked) < 200 < len(clip) / 3


def test_imagined_targets_need_not_be_to_scale(fixations):
    film, table = fixations(range(9)), spans(GRID_DEG / 2)
    with pytest.raises(CalibrationError, match="Check the unit"):
        calibrate_wearer(film, table, fps=10)

    assert calibrate_wearer(film, table, fps=10, approximate=True).error_deg < 2


CUES_DEG = np.array([(0, 0), (-20, 0), (20, 0), (0, 15), (0, -15)])


def on_cues(wearer, looks_deg):
    film = np.array([wearer.eyes["left"].render(EyeState(*look)).image for look in np.repeat(looks_deg, 3, axis=0)])
    return calibrate_wearer(film, rows(CUES_DEG.repeat(3, axis=0)), fps=3, approximate=True)


def test_looks_that_are_some_degrees_from_their_cues_calibrate(wearer):
    profile = on_cues(wearer, [(2, -2), (-16, 2), (24, -1), (2, 19), (-2, -12)]).profile
    sample = gazeshift.Tracker(profile).update(wearer.eyes["left"].render(EyeState(10, 8)).image)

    assert sample[2:4] == pytest.approx((10, 8), abs=4)


@pytest.mark.parametrize(
    "looks_deg",
    [CUES_DEG[[0, 3, 2, 1, 4]], CUES_DEG[[1, 2, 3, 4, 0]], CUES_DEG / 15, CUES_DEG * (1, 0)],
    ids=["two exchanged", "a cue ahead", "the head moved", "only sideways"],
)
def test_looks_that_do_not_follow_their_cues_are_refused(wearer, looks_deg):
    with pytest.raises(CalibrationError):
        on_cues(wearer, looks_deg)
