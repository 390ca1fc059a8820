"""Cameras that fail, differ or are laid out oddly, through the whole live loop."""

import signal
import sys
import threading
import time

import cv2
import numpy as np
import pytest
from fake_cameras import MjpegCamera
from live_driver import PATIENCE_S, until

import gazeshift
from gazeshift.errors import GazeShiftError
from gazeshift.outputs.recorder import Recorder, Span
from gazeshift.outputs.video import video_writer
from gazeshift.realtime.advice import picture_advice
from gazeshift.samples import EyeSample
from gazeshift.simulator.render import EyeState
from gazeshift.sources.opening import open_recording
from gazeshift.tables.targets import read_targets


def looks_at(*place_deg, eyes=("left", "right")):
    return lambda s: s.valid and s.eyes.keys() == set(eyes) and s[2:4] == pytest.approx(place_deg, abs=2)


def test_the_other_eye_carries_on_through_each_fault_which_is_never_a_blink(
    live, rig, urls, own_profile, person, caplog
):
    running = live(*urls, profile=own_profile, page=False)
    person.look(10, 5)
    for fault, cause in {"silent": "", "unplugged": "", "damaged": "its frames are damaged"}.items():
        running.next_sample(looks_at(10, 5))
        caplog.clear()
        rig[0].fault = fault
        until(lambda: f"The left camera ({urls[0]}) has stalled: {cause}" in caplog.text)  # noqa: B023
        running.next_sample(looks_at(10, 5, eyes=["right"]))
        rig[0].fault = None
        until(lambda: f"({urls[0]}) is back" in caplog.text)
    running.next_sample(looks_at(10, 5))

    assert not any(eye.blink for sample in running.samples for eye in sample.eyes.values())


def test_a_dropped_stream_is_marked_as_a_gap_and_resumes_with_its_calibration(live, rig, own_profile, person):
    running = live(rig[0].url, profile=own_profile, page=False)
    until(lambda: rig[0].sent >= 50 and running.samples)
    rig[0].fault = "unplugged"
    until(lambda: not running.samples[-1].eyes)
    person.look(-10, 8)
    time.sleep(1)
    rig[0].fault = None
    running.next_sample(looks_at(-10, 8, eyes=["left"]))
    running.close()

    times_s = np.array([sample.time_s for sample in running.samples])
    before_pause = running.samples[np.diff(times_s).argmax()]
    assert (before_pause.valid, before_pause.eyes) == (False, {})
    assert (np.diff(times_s) > 0).all()
    assert (np.diff([sample.eyes["left"].frame for sample in running.samples if sample.eyes]) > 0).all()


def test_a_clock_that_falls_begins_a_new_segment_and_later_frames_are_kept(live, rig, own_profile, caplog):
    running = live(rig[0].url, profile=own_profile, page=False)
    running.next_sample()
    start, rig[0].clock_offset_s = len(running.samples), 3 - time.perf_counter()
    until(lambda: "set its clock back" in caplog.text)
    running.next_sample(looks_at(0, 0, eyes=["left"]))

    assert any(not sample.eyes for sample in running.samples[start:])
    assert (np.diff([sample.time_s for sample in running.samples]) > 0).all()


def test_a_slow_receiver_gets_the_newest_frame_and_not_a_backlog(rig, own_profile):
    numbers, stop = [], threading.Event()

    def dawdle(sample):
        if sample.eyes:
            numbers.append(sample.eyes["left"].frame)
            sent = rig[0].sent
            until(lambda: rig[0].sent > sent + 10 or stop.is_set())
        if len(numbers) == 4:
            stop.set()

    gazeshift.live(rig[0].url, profile=own_profile, page=False, on_sample=dawdle, stop=stop)
    assert numbers[3] - numbers[0] > 20


def test_eyes_of_different_rates_and_starts_are_paired_by_time(live, person, opened, own_profile):
    slow, fast = opened(MjpegCamera(person.sees("left"), 30)), opened(MjpegCamera(person.sees("right"), 60))
    fast.fault = "silent"
    running = live(slow.url, fast.url, profile=own_profile, page=False)
    until(lambda: len(running.samples) > 20)
    fast.fault = None
    running.next_sample(lambda sample: "right" in sample.eyes and sample.eyes["right"].frame > 40)
    person.look(15, 0)
    turned = running.next_sample(lambda s: len(s.eyes) == 2 and all((e.yaw_deg or 0) > 13 for e in s.eyes.values()))
    until(lambda: len(running.samples) > turned.frame + 20)

    pairs = np.array([[e.frame for e in s.eyes.values()] for s in running.samples[turned.frame :] if len(s.eyes) == 2])
    assert (np.diff(pairs[:, 1]) > 0).all()  # Samples follow the faster camera.
    assert np.ptp(pairs[:, 0]) < np.ptp(pairs[:, 1])


