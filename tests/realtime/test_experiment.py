import csv
import errno
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from fake_cameras import MjpegCamera, encode
from live_driver import Page, look, show, until

import gazeshift
from gazeshift.api import experiment as experiment_module
from gazeshift.errors import CalibrationError, OutputError, RecordingError, SettingsError
from gazeshift.outputs.recorder import StoredFrame
from gazeshift.realtime import candidate, experiment_recording
from gazeshift.realtime.growing_recording import GrowingRecording
from gazeshift.realtime.window_targets import chosen_sequence
from gazeshift.sources.recording import pair_frames

SCREEN = gazeshift.Screen((1920, 1080), (53, 30), 60)


@pytest.fixture
def start(urls, own_profile, opened):
    return lambda *cameras, **options: opened(
        gazeshift.Experiment(*(cameras or urls), **{"profile": own_profile} | options)
    )


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tracked_again(folder):
    gazeshift.track(folder, folder / "wearer.profile", folder.with_name("again.csv"))
    return rows(folder.with_name("again.csv"))


def assert_same_gaze(recorded, again):
    for ours, theirs in zip(recorded, again, strict=True):
        assert [ours[name] for name in ("frame", "time_s", "valid")] == [
            theirs[name] for name in ("frame", "time_s", "valid")
        ]
        if ours["valid"] == "1":
            for name in ("yaw_deg", "pitch_deg"):
                assert float(ours[name]) == pytest.approx(float(theirs[name]), abs=0.001)
    assert list(recorded[0]) == list(again[0])


def sees(experiment, person, *place_deg):
    person.look(*place_deg)
    return until(lambda: (one := experiment.sample).valid and one[2:4] == pytest.approx(place_deg, abs=2) and one)


def follower(person, rig, screen=None):
    """Return a window's `show`, and the places that it was given."""
    shown = []

    def draw(*place):
        if place not in shown[-1:]:
            shown.append(place)
            look(person, rig, *(place if screen is None else screen.to_angles(np.array([place]))[0].round(3)))

    return draw, shown


def test_a_calibration_in_pixels_gives_gaze_in_pixels(start, person, rig, quick, tmp_path):
    experiment = start(profile=tmp_path / "new.profile", screen=SCREEN)
    assert not experiment.is_calibrated and not experiment.sample.valid
    with pytest.raises(CalibrationError, match="Calibrate before you record"):
        experiment.record(tmp_path / "early")

    draw, shown = follower(person, rig, SCREEN)
    assert experiment.calibrate(draw) < 2
    assert len(shown) == 9 and shown[0] == (960, 540)
    assert (np.array(shown) > 0).all() and (np.array(shown) < SCREEN.size_px).all()
    assert gazeshift.Profile.load(tmp_path / "new.profile").screen == SCREEN
    sample = sees(experiment, person, *SCREEN.to_angles(np.array([[1400, 300]]))[0])
    assert (sample.x_px, sample.y_px) == pytest.approx((1400, 300), abs=90)


def test_a_calibration_in_degrees_replaces_a_better_one_unless_it_is_cancelled(
    start, person, rig, quick, own_profile, monkeypatch
):
    monkeypatch.setattr(candidate, "_SAME_ERROR_DEG", -90)  # Every new calibration counts as worse.
    monkeypatch.setattr(candidate, "_SAME_ERROR_SHARE", -90)
    experiment, before = start(), own_profile.read_bytes()

    def escape(*place):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        experiment.calibrate(escape)
    assert own_profile.read_bytes() == before

    targets = [(0, 0), (-20, 0), (20, 0), (0, 15), (0, -15)]
    draw, shown = follower(person, rig)
    error_deg = experiment.calibrate(draw, targets)
    assert shown == targets
    assert gazeshift.Profile.load(own_profile).settings.error_deg == error_deg and own_profile.read_bytes() != before


def test_a_check_measures_how_far_gaze_is_from_the_targets(start, person, rig, quick):
    draw, _ = follower(person, rig)
    assert start().check(lambda yaw_deg, pitch_deg: draw(yaw_deg + 6, pitch_deg)) == pytest.approx(6, abs=2)


