"""Valid means right: under each fault, wrong gaze is invalid and says why, and sound gaze stays valid."""

import cv2
import numpy as np
import pytest

import gazeshift
from gazeshift import Tracker
from gazeshift.errors import CalibrationError
from gazeshift.geometry import angle_between
from gazeshift.outputs.video import video_writer
from gazeshift.samples import EyeSample, Sample
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer
from gazeshift.tables.blinks import BlinkLog
from gazeshift.tracking.profile import EyeSettings
from gazeshift.tracking.sampling import EyeScale, to_sample
from gazeshift.tracking.validity import Validity
from gazeshift.tracking.validity.reading import Reading


@pytest.fixture(scope="module")
def gaze_deg(truth):
    return np.c_[truth["yaw_deg"], truth["pitch_deg"]]


@pytest.fixture(scope="module")
def sound(frames, profile):
    return gazeshift.track(frames, profile, fps=30)


def errors_deg(table, gaze_deg):
    return angle_between(np.c_[table["yaw_deg"], table["pitch_deg"]], gaze_deg)[table["valid"]]


def rendered(wearer, states, eye="left"):
    return np.array([wearer.eyes[eye].render(state).image for state in states])


def test_a_sound_recording_loses_only_its_blinks_and_says_so(sound, truth):
    is_clear = np.convolve(truth["left_openness"] < 0.3, np.ones(13), "same") == 0

    assert sound["valid"][is_clear].mean() > 0.97
    assert set(sound["reason"][sound["valid"]]) == {""}
    assert {"blink"} <= set(sound["reason"][~sound["valid"]]) <= {"blink", "lid", "pupil"}
    last = [f"{eye}{name}" for eye in ("", "left_", "right_") for name in ("expected_error_deg", "reason")]
    assert list(sound)[26:32] == last  # After the columns that the table has always had.


def test_the_expected_error_is_near_the_true_one(sound, gaze_deg):
    sound = {name: column[270:] for name, column in sound.items()}  # The frames before were calibrated on.
    true_deg, expected_deg = errors_deg(sound, gaze_deg[270:]), sound["expected_error_deg"][sound["valid"]]

    assert (true_deg < 2 * expected_deg).mean() > 0.9
    assert 1 / 1.5 < expected_deg.mean() / true_deg.mean() < 1.5
    assert sound["confidence"][sound["valid"]] == pytest.approx(1 / (1 + (expected_deg / 3) ** 2))


@pytest.mark.parametrize("place_deg", [(0, 12), (-15, 10), (15, -10), (0, 0)])
@pytest.mark.parametrize("falling_frames", [5, 20])
def test_a_moving_lid_gives_close_gaze_or_none(left_profile, wearer, place_deg, falling_frames):
    closures = np.r_[np.zeros(4), np.linspace(0, 1, falling_frames), np.linspace(1, 0, 8), np.zeros(4)]
    table = gazeshift.track(rendered(wearer, [EyeState(*place_deg, closure=c) for c in closures]), left_profile, fps=30)

    assert errors_deg(table, place_deg).max() < 2
    assert table["valid"][[0, 3, -1]].all()


@pytest.mark.parametrize("mirrored", [False, True], ids=["exchanged", "exchanged and mirrored"])
def test_the_wrong_eye_gives_no_gaze(profile, frames, mirrored, caplog):
    columns = slice(None, None, -1 if mirrored else 1)
    wrong = {"left": frames["right"][:90, :, columns], "right": frames["left"][:90, :, columns]}
    table = gazeshift.track(wrong, profile, fps=30)

    assert not table["valid"].any()
    assert table["reason"][0] == "misfit"
    assert "does not fit the left eye" in caplog.text