def test_exchanged_cameras_give_a_warning_and_swapping_restores_the_gaze(live, urls, own_profile, person, caplog):
    person.look(12, -6)
    running = live(*reversed(urls), profile=own_profile)
    until(lambda: "were exchanged" in caplog.text)
    running.page().ask("swap", on=True)
    running.next_sample(looks_at(12, -6))
    running.close()

    remembered = live(profile=own_profile, page=False)  # The cameras and the swap are remembered.
    remembered.next_sample(looks_at(12, -6))
    remembered.close()
    live(*urls, profile=own_profile, page=False).next_sample(looks_at(12, -6))  # But only together.


def test_the_swap_option_restores_exchanged_cameras(live, urls, own_profile, person):
    person.look(12, -6)
    live(*reversed(urls), profile=own_profile, page=False, swap=True).next_sample(looks_at(12, -6))


def test_a_side_by_side_camera_is_tracked_and_recorded_as_two_eyes(live, person, opened, own_profile, tmp_path):
    camera = opened(MjpegCamera(lambda: np.hstack([person.sees("left")(), person.sees("right")()]), 60))
    person.look(-12, 6)
    running = live(camera.url, side_by_side=True, profile=own_profile, page=False, record=tmp_path / "both")
    running.next_sample(looks_at(-12, 6))
    running.close()

    table = gazeshift.track(tmp_path / "both", own_profile)
    assert np.r_[table["left_yaw_deg"], table["right_yaw_deg"]] == pytest.approx(-12, abs=2)


def test_a_profile_of_one_unnamed_eye_serves_a_lone_camera(live, urls, person, tmp_path):
    frames, targets = person.grid()
    gazeshift.calibrate(frames["right"], targets, tmp_path / "lone")
    person.look(8, 8)
    live(right=urls[1], profile=tmp_path / "lone", page=False).next_sample(looks_at(8, 8, eyes=["right"]))


def test_without_a_profile_there_are_lids_and_no_gaze(live, urls, person, receiver):
    live(*urls, page=False, osc=f"vrchat@{receiver.place}").next_sample(lambda sample: len(sample.eyes) == 2)
    person.look(0, 0, closure=1)
    until(lambda: receiver.latest().get("/tracking/eye/EyesClosedAmount") == [1])
    assert list(receiver.latest()) == ["/tracking/eye/EyesClosedAmount"]


def test_a_wink_shuts_only_that_lid_and_the_eye_follows_the_other(live, rig, urls, own_profile, person, receiver):
    person.look(20, 15)
    rig[0].picture = lambda: person.image("left", EyeState(20, 15, closure=1))
    live(*urls, profile=own_profile, page=False, osc=f"etvr@{receiver.place}")
    wanted = {"EyeLidLeft": (0, 0.2), "EyeLidRight": (1, 0.2), "EyeLeftX": (0.364, 0.04), "EyeRightY": (0.268, 0.04)}
    for name, (value, within) in wanted.items():
        until(lambda: receiver.latest().get(f"/avatar/parameters/v2/{name}") == pytest.approx([value], abs=within))  # noqa: B023


def test_a_view_that_is_blank_in_a_lit_frame_is_one_gap_and_no_blink(live, person, opened):
    is_dark = threading.Event()

    def picture():
        image = person.sees("left")().copy()
        image[:, :208] *= not is_dark.is_set()
        return image

    camera = opened(MjpegCamera(picture, 60))
    running = live(camera.url, framing=gazeshift.Framing(gazeshift.View(crop=(0, 0, 200, 180))), page=False)
    running.next_sample()
    is_dark.set()
    until(lambda: not running.samples[-1].eyes)
    count, sent = len(running.samples), camera.sent
    until(lambda: camera.sent > sent + 10)
    is_dark.clear()
    running.next_sample()

    assert running.samples[count].eyes
    assert not any(eye.blink for sample in running.samples for eye in sample.eyes.values())