def test_it_listens_only_for_the_page_on_which_it_can_be_calibrated(start, person, rig, quick, opened, tmp_path):
    def listening():
        return {one.laddr for one in psutil.Process().net_connections() if not one.raddr}

    before = listening()
    with start():
        assert listening() == before
    experiment = start(profile=tmp_path / "new.profile", page=True)
    assert [address.ip for address in listening() - before] == ["127.0.0.1"]
    page = opened(Page(experiment.page_address))
    show(page, person, rig)
    page.ask("finish")
    until(lambda: experiment.is_calibrated)
    sees(experiment, person, 10, -5)


@pytest.mark.parametrize("cameras", ["two", "side by side"])
def test_the_table_is_what_track_gives_and_the_marks_are_on_its_clock(cameras, start, person, rig, opened, tmp_path):
    if cameras == "two":
        rig[0].fps = 23
        experiment = start(screen=SCREEN)
    else:
        rig = [opened(MjpegCamera(lambda: np.hstack([person.sees(eye)() for eye in ("left", "right")]), fps=60))]
        experiment = start(rig[0].url, side_by_side=True, screen=SCREEN)
    folder, seen = tmp_path / "Größe 1", {}
    experiment.record(folder)
    assert experiment.sample.time_s <= experiment.now_s()
    rig[0].fps = 90  # It overtakes the other camera, which must not change how `track` pairs them.
    for label, yaw_deg in {'left, "far"': -15, "=右": 15}.items():
        before_s, marked_s, after_s = time.perf_counter(), experiment.mark(label), time.perf_counter()
        assert before_s <= experiment.origin_s + marked_s <= after_s
        seen[marked_s] = sees(experiment, person, yaw_deg, 0)
        look(person, rig, yaw_deg, 0)
    experiment.stop()

    gaze, marks = rows(folder / "gaze.csv"), rows(folder / "marks.csv")
    assert_same_gaze(gaze, tracked_again(folder))
    assert [mark["label"] for mark in marks] == ['left, "far"', "'=右"]
    assert [float(mark["time_s"]) for mark in marks] == pytest.approx([*seen], abs=1e-6)
    for marked_s, sample in seen.items():
        row = min(gaze, key=lambda row: abs(float(row["time_s"]) - sample.time_s))
        assert marked_s < sample.time_s == pytest.approx(float(row["time_s"]), abs=0.03)
        later = next(one for one in gaze[int(row["frame"]) :] if one["valid"] == "1")
        assert float(later["x_px"]) == pytest.approx(sample.x_px, abs=300)


@pytest.mark.parametrize("seed", range(4))
def test_growing_videos_pair_as_whole_ones_do_through_jitter_and_stalls(seed):
    rng, jpeg = np.random.default_rng(seed), encode(np.zeros((16, 16), np.uint8))
    periods_s = {"left": rng.choice([0.016, 0.033]), "right": 0.016}
    times_s = {}
    for side, period_s in periods_s.items():
        ticks = np.arange(rng.uniform(0, 0.05), 8, period_s)
        stall_s = rng.uniform(2, 7)
        is_kept = (rng.random(len(ticks)) > 0.05) & ((ticks < stall_s) | (ticks > stall_s + 1.5))
        times_s[side] = ticks[is_kept]
    arrivals = [
        (time_s + 0.2 * (side == "left"), StoredFrame(side, time_s, jpeg))
        for side in times_s
        for time_s in times_s[side]
    ]
    stored = (frame for _, frame in sorted(arrivals))

    found = list(GrowingRecording(dict.fromkeys(times_s, (16, 16)), periods_s, gazeshift.Framing()).frame_sets(stored))

    clock_s, numbers = pair_frames(times_s, periods_s)
    assert [one.time_s for one in found] == clock_s.tolist()
    for side in times_s:
        assert [one.eyes[side].number if side in one.eyes else -1 for one in found] == numbers[side].tolist()


