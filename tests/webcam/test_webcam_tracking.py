"""A real face with painted eyes, through the published networks."""

import cv2
import numpy as np
import pytest
from device_folders import numbers, read_rows
from painted_sitting import NINE_PX, OTHERS_PX, SCREEN, picture, pictures, table
from real_faces import moved, two_people

import gazeshift
from gazeshift import GazeShiftError, Tracker, Webcam

pytestmark = pytest.mark.usefixtures("published_models")
SCREEN_OPTIONS = "--screen-px", "1920x1080", "--screen-cm", "53x30"
NEAR_CM = 3.5  # A quarter of a constant guess's error. Painted lids do not follow the eyes, so pitch is poor.


def error_cm(samples, points_px):
    found_px = np.array([(sample.x_px, sample.y_px) for sample in samples], float)
    return np.linalg.norm(found_px - points_px, axis=1).mean() * 53 / 1920


def calibrated(images, **options):
    return gazeshift.calibrate(images, table(NINE_PX), **{"face": True, "screen": SCREEN} | options)


@pytest.fixture(scope="module")
def nine(published_models, sample_data):
    return pictures(sample_data, NINE_PX)


@pytest.fixture(scope="module")
def others(published_models, sample_data):
    return pictures(sample_data, OTHERS_PX)


@pytest.fixture(scope="module")
def face_profile(nine):
    return calibrated(nine).profile


def test_calibration_finds_new_points_better_than_the_rough_gaze(face_profile, others):
    rough_cm = error_cm(Tracker.for_face(SCREEN).track(others), OTHERS_PX)
    assert error_cm(Tracker(face_profile).track(others), OTHERS_PX) < min(NEAR_CM, rough_cm / 2)


def test_the_rough_gaze_goes_the_way_of_the_eyes(nine):
    gaze = gazeshift.track(nine, face=True, fps=1)
    assert np.corrcoef(gaze["yaw_deg"], np.transpose(NINE_PX)[0])[0, 1] > 0.9
    assert "x_px" not in gaze
    # The same look, from lower in the picture, is a look further up.
    lower = gazeshift.track(moved(nine[0], down_px=90)[None], face=True, fps=1)
    assert lower["pitch_deg"][0] - gaze["pitch_deg"][0] == pytest.approx(9, abs=3)


@pytest.mark.parametrize("head_right_px", [-70, 70], ids=["left", "right"])
def test_a_head_that_moves_sideways_keeps_its_point(face_profile, sample_data, head_right_px):
    """From the new seat, 8 cm away, the eyes need another gaze for the same point."""
    images = pictures(sample_data, OTHERS_PX, head_right_px=head_right_px)
    assert error_cm(Tracker(face_profile).track(images), OTHERS_PX) < NEAR_CM


def test_frames_one_by_one_give_the_samples_of_a_file(face_profile, others):
    tracker = Tracker(face_profile)
    assert [tracker.update(image, time_s=n / 30) for n, image in enumerate(others)] == [*tracker.track(others)]


def test_a_mirrored_video_is_noticed(nine, others):
    calibration = calibrated(nine[:, :, ::-1])
    assert "mirror image" in calibration.describe()
    assert error_cm(Tracker(calibration.profile).track(others[:, :, ::-1]), OTHERS_PX) < NEAR_CM


def test_a_camera_beside_the_screen_is_found_or_can_be_set(sample_data):
    images = pictures(sample_data, NINE_PX, camera_cm=(53, -1))
    assert calibrated(images).profile.settings.face.webcam.place_cm[0] == pytest.approx(53, abs=12)
    assert calibrated(images, face=Webcam((53, -1))).profile.settings.face.webcam.place_cm == (53, -1)


def test_recentring_moves_the_point_to_the_middle(face_profile, others):
    tracker = Tracker(face_profile)
    tracker.recentre(others[:1].repeat(3, axis=0))
    assert error_cm(tracker.track(others[:1]), (960, 540)) < 0.1


def test_a_frame_without_a_face_has_no_gaze_and_no_lids(face_profile, others):
    tracker = Tracker(face_profile)
    sample = tracker.update(np.full_like(others[0], 120))
    assert (sample.valid, sample.reason, sample.x_px, sample.eyes["left"].blink) == (False, "no_face", None, None)
    assert tracker.update(others[0]).valid


def test_another_resolution_will_do_but_not_another_view(face_profile, others):
    larger = np.array([cv2.resize(image, None, fx=1.5, fy=1.5) for image in others])
    assert error_cm(Tracker(face_profile).track(larger), OTHERS_PX) < NEAR_CM
    with pytest.raises(GazeShiftError, match="for frames of 480x540"):
        Tracker(face_profile).update(others[0, :400])