def test_no_nan_leaves_a_broken_profile(live, urls, fitted, tmp_path):
    fitted.with_constants({"left/offset_deg": np.full(2, np.nan)}).save(tmp_path / "broken")
    running = live(*urls, profile=tmp_path / "broken", page=False)
    running.next_sample(lambda sample: "right" in sample.eyes and sample.frame > 10)
    assert "nan" not in repr(running.samples)


def test_a_profile_for_other_frames_is_an_error_without_the_page(live, person, opened, own_profile):
    camera = opened(MjpegCamera(lambda: person.sees("left")()[:160]))
    with pytest.raises(GazeShiftError, match="frames of 240x180, but the left eye's camera has 240x160"):
        live(camera.url, profile=own_profile, page=False).wait()
    page = live(camera.url, profile=own_profile).page()
    assert "240x160" in until(lambda: page.state()["profile"]["problem"])


def test_a_video_is_replayed_at_its_own_times_and_then_the_run_ends(live, person, own_profile, tmp_path):
    times_s = np.r_[np.arange(15) / 30, 0.5 + np.arange(5) / 10]
    with video_writer(tmp_path / "eye.mp4", (240, 180), 30) as write:
        for time_s in times_s:
            write(person.sees("left")(), time_s)
    started_s = time.perf_counter()
    running = live(tmp_path / "eye.mp4", profile=own_profile, page=False)
    running.wait()

    assert time.perf_counter() - started_s > times_s[-1]
    assert all(looks_at(0, 0, eyes=["left"])(sample) for sample in running.samples if sample.eyes)
    seen = {sample.eyes["left"].frame: sample.time_s for sample in running.samples if sample.eyes}
    assert (np.array([*seen.values()]) >= times_s[[*seen]]).all()
    looping = live(tmp_path / "eye.mp4", profile=own_profile, page=False, loop=True)
    looping.next_sample(lambda sample: sample.eyes and sample.eyes["left"].frame >= len(times_s))


def test_a_video_given_on_the_page_does_not_end_the_run(live, person, tmp_path):
    with video_writer(tmp_path / "eye.mp4", (240, 180), 30) as write:
        for number in range(5):
            write(person.sees("left")(), number / 30)
    page = live().page()
    page.ask("use_cameras", left=str(tmp_path / "eye.mp4"), right="", side_by_side=False)
    until(lambda: any("has ended" in notice["text"] for notice in page.state()["notices"]))


def test_the_page_says_what_is_wrong_with_a_picture(live, person, opened):
    shrink = cv2.getRotationMatrix2D((120, 90), 0, 0.3)
    wall = cv2.GaussianBlur(np.random.default_rng(0).integers(90, 160, (180, 240), np.uint8), (0, 0), 2)
    eye, camera = person.sees("left"), opened(MjpegCamera(person.sees("left")))
    page = live(camera.url).ready_page()
    for words, picture in {
        "too dark": lambda: eye() // 5,
        "washed out": lambda: cv2.convertScaleAbs(eye(), alpha=8),
        "too small": lambda: cv2.warpAffine(eye(), shrink, (240, 180), borderMode=cv2.BORDER_REPLICATE),
        "No eye": lambda: wall + eye() % 4,
        "None": eye,
    }.items():
        camera.picture = picture
        until(lambda: words in str(page.state()["eyes"]["left"]["advice"]))  # noqa: B023


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"reason": "blink"}, "seems shut"),
        ({"pupil_confidence": 0.1}, "no clear edge"),
        ({"pupil_confidence": 0.6}, "None"),
    ],
)
def test_advice_needs_a_fault_in_most_recent_samples(fields, words):
    view, sound = np.full((180, 240), 120, np.uint8), EyeSample(0, 0, 0, True, 1, 1, False, None, 9, 9)
    faulty, sound = sound._replace(**fields), sound._replace(pupil_confidence=0.8)

    assert words in str(picture_advice(view, [faulty, faulty, sound]))
    assert picture_advice(view, [faulty, sound, sound]) is None