def test_no_recording_replaces_another_or_changes_its_calibration(start, tmp_path):
    experiment = start()
    with pytest.raises(SettingsError, match=r"Call record\(\) first"):
        experiment.mark("too early")
    experiment.record(tmp_path / "first")
    for refused in (lambda: experiment.record(tmp_path / "second"), lambda: experiment.calibrate(print)):
        with pytest.raises(CalibrationError, match="the recording has ended"):
            refused()
    experiment.mark("kept", 0.25)
    experiment.stop()
    files = {path: path.read_bytes() for path in (tmp_path / "first").iterdir()}

    with pytest.raises(OutputError, match="not an empty folder"):
        experiment.record(tmp_path / "first")
    experiment.record(tmp_path / "second")
    experiment.close()

    assert {path: path.read_bytes() for path in (tmp_path / "first").iterdir()} == files
    assert files[tmp_path / "first" / "marks.csv"] == b"time_s,label\n0.25,kept\n"
    assert rows(tmp_path / "second" / "gaze.csv")[0]["time_s"].startswith("0.")
    with pytest.raises(SettingsError, match="closed"):
        _ = experiment.sample


def test_a_table_that_cannot_be_written_is_an_error_and_the_videos_go_on(start, tmp_path, monkeypatch):
    def full_disk(columns):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(experiment_recording, "format_rows", full_disk)
    experiment = start()
    experiment.record(tmp_path / "run")
    with pytest.raises(OutputError, match=r"gaze\.csv ends early.*No space"):
        experiment.stop()
    assert tracked_again(tmp_path / "run")


def test_a_table_that_falls_far_behind_is_made_from_the_videos_at_the_end(start, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(experiment_recording, "_MAX_WAITING_BYTES", 100_000)
    may_go_on, frame_sets = threading.Event(), GrowingRecording.frame_sets
    monkeypatch.setattr(GrowingRecording, "frame_sets", lambda *given: may_go_on.wait() and frame_sets(*given))
    experiment = start()
    experiment.record(tmp_path / "run")
    try:
        until(lambda: "cannot keep up" in caplog.text)
    finally:
        may_go_on.set()
    experiment.stop()
    assert rows(tmp_path / "run" / "gaze.csv") == tracked_again(tmp_path / "run")


SCRIPT = """
import signal, sys, time, gazeshift
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
experiment = gazeshift.Experiment(*sys.argv[1:3], profile=sys.argv[3])
experiment.record("run")
sys.stdin.read()
print(experiment.mark("last"), flush=True)
time.sleep(90)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_an_experiment_that_is_never_closed_keeps_its_data(ending, urls, own_profile, tmp_path):
    folder, pipes = tmp_path / "run", dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SCRIPT, *urls, own_profile], cwd=tmp_path, **pipes) as process:
        try:
            until(lambda: process.poll() or ((folder / "gaze.csv").exists() and len(rows(folder / "gaze.csv")) > 30))
            assert process.poll() is None, process.stderr.read()
            process.stdin.close()
            marked_s = float(process.stdout.readline())
            process.send_signal(getattr(signal, ending))
            process.wait(90)
        finally:
            process.kill()

    gaze, again = rows(folder / "gaze.csv"), tracked_again(folder)
    assert [float(mark["time_s"]) for mark in rows(folder / "marks.csv")] == pytest.approx([marked_s], abs=1e-6)
    if ending == "SIGKILL":
        gaze, again = gaze[:20], again[:20]
    assert_same_gaze(gaze, again)


def test_a_silent_camera_gives_no_stale_gaze_and_is_named_at_the_start(start, person, rig, monkeypatch):
    with start() as experiment:
        sees(experiment, person, 0, 0)
        rig[0].fault = rig[1].fault = "silent"
        until(lambda: experiment.sample.reason == "no_frame")
    monkeypatch.setattr(experiment_module, "_CAMERA_PATIENCE_S", 0.1)
    with pytest.raises(RecordingError, match="The left camera"):
        start()


@pytest.mark.parametrize(
    ("targets", "screen", "advice"),
    [(7, None, "5, 9, 17"), ([(960, 540)] * 5, None, "give a screen"), ([(-300, 0)] * 5, SCREEN, "top left corner")],
)
def test_targets_in_other_units_are_refused(targets, screen, advice):
    with pytest.raises(SettingsError, match=advice):
        chosen_sequence(targets, screen)