def test_the_other_eye_carries_on_beside_a_mirrored_one(profile, frames, sound):
    table = gazeshift.track(frames | {"right": frames["right"][:, :, ::-1]}, profile, fps=30)

    assert not table["right_valid"].any()
    is_valid = sound["left_valid"]  # Beside a sound eye, a falling lid may be noticed a frame sooner.
    np.testing.assert_allclose(table["yaw_deg"][is_valid], sound["left_yaw_deg"][is_valid], atol=1e-3)
    assert table["valid"].sum() <= is_valid.sum() + 4


def test_gaze_ends_when_another_wearer_takes_over_and_returns_with_the_first(left_profile, frames):
    stranger = rendered(Wearer(seed=3, person=1), [EyeState(yaw_deg) for yaw_deg in range(20)])
    table = gazeshift.track(np.r_[frames["left"][:20], stranger, frames["left"][20:30]], left_profile, fps=30)

    assert table["valid"].tolist() == [True] * 20 + [False] * 20 + [True] * 10


def judged(fits):
    """Return the reasons of open, moving eyes with these matches to the calibrated face."""
    settings = EyeSettings((8, 8), 0.5, usual_match=0.9)
    validity, readings = Validity({"eye": settings}), []
    for number, fit in enumerate(fits):
        values = (0, 0, 1, 0.9, 0.99, 20, 1, number / 100, 0, 0.9 * fit)
        readings.append(Reading(number, number / 30, values, np.zeros((12, 16), np.uint8), settings))
        validity.judge({"eye": readings[-1]}, number / 30)
    return [reading.reason for reading in readings]


def lid_readings(opennesses, fps=30, pupils_x=None, hidden_share=0.5, seen_spread=0.01):
    """Judge an uncalibrated eye, whose pupil is hidden below a share of its widest opening."""
    settings = EyeSettings((8, 8))
    validity, readings = Validity({"eye": settings}), []
    for number, openness in enumerate(opennesses):
        is_seen, x = openness > hidden_share * max(opennesses), number / 100 if pupils_x is None else pupils_x[number]
        values = (0, 0, 0, 0, openness, 0, is_seen, x, 0, 0, 9, 0, 9, 0, 0, seen_spread if is_seen else 0.2)
        thumbnail = np.random.default_rng(0).integers(255, size=(12, 16))
        readings.append(Reading(number, number / fps, values, thumbnail, settings))
        validity.judge({"eye": readings[-1]}, number / fps)
    return readings