def test_a_recording_keeps_each_frames_time_and_its_targets(person, tmp_path):
    times_s = {"left": np.r_[np.arange(30) / 30, 1 + np.arange(10) / 10], "right": 0.5 + np.arange(20) / 15}
    recorder, image = Recorder(tmp_path / "Größe 视线 1"), person.sees("left")()
    recorder.add_target("targets.csv", Span(100.2, 100.4, 20, -15))
    recorder.add_target("targets.csv", Span(104, 105, 0, 0))  # After the last frame.
    for time_s, eye in sorted((t, side) for side, each_s in times_s.items() for t in each_s):
        recorder.add_frame(eye, 100 + time_s, image, None)
    recorder.close()

    read = open_recording(recorder.folder)
    for eye, stream in read.streams.items():
        assert stream.facts.times_s == pytest.approx(times_s[eye], abs=1e-3)
    targets = read_targets(recorder.folder / "targets.csv", read.times_s)
    assert (targets.frames.tolist(), targets.angles_deg[0].tolist()) == ([6, 7, 8, 9, 10, 11], [20, -15])


def test_a_recording_that_cannot_be_written_stops_and_tracking_goes_on(live, rig, own_profile, tmp_path, caplog):
    rig[0].fault = "silent"
    running = live(rig[0].url, profile=own_profile, page=False, record=tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    rig[0].fault = None
    until(lambda: "stopped (No such file" in caplog.text)
    running.next_sample(looks_at(0, 0, eyes=["left"]))


def test_a_killed_recording_is_readable_up_to_its_last_second(command, rig, urls, own_profile, person, tmp_path):
    person.look(10, -5)
    running = command("--left", urls[0], "--right", urls[1], "--no-page", "--record", tmp_path / "killed")
    for camera in rig:
        camera.fps = 60
    until(lambda: min(camera.sent for camera in rig) > 150)
    sent = min(camera.sent for camera in rig)
    running.close()

    table = gazeshift.track(tmp_path / "killed", own_profile)
    assert len(table["frame"]) > sent - 60
    assert table["time_s"][-1] > (sent - 60) / 60 - 0.5
    assert table["yaw_deg"] == pytest.approx(10, abs=2)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to a single process")
def test_ctrl_c_ends_cleanly_while_a_camera_is_silent(command, rig, urls):
    rig[1].fault = "silent"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its child.
    running = command("--left", urls[0], "--right", urls[1])
    until(lambda: running.said(f"The right camera ({urls[1]}) gives no frames"))
    running.process.send_signal(signal.SIGINT)

    assert running.process.wait(PATIENCE_S) == 0
    until(lambda: running.said("gave 0 frames"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"left": None}, "Give a camera"),
        ({"left": "missing.mp4"}, "missing.mp4 does not exist"),
        ({"left": "empty.mp4"}, "empty.mp4 is empty"),
        ({"left": "rtsp://127.0.0.1/"}, "rtsp streams are not supported"),
        ({"left": "http://127.0.0.1:port/"}, "not a camera's address"),
        ({"left": "http://me:secret@127.0.0.1/"}, "login are not supported"),
        ({"left": "a.mp4", "right": "a.mp4"}, "Both eyes name one camera"),
        ({"right": "a.mp4", "side_by_side": True}, "takes one camera"),
        ({"profile": "missing.profile"}, "missing.profile does not exist"),
        ({"profile": "empty.mp4", "page": True}, "empty.mp4 is empty"),
        ({"profile": "own.profile", "framing": gazeshift.Framing(gazeshift.View(mirror=True))}, "holds its own"),
        ({"osc": "resonite"}, "must be one of vrchat, etvr, babble"),
        ({"osc": "vrchat@127.0.0.1:99999"}, "HOST:PORT"),
        ({"osc_listen": 70000}, "--osc-listen"),
        ({"smoothing_hz": float("nan")}, "smoothing must be"),
        ({"usb_mode": "big"}, "--usb-mode"),
        ({"seconds": 0}, "--seconds"),
        ({"record": "."}, "not an empty folder"),
        ({"allow_origins": ["*"]}, "--allow-origin"),
        ({"port": 70000, "websocket": True}, "Cannot listen"),
    ],
)
def test_a_mistake_is_named_before_any_camera_opens(live, rig, own_profile, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.mp4").touch()
    with pytest.raises(GazeShiftError, match=message):
        live(**{"left": rig[0].url, "page": False} | options)
    assert rig[0].sent == 0