def test_a_real_blink_reaches_the_blink_table(sample_data, tmp_path):
    man = two_people(sample_data)[34:50, :, 480:, ::-1]
    gazeshift.track(man, out=tmp_path / "gaze.csv", face=True, fps=12, blinks=tmp_path / "blinks.csv")
    [blink] = [row for row in read_rows(tmp_path / "blinks.csv") if row["eye"] == "left"]
    assert float(blink["start_s"]) == pytest.approx(8 / 12, abs=0.1)


def test_targets_in_the_wrong_order_are_refused(nine):
    with pytest.raises(GazeShiftError, match="does not follow the targets"):
        calibrated(nine[[4, 8, 0, 2, 6, 3, 5, 1, 7]])


def test_a_face_given_as_an_eye_is_named(nine, left_profile, caplog):
    with pytest.raises(GazeShiftError, match="shows a face"):
        calibrated(nine, face=False)
    with pytest.raises(GazeShiftError, match="shows a face"):
        gazeshift.track(nine, left_profile)
    with pytest.raises(GazeShiftError, match="shows a face"):
        gazeshift.train(nine, "unused")
    gazeshift.track(nine)
    assert "shows a face" in caplog.text


def test_an_eye_given_as_a_face_is_named(frames, face_profile, left_profile):
    with pytest.raises(GazeShiftError, match="one eye close up"):
        gazeshift.track(frames["left"][:20], face=True)
    with pytest.raises(GazeShiftError, match="from eye cameras"):
        gazeshift.track(frames, face_profile)
    with pytest.raises(GazeShiftError, match="is for eye cameras"):
        gazeshift.track(frames["left"], left_profile, face=True)


def test_the_commands_go_from_stills_to_pixels_fixations_and_a_score(cli, nine, sample_data, tmp_path):
    (stills := tmp_path / "stills").mkdir()
    for number, image in enumerate([*nine, *[picture(sample_data, OTHERS_PX[0])] * 12]):
        cv2.imwrite(str(stills / f"{number}.png"), image)
    rows = "".join(f"{n},{x},{y}\n" for n, (x, y) in enumerate(NINE_PX))
    (dots := tmp_path / "dots.csv").write_text(f"frame,x_px,y_px\n{rows}")
    out, profile = tmp_path / "gaze.csv", tmp_path / "me.profile"
    assert " cm or " in cli("calibrate", stills, "--face", "--targets", dots, *SCREEN_OPTIONS, "--out", profile).stdout
    gazeshift.track(stills, profile, out, fps=30, events=True, overlays=True)

    rows = read_rows(out)
    assert list(rows[0]).index("x_px") > list(rows[0]).index("right_reason")
    assert numbers(rows, "x_px", "y_px")[-1] == pytest.approx(OTHERS_PX[0], abs=150)
    fixation = read_rows(tmp_path / "gaze.fixations.csv")[-1]
    assert float(fixation["y_px"]) == pytest.approx(float(rows[-1]["y_px"]), abs=20)
    scores = gazeshift.evaluate(out, table([OTHERS_PX[0]] * 2, first_frame=19), screen=SCREEN)
    assert scores["mean_deg"] < 4.5


def test_a_model_trained_on_a_face_joins_the_calibration(nine, others, face_profile, tmp_path):
    model = gazeshift.train([nine, others], tmp_path / "model", face=True, steps=2)
    profile = calibrated(nine, model=model).profile
    samples = [*Tracker(profile).track(others)]
    assert error_cm(samples, OTHERS_PX) < NEAR_CM
    assert samples != [*Tracker(face_profile).track(others)]
    with pytest.raises(GazeShiftError, match="infrared"):
        calibrated(nine, model="starter")


def test_a_moving_target_fits_only_an_offset(nine, others):
    path_px = np.repeat(NINE_PX, 3, axis=0) + np.tile([(0, 0), (4, 4), (8, 8)], (9, 1))
    moving = {"frame": range(27), "x_px": path_px[:, 0], "y_px": path_px[:, 1], "target": np.arange(27) // 3}
    result = gazeshift.calibrate(np.repeat(nine, 3, axis=0), moving, face=True, screen=SCREEN, fps=1)
    shifts_px = [
        calibrated.x_px - rough.x_px  # In y, some points are drawn to the edge.
        for calibrated, rough in zip(
            Tracker(result.profile).track(others), Tracker.for_face(SCREEN).track(others), strict=True
        )
    ]

    assert "only an offset" in result.describe()
    assert np.std(shifts_px) < 10