@pytest.mark.parametrize("usual", [0.6, 1, 1.4])
def test_a_quick_fall_is_a_blink_and_lids_that_rest_low_are_not(usual):
    opennesses = usual * np.array([1, 1, 1, 0.3, 0.25, 0.45, 1, 1, 0.02, 1])

    assert [one.blink for one in lid_readings(opennesses)] == [0, 0, 0, 1, 1, 1, 0, 0, 1, 0]
    assert [one.blink for one in lid_readings(opennesses, fps=1)] == [0, 0, 0, 0, 0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(("spread", "is_blink"), [(0.03, False), (0.08, True)])
def test_a_sudden_slit_is_a_blink_unless_its_pupil_is_clear(spread, is_blink):
    readings = lid_readings([1, 1, 1, 0.25, 1], hidden_share=0, seen_spread=spread)

    assert [one.blink for one in readings] == [False, False, False, is_blink, False]


def test_a_stall_includes_the_frames_in_which_a_codec_was_still_sharpening_it():
    pupils_x = np.r_[np.arange(40) / 100, 0.5 + 0.001 * 0.7 ** np.arange(60) * (-1) ** np.arange(60)]

    assert [one.frozen for one in lid_readings(np.ones(100), pupils_x=pupils_x)] == [False] * 40 + [True] * 60


def test_a_poor_match_counts_only_if_it_leads_smoothly_to_a_sure_one():
    assert set(judged(np.r_[np.linspace(0.55, 1, 90), np.linspace(1, 0.55, 90)])) == {None}
    assert judged([0.65] * 30 + [1] * 30 + [0.65] * 30) == ["misfit"] * 30 + [None] * 30 + ["misfit"] * 30


@pytest.mark.parametrize("late", [3, 12, 30, 75])
def test_a_late_video_gives_no_wrong_gaze(profile, frames, gaze_deg, late, caplog):
    table = gazeshift.track({"left": frames["left"][:-late], "right": frames["right"][late:]}, profile, fps=30)

    assert (errors_deg(table, gaze_deg[:-late]) > 5).sum() <= 0.01 * table["valid"].sum()
    assert "look apart" in caplog.text


def test_a_lid_that_has_risen_off_the_pupil_gives_gaze_before_it_rests(left_profile, wearer):
    closures = [0, 0, 0, 0.6, 1, 1, 0.7, 0.45, 0.2, 0]
    table = gazeshift.track(rendered(wearer, [EyeState(5, 10, closure=c) for c in closures]), left_profile, fps=30)

    assert table["valid"][-4:].tolist() == [False, False, True, True]
    assert errors_deg(table, (5, 10)).max() < 1


@pytest.mark.parametrize(("divergence_deg", "is_valid"), [(6, True), (10.5, False)])
def test_eyes_diverge_only_as_from_a_screen_to_the_horizon(profile, wearer, divergence_deg, is_valid):
    left, right = (
        rendered(wearer, [EyeState(s * divergence_deg / 2, 6)] * 9, e) for e, s in (("left", -1), ("right", 1))
    )
    tracker = Tracker.load(profile)

    assert {tracker.update(left=one, right=other).valid for one, other in zip(left, right, strict=True)} == {is_valid}


def test_converging_eyes_stay_valid_and_give_the_direction_between_them(profile, wearer):
    halves_deg = np.r_[np.zeros(5), np.linspace(0, 10, 10), np.full(15, 10)]
    eyes = {
        eye: rendered(wearer, [EyeState(3 + sign * half_deg, 4) for half_deg in halves_deg], eye)
        for eye, sign in (("left", 1), ("right", -1))
    }
    table = gazeshift.track(eyes, profile, fps=30)

    assert table["left_valid"].all() and table["right_valid"].all()
    assert errors_deg(table, (3, 4)).max() < 1


def test_a_frozen_camera_is_dropped_and_the_other_carries_on(profile, frames, gaze_deg, sound, caplog):
    right = frames["right"].copy()
    right[100:340] = right[100]
    table = gazeshift.track(frames | {"right": right}, profile, fps=30)

    assert set(table["right_reason"][101:340]) == {"frozen"}
    assert errors_deg(table, gaze_deg).max() < 5
    assert table["valid"][210:].sum() >= sound["left_valid"][210:].sum()
    assert "stands still" in caplog.text


def test_a_short_stall_of_a_noisy_camera_is_found_at_once(left_profile, wearer):
    images, tracker = rendered(wearer, [EyeState()] * 30), Tracker.load(left_profile)
    reasons = [tracker.update(image).reason for image in (*images, *[images[-1]] * 15, *images[:3])]

    assert reasons[:30] == [None] * 30
    assert reasons[40:45] == ["frozen"] * 5
    assert reasons[-1] is None


def test_a_fixation_that_compression_has_stilled_stays_valid(left_profile, frames, tmp_path):
    stilled = frames["left"][15:270:30].repeat(60, axis=0)
    with video_writer(tmp_path / "eye.mp4", (240, 180), 30) as add:
        for number, image in enumerate(stilled):
            add(image, number / 30)

    assert "frozen" not in gazeshift.track(tmp_path / "eye.mp4", left_profile)["reason"]


def test_a_frame_that_is_only_paired_again_is_no_stall(profile, frames):
    tracker = Tracker.load(profile)
    for number in range(40):
        numbers = {"left": number, "right": min(number, 24)}
        images = {eye: frames[eye][one] + (number % 2 if eye == "left" else 0) for eye, one in numbers.items()}
        sample = tracker.update(**images, frames=numbers)

    assert (sample.eyes["right"].frame, sample.eyes["right"].reason != "frozen") == (24, True)


def test_a_small_eye_in_a_large_frame_is_no_blink_and_asks_for_a_crop(frames, caplog):
    large = np.full((25, 1080, 1920), 110, np.uint8)
    large[:, 400:580, 800:1040] = frames["left"][:25]
    table = gazeshift.track(large, fps=30)

    assert set(table["reason"]) == {"no_eye"}
    assert np.isnan([table["eye_blink"], table["eye_openness"]]).all()
    assert "--crop" in caplog.text


@pytest.mark.parametrize("calibrated", [False, True])
def test_a_shut_eye_is_a_blink_and_a_headset_taken_off_is_not(left_profile, wearer, calibrated):
    eye = rendered(wearer, [EyeState(), EyeState(closure=1)])
    room = cv2.resize(np.random.default_rng(0).integers(256, size=(18, 24), dtype=np.uint8), (240, 180))
    table = gazeshift.track(np.r_[eye, [room]], left_profile if calibrated else None, fps=30)

    assert table["reason"][1:].tolist() == ["blink", "no_eye"]


def test_frame_by_frame_gives_the_same_rows_at_any_speed(left_profile, frames):
    timed, untimed = Tracker.load(left_profile), Tracker.load(left_profile)
    valid = [untimed.update(image).valid for image in frames["left"]]
    from_file = gazeshift.track(frames["left"], left_profile, fps=30)["valid"]

    assert valid == [timed.update(image, time_s=n / 30).valid for n, image in enumerate(frames["left"])]
    assert (valid == from_file).mean() > 0.99


def test_recentring_is_refused_for_another_wearer_and_with_a_camera_out(profile, wearer):
    tracker = Tracker.load(profile)
    before, ahead = tracker.profile, [EyeState()] * 5
    with pytest.raises(CalibrationError, match="another wearer"):
        tracker.recentre({eye: rendered(Wearer(3, 1), ahead, eye) for eye in tracker.eyes}, fps=5)
    with pytest.raises(CalibrationError, match="no frames of the right eye"):
        tracker.recentre({"left": rendered(wearer, ahead), "right": np.zeros((5, 180, 240), np.uint8)}, fps=5)
    assert tracker.profile is before


@pytest.mark.parametrize(
    ("lids", "expected"),
    [
        ("ooxxxoo", [(2, 5, "blink")]),
        ("ooxx-xoo", [(2, 6, "blink")]),
        ("ooxx" + "-" * 300 + "oo", [(2, 4, "cut")]),
        ("xxooxx", [(0, 2, "cut"), (4, 6, "cut")]),
        ("o" + "x" * 40 + "o", [(1, 41, "closure")]),
    ],
    ids=["plain", "a lost frame", "a dropout", "the recording's ends", "long"],
)
def test_a_blink_lasts_only_as_long_as_it_is_seen(lids, expected):
    log, eye = BlinkLog(np.arange(len(lids)) / 30), EyeSample(0, None, None, False, 0, 1, False, None, None, None)
    for frame, lid in enumerate(lids):
        log.add(
            Sample(
                frame, frame / 30, None, None, False, 0, {} if lid == "-" else {"eye": eye._replace(blink=lid == "x")}
            )
        )

    assert [(round(30 * one.start_s), round(30 * one.end_s), one.kind) for one in log.blinks()] == expected


def test_a_profile_that_cannot_read_lids_says_nothing_of_them():
    settings = EyeSettings((60, 36), 3, usual_match=1.0)
    values = (5, 5, 1, 0.5, 1, 0, 0, 0, 0, 1)
    scales = {"eye": EyeScale((60, 36))}
    sample = to_sample(0, 0, {"eye": Reading(0, 0, values, None, settings)}, values, scales, None)

    assert (sample.valid, sample.eyes["eye"].openness, sample.eyes["eye"].blink) == (True, None, None)
